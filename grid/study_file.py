"""Reading a study file, with errors that give the place and the remedy."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ..imagesets.options import InputError
from .study import Study

DEFAULT_STUDY = Path(__file__).with_name("default.yaml")
_MOST_BYTES, _MOST_VALUES, _MOST_ERRORS = 1_000_000, 500_000, 10


@dataclass(frozen=True)
class StudyFile:
    study: Study
    text: str
    path: Path
    """Relative paths in the study start from its folder."""


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        # PyYAML keeps the last of two equal keys, which would drop half a study in silence.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f'"{key.value}" is given twice', problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 reads a class folder called `no` or `on` as a boolean; pydantic still takes those words for one.
_Loader.add_constructor(
    "tag:yaml.org,2002:bool",
    lambda _, node: {"true": True, "false": False}.get(node.value.lower(), node.value),
)


def read_study(source: str | Path | Mapping[str, Any]) -> StudyFile:
    """From a file, or from a mapping with the same keys, whose paths then start at the working folder."""
    if isinstance(source, Mapping):
        dumper = type("Dumper", (yaml.SafeDumper,), {})
        dumper.add_multi_representer(Path, lambda writer, path: writer.represent_str(str(path)))
        return parse_study(
            yaml.dump(dict(source), Dumper=dumper, sort_keys=False), Path("study.yaml").absolute()
        )
    path = Path(source)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path}: a study file holds at most {_MOST_BYTES:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: save the study file as UTF-8 text") from error
    return parse_study(text, path.absolute())


def parse_study(text: str, path: Path) -> StudyFile:
    try:
        data = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path.name}: {f'line {mark.line + 1}: ' if mark else ''}{getattr(error, 'problem', error)}"
        ) from None
    if not isinstance(data, dict):
        raise InputError(f"{path.name}: a study file is a mapping with at least the key `datasets`")
    _refuse_huge(data, path)
    # A plug-in may lie beside the study file.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        study = Study.model_validate({"name": path.stem} | {k: v for k, v in data.items() if v is not None})
    except ValidationError as error:
        raise InputError("\n".join(f"{path.name}: {line}" for line in explain(error))) from None
    datasets = tuple(dataset.relative_to(path.parent) for dataset in study.datasets)
    return StudyFile(study.model_copy(update={"datasets": datasets}), text, path)


def _refuse_huge(data: object, path: Path) -> None:
    waiting = [data]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        value = waiting.pop()
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    raise InputError(f"{path.name}: with its aliases written out, it holds over {_MOST_VALUES:,} values")


def explain(error: ValidationError) -> list[str]:
    lines = []
    for problem in error.errors()[:_MOST_ERRORS]:
        parts = (
            f"[{part}]" if isinstance(part, int) else f".{part}"
            for part in problem["loc"]
            if "[" not in str(part)
        )
        place, message = "".join(parts).lstrip("."), problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("value_error", "missing"):
            message += f", got {problem['input']!r:.80}"
        lines.append(f"{place}: {message}" if place else message)
    return lines
