"""Where `export`, `predict` and `query` write: always a folder that holds nothing yet."""

from itertools import count
from pathlib import Path

from ..imagesets.options import InputError


def destination(given: str | Path | None, default: Path) -> Path:
    """`given` if it is new or empty. Without it, the first free of `default`, `default-2`, …"""
    if given is None:
        names = (default.with_name(f"{default.name}-{n}") if n > 1 else default for n in count(1))
        return next(path for path in names if _free(path)).absolute()
    path = Path(given).expanduser()
    if not _free(path):
        raise InputError(f"{path} already exists, and nothing is overwritten. Choose another with --out.")
    if not (above := next(one for one in path.absolute().parents if one.exists())).is_dir():
        raise InputError(f"{above} is not a folder. Choose another --out.")
    return path.absolute()


def _free(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else not path.exists()
