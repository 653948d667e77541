"""What a user should know about a data set before trusting a score on it."""

from collections import Counter
from typing import Any


def findings(listed, files, kept, of_frame, labels, grouping, unreadable, damaged) -> dict[str, Any]:
    return {
        "files": len(listed.entries),
        "classes": dict(Counter(label for file in kept for label in file.entry.labels)),
        "groups": int(grouping.groups.max()) + 1,
        "duplicates": sum(len(file.copies) for file in files),
        "unreadable": sorted(unreadable),
        "warnings": listed.warnings,
    }
