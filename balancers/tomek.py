import numpy as np

from ..trainers.rows import Rows
from .base import Cleaner, Context
from .neighbours import Space


def in_tomek_link(rows: Rows, space: Space) -> np.ndarray:
    nearest = space.nearest_others(rows, 1)[:, 0]
    return (nearest[nearest] == np.arange(len(rows))) & (rows.labels[nearest] != rows.labels)


class TomekLinks(Cleaner):
    """Drops the majority image where mutual nearest neighbours differ in class (Tomek, 1976)."""

    name = "tomek"

    def balance(self, rows: Rows, context: Context) -> Rows:
        return self.without(rows, in_tomek_link(rows, self.measure(context)))
