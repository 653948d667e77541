"""Labels, groups and official parts from the paths under a folder."""

import re
from collections.abc import Sequence
from pathlib import Path

from .annotations import annotate
from .entries import PART_NAMES, Entry, Listing, some
from .layouts import Layout
from .options import InputError, unknown
from .walk import is_media

_PART_FOLDER = re.compile(
    r"(?:seg_)?(train|training|val|valid|validation|test|testing)(?:[ _-]?(?:set|data|images|videos))?",
    re.IGNORECASE,
)


def by_folders(root: Path, names: Sequence[str]) -> Listing:
    """The class is the first folder that is neither a part, such as `train`, nor a wrapping."""
    folders = {name.rpartition("/")[0] for name in names}
    parts: dict[str, str] = {}
    steps: dict[str, list[str]] = {}
    for folder in folders:
        found = [(step, _PART_FOLDER.fullmatch(step)) for step in folder.split("/") if step]
        parts[folder] = next((PART_NAMES[part[1].lower()] for _, part in found if part), "")
        steps[folder] = [step for step, part in found if not part]
    depth = 0
    while len({path[depth] for path in steps.values() if path[depth:]}) == 1 and any(
        path[depth + 1 :] for path in steps.values()
    ):
        depth += 1

    listing, loose, base = Listing([]), [], f"{root}/"
    for name in names:
        folder = name.rpartition("/")[0]
        if steps[folder][depth:]:
            listing.entries.append(Entry(base + name, name, steps[folder][depth], part=parts[folder]))
        else:
            loose.append(name)
    if not listing.entries:
        raise InputError(f"{root} has no class folders. Give a manifest, or a layout that reads the names.")
    if loose:
        listing.warnings.append(f"{len(loose)} files lie in no class folder and are left out: {some(loose)}.")
    return listing


def by_layout(root: Path, names: Sequence[str], layout: Layout, others: Sequence[str]) -> Listing:
    """`others` are all the tree's files, among which a layout finds its lists and annotations."""
    pattern = re.compile(layout.pattern, re.IGNORECASE)
    rename = {old.lower(): new for old, new in layout.rename.items()}
    listing, unmatched, base = Listing([]), [], f"{root}/"
    for name in names:
        # The path may point below the folders that the pattern reads, as in `RWF-2000/train`.
        match = pattern.search(name) or pattern.search(f"{root.name}/{name}")
        if not match or not match["label"]:
            unmatched.append(name)
            continue
        found = match.groupdict("")
        part = found.get("split", "").lower()
        if part and part not in PART_NAMES:
            raise InputError(f"{name}: {unknown('split', part, PART_NAMES)}")
        label = rename.get(found["label"].lower(), found["label"])
        group = layout.group.format_map(found) if layout.group else found.get("group", "")
        listing.entries.append(Entry(base + name, name, label, group, PART_NAMES.get(part, "")))
    if not listing.entries:
        raise InputError(f"no file under {root} fits the layout. It holds {some(list(names))}.")
    if unmatched:
        listing.warnings.append(
            f"{len(unmatched)} files do not fit the layout and are left out: {some(unmatched)}."
        )
    return annotate(listing, layout, [root / name for name in others if not is_media(name)])
