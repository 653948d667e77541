"""scikit-learn's digits as class folders in the cache, so that they take the same road as any data set."""

from pathlib import Path

import numpy as np
from filelock import FileLock

from .dataset import Dataset


def as_folders(dataset: Dataset, cache: Path) -> Dataset:
    if dataset.digits is None:
        return dataset
    negative, positive = dataset.digits
    folder = cache / "digits" / f"{negative}-{positive}"
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            _write(folder.with_suffix(".partial"), dataset.digits).rename(folder)
    classes = {"positive": (str(positive),), "negative": (str(negative),)}
    return dataset.model_copy(update={"digits": None, "path": folder, "layout": "folders", **classes})


def _write(folder: Path, digits: tuple[int, int]) -> Path:
    from PIL import Image
    from sklearn.datasets import load_digits

    values, targets = map(np.asarray, load_digits(return_X_y=True))
    images = np.rint(values.reshape(-1, 8, 8) * (255 / 16)).astype(np.uint8)
    for digit in digits:
        (folder / str(digit)).mkdir(parents=True, exist_ok=True)
        for index in np.flatnonzero(targets == digit):
            # PGM is the bare pixels, so the files' hashes do not depend on a compressor's version.
            Image.fromarray(images[index]).save(folder / str(digit) / f"{index:04}.pgm")
    return folder
