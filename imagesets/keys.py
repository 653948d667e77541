"""Content keys, so that equal work runs once, and random streams that ignore the order of work."""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import BaseModel

from .options import Method


def _named(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    # A default of 0 that a study file spells out arrives as 0.0.
    return {name: int(one) if type(one) is float and one.is_integer() else one for name, one in fields}


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Method):
        return [value.name, value.version, _named(value)]
    if isinstance(value, BaseModel):
        return _named(value)
    if dataclasses.is_dataclass(value):
        return _named(
            (one.name, getattr(value, one.name)) for one in dataclasses.fields(value) if one.compare
        )
    raise TypeError(f"{type(value).__name__} cannot be part of a key")


def content_key(*parts: Any) -> str:
    """A key for arrays, options, dataclasses (less their `compare=False` fields) and JSON values."""
    text = json.dumps(parts, default=_describe, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def stream(seed: int, stage: str) -> np.random.Generator:
    """The random numbers of one stage. They never derive from a key, which would let test labels in."""
    return np.random.default_rng([seed, zlib.crc32(stage.encode())])
