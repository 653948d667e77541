"""From a data set's description to its files."""

import hashlib
import posixpath
import re
from collections import Counter
from pathlib import Path, PurePath

from .dataset import Source
from .entries import Entry, Listing, some
from .layouts import LAYOUTS, Layout, recognise
from .manifest import read_manifest
from .options import InputError
from .tree import by_folders, by_layout
from .walk import excluder, is_media, is_video, walk

_MASK = re.compile(
    r"(?:[_. -](?:mask|gt|seg|segmentation|anno|annotation|label)s?(?:_\d+)?(?=\.\w+$))"
    r"|(?<![^/])(?:masks?|ground_truth|annotations?)/",
    re.IGNORECASE,
)


def list_source(source: Source) -> tuple[Listing, Layout | None]:
    """A source's files under their own class names, and the layout that they were read by."""
    assert source.path is not None
    path = source.path.expanduser().absolute()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        listing, layout = _list_folder(path, source)
    elif is_media(path.name) or path.suffix.lower() in (
        ".zip",
        ".rar",
        ".7z",
        ".gz",
        ".tar",
        ".xlsx",
        ".xls",
    ):
        raise InputError(f"{path} is neither a folder nor a CSV manifest. Unpack it, or save it as CSV.")
    elif source.layout is not None:
        raise InputError(f"a layout describes a folder, but {path} is a file")
    else:
        listing, layout = read_manifest(path, source.background, excluder(source.exclude)), None

    parts = {entry.part for entry in listing.entries}
    if source.part:
        listing.entries = [entry._replace(part=source.part) for entry in listing.entries]
    elif len(parts) == 1:
        listing.entries = [entry._replace(part="") for entry in listing.entries]
    elif "validation" in parts and "test" not in parts:
        listing.warnings.append("There is no official test part, so the official validation part is tested.")
        listing.entries = [
            entry._replace(part="test") if entry.part == "validation" else entry for entry in listing.entries
        ]
    return listing, layout


def _list_folder(root: Path, source: Source) -> tuple[Listing, Layout | None]:
    everything = list(walk(root))
    excluded = excluder(source.exclude)
    names = [name for name in everything if is_media(name) and not excluded(name)]
    wrapping = posixpath.commonpath(names) if names else ""
    manifests = (name for name in everything if posixpath.basename(name).lower() == "manifest.csv")
    manifest = next(
        (name for name in manifests if PurePath(wrapping).is_relative_to(PurePath(name).parent)), None
    )
    if manifest and source.layout is None:
        listing = read_manifest(root / manifest, source.background, excluded)
        listed = {entry.location for entry in listing.entries}
        if unlisted := [name for name in names if f"{root}/{name}" not in listed]:
            listing.warnings.append(
                f"{len(unlisted)} files have no labelled row in {manifest} and are left out: "
                f"{some(unlisted)}. With `layout: folders` the manifest is ignored."
            )
        return listing, None
    if not names:
        raise InputError(f"{root} holds no image or video")

    chosen = source.layout or recognise([f"{root.name}/{name}" for name in names])
    layout = LAYOUTS.get(chosen) if isinstance(chosen, str) else chosen
    names, masks = _without_masks(names)
    if layout is None:
        listing = by_folders(root, names)
    else:
        excluded = excluder(layout.exclude)
        listing = by_layout(root, [name for name in names if not excluded(name)], layout, everything)
    if chosen and source.layout is None:
        listing.warnings.append(f"Read with the layout {chosen}. With `layout: folders` it is not.")
    if masks:
        listing.warnings.append(
            f"{len(masks)} pictures are named like the masks or annotations of others and are left out: "
            f"{some(masks)}. To keep them, list them in a manifest."
        )
    return listing, layout


def _without_masks(names: list[str]) -> tuple[list[str], list[str]]:
    """A mask is named like one and has a picture to belong to: a class may well be called "mask"."""
    suspects = {name for name in names if _MASK.search(name) and not is_video(name)}
    if not suspects:
        return names, []
    stems = {name.rpartition(".")[0] for name in names if name not in suspects}
    # MVTec keeps `ground_truth/crack/0_mask.png` for `test/crack/0.png`, others `masks/0` for `images/0`.
    stems |= {re.sub(r"(?<![^/])(?:images?|imgs?|test|train)/", "", stem, flags=re.I) for stem in stems}
    masks = {name for name in suspects if _MASK.sub("", name).rpartition(".")[0] in stems}
    return [name for name in names if name not in masks], sorted(masks)


def capped(entries: list[Entry], most: int | None, seed: int) -> list[Entry]:
    """At most `most` files a class in each part. Ranks come from names, so added files displace few."""
    if most is None:
        return entries
    taken: Counter[tuple[str, str]] = Counter()
    kept = []
    for entry in sorted(entries, key=lambda one: hashlib.sha256(f"{seed} {one.name!a}".encode()).digest()):
        taken[entry.labels[0], entry.part] += 1
        if taken[entry.labels[0], entry.part] <= most:
            kept.append(entry)
    return kept
