"""A detector as files: JSON and safetensors, so that opening one runs no code and downloads nothing."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from joblib import cpu_count
from safetensors.numpy import load_file, save_file

from ..imagesets.options import InputError
from .card import FORMAT, Card, with_files
from .detector import Detector
from .device import Compute, best_precision, local_device
from .model import Model
from .workbench import Workbench

FOLDER = "detector"
"""MLflow keeps a folder of this name under the model's `data`."""
_CARD, _WEIGHTS = "detector.json", "weights.safetensors"


def _frozen_files(folder: Path, card: Card) -> list[Path]:
    return [folder / f"frozen-{number}.safetensors" for number in range(len(card.blueprint.frozen))]


def save(folder: Path, card: Card, state: Mapping[str, np.ndarray], frozen: list[Path | None]) -> None:
    """`frozen` has each frozen backbone's weights, or None for random ones."""
    folder.mkdir()
    (folder / _CARD).write_text(card.model_dump_json(indent=2), encoding="utf-8")
    save_file(dict(state), folder / _WEIGHTS)
    located = with_files(card.blueprint, frozen).frozen
    for backbone, file in zip(located, _frozen_files(folder, card), strict=True):
        # Random weights are saved too, since another version of torch may draw others.
        weights = backbone.build().state_dict()
        save_file({name: np.array(value.numpy(), order="C") for name, value in weights.items()}, file)


def spare_threads() -> int:
    """Two cores are left to the decoder: PyTorch's threads spin while they wait for one that has no core."""
    return max(1, min(cpu_count(only_physical_cores=True), cpu_count() - 2))


def load(path: str | Path, device: str = "auto", threads: int | None = None) -> Detector:
    """Open the folder that `skewgrid export` wrote."""
    kind = local_device(device)
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, got {threads}")
    folder = _locate(Path(path).expanduser())
    try:
        card = _read_card(folder)
        # The study's precision repeats its rounding, but is slow or missing on other hardware.
        precision = card.precision if card.precision == best_precision(kind) else "fp32"
        compute = Compute(kind, precision, threads or spare_threads())
        blueprint = with_files(card.blueprint, _frozen_files(folder, card))
        model = Model.restore(blueprint, load_file(folder / _WEIGHTS), Workbench(compute))
        for backbone in blueprint.frozen:
            model.bench.frozen(backbone)
        return Detector(card, model)
    except InputError:
        raise
    except Exception as error:  # JSON, pydantic, safetensors, torch and skops each have their own.
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{path} is damaged ({cause}). Copy or export it again.") from error


def _locate(path: Path) -> Path:
    for folder in (path / "data" / FOLDER, path):
        if (folder / _CARD).is_file():
            return folder
    if (path / "study.json").is_file():
        raise InputError(f"{path} is a study folder. `skewgrid export` makes a model from it.")
    raise InputError(f"{path} is not a folder that `skewgrid export` wrote: it has no {_CARD}")


def _read_card(folder: Path) -> Card:
    import timm

    data = json.loads((folder / _CARD).read_bytes())
    if data.get("format") != FORMAT:
        raise InputError(
            f"{folder} has format {data.get('format')}, and this skewgrid reads {FORMAT}. "
            "Use the version that exported it, or export it again."
        )
    card = Card.model_validate(data)
    design = card.blueprint.design
    for backbone in filter(None, (*card.blueprint.frozen, design and design.backbone)):
        # timm would take a name such as `hf-hub:…` for something to download.
        if not timm.is_model(backbone.name):
            raise InputError(f'{folder} needs "{backbone.name}", which timm {timm.__version__} does not have')
    return card
