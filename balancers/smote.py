from dataclasses import replace

import numpy as np
from pydantic import Field

from ..trainers.rows import Rows
from .base import ByNeighbours, Context, fitting_neighbours


def draw_pairs(
    neighbours: np.ndarray, count: int, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new sample: a row, one of its neighbours, and how far to go towards it."""
    first, column = np.divmod(random.randint(0, neighbours.size, count), neighbours.shape[1])
    return first, neighbours[first, column], random.uniform(size=count).astype(np.float32)


class Smote(ByNeighbours):
    """Blends minority images with their minority neighbours (Chawla et al., 2002)."""

    name = "smote"

    neighbors: int = Field(default=5, ge=1)

    def balance(self, rows: Rows, context: Context) -> Rows:
        if not rows.shortfall:
            return rows
        minority = rows[rows.labels == rows.minority]
        rows, count = fitting_neighbours(rows, self.neighbors, len(minority) - 1)
        neighbours = self.measure(context).nearest_others(minority, count)
        first, second, blend = draw_pairs(neighbours, rows.shortfall, context.random)
        return rows + replace(minority[first], second=minority.first[second], blend=blend)
