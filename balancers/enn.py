from pydantic import Field

from ..trainers.rows import Rows
from .base import Cleaner, Context, fitting_neighbours


class EditedNearestNeighbours(Cleaner):
    """Drops majority images that have a neighbour of the other class (Wilson, 1972)."""

    name = "enn"

    neighbors: int = Field(default=3, ge=1)

    def balance(self, rows: Rows, context: Context) -> Rows:
        rows, count = fitting_neighbours(rows, self.neighbors, len(rows) - 1)
        neighbours = self.measure(context).nearest_others(rows, count)
        return self.without(rows, (rows.labels[neighbours] != rows.labels[:, None]).any(axis=1))
