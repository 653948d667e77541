import numpy as np

from ..trainers.rows import Rows
from .base import Balancer, Context


def minority_copies(rows: Rows, random: np.random.RandomState) -> Rows:
    """As many minority rows, drawn with replacement, as would level the classes."""
    return rows[random.choice(np.flatnonzero(rows.labels == rows.minority), rows.shortfall)]


class RandomOverSampling(Balancer):
    """Repeats minority images until the classes are level."""

    name = "ros"
    quick = True
    whole_clips = True

    def balance(self, rows: Rows, context: Context) -> Rows:
        return rows + minority_copies(rows, context.random)
