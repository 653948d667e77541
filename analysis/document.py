"""What a report is made of, before it becomes HTML, CSV, LaTeX and pictures."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .wording import decimals, number, p_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Spread:
    """Shown as mean ± SD; two columns in CSV."""

    mean: float
    sd: float
    strong: bool = False


@dataclass(frozen=True)
class P:
    value: float
    strong: bool = False


Cell = str | int | float | Spread | P | None


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    draw: Callable[["Figure"], None]


@dataclass(frozen=True)
class Text:
    text: str
    lead: str = ""
    style: str = "plain"
    """`plain`, `answer`, `note`, `warning`, `heading` or `code`."""


Block = Table | Chart | Text


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


def shown(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case Spread(mean, sd) if math.isfinite(mean) and math.isfinite(sd):
            return f"{number(mean)} ± {sd:.{decimals(mean)}f}"
        case Spread(mean):
            return number(mean)
        case P(value):
            return p_value(value)
        case float():
            return number(cell)
        case _:
            return str(cell)


def is_strong(cell: Cell) -> bool:
    return isinstance(cell, Spread | P) and cell.strong


def text_columns(table: Table) -> list[bool]:
    """Which columns hold words, and so align left."""
    return [any(isinstance(row[i], str) for row in table.rows) for i in range(len(table.header))]


def plain_text(table: Table) -> str:
    lines = [list(table.header), *([shown(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )
