"""Training images a second at 224 px and batch 32, augmented: the product beside plain and expert loops.

    python benchmarks/step.py FRAMES [BACKBONE ...]

FRAMES is the folder that `study.py` fills. On a CPU every side has one core, as a trial does.
"""

import argparse
import time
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
IMAGES = 3200 if GPU else 128
TRAINING = Training(epochs=2, augment=Augmentation())
"""The second epoch is timed, when loaders are running, kernels chosen and graphs captured."""


def main(frames: Path, names: list[str], deterministic: bool) -> None:
    data = open_dataset(Dataset(path=frames.absolute(), positive=("fight",)), Frames(size=224), [Still()])
    chosen = np.resize(np.arange(len(data.labels)), IMAGES)
    items = [(data.locations[data.files[at]], int(data.labels[at]), False) for at in chosen]
    rows = Rows.of(chosen, data.labels[chosen])
    torch.set_num_threads(1)

    def loop(name: str, expert: bool, workers: int) -> float:
        habits = Habits(expert, DEVICE, workers, 224)
        torch.backends.cudnn.benchmark = expert
        network = create(name, False, habits)
        return IMAGES / train(network, items, [], TRAINING.model_dump(), habits)

    # The loops go first, since the product tunes the process's allocator.
    plain = {name: loop(name, False, 4 * GPU) for name in names}
    expert = {
        name: max(loop(name, True, workers) for workers in ((6, 12) if GPU else (0,))) for name in names
    }
    bench = Workbench(Compute(DEVICE, best_precision(DEVICE), deterministic=deterministic))

    def ours(name: str) -> tuple[float, float]:
        design = Design(fetch(Wanted(name, pretrained=False), 224, cache_folder(None)), 224)
        task = Task(Blueprint(design), TRAINING, data.pixels["still"], rows, rows[:2], 0)
        ends = []
        fit(task, bench, watch=lambda *_: ends.append(time.perf_counter()) or {})
        step = bench.step(design, TRAINING, 0, None)
        images, targets = (
            bench.source(data.pixels["still"]).render(rows[:32]),
            torch.eye(2, device=DEVICE).repeat(16, 1),
        )
        terms = torch.from_numpy(loss_terms(Loss(), 0)).to(DEVICE)
        step.network.train()
        began = time.perf_counter()
        [step(images, targets, terms) for _ in range(IMAGES // 32)][-1].item()
        return IMAGES / (ends[1] - ends[0]), IMAGES / (time.perf_counter() - began)

    print(hardware_name(DEVICE))
    for name in names:
        whole, bare = ours(name)
        print(
            f"{name:22} plain {plain[name]:.1f}, expert {expert[name]:.1f}, skewgrid {whole:.1f} "
            f"({whole / plain[name]:.1f}×, {whole / expert[name]:.1f}×), {whole / bare:.0%} of the bare step"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    usual = ["resnet18", "densenet121", "mobilenetv2_100", SCALES[DEVICE]["vit"]]
    parser.add_argument("names", nargs="*", default=usual, metavar="BACKBONE")
    parser.add_argument("--deterministic", action="store_true", help="shows what that mode costs on a GPU")
    main(**vars(parser.parse_args()))
