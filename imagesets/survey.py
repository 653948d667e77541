"""Opening every listed file once: its hash and facts, and whether it repeats another or cannot be read."""

import os
from dataclasses import dataclass, field

from .decode import probe
from .entries import PARTS_BY_RANK, Entry
from .options import InputError
from .shot import Facts
from .workers import Failure, Workers

_SLOWEST_DISK = 2e6
"""Bytes a second. Hashing a long recording gets this much time on top of the decoder's."""


@dataclass
class File:
    entry: Entry
    digest: str
    facts: Facts
    copies: list[Entry] = field(default_factory=list)
    """Other entries with the same bytes."""


def stamps(entries: list[Entry]) -> list[tuple[int, int, int]]:
    """What changes when a file does. The change time also catches a copy that kept its date and size."""
    found = []
    for entry in entries:
        try:
            status = os.stat(entry.location)  # noqa: PTH116
            found.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except (OSError, ValueError):
            found.append((0, 0, 0))
    return found


def survey(
    entries: list[Entry], sizes: list[int], workers: Workers, timeout: float
) -> tuple[list[File], dict[str, str]]:
    """The distinct files, and why each unreadable one is so.

    They come in the order of their hashes, which neither a label nor a name can change.
    """
    same: dict[str, list[Entry]] = {}
    facts: dict[str, Facts] = {}
    unreadable = {}
    timeouts = [timeout + size / _SLOWEST_DISK for size in sizes]
    for at, result in workers.map(probe, [entry.location for entry in entries], timeouts):
        if not isinstance(result, Failure):
            same.setdefault(result[0], []).append(entries[at])
            facts[result[0]] = result[1]
        elif result.fatal:
            raise InputError(f"{entries[at].location}: {result.reason}")
        else:
            unreadable[entries[at].name] = result.reason
    files = []
    for digest in sorted(same):
        first, *copies = sorted(same[digest], key=lambda entry: (PARTS_BY_RANK.index(entry.part), entry.name))
        spans = tuple(dict.fromkeys(span for entry in (first, *copies) for span in entry.spans))
        files.append(File(first._replace(spans=spans) if copies else first, digest, facts[digest], copies))
    return files, unreadable
