"""From the classes that sources name to the two that a study compares."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from .dataset import Dataset, Source
from .entries import Entry, Listing, some
from .layouts import Layout
from .listing import capped, list_source
from .options import InputError, unknown

_YES_AND_NO = (("1", "0"), ("true", "false"), ("yes", "no"), ("positive", "negative"), ("pos", "neg"))


@dataclass(frozen=True)
class Catalogue:
    """The files of a data set. Their labels are among `classes`."""

    entries: list[Entry]
    classes: tuple[str, ...]
    """Negative then positive, where a positive class was asked for."""
    warnings: list[str]


def catalogue(dataset: Dataset, two_classes: bool = True) -> Catalogue:
    sources = dataset.all_sources()
    listed = [list_source(source) for source in sources]
    spelling: dict[str, str] = {}
    present = []
    for listing, _ in listed:
        labels = sorted({label for entry in listing.entries for label in entry.labels})
        present.append({label: spelling.setdefault(_folded(label), label) for label in labels})
    warnings = [warning for listing, _ in listed for warning in listing.warnings]

    renamings, classes = present, tuple(sorted(spelling.values()))
    if two_classes:
        sides = [
            _sides(source, layout, set(found.values()), spelling, warnings)
            for source, (_, layout), found in zip(sources, listed, present, strict=True)
        ]
        classes = _class_names(dataset, sides)
        renamings = [
            {label: classes[side[name]] for label, name in found.items() if name in side}
            for found, side in zip(present, sides, strict=True)
        ]
    entries = []
    for number, (source, (listing, _), renaming) in enumerate(
        zip(sources, listed, renamings, strict=True), 1
    ):
        kept = capped(_renamed(listing, renaming), source.max_per_class, dataset.sample_seed)
        entries += kept if len(sources) == 1 else [one._replace(name=f"{number}:{one.name}") for one in kept]
    return Catalogue(entries, classes, warnings)


def _folded(name: str) -> str:
    """Letter case does not make another class, nor does the `.0` that a spreadsheet adds."""
    return re.sub(r"^(\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", name.strip()).casefold())


def _sides(
    source: Source, layout: Layout | None, own: set[str], spelling: dict[str, str], warnings: list[str]
) -> dict[str, int]:
    """1 for each of the source's positive classes and 0 for each negative one."""

    def named(names: Sequence[str]) -> set[str]:
        for name in names:
            if _folded(name) not in spelling:
                found = some(sorted(spelling.values()), 20)
                raise InputError(
                    f"{source.path}: {unknown('class', name, spelling.values())} "
                    f"The classes that hold an image or a video are: {found}."
                )
        return {spelling[_folded(name)] for name in names}

    positive, negative = named(source.positive), named(source.negative)
    if positive & negative:
        raise InputError(f'{source.path}: "{min(positive & negative)}" is both positive and negative')
    if layout and not positive:
        positive = {name for name in own - negative if _folded(name) in map(_folded, layout.positive)}
    if layout and not negative:
        negative = {name for name in own - positive if _folded(name) in map(_folded, layout.negative)}
    if not positive and not negative:
        positive = _evident_positive(own)
    if not positive and not negative:
        raise InputError(
            f"{source.path}: say which class is `positive`. The classes are: {some(sorted(own), 20)}."
        )
    rest = own - positive - negative
    if positive and negative and rest:
        warnings.append(f"Classes left out: {some(sorted(rest), 20)}.")
    elif len(rest) > 1:
        side = "negative" if positive else "positive"
        for name, chosen in product(sorted(rest), sorted(positive | negative)):
            if _resembles(_folded(name), _folded(chosen)):
                raise InputError(
                    f"{source.path}: the class {name!r} resembles {chosen!r} but would be merged into the "
                    f"{side} class. Correct its name, or set both `positive` and `negative`."
                )
        warnings.append(f"Merged into the {side} class: {some(sorted(rest), 20)}. Set `{side}` to choose.")
    return dict.fromkeys((negative or rest) & own, 0) | dict.fromkeys((positive or rest) & own, 1)


def _resembles(name: str, other: str) -> bool:
    return len(other) > 2 and (other in name or difflib.SequenceMatcher(None, name, other).ratio() >= 0.8)


def _evident_positive(classes: set[str]) -> set[str]:
    """Of 0 and 1, or of "fight" and "noFight", there is no need to ask."""
    if len(classes) != 2:
        return set()
    for yes, no in (sorted(classes), sorted(classes, reverse=True)):
        denied = re.fullmatch(rf"(?:no|non|not)[ _-]?{re.escape(_folded(yes))}", _folded(no))
        if denied or (_folded(yes), _folded(no)) in _YES_AND_NO or no == "background":
            return {yes}
    return set()


def _class_names(dataset: Dataset, sides: list[dict[str, int]]) -> tuple[str, str]:
    negative, positive = (
        sorted({name for side in sides for name in side if side[name] == wanted}) for wanted in (0, 1)
    )
    if not positive or not negative:
        raise InputError(
            f"{dataset.name}: two classes are needed, but only {some(positive + negative)} holds any "
            f"image or video. The {'negative' if positive else 'positive'} class is empty."
        )
    if both := set(positive) & set(negative):
        raise InputError(f'{dataset.name}: "{min(both)}" is positive in one source and negative in another')
    return "+".join(negative), "+".join(positive)


def _renamed(listing: Listing, renaming: dict[str, str]) -> list[Entry]:
    """Spans of a class that is left out stay, with no label, so that their time is not background."""
    if all(renaming.get(label) == label for entry in listing.entries for label in entry.labels):
        return listing.entries
    kept = []
    for entry in listing.entries:
        # The calm part of a video goes out with the video's class.
        if entry.spans and entry.spans[0].in_frames and entry.spans[0].label not in renaming:
            continue
        spans = tuple(span._replace(label=renaming.get(span.label, "")) for span in entry.spans)
        renamed = entry._replace(label=renaming.get(entry.label or ""), spans=spans)
        if renamed.labels:
            kept.append(renamed)
    return kept
