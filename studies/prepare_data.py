"""Lays out public data under studies/data, where the study files here look for it.

python studies/prepare_data.py --fights FOLDER --fashion /usr/share/datasets/fashion-mnist --elpv
"""

import argparse
import gzip
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

DATA = Path(__file__).with_name("data")
FASHION = {0: "t-shirt", 2: "pullover", 4: "coat", 5: "sandal", 6: "shirt", 7: "sneaker"}
FASHION_PER_CLASS = 1000


def fashion(source: Path) -> None:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((source / name).read_bytes()), np.uint8, offset=header)

    images, labels = (
        read("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28),
        read("train-labels-idx1-ubyte.gz", 8),
    )
    for label, name in FASHION.items():
        folder = DATA / "fashion" / name
        folder.mkdir(parents=True, exist_ok=True)
        for index in np.flatnonzero(labels == label)[:FASHION_PER_CLASS]:
            Image.fromarray(images[index]).save(folder / f"{index}.png")


def elpv() -> None:
    """A cell counts as defective where its defect probability is above one half."""
    source = Path(str(files("elpv_dataset") / "data"))
    for line in (source / "labels.csv").read_text().splitlines():
        path, probability, _ = line.split()
        link = DATA / "elpv" / ("defective" if float(probability) > 0.5 else "sound") / Path(path).name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(source / path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fights", type=Path, help="the surveillance fights, with their manifest.csv")
    parser.add_argument("--fashion", type=Path, help="Fashion-MNIST's four .gz files")
    parser.add_argument("--elpv", action="store_true", help="needs `pip install elpv-dataset`")
    given = parser.parse_args()
    DATA.mkdir(exist_ok=True)
    if given.fights:
        (DATA / "fights").unlink(missing_ok=True)
        (DATA / "fights").symlink_to(given.fights.absolute())
    if given.fashion:
        fashion(given.fashion)
    if given.elpv:
        elpv()
