import numpy as np
from pydantic import Field

from ..trainers.rows import Rows
from .base import ByNeighbours, Context, fitting_neighbours


class NearMiss(ByNeighbours):
    """Keeps the majority images closest to the minority (NearMiss-1; Mani and Zhang, 2003)."""

    name = "near_miss"
    role = "undersampler"

    neighbors: int = Field(default=3, ge=1)

    def balance(self, rows: Rows, context: Context) -> Rows:
        keep = rows.labels == rows.minority
        rows, count = fitting_neighbours(rows, self.neighbors, keep.sum())
        distances = self.measure(context).nearest(rows[~keep], rows[keep], count)[1].sum(axis=1)
        keep[np.flatnonzero(~keep)[np.argsort(distances, kind="stable")[: keep.sum()]]] = True
        return rows[keep]
