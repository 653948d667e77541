"""Reading a manifest: one row per file, or per timed stretch of a recording."""

import csv
import difflib
import io
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from .annotations import read_text
from .entries import PART_NAMES, Entry, Listing, Span, some
from .options import InputError, unknown
from .walk import is_video

COLUMNS = ("path", "label", "group", "split", "start", "end")
_CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d*)?|[.,]\d+)")


def read_manifest(file: Path, background: str | None, excluded: Callable[[str], bool]) -> Listing:
    entries: dict[str, Entry] = {}
    unlabelled, conflicting = [], []
    folders: dict[Path, dict[str, list[str]]] = {}
    listing = Listing([])
    for line, row in _rows(file, listing.warnings):
        name = row["path"].replace("\\", "/")
        if name and excluded(name):
            continue
        if name and not row["label"]:
            unlabelled.append(f"line {line}")
            continue
        try:
            entry = _entry(row, name, _locate(file.parent, name, folders))
            earlier = entries.get(entry.location)
            entries[entry.location] = _merged(earlier, entry) if earlier else entry
        except InputError as error:
            raise InputError(f"{file}, line {line}: {error}") from None
        if earlier and None not in (earlier.label, entry.label) and earlier.label != entry.label:
            conflicting.append(f"{name} (line {line})")

    listing.entries = list(entries.values())
    if not listing.entries:
        raise InputError(f"{file} has no row with a path and a label")
    if unlabelled:
        listing.warnings.append(f"{len(unlabelled)} rows have no label and are left out: {some(unlabelled)}.")
    if conflicting:
        listing.warnings.append(
            f"{len(conflicting)} files are listed again with another label; "
            f"the first is used: {some(conflicting)}."
        )
    if background is None and len({label.casefold() for one in listing.entries for label in one.labels}) == 1:
        background = "background"  # A list of incidents alone: the rest of the time is the other class.
    listing.entries = [
        one._replace(label=background) if one.label is None else one for one in listing.entries
    ]
    return listing


def _rows(file: Path, warnings: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, which also tells the separator. Titles above it are passed over."""
    lines = io.StringIO(read_text(file)).readlines()
    top, separator, header = _header(file, lines)
    if twice := [column for column in COLUMNS if header.count(column) > 1]:
        raise InputError(f"{file}: the column {twice[0]} occurs twice")
    if ignored := [column for column in header if column and column not in COLUMNS]:
        # A group or split column that went unread would be a leak.
        for column in ignored:
            if difflib.get_close_matches(column, set(COLUMNS) - set(header), cutoff=0.7):
                raise InputError(f"{file}: {unknown('column', column, COLUMNS)} If not, rename it.")
        warnings.append(f"Columns of {file.name} that are not read: {some(ignored, 6)}.")
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise csv.Error(f'more cells than columns. Put quotes around a value with "{separator}".')
            row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield top + reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{file}, line {top + reader.line_num}: {error}") from error


def _header(file: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20], 1):
        for separator in ",;\t| ":
            cells = next(csv.reader([line.strip("\n")[:10_000]], delimiter=separator, skipinitialspace=True))
            header = [cell.strip().lower() for cell in cells]
            if "path" in header and "label" in header:
                return number, separator, header
    first = lines[0].strip()[:80] if lines else ""
    raise InputError(f"{file} needs a header with the columns path and label, but begins with {first!r}")


def _entry(row: dict[str, str], name: str, location: str) -> Entry:
    if not name:
        raise InputError("the path is empty")
    part = row["split"].lower()
    if part and part not in PART_NAMES:
        raise InputError(unknown("split", row["split"], PART_NAMES))
    entry = Entry(location, name, row["label"], row["group"].casefold(), PART_NAMES.get(part, ""))
    if not row["start"] and not row["end"]:
        return entry
    start = _seconds(row["start"]) if row["start"] else 0.0
    end = _seconds(row["end"]) if row["end"] else math.inf
    if not is_video(name) and start == 0:
        return entry
    if not is_video(name):
        raise InputError(f"start and end are for videos, and {name} is not one")
    if end <= start:
        raise InputError(f"end must be after start, got {row['start']} to {row['end']}")
    return entry._replace(label=None, spans=(Span(row["label"], start, end),))


def _seconds(text: str) -> float:
    clock = _CLOCK.fullmatch(text)
    if not clock:
        raise InputError(f"a time is written in seconds (75.5) or as h:mm:ss (0:01:15.5), got {text!r}")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"the comma in {text!r} may mark thousands or decimals. Write a point, or no mark.")
    hours, minutes, seconds = (float(number.replace(",", ".")) for number in clock.groups("0"))
    return hours * 3600 + minutes * 60 + seconds


def _merged(first: Entry, second: Entry) -> Entry:
    for column, one, other in (("group", first.group, second.group), ("split", first.part, second.part)):
        if one and other and one != other:
            raise InputError(
                f'{first.name} has the {column} "{one}" above and "{other}" here. '
                f"All rows of one file must have the same {column}."
            )
    for new in second.spans:
        for old in first.spans:
            if new.label.casefold() != old.label.casefold() and new.start < old.end and old.start < new.end:
                raise InputError(
                    f'"{new.label}" from {new.start:g} s overlaps "{old.label}" from {old.start:g} s'
                )
    return first._replace(
        label=first.label or second.label,
        group=first.group or second.group,
        part=first.part or second.part,
        spans=first.spans + second.spans,
    )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _locate(folder: Path, name: str, folders: dict[Path, dict[str, list[str]]]) -> str:
    """The file that a row means. Windows and macOS ignore letter case, so manifests from them do too."""
    exact = os.path.normpath(os.path.join(folder, os.path.expanduser(name)))  # noqa: PTH111, PTH118
    if os.path.lexists(exact):
        return exact
    found = Path(Path(exact).anchor)
    for step in Path(exact).parts[1:]:
        if os.path.lexists(found / step):
            found /= step
            continue
        if found not in folders:
            folders[found] = {}
            for child in found.glob("*"):
                folders[found].setdefault(_folded(child.name), []).append(child.name)
        matches = folders[found].get(_folded(step), [])
        if len(matches) != 1:
            return exact
        found /= matches[0]
    return str(found)
