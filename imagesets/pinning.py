"""Splits on record, and test parts that stay when the data set grows."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .atomic import atomic
from .imageset import ImageSet, Parts
from .keys import stream
from .options import InputError
from .partition import class_counts, deal
from .splits import NEVER, Split, assigned, parts_around, tested_in

_NEW = -2
Row = dict[str, str]


def saved_splits(
    data: ImageSet, options: Split, seeds: Iterable[int], folder: Path, repeat: int = 0, write: bool = True
) -> dict[tuple[int, int], Parts]:
    """The parts by seed and fold. `folder` is this data set's own, and holds one CSV file a seed.

    They are what `split` gives, unless `options.pin` finds a saved split to keep. Only splits by group are
    saved: the others cut through files, and hold nothing out that could be kept.
    """
    splits = {}
    for seed in seeds:
        file = folder / f"seed-{seed}-folds-{options.folds}.csv"
        saved = _read(file) if options.pin and options.by == "group" and file.exists() else []
        tested = _pinned(data, options, seed, saved) if saved else tested_in(data, options, seed)
        folds = [parts_around(data, options, tested, seed, fold, repeat) for fold in range(options.folds)]
        splits |= {(seed, fold): parts for fold, parts in enumerate(folds)}
        if write and not repeat and options.by == "group":
            _write(file, data, folds, saved)
    return splits


def _read(file: Path) -> list[Row]:
    with file.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as text:
        rows = list(csv.DictReader(text))
    if rows and not {"path", "content", "fold_0"} <= set(rows[0]):
        raise InputError(f"{file} is not a saved split. Restore it, or delete it to draw a new one.")
    return rows


def _pinned(data: ImageSet, options: Split, seed: int, saved: list[Row]) -> np.ndarray:
    """Known files keep their fold, new ones follow their group, and new groups are dealt."""
    folds = [
        next((at for at in range(options.folds) if row.get(f"fold_{at}") == "test"), NEVER) for row in saved
    ]
    by_content = {row["content"]: fold for row, fold in zip(saved, folds, strict=True)}
    by_path = {row["path"]: fold for row, fold in zip(saved, folds, strict=True)}
    of_file = [
        by_content.get(digest, by_path.get(path, _NEW))
        for digest, path in zip(data.digests, data.paths, strict=True)
    ]
    tested = np.array(of_file)[data.files]
    if (official := assigned(data, options, "test")).any():
        return np.where(official, tested_in(data, options, seed), np.maximum(tested, NEVER))

    of_group = np.full(data.groups.max() + 1, _NEW)
    np.maximum.at(of_group, data.groups, tested)
    # A new file that joins a test group to a trained one is in neither, like the trained files beside it.
    of_group[data.groups[tested == NEVER]] = NEVER
    tested = np.where(tested == _NEW, of_group[data.groups], tested)
    if (new := tested == _NEW).any():
        counts, rows = class_counts(data.groups[new], data.labels[new])
        rng = stream(seed, f"added to {len(saved)} files")
        shares = np.array([options.test, 1 - options.test] if options.folds == 1 else [1.0] * options.folds)
        if len(counts) < 4 * len(shares):
            # Dealing favours the first parts, which a few clips added day by day would then swell.
            dealt = rng.choice(len(shares), len(counts), p=shares / shares.sum())[rows]
        else:
            dealt = deal(counts, shares.tolist(), rng)[rows]
        tested[new] = np.where(dealt < options.folds, dealt, NEVER)
    return tested


def _write(file: Path, data: ImageSet, folds: list[Parts], saved: list[Row]) -> None:
    """Rows of files that have gone stay, so that a test clip that comes back is tested again."""
    columns = {"path": data.paths, "content": data.digests}
    for fold, parts in enumerate(folds):
        names = np.full(len(data.paths), "unused", dtype=object)
        for name in ("train", "validation", "test"):
            names[data.files[getattr(parts, name)]] = name
        columns[f"fold_{fold}"] = tuple(names)
    present = set(data.digests)
    gone = [[row.get(column) for column in columns] for row in saved if row["content"] not in present]
    with (
        atomic(file) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="surrogateescape") as text,
    ):
        csv.writer(text).writerows([columns, *gone, *sorted(zip(*columns.values(), strict=True))])
