"""A CSV or Excel file as a header and rows of text, and its cells as numbers."""

import csv
import io
import itertools
import math
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import AnalysisError, require_known

MOST_BYTES = 20_000_000
MOST_CELLS = 2_000_000
_MISSING = {"", "-", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none"}
# A trailing "± 0.02" is the spread, as papers print it.
_NUMBER = re.compile(
    r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?(%?)(?: ?(?:±|\+/-) ?[\d.,]+ ?%?)?", re.I
)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


def read_sheet(path: Path, sheet: str | None = None) -> tuple[list[str], list[Row]]:
    """The header and the rows under it, without titles, empty rows and empty columns."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise AnalysisError(f"the file is larger than the limit of {MOST_BYTES // 10**6} MB")
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise AnalysisError(f"{path.suffix} files cannot be read. Save the table as .xlsx or CSV.")
        rows = _excel(path, sheet) if path.suffix.lower() in (".xlsx", ".xlsm") else _csv(path)
    except OSError as error:
        raise AnalysisError(error.strerror or str(error)) from error
    rows = [row for row in rows if any(row.cells)]
    used = sorted({i for row in rows for i, cell in enumerate(row.cells) if cell})
    if len(used) * len(rows) > MOST_CELLS:
        raise AnalysisError(f"the table has more than the limit of {MOST_CELLS:,} cells")
    return _under_header(
        [Row(row.line, [row.cells[i] if i < len(row.cells) else "" for i in used]) for row in rows]
    )


def _clean(cell: object) -> str:
    return (
        ""
        if cell is None
        else " ".join(unicodedata.normalize("NFC", str(cell)).replace("\u200b", "").split())
    )


def _csv(path: Path) -> list[Row]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise AnalysisError('the file is not UTF-8 text. Save it as "CSV UTF-8" or .xlsx.') from error

    def rows(separator: str) -> Iterable[Row]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return (Row(reader.line_num, [_clean(cell) for cell in cells]) for cells in reader)

    def numbers_found(separator: str) -> int:
        return sum(is_number(cell) for row in itertools.islice(rows(separator), 200) for cell in row.cells)

    try:
        # The comma comes last, because it also cuts decimal commas into numbers.
        return list(rows(max("\t;|,", key=lambda separator: (numbers_found(separator), separator in text))))
    except csv.Error as error:
        raise AnalysisError(f"the file is not CSV: {error}") from error


def _excel(path: Path, sheet: str | None) -> list[Row]:
    import openpyxl  # Slow to import, and most tables are CSV.

    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise AnalysisError("the file is not an Excel workbook") from error
    found: dict[str, list[Row]] = {}
    cells = 0
    for name in book.sheetnames if sheet is None else [require_known("sheet", sheet, book.sheetnames)]:
        for line, values in enumerate(book[name].iter_rows(values_only=True), start=1):
            cells += len(values)
            if cells > MOST_CELLS:
                raise AnalysisError(f"the workbook has more than the limit of {MOST_CELLS:,} cells")
            found.setdefault(name, []).append(Row(line, [_clean(value) for value in values]))
    tables = [
        name for name, rows in found.items() if any(is_number(cell) for row in rows for cell in row.cells)
    ]
    if len(tables) > 1:
        raise AnalysisError(f"several sheets hold numbers: {', '.join(tables)}. Choose one with --sheet.")
    return found[tables[0]] if tables else []


def _under_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    def extent(row: Row) -> int:
        return max(i for i, cell in enumerate(row.cells) if cell) + 1

    extents = Counter(extent(row) for row in rows if extent(row) > 1 and any(map(is_number, row.cells)))
    if not extents:
        raise AnalysisError(
            "no table of numbers was found. Separate columns with commas, semicolons or tabs."
        )
    usual = max(extents, key=lambda width: (extents[width], -width))
    at = next((i for i, row in enumerate(rows) if all(row.cells[1:usual])), 0)
    if any(map(is_number, rows[at].cells[1:])):
        # Numbers there mean that the header came earlier and is too short, unless all before is a title.
        at = next((i for i in range(at) if sum(map(bool, rows[i].cells)) > 1), at)
    header, width = rows[at], extent(rows[at])
    if "" in header.cells[1:width]:
        raise AnalysisError(f"line {header.line}: column {header.cells.index('', 1) + 1} has no name")
    for row in rows[at + 1 :]:
        if extent(row) > width:
            raise AnalysisError(
                f"line {row.line} has {extent(row)} values, "
                f"but the header on line {header.line} has {width} names. "
                "With decimal commas, separate columns by semicolons."
            )
    names = header.cells[:width]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise AnalysisError(f'line {header.line}: two columns are named "{twice[0]}". Is the header missing?')
    return names, [Row(row.line, row.cells[:width]) for row in rows[at + 1 :] if row.cells[:width] != names]


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_number(cell: str) -> bool:
    return _match(cell) is not None


def _match(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(cell.replace("−", "-"))


def numbers(cells: Sequence[tuple[int, str]]) -> list[float]:
    """The value of each (line, text), NaN where missing. They must agree on the decimal mark."""
    values: list[float] = []
    marks: dict[str, tuple[int, str]] = {}
    grouped, decimal, large = None, False, False
    for line, text in cells:
        match = _match(text)
        if match is None and is_missing(text):
            values.append(math.nan)
            continue
        if match is None or not math.isfinite(value := float(match[1].replace(",", "."))):
            raise AnalysisError(
                f'line {line}: "{text[:40]}" is not a plain number. '
                "Remove units, marks and thousands separators, or leave the cell empty."
            )
        values.append(value / 100 if match[2] else value)
        mark = next((mark for mark in ".," if mark in match[1]), None)
        if mark is None:
            large = large or abs(value) > 100
        elif _GROUPED.fullmatch(match[1]):
            grouped = grouped or (line, text)
        else:
            decimal = True
        if mark is not None:
            marks.setdefault(mark, (line, text))
    if len(marks) == 2:
        (line, point), (other, comma) = marks["."], marks[","]
        raise AnalysisError(
            f'line {line} has "{point}" and line {other} has "{comma}". '
            "Use one decimal mark, and no thousands separators."
        )
    if grouped and large and not decimal:
        raise AnalysisError(
            f'line {grouped[0]}: "{grouped[1]}" could hold a decimal mark or a thousands separator. '
            "Remove the separators, or give one value a fourth decimal."
        )
    return values
