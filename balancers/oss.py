import numpy as np
from pydantic import Field

from ..trainers.rows import Rows
from .base import ByNeighbours, Context
from .tomek import in_tomek_link


class OneSidedSelection(ByNeighbours):
    """Keeps the majority images that 1-NN gets wrong, less Tomek links (Kubat and Matwin, 1997)."""

    name = "oss"
    role = "undersampler"

    seeds: int = Field(default=1, ge=1)
    """Majority images that the nearest-neighbour rule starts from."""

    def balance(self, rows: Rows, context: Context) -> Rows:
        space, minority = self.measure(context), rows.minority
        keep = rows.labels == minority
        majority = np.flatnonzero(~keep)
        keep[majority[context.random.randint(0, len(majority), self.seeds)]] = True
        nearest = space.nearest(rows[majority], rows[keep], 1)[0][:, 0]
        keep[majority[rows.labels[keep][nearest] == minority]] = True
        rows = rows[keep]
        return rows[~in_tomek_link(rows, space) | (rows.labels == minority)]
