"""Images whose names show them to be the frames of one video."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from .entries import Entry
from .walk import is_video

_NUMBERED = re.compile(r"(?P<folder>.*/)?(?P<prefix>[^/]*?)(?P<number>\d{1,12})\)?\.\w+")


def sequences(entries: Sequence[Entry], vectors: np.ndarray) -> list[list[int]]:
    """Runs such as `V_12_frame0034.jpg` or `clip7/0034.jpg`, as places in `entries`.

    `cat_0034.jpg` has the same form. So a run that is most of its class is none, and runs count only if
    they say "frame" or if neighbours in them look more alike than other images do.
    """
    numbered: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for at, entry in enumerate(entries):
        match = None if entry.group or is_video(entry.name) else _NUMBERED.fullmatch(entry.name)
        if match:
            # A video's frames may lie in both class folders, where only a prefix of its own can tell.
            telling = re.search(r"\d", match["prefix"])
            key = match["prefix"] if telling else f"{match['folder']}{match['prefix']}"
            numbered[entry.part, key].append((int(match["number"]), at))

    totals = Counter((entry.part, entry.label) for entry in entries)
    certain, possible = [], []
    for (_, key), members in numbered.items():
        run = [at for _, at in sorted(members)]
        held = Counter((entries[at].part, entries[at].label) for at in run)
        if len(run) > 1 and all(count <= totals[kind] / 2 for kind, count in held.items()):
            (certain if re.search(r"\d.*frame|frame.*\d", key, re.IGNORECASE) else possible).append(run)
    return certain + (possible if possible and _in_time_order(possible, vectors) else [])


def _in_time_order(runs: list[list[int]], vectors: np.ndarray) -> bool:
    """One verdict for all runs, since a few frames are too few to judge by."""
    rng = np.random.default_rng(0)
    ratios = []
    for run in runs[:1000]:
        own = vectors[run[:200]]
        others = np.roll(own, len(own) // 2, axis=0) if len(own) >= 6 else rng.choice(vectors, len(own))
        near, far = (np.linalg.norm(gap, axis=1).mean() for gap in (np.diff(own, axis=0), own - others))
        ratios.append(near / max(far, 1e-6))
    return bool(np.median(ratios) < 0.8)
