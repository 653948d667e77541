"""The base of everything that a study file can set, and the error for input that cannot be used."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator


class InputError(ValueError):
    """The user's input cannot be used. The message names the cause and is shown without a traceback."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    choices = sorted(valid)
    lowered = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1, cutoff=0.6)
    if nearest:
        return f'unknown {kind} "{name}". Did you mean "{lowered[nearest[0]]}"?'
    if not choices or len(choices) > 30:
        return f'unknown {kind} "{name}".'
    return f'unknown {kind} "{name}". Choose from: {", ".join(choices)}.'


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(unknown("key", key, cls.model_fields))
        return data


class Method(Options):
    """One entry of an axis, written `name` or `{name: {option: value}}`."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Part of every key. Raise it when the same options start to give another result."""

    @property
    def label(self) -> str:
        """The name in results: `smote`, or `smote(neighbors=3)` where an option is not at its default."""
        changed = self.model_dump(mode="json", exclude_defaults=True)
        options = ", ".join(f"{key}={_brief(value)}" for key, value in changed.items())
        return f"{self.name}({options})" if options else self.name


def _brief(value: object) -> str:
    value = list(value.values()) if isinstance(value, dict) else value
    return f"[{' '.join(map(str, value))}]" if isinstance(value, list) else str(value)


M = TypeVar("M", bound=Method)


def split_entry(entry: object, kind: str) -> tuple[str, Any]:
    """The name and the options of an axis entry."""
    if isinstance(entry, str):
        return entry.strip(), {}
    if isinstance(entry, Mapping) and len(entry) == 1:
        ((name, options),) = entry.items()
        return str(name).strip(), {} if options is None else options
    raise ValueError(f"a {kind} is written `name` or `{{name: {{option: value}}}}`, got {entry!r}")


def parse_method(entry: object, kind: str, registry: Mapping[str, type[M]]) -> M:
    name, options = split_entry(entry, kind)
    if name.lower() not in registry:
        raise ValueError(unknown(kind, name, registry))
    return registry[name.lower()].model_validate(options)
