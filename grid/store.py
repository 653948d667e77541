"""Stage outputs as files: arrays in safetensors and the rest as JSON, so that opening one runs no code."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter
from safetensors import safe_open
from safetensors.numpy import load_file, save

from ..imagesets.atomic import atomic

T = TypeVar("T")
Weights = Mapping[str, np.ndarray]


def encode(value: object, seconds: float) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def plain(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name := str(len(arrays))] = np.ascontiguousarray(part)
            return {"$array": name}
        return {one.name: getattr(part, one.name) for one in dataclasses.fields(part)}

    text = json.dumps(value, default=plain)
    return save(arrays, {"value": text, "seconds": repr(seconds)})


def write(path: Path, data: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(data)


def metadata(path: Path) -> dict[str, str]:
    with safe_open(path, "numpy") as file:
        return file.metadata()


@cache
def _adapter(kind: Any) -> TypeAdapter:
    # In a list, since pydantic takes no configuration for a bare dataclass.
    listed: Any = GenericAlias(list, kind)
    return TypeAdapter(listed, config=ConfigDict(arbitrary_types_allowed=True))


@dataclass(frozen=True)
class Stored(Generic[T]):
    """A stage's output. In another stage's key, its own key stands for it."""

    key: str
    kind: type[T] = field(compare=False)
    path: Path = field(compare=False)
    weights_path: Path | None = field(compare=False)
    seconds: float = field(compare=False)

    def load(self) -> T:
        with safe_open(self.path, "numpy") as file:
            value = json.loads(
                file.metadata()["value"],
                object_hook=lambda part: file.get_tensor(part["$array"]) if "$array" in part else part,
            )
        return _adapter(self.kind).validate_python([value])[0]

    def weights(self) -> Weights:
        assert self.weights_path
        return load_file(self.weights_path)
