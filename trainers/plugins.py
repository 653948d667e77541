"""Users' own methods, named by import path or registered by entry point."""

import inspect
import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import TypeVar

from ..imagesets.keys import content_key
from ..imagesets.options import Method

M = TypeVar("M", bound=Method)

MODULES: set[str] = set()
"""The modules of the plug-ins in use, whose code must travel to the workers."""


def with_plugin(
    registry: Mapping[str, type[M]], name: str, base: type[M], group: str
) -> Mapping[str, type[M]]:
    """The registry, with `name` added if it is `module:Class` or an entry point of `group`."""
    if name.lower() in registry:
        return registry
    path = name if ":" in name else _entry_points(group).get(name.lower())
    if path is None:
        return registry
    try:
        kind = pkgutil.resolve_name(path)
    except Exception as error:
        raise ValueError(f'cannot import "{path}" ({type(error).__name__}: {error})') from error
    if not (inspect.isclass(kind) and issubclass(kind, base)) or inspect.isabstract(kind):
        raise ValueError(f'"{path}" must be a subclass of {base.__name__} with no abstract method left')
    if "name" not in vars(kind):
        raise ValueError(f'"{path}" needs a `name` of its own, for the results')
    # Its source stands for its version, so that an edit never meets a stale result.
    kind.version = int(content_key(Path(inspect.getfile(kind)).read_bytes().hex()), 16)
    MODULES.add(kind.__module__)
    return {**registry, name.lower(): kind}


@cache
def _entry_points(group: str) -> dict[str, str]:
    return {point.name.lower(): point.value for point in entry_points(group=group)}
