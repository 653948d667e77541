"""How synthetic images compare with the real ones that they stand beside."""

from dataclasses import dataclass

import numpy as np

from ..trainers.images import Source, resize, to_uint8
from ..trainers.rows import Rows
from .neighbours import Space

_SHOWN, _MEASURED, _THUMBNAIL = 8, 32, 96


@dataclass(frozen=True)
class Realism:
    real: np.ndarray
    synthetic: np.ndarray
    synthetic_distance: float
    """The median root-mean-square difference from the nearest training image; near 0 means copies."""
    real_distance: float
    """The same from a real minority image to the nearest other one, as a yardstick."""


def _spread_over(rows: Rows, count: int) -> Rows:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]


def assess(before: Rows, after: Rows, source: Source, space: Space) -> Realism | None:
    made, real = after[~after.real], before[before.real]
    minority = real[real.labels == real.minority]
    if not len(made) or not len(minority):
        return None
    # One search for both, since reading the training images is most of the cost.
    made, minority = _spread_over(made, _MEASURED), _spread_over(minority, _MEASURED)
    distances = space.nearest(made + minority, real, 2)[1] / np.sqrt(source.array[0].size)
    real_images, made_images = (
        to_uint8(resize(source.render(_spread_over(rows, _SHOWN)), _THUMBNAIL)) for rows in (minority, made)
    )
    synthetic, usual = np.median(distances[: len(made), 0]), np.median(distances[len(made) :, 1])
    return Realism(real_images, made_images, float(synthetic), float(usual))
