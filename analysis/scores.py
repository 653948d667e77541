"""Anyone's table of results, wide or long, as a row per block and a column per method."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from .errors import AnalysisError, require_known
from .sheet import Row, is_missing, is_number, numbers, read_sheet
from .wording import listing

MOST_METHODS = 100
MOST_BLOCKS = 2_000
_BLOCKS = ["dataset", "datasets", "datasetname", "block", "data", "problem", "task", "benchmark"]
_METHODS = ["method", "methods", "algorithm", "classifier", "classifiername", "balancer", "model", "approach"]
_VALUES = ["value", "score", "result", "gmean"]
_REPEATS = ["seed", "fold", "run", "repeat", "repetition", "rep", "trial", "resample"]
_SUMMARY = re.compile(r"(grand )?(mean|average|avg|median|total|sum|sd|std)\.?( ranks?)?:?|ranks?", re.I)

Record = tuple[str, str, int, str]
"""Block, method, line and the value's text."""


@dataclass(frozen=True)
class Scores:
    table: pd.DataFrame
    metric: str
    notes: list[str]


def read_scores(
    path: Path,
    *,
    block: str | None = None,
    method: str | None = None,
    value: str | None = None,
    sheet: str | None = None,
    where: Mapping[str, str] | None = None,
) -> Scores:
    header, rows = read_sheet(path, sheet)
    for name, wanted in (where or {}).items():
        at = header.index(require_known("column", name, header))
        require_known(name, wanted, dict.fromkeys(row.cells[at] for row in rows))
        rows = [_without(row, at) for row in rows if row.cells[at] == wanted]
        header = header[:at] + header[at + 1 :]
    if (
        header
        and not header[0]
        and [row.cells[0] for row in rows] in _row_numbers(len(rows))
        and _text_columns(header, rows)
    ):
        header, rows = header[1:], [_without(row, 0) for row in rows]  # The index that pandas and R write.
    if not rows:
        raise AnalysisError("the table has no rows under its header")
    for name in filter(None, (block, method, value)):
        require_known("column", name, header)
    block = block or _named(header, _BLOCKS)
    words = [name for name in _text_columns(header, rows) if name != (block or header[0])]
    method = method or _named(
        [name for name in header[0 if block or words else 1 :] if name != block], _METHODS
    )
    notes: list[str] = []
    first = header.index(block or header[0])
    # A long table names each data set several times; a wide one may still carry a column of remarks.
    remarks = len({row.cells[first] for row in rows}) == len(rows) and len(header) - len(words) > 2
    if method or value or (words and not remarks):
        records, metric = _long(header, rows, block, method, value)
    else:
        records, metric = _wide(header, rows, header[first], words), "score"
        notes += [f"Left out for holding no number: {listing(words)}."] if words else []
    return Scores(_table(records, notes), metric, notes)


def _without(row: Row, column: int) -> Row:
    return Row(row.line, row.cells[:column] + row.cells[column + 1 :])


def _row_numbers(rows: int) -> list[list[str]]:
    return [[str(i) for i in range(start, start + rows)] for start in (0, 1)]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _named(header: Sequence[str], names: Sequence[str]) -> str | None:
    return next((column for name in names for column in header if _plain(column) == name), None)


