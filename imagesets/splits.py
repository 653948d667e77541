"""Train, validation and test parts, and the thinning of their positive class."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from .imageset import ImageSet, Parts
from .keys import stream
from .options import InputError, Options
from .partition import class_counts, deal, most_parts

NEVER = -1
"""In place of a fold, for a frame that is never tested."""


class Split(Options):
    by: Literal["group", "clip", "frame"] = "group"
    """What stays in one part. `frame` leaks, and exists to show by how much."""
    folds: int = Field(default=1, ge=1, le=100)
    """1 is one split. More is a k-fold in which every clip is tested once."""
    test: float = Field(default=0.2, gt=0, lt=1)
    """The test part's share of the data, where there is one fold."""
    validation: float = Field(default=0.16, gt=0, lt=1)
    """The validation part's share. Its ratio to train holds under k-fold and beside an official test part."""
    official: bool = True
    """Whether to follow the parts that the data set assigns."""
    thin: Literal["frames", "clips", "groups"] = "frames"
    thin_validation: bool = True
    pin: bool = False
    """Keep the saved test part when the data set changes."""

    @model_validator(mode="after")
    def _leaves_a_train_part(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError(
                f"test and validation must add up to under 1, got {self.test} + {self.validation}"
            )
        return self


def split(data: ImageSet, options: Split, seed: int, fold: int = 0, repeat: int = 0) -> Parts:
    """A `repeat` above 0 keeps the test part and draws train and validation anew."""
    return parts_around(data, options, tested_in(data, options, seed), seed, fold, repeat)


def units_of(data: ImageSet, unit: str) -> np.ndarray:
    return {"group": data.groups, "clip": data.clips}.get(unit, np.arange(len(data.labels)))


def assigned(data: ImageSet, options: Split, *parts: str) -> np.ndarray:
    """A mask of the frames that the data set itself puts into one of these parts."""
    return np.isin(data.official, parts) if options.official else np.zeros(len(data.labels), dtype=bool)


def tested_in(data: ImageSet, options: Split, seed: int) -> np.ndarray:
    """The fold in which each frame is tested."""
    official = assigned(data, options, "test")
    if official.any() and options.folds > 1:
        raise InputError(
            "the data set has an official test part, which folds would replace. "
            "Set `split: {folds: 1}` to use it, or `split: {official: false}` to ignore it."
        )
    if official.any():
        return np.where(official, 0, NEVER)
    units = units_of(data, options.by)
    free = ~np.isin(units, units[assigned(data, options, "validation", "base", "pool")])
    shares = [1.0] * options.folds
    if options.folds == 1 and free.all():
        shares = [options.test, options.validation, 1 - options.test - options.validation]
    elif options.folds == 1:
        # Named parts stay out of the test part, unless nothing else is there to take it from.
        free = free if free.any() else ~free
        shares = [options.test, 1 - options.test]
    else:
        free[:] = True
        shares *= 2 if options.folds == 2 else 1  # Either half must divide into train and validation.
    dealt = _dealt(data, options, free, shares, stream(seed, "test"))
    tested = np.full(len(units), NEVER)
    tested[free] = dealt % options.folds if options.folds > 1 else np.where(dealt == 0, 0, NEVER)
    return tested


def parts_around(
    data: ImageSet, options: Split, tested: np.ndarray, seed: int, fold: int, repeat: int
) -> Parts:
    """The parts of one fold. Train and validation are drawn with no look at the test part's labels."""
    if not 0 <= fold < options.folds:
        raise ValueError(f"fold must be from 0 to {options.folds - 1}, got {fold}")
    units, notes = units_of(data, options.by), []

    def apart_from(held_out: np.ndarray, among: np.ndarray, name: str) -> np.ndarray:
        touched = np.isin(units, units[held_out])
        if lost := np.count_nonzero(among & touched & ~held_out):
            notes.append(
                f"{lost} frames left training because they share a {options.by} with the {name} part"
            )
        return among & ~touched

    test = tested == fold
    rest = apart_from(test, ~test, "test")
    validation = rest & assigned(data, options, "validation")
    if not validation.any():
        share = options.validation / (1 - options.test)
        rng = stream(seed, f"validation {fold} {repeat}")
        validation[rest] = _dealt(data, options, rest, [1 - share, share], rng) == 1
    train = apart_from(validation, rest, "validation")
    for name, part in (("train", train), ("validation", validation), ("test", test)):
        for label in set(range(2)) - set(np.flatnonzero(np.bincount(data.labels[part]))):
            raise InputError("; ".join([f'the {name} part has no "{data.class_names[label]}"', *notes]))
    return Parts(np.flatnonzero(train), np.flatnonzero(validation), np.flatnonzero(test), tuple(notes))


def _dealt(
    data: ImageSet, options: Split, among: np.ndarray, shares: list[float], rng: np.random.Generator
) -> np.ndarray:
    counts, rows = class_counts(units_of(data, options.by)[among], data.labels[among])
    if most_parts(counts) < len(shares):
        scarce = data.class_names[int((counts > 0).sum(axis=0).argmin())]
        outside = "" if among.all() else " outside the held-out parts"
        raise InputError(
            f'too few {options.by}s: "{scarce}" occurs in {most_parts(counts)}{outside}, and {len(shares)} '
            "are needed for every part to have both classes. Add footage from other sources"
            + (", or use fewer folds." if options.folds > 1 else ".")
        )
    return deal(counts, shares, rng)[rows]


def thin(data: ImageSet, parts: Parts, percent: float | None, options: Split, seed: int) -> Parts:
    """Train and validation at 100 × positives / negatives = `percent`. Lower levels nest in higher ones."""
    if percent is None:
        return parts
    if percent <= 0:
        raise InputError(f"a balance percentage must be above 0, got {percent}")
    units = units_of(data, options.thin.removesuffix("s"))
    ranks = stream(seed, "thin").permutation(units.max() + 1)[units]
    notes = list(parts.notes)

    def thinned(frames: np.ndarray, name: str) -> np.ndarray:
        negative, positive = (frames[data.labels[frames] == label] for label in (0, 1))
        if not len(negative) or not len(positive):
            return frames
        if round(len(negative) * percent / 100) <= len(positive):
            return np.concatenate([negative, _first(positive, ranks, len(negative) * percent / 100)])
        kept = _first(negative, ranks, len(positive) * 100 / percent)
        notes.append(
            f'{name} has too few positives for {percent:g}%, so "{data.class_names[0]}" was thinned '
            f"from {len(negative)} to {len(kept)} frames"
        )
        return np.concatenate([kept, positive])

    # An official base part is thinned on its own, or it could lose all its positives.
    in_base = assigned(data, options, "base")[parts.train]
    train = np.concatenate([thinned(parts.train[in_base], "base"), thinned(parts.train[~in_base], "train")])
    validation = thinned(parts.validation, "validation") if options.thin_validation else parts.validation
    return Parts(np.sort(train), np.sort(validation), parts.test, tuple(notes))


def _first(frames: np.ndarray, ranks: np.ndarray, wanted: float) -> np.ndarray:
    """The frames of the first units by rank: as near `wanted` as whole units come, and at least one."""
    distinct, sizes = np.unique(ranks[frames], return_counts=True)
    return frames[ranks[frames] <= distinct[np.abs(np.cumsum(sizes) - wanted).argmin()]]


def base_and_pool(
    data: ImageSet, train: np.ndarray, options: Split, seed: int, base_share: float = 0.5
) -> tuple[np.ndarray, np.ndarray]:
    """Train in two: a base part with both classes, and the pool that a model fitted on it scores."""
    units = units_of(data, options.by)[train]
    base, pool = (assigned(data, options, part)[train] for part in ("base", "pool"))
    free = ~np.isin(units, units[base | pool])
    if base.any() != pool.any():
        base, pool = (base, free) if base.any() else (free, pool)
    elif free.any():
        counts, rows = class_counts(units[free], data.labels[train[free]])
        dealt = deal(counts, [base_share, 1 - base_share], stream(seed, "base and pool"))[rows]
        base[free], pool[free] = dealt == 0, dealt == 1
    base &= ~np.isin(units, units[pool])
    for label in set(range(2)) - set(data.labels[train[base]].tolist()):
        raise InputError(f'the base part has no "{data.class_names[label]}"')
    if not pool.any():
        raise InputError(f"train has too few {options.by}s to leave a pool beside the base part")
    return train[base], train[pool]
