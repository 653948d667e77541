"""Whether the generators learn, on Fashion-MNIST sneakers, judged by a ten-class model of real images.

python benchmarks/generators.py /usr/share/datasets/fashion-mnist SHEET.png
"""

import gzip
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.svm import SVC

from skewgrid.balancers.base import Context, Materials
from skewgrid.balancers.generative import Generative
from skewgrid.balancers.neighbours import Space
from skewgrid.balancers.realism import assess
from skewgrid.balancers.registry import parse_balancer
from skewgrid.trainers.device import Compute, best_precision
from skewgrid.trainers.images import Source, to_uint8
from skewgrid.trainers.rows import Rows
from skewgrid.trainers.workbench import Workbench

SNEAKER, SANDAL = 7, 5
GENERATORS = [
    {"dcgan": {"width": 32, "epochs": 150}},
    {"deep_smote": {"width": 32, "epochs": 30}},
    {"deep_smote": {"width": 32, "epochs": 30, "penalty": "permutation"}},
]


def main(folder: Path, sheet: Path) -> None:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    images, classes = (
        read("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1),
        read("train-labels-idx1-ubyte.gz", 8),
    )
    judge = SVC().fit(images[-5000:].reshape(5000, -1), classes[-5000:])
    chosen = np.r_[np.flatnonzero(classes == SNEAKER)[:250], np.flatnonzero(classes == SANDAL)[:750]]
    bench = Workbench(Compute("cpu", best_precision("cpu")))
    source, rows = (
        Source(images[chosen], False, bench.device),
        Rows.of(np.arange(1000), classes[chosen] == SNEAKER),
    )
    strips = []

    def show(name: str, pictures: np.ndarray, rest: str = "") -> None:
        share = np.mean(judge.predict(pictures.reshape(len(pictures), -1)) == SNEAKER)
        print(
            f"{name}: {share:.0%} called sneaker, spread {np.sqrt(pictures.var(axis=0).mean()):.1f}{rest}",
            flush=True,
        )
        strips.append(
            np.vstack([np.hstack(list(row)) for row in pictures[:48, ..., 0].reshape(2, 24, 28, 28)])
        )

    show("real", images[chosen[:250]])
    for entry in GENERATORS:
        balancer, began = parse_balancer(entry), time.process_time()
        assert isinstance(balancer, Generative)
        weights, _ = balancer.fit(balancer.learns_from(rows), source, bench, 0)
        balanced = balancer.balance(
            rows, Context(np.random.RandomState(0), Materials(bench, source, {}, weights))
        )
        found = assess(rows, balanced, source, Space(bench, source))
        assert found
        rest = f", nearest training image {found.synthetic_distance:.1f} (real: {found.real_distance:.1f})"
        show(
            balancer.label,
            to_uint8(source.render(balanced[~balanced.real])),
            f"{rest}, {time.process_time() - began:.0f} s",
        )
    Image.fromarray(np.vstack(strips)).resize((24 * 56, len(strips) * 112), Image.Resampling.NEAREST).save(
        sheet
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