def _text_columns(header: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """Those with words and no number; one stray word in a column of numbers is an error, raised later."""
    return [
        name
        for i, name in enumerate(header)
        if not any(is_number(row.cells[i]) for row in rows)
        and not all(is_missing(row.cells[i]) for row in rows)
    ]


def _wide(header: list[str], rows: list[Row], block: str, words: list[str]) -> list[Record]:
    at = header.index(block)
    methods = [
        i for i, name in enumerate(header) if name not in (block, *words) and _plain(name) not in _REPEATS
    ]
    if block and _plain(block) not in _BLOCKS and all(is_number(header[i]) for i in methods):
        raise AnalysisError(
            'the first row holds numbers, not names. Add a header, or call its first column "dataset".'
        )
    if _plain(block) in _METHODS:
        raise AnalysisError(
            f'the first column is "{block}", but it must name the data sets. Transpose the table.'
        )
    return [(row.cells[at], header[i], row.line, row.cells[i]) for row in rows for i in methods]


def _long(
    header: list[str], rows: list[Row], block: str | None, method: str | None, value: str | None
) -> tuple[list[Record], str]:
    rows = [row for row in rows if any(row.cells[1:])]  # Notes under the table.
    repeats = [name for name in header if _plain(name) in _REPEATS and name not in (block, method, value)]
    text = _text_columns(header, rows)
    words = [name for name in text if name not in (block, method, *repeats)]
    block = block or (words.pop(0) if words else None)
    method = method or (words.pop(0) if len(words) == 1 else None)
    numeric = [name for name in header if name not in (block, method, *repeats, *text)]
    value = value or (numeric[0] if len(numeric) == 1 else _named(numeric, _VALUES))
    if block is None or method is None or value is None or len({block, method, value}) < 3:
        raise AnalysisError(
            "cannot tell which columns hold the data set, the method and the score. "
            f"Name them with --block, --method and --value, from: {listing(header, most=30)}."
        )
    b, m, v = (header.index(name) for name in (block, method, value))
    identity = [b, m, *map(header.index, repeats)]
    seen: dict[tuple[str, ...], Row] = {}
    for row in rows:
        earlier = seen.setdefault(tuple(row.cells[i] for i in identity), row)
        if other := [name for i, name in enumerate(header) if i != v and earlier.cells[i] != row.cells[i]]:
            raise AnalysisError(
                f"lines {earlier.line} and {row.line} hold the same {block} "
                f'and {method} but differ in "{other[0]}". '
                f'Keep one setting with --where "{other[0]}=VALUE"; '
                'if they are repeats, number them in a "run" column.'
            )
    if len(rows) > 1 and len({row.cells[b] for row in rows}) == len(rows):
        raise AnalysisError(
            f'column "{method}" holds text, and no data set has two rows. In a wide table, remove it.'
        )
    return [(row.cells[b], row.cells[m], row.line, row.cells[v]) for row in rows], value


def _table(records: list[Record], notes: list[str]) -> pd.DataFrame:
    summaries = sorted({block for block, *_ in records if _SUMMARY.fullmatch(block)})
    if summaries:
        notes.append(f"Left out as a summary of the other rows: {listing(summaries)}.")
        records = [record for record in records if record[0] not in summaries]
    for block, method, line, _ in records:
        if not block or not method:
            raise AnalysisError(
                f"line {line} names no {'method' if block else 'data set'}. Fill in merged or empty cells."
            )
    blocks, methods = {record[0] for record in records}, {record[1] for record in records}
    for kind, names, most in (("method", methods, MOST_METHODS), ("data set", blocks, MOST_BLOCKS)):
        if len(names) > most:
            raise AnalysisError(f"the table has {len(names):,} {kind}s; the limit is {most:,}")
        spellings: dict[str, str] = {}
        for name in sorted(names):
            if (other := spellings.setdefault(name.casefold(), name)) != name:
                raise AnalysisError(
                    f'{kind}s "{other}" and "{name}" differ only in case. Spell them alike, or rename one.'
                )
    if len(methods) < 2:
        raise AnalysisError(f"a comparison needs two methods, and the table has {len(methods)}")
    frame = pd.DataFrame([record[:2] for record in records], columns=["block", "method"])
    frame["value"] = numbers([record[2:] for record in records])
    groups = frame.sort_values("value").groupby(["block", "method"])["value"]
    repeats = sorted(set(groups.count()) - {0})
    if repeats and repeats[-1] > 1:
        amount = f"{repeats[0]} to {repeats[-1]}" if len(repeats) > 1 else repeats[0]
        notes.append(f"Repeats were averaged first, {amount} per data set and method.")
    return pd.DataFrame(groups.mean()).reset_index().pivot(index="block", columns="method", values="value")
