"""Exact nearest neighbours in bounded memory, searched once per data set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..trainers.backbones import Backbone
from ..trainers.images import Source, upload
from ..trainers.rows import Rows
from ..trainers.workbench import Workbench

_TABLE_ENTRIES = 2**24
"""Up to 4,096 frames the table holds every pair; 20,000 frames keep their nearest 838."""
_BLOCK_VALUES = 2**26


@dataclass(frozen=True)
class Table:
    """Each frame's nearest frames, nearest first. It is made without labels."""

    neighbours: np.ndarray
    squared_distances: np.ndarray


def _gram(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.T` in float64; exact for 8-bit pixels, whose partial sums fit the accumulators."""
    vnni = a.dtype == b.dtype == torch.int8 and a.is_cpu and torch.cpu._is_vnni_supported()
    columns = 2**14 if vnni else 2**10
    total = torch.zeros(len(a), len(b), dtype=torch.float64, device=a.device)
    for left, right in zip(a.split(columns, 1), b.split(columns, 1), strict=True):
        if vnni and left.shape[1] > 1:  # With one column, it misreads the strides.
            total += torch._int_mm(left.contiguous(), right.contiguous().T)  # pyright: ignore[reportPrivateImportUsage]
        else:
            kind = torch.promote_types(left.dtype, torch.float32)
            total += left.to(kind) @ right.to(kind).T
    return total


def _squared_norms(points: Tensor) -> Tensor:
    kind = torch.promote_types(points.dtype, torch.float32)
    return torch.stack([part.to(kind).square().sum(1) for part in points.split(2**10, 1)]).double().sum(0)


class Space:
    """Euclidean distances between rows, over their pixels or over a backbone's features."""

    def __init__(
        self,
        bench: Workbench,
        source: Source,
        table: Table | None = None,
        backbone: Backbone | None = None,
        features: np.ndarray | None = None,
    ) -> None:
        self._bench, self._source, self._table = bench, source, table
        self._backbone, self._features = backbone, features
        self._block = int(
            np.clip(_BLOCK_VALUES // (backbone.width if backbone else source.array[0].size), 16, 2048)
        )

    def tabulate(self) -> Table:
        everything = Rows.unlabelled(np.arange(len(self._source.array)))
        count = min(len(everything), max(8, _TABLE_ENTRIES // len(everything)))
        neighbours, distances = self._search(everything, everything, count)
        return Table(neighbours.astype(np.int32), distances)

    def nearest(self, queries: Rows, references: Rows, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions in `references` and distances, nearest first: queries × count."""
        positions, squared = np.empty((len(queries), count), np.int64), np.empty((len(queries), count))
        pending = np.ones(len(queries), bool)
        if self._table and references.real.all() and len(np.unique(references.first)) == len(references):
            position = np.full(len(self._table.neighbours), -1, np.int32)
            position[references.first] = np.arange(len(references))
            asked = np.flatnonzero(queries.real)
            listed = position[self._table.neighbours[queries.first[asked]]]
            rank = np.cumsum(listed >= 0, axis=1, dtype=np.int32)
            answered = rank[:, -1] >= count
            row, column = np.nonzero((listed >= 0) & (rank <= count) & answered[:, None])
            positions[asked[answered]] = listed[row, column].reshape(-1, count)
            found = self._table.squared_distances[queries.first[asked[row]], column]
            squared[asked[answered]] = found.reshape(-1, count)
            pending[asked[answered]] = False
        if pending.any():
            rest = queries if pending.all() else queries[pending]
            positions[pending], squared[pending] = self._search(rest, references, count)
        return positions, np.sqrt(squared.clip(0))

    def nearest_others(self, rows: Rows, count: int) -> np.ndarray:
        """Each row's nearest rows but itself."""
        positions = self.nearest(rows, rows, count + 1)[0]
        itself = positions == np.arange(len(rows))[:, None]
        # Among many exact copies a row can miss its own list; the farthest then makes way.
        itself[~itself.any(axis=1), -1] = True
        return positions[~itself].reshape(-1, count)

    def _points(self, rows: Rows) -> Callable[[slice], Tensor]:
        if self._backbone:
            features = self._bench.embed(self._backbone, self._source, rows, self._features)
            return lambda span: upload(features[span], self._source.device).double()
        if rows.real.all():
            # Flipping the top bit subtracts 128 and leaves a signed byte.
            return lambda span: (self._source.take(rows.first[span]) ^ 128).view(torch.int8).flatten(1)
        return lambda span: self._source.render(rows[span]).sub_(128).permute(0, 2, 3, 1).flatten(1)

    def _search(self, queries: Rows, references: Rows, count: int) -> tuple[np.ndarray, np.ndarray]:
        symmetric = queries is references
        left = self._points(queries)
        right = left if symmetric else self._points(references)
        device, block = self._source.device, self._block
        best = torch.full((len(queries), count), torch.inf, dtype=torch.float64, device=device)
        where = torch.zeros(best.shape, dtype=torch.int64, device=device)

        def merge(first: int, squared: Tensor, offset: int) -> None:
            span = slice(first, first + len(squared))
            columns = torch.arange(offset, offset + squared.shape[1], device=device).expand_as(squared)
            # A stable sort settles ties by position, whatever the device and the block size.
            values, order = torch.cat([best[span], squared], 1).sort(dim=1, stable=True)
            where[span] = torch.cat([where[span], columns], 1).gather(1, order[:, :count])
            best[span] = values[:, :count]

        norms: dict[int, Tensor] = {}
        for i in range(0, len(queries), block):
            a = left(slice(i, i + block))
            a_norms = norms[i] if symmetric and i in norms else _squared_norms(a)
            for j in range(i if symmetric else 0, len(references), block):
                self._bench.heartbeat()
                b = a if symmetric and i == j else right(slice(j, j + block))
                if j not in norms:
                    norms[j] = a_norms if b is a else _squared_norms(b)
                squared = a_norms[:, None] + norms[j] - 2 * _gram(a, b)
                merge(i, squared, j)
                if symmetric and i != j:
                    merge(j, squared.T, i)
        return where.cpu().numpy(), best.cpu().numpy()
