"""Training images a second at 224 px and batch 32, augmented: the product beside plain and expert loops.

    python benchmarks/step.py FRAMES [BACKBONE ...]

FRAMES is the folder that `study.py` fills. On a CPU every side has one core, as a trial does.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from baseline_training import Habits, create, train
from workloads import SCALES

from skewgrid.imagesets.cache import cache_folder
from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.load import open_dataset
from skewgrid.imagesets.views import Still
from skewgrid.trainers.backbones import Wanted, fetch
from skewgrid.trainers.device import Compute, best_precision, hardware_name
from skewgrid.trainers.fit import Task, fit
from skewgrid.trainers.model import Blueprint
from skewgrid.trainers.networks import Design
from skewgrid.trainers.options import Augmentation, Training
from skewgrid.trainers.rows import Loss, Rows
from skewgrid.trainers.step import loss_terms
from skewgrid.trainers.workbench import Workbench

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
GPU = DEVICE == "cuda"
IMAGES = 1472 if GPU else 160
TRAINING = Training(epochs=1, augment=Augmentation())


def rate(work: Callable[[int], object]) -> float:
    """After a warm-up, in which kernels are chosen and graphs captured."""
    work(256 if GPU else 32)
    torch.get_device_module(DEVICE).synchronize()
    began = time.perf_counter()
    work(IMAGES)
    torch.get_device_module(DEVICE).synchronize()
    return IMAGES / (time.perf_counter() - began)


def main(frames: Path, names: list[str]) -> None:
    data = open_dataset(Dataset(path=frames.absolute(), positive=("fight",)), Frames(size=224), [Still()])
    items = [
        (data.locations[file], int(label), False) for file, label in zip(data.files, data.labels, strict=True)
    ]
    rows = Rows.of(np.arange(len(items)), data.labels)
    torch.set_num_threads(1)

    def loop(name: str, expert: bool, workers: int) -> float:
        habits = Habits(expert, DEVICE, workers, 224)
        torch.backends.cudnn.benchmark = expert
        network = create(name, False, habits)
        return rate(lambda count: train(network, items[:count], [], TRAINING.model_dump(), habits))

    # The loops go first, since the product tunes the process's allocator.
    plain = {name: loop(name, False, 4 * GPU) for name in names}
    expert = {
        name: max(loop(name, True, workers) for workers in ((6, 12) if GPU else (0,))) for name in names
    }
    bench = Workbench(Compute(DEVICE, best_precision(DEVICE)))

    def ours(name: str) -> tuple[float, float]:
        design = Design(fetch(Wanted(name, pretrained=False), 224, cache_folder(None)), 224)
        step = bench.step(design, TRAINING, 0, None)

        def epoch(count: int) -> float:
            task = Task(Blueprint(design), TRAINING, data.pixels["still"], rows[:count], rows[:2], 0)
            return count / fit(task, bench)[2].epoch_seconds

        epoch(256 if GPU else 32)
        whole = epoch(IMAGES)
        images, targets = (
            bench.source(data.pixels["still"]).render(rows[:32]),
            torch.eye(2, device=DEVICE).repeat(16, 1),
        )
        terms = torch.from_numpy(loss_terms(Loss(), 0)).to(DEVICE)
        step.network.train()
        return whole, rate(lambda count: [step(images, targets, terms) for _ in range(count // 32)])

    print(hardware_name(DEVICE))
    for name in names:
        whole, bare = ours(name)
        print(
            f"{name:22} plain {plain[name]:.1f}, expert {expert[name]:.1f}, skewgrid {whole:.1f} "
            f"({whole / plain[name]:.1f}×, {whole / expert[name]:.1f}×), {whole / bare:.0%} of the bare step"
        )


if __name__ == "__main__":
    main(
        Path(sys.argv[1]),
        sys.argv[2:] or ["resnet18", "densenet121", "mobilenetv2_100", SCALES[DEVICE]["vit"]],
    )
