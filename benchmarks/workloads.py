"""The four workloads of the speed comparison, in the proportions of the papers' grids, and their frames."""

import csv
from pathlib import Path
from typing import Any

from PIL import Image

from skewgrid.imagesets.stream import stream_at
from skewgrid.imagesets.views import View

CLASSICAL = ["none", "ros", "rus", "near_miss", "tomek", "enn", "oss", "smote", "augment"]
SCALES = {
    "cpu": {
        "size": 64,
        "per_clip": 3,
        "vit": "vit_tiny_patch16_224",
        "epochs": 2,
        "resolution": 32,
        "width": 16,
        "generator_epochs": 40,
    },
    "cuda": {
        "size": 224,
        "per_clip": 5,
        "vit": "vit_base_patch16_224",
        "epochs": 3,
        "resolution": 64,
        "width": 64,
        "generator_epochs": 100,
    },
}


def workloads(
    device: str, manifest: Path, pretrained: bool, brief: bool = False
) -> dict[str, dict[str, Any]]:
    """`brief` keeps every method and network, on half the cells and 600 frames."""
    scale, half = SCALES[device], slice(None, None, 1 + brief)

    def named(name: str, **options: Any) -> dict[str, Any]:
        return {name: {"pretrained": pretrained, **options}}

    generator = {
        "resolution": scale["resolution"],
        "width": scale["width"],
        "epochs": scale["generator_epochs"],
    }
    studies = {
        "balancing": {
            "balance_percent": [5, 50][half],
            "balancers": CLASSICAL,
            "architectures": [named("resnet18")],
        },
        "confidence": {
            "architectures": [named(name) for name in ("densenet121", "mobilenetv2_100", scale["vit"])],
            "selectors": ["safe", "border", "average", "pool"][half],
            "confidence": {"controls": False},
            "training": {"epochs": scale["epochs"], "dropout": 0.3, "augment": True},
        },
        "generators": {
            "balance_percent": [25, 50][half],
            "balancers": [
                {"dcgan": generator | {"epochs": 3 * generator["epochs"]}},
                {"deep_smote": generator},
            ],
            "architectures": [named("resnet18")],
        },
        "active": {
            "architectures": [named("hale_net")],
            "active": {"rules": ["hale", "random"], "budgets": [10, 20, 30, 40][half]},
        },
    }
    shared = {
        "datasets": [
            {
                "name": "frames",
                "path": str(manifest),
                "positive": "fight",
                "max_per_class": 300 if brief else None,
            }
        ],
        "frames": {"size": scale["size"]},
        "resources": {"device": device},
    }
    return {name: {"name": name} | shared | study for name, study in studies.items()}


def extract(clips: Path, folder: Path, per_clip: int, view: View) -> Path:
    """JPEG frames at the clips' own size, as users extract them, with a manifest. Kept if already there."""
    manifest = folder / "manifest.csv"
    if manifest.exists():
        return manifest
    from skewgrid.imagesets.video import video_facts

    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    with clips.open(newline="") as listed:
        for clip in csv.DictReader(listed):
            facts = video_facts(str(path := clips.parent / clip["path"]))
            times = [facts.seconds * (number + 0.5) / per_clip for number in range(per_clip)]
            for number, (_, pixels) in enumerate(
                stream_at(path, view, max(facts.width, facts.height), times)
            ):
                name = f"{path.stem}_frame{number}.jpg"
                Image.fromarray(pixels).resize((facts.width, facts.height)).save(folder / name, quality=90)
                rows.append((name, clip["label"], clip["group"]))
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "group"), *rows])
    return manifest
