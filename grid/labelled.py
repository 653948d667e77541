"""What a data set's labels say about the files that `predict` scores."""

import math
from collections.abc import Sequence
from pathlib import Path

from ..analysis.events import Stretch, Truth
from ..imagesets.classes import catalogue
from ..imagesets.clips import labelled_stretches
from ..imagesets.dataset import Dataset
from ..imagesets.entries import Span, some
from ..imagesets.options import InputError, unknown
from ..trainers.detector import Scored


class Labels:
    def __init__(
        self, path: Path, positive: Sequence[str], class_names: tuple[str, str], files: Sequence[Path]
    ) -> None:
        """Without `positive`, the labels must be the model's class names, so that no slip counts as calm."""
        listed = catalogue(Dataset(path=path), two_classes=False)
        self.warnings = listed.warnings
        self._entries = {Path(entry.location).resolve(): entry for entry in listed.entries}
        if not any(file.resolve() in self._entries for file in files):
            raise InputError(
                f"{path} labels none of the files to score, only {some([*map(str, self._entries)])}"
            )
        calm, own = ({name, *name.split("+")} for name in map(str.casefold, class_names))
        self._positive = {name.casefold() for name in positive} or own
        for name in positive:
            if name.casefold() not in {*map(str.casefold, listed.classes), *own}:
                raise InputError(f"--positive: {unknown('class', name, listed.classes)}")
        foreign = [name for name in listed.classes if name.casefold() not in {*calm, *own, "background"}]
        if foreign and not positive:
            raise InputError(
                f"{path} has the label {some(foreign)}, and the model knows {' and '.join(class_names)}. "
                "Name the labels of incidents with --positive; all others then count as calm."
            )

    def truth(self, scored: Scored) -> Truth | None:
        entry = self._entries.get(scored.path.resolve())
        if entry is None:
            return None
        spans = (
            labelled_stretches(entry, scored.facts) if scored.facts else [Span(entry.labels[0], 0, math.inf)]
        )
        # Footage that could not be decoded had no chance of a false alarm.
        read = scored.times[-1] if scored.problem else math.inf
        sides: dict[bool, list[Stretch]] = {True: [], False: []}
        for label, start, end, _ in spans:
            side = sides[label.casefold() in self._positive]
            # Rows that touch or overlap describe one incident.
            side.append((side.pop()[0] if side and side[-1][1] >= start else start, end))
        return Truth(sides[True], [(start, min(end, read)) for start, end in sides[False] if start < read])
