"""Content keys, so that equal work runs once, and random streams that ignore the order of work."""

import dataclasses
import hashlib
import json
import zlib
from typing import Any

import numpy as np
from pydantic import BaseModel

from .options import Method


def _options(model: BaseModel) -> dict[str, Any]:
    # pydantic leaves a default of 0 as it is, and makes 0.0 of one that a study file spells out.
    fields = type(model).model_fields
    return {name: float(value) if fields[name].annotation is float else value for name, value in model}


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Method):
        return [value.name, value.version, _options(value)]
    if isinstance(value, BaseModel):
        return _options(value)
    if dataclasses.is_dataclass(value):
        return {one.name: getattr(value, one.name) for one in dataclasses.fields(value) if one.compare}
    raise TypeError(f"{type(value).__name__} cannot be part of a key")


def content_key(*parts: Any) -> str:
    """A key for arrays, options, dataclasses (less their `compare=False` fields) and JSON values."""
    text = json.dumps(parts, default=_describe, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def stream(seed: int, stage: str) -> np.random.Generator:
    """The random numbers of one stage. They never derive from a key, which would let test labels in."""
    return np.random.default_rng([seed, zlib.crc32(stage.encode())])
