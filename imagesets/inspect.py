"""What a data set holds, for any number of classes."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from .classes import catalogue
from .dataset import Dataset, Frames
from .imageset import ImageSet
from .load import Progress, open_catalogue
from .options import InputError
from .sheet import contact_sheet
from .views import Still

_COLUMNS = 8
_ROWS = 6


@dataclass(frozen=True)
class Inspection:
    name: str
    findings: dict[str, Any]
    sheet: Path | None = None

    def as_json(self) -> dict[str, Any]:
        return dict(self.findings)

    @property
    def text(self) -> str:
        found = self.findings
        footage = f", {found['seconds'] / 60:.1f} minutes of video" if found["seconds"] else ""
        rows = [
            ("files", f"{found['files']} used of {found['listed']}{footage}"),
            *(
                (f"  {name}", f"{count} files in {found['class_groups'][name]} groups")
                for name, count in found["classes"].items()
            ),
            ("groups", f"{found['groups']}, the largest of {found['largest_group']} files"),
            ("sizes", ", ".join(f"{size} ({count})" for size, count in list(found["sizes"].items())[:4])),
            ("official split", ", ".join(f"{part} {count}" for part, count in found["official"].items())),
            ("duplicates", found["duplicates"]),
            ("unreadable", len(found["unreadable"])),
            *((f"class by {name}", f"{share:.0%} right") for name, share in found["shortcuts"].items()),
            ("contact sheet", self.sheet or ""),
        ]
        width = max(len(title) for title, _ in rows)
        lines = [self.name, *(f"  {title:{width}}  {value}" for title, value in rows if value != "")]
        notes = [
            textwrap.fill(one, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
            for one in found["warnings"]
        ]
        return "\n".join([*lines, "", *notes]).rstrip().encode(errors="replace").decode()


def inspect_path(
    path: Path,
    layout: str | None = None,
    positive: str | None = None,
    sheet: Path | None = None,
    exclude: tuple[str, ...] = (),
    cache: Path | None = None,
    progress: Progress | None = None,
) -> Inspection:
    """With `positive`, the two classes that a study would see. Without, every class under its own name."""
    described = {"path": Path(path).expanduser().absolute(), "layout": layout, "positive": positive}
    try:
        dataset = Dataset.model_validate({**described, "exclude": exclude, "max_unreadable": 1})
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    listed = catalogue(dataset, two_classes=positive is not None)
    data = open_catalogue(listed, dataset, Frames(size=144), [Still()] if sheet else [], cache, progress)
    if sheet:
        write_sheet(data, sheet, listed.classes)
    return Inspection(dataset.name, dict(data.findings), sheet)


def write_sheet(
    data: ImageSet, path: Path, classes: tuple[str, ...] | None = None, view: str = "still"
) -> None:
    """Some rows for each class, with each frame from another group as far as they go."""
    classes = classes or data.class_names
    pixels = data.pixels[view].open()
    each = _COLUMNS * max(_ROWS // len(classes), 1)
    images, captions = [], []
    for label, name in enumerate(classes[:100]):
        frames = np.random.default_rng(0).permutation(np.flatnonzero(data.labels == label))
        firsts = np.unique(data.groups[frames], return_index=True)[1]
        chosen = np.concatenate([frames[np.sort(firsts)], np.delete(frames, firsts)])[:each]
        blanks = -len(chosen) % _COLUMNS
        images += [*pixels[chosen], *[np.full((1, 1, 1), 255, dtype=np.uint8)] * blanks]
        captions += [f"{name}: {data.paths[file].rpartition('/')[2]}" for file in data.files[chosen]]
        captions += [""] * blanks
    contact_sheet(images, captions, path, _COLUMNS)
