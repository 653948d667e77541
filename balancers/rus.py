import numpy as np

from ..trainers.rows import Rows
from .base import Balancer, Context


class RandomUnderSampling(Balancer):
    """Drops majority images at random until the classes are level."""

    name = "rus"
    role = "undersampler"
    quick = True
    whole_clips = True

    def balance(self, rows: Rows, context: Context) -> Rows:
        keep = rows.labels == rows.minority
        keep[context.random.choice(np.flatnonzero(~keep), rows.counts.min(), replace=False)] = True
        return rows[keep]
