"""The neighbour balancers at 224 px: time beside imbalanced-learn, and memory on 20,000 frames.

python benchmarks/neighbours.py time studies/data/fights/manifest.csv
python benchmarks/neighbours.py memory studies/data/fights/manifest.csv
"""

import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from imblearn import over_sampling, under_sampling
from threadpoolctl import threadpool_limits

from skewgrid.balancers.base import Context, Materials
from skewgrid.balancers.neighbours import Space
from skewgrid.balancers.registry import parse_balancer
from skewgrid.imagesets.dataset import Dataset, Frames
from skewgrid.imagesets.load import open_dataset
from skewgrid.imagesets.splits import Split, split, thin
from skewgrid.imagesets.views import Still
from skewgrid.trainers.device import Compute
from skewgrid.trainers.rows import Rows
from skewgrid.trainers.workbench import Workbench

LEVELS = (1, 5, 10, 25, 50, 75)


def main(mode: str, manifest: Path) -> None:
    frames = Frames(size=224, per_clip=5 if mode == "time" else 40)
    data = open_dataset(Dataset(path=manifest.absolute(), positive=("fight",)), frames, [Still()])
    threadpool_limits(1)
    bench = Workbench(Compute())
    source = bench.source(data.pixels["still"])
    parts = split(data, Split(), 0)
    trains = [thin(data, parts, level, Split(), 0).train for level in LEVELS]
    labels = data.labels
    if mode == "memory":
        # The clips hold too few frames, so mirrored ones make up the number.
        path = data.pixels["still"].path.with_name("mirrored.npy")
        array = np.lib.format.open_memmap(path, "w+", np.uint8, (20_000, *source.array.shape[1:]))
        for index in range(len(array)):
            array[index] = source.array[index % len(labels), :, :: -1 if index >= len(labels) else 1]
        path.unlink()
        source.array, labels = array, np.resize(labels, len(array))
        kept = np.random.default_rng(0).random(len(array)) < np.where(labels, 0.08, 0.8)
        trains = [np.flatnonzero(kept)]

    peak = 0

    def watch() -> None:
        nonlocal peak
        while not time.sleep(0.05):
            memory = psutil.Process().memory_info()
            peak = max(peak, memory.rss - memory.shared)

    threading.Thread(target=watch, daemon=True).start()
    began = time.process_time()
    space = Space(bench, source, Space(bench, source).tabulate())
    prepared = time.process_time() - began
    for train in trains:
        for name in ("near_miss", "tomek", "enn", "oss", "smote"):
            context = Context(np.random.RandomState(0), Materials(bench, source, {None: space}))
            parse_balancer(name).balance(Rows.of(train, labels[train]), context)
    ours = time.process_time() - began
    print(f"{len(labels)} frames: {ours:.1f} s of CPU, {prepared:.1f} shared; {peak / 1e9:.2f} GB besides")
    if mode == "time":
        began = time.process_time()
        for train in trains:
            pixels, rare = source.array[train].reshape(len(train), -1).astype(np.float32), labels[train].sum()
            for sampler in (
                under_sampling.NearMiss(n_neighbors=min(3, rare)),
                under_sampling.TomekLinks(),
                under_sampling.EditedNearestNeighbours(),
                under_sampling.OneSidedSelection(),
                over_sampling.SMOTE(k_neighbors=min(5, rare - 1)),
            ):
                sampler.fit_resample(pixels, labels[train])
        theirs = time.process_time() - began
        print(f"imbalanced-learn: {theirs:.1f} s, {theirs / ours:.0f} times as long")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
