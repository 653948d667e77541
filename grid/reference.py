"""The JSON Schema of study files and the table of options, both made from the models.

`python -m skewgrid.grid.reference docs` writes them.
"""

import inspect
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from ..balancers.registry import BALANCERS, Auto
from ..imagesets.splits import Split
from ..imagesets.views import VIEWS
from ..selectors.queries import QUERIES
from ..selectors.registry import SELECTORS, All
from ..trainers.architectures import ARCHITECTURES, Network
from ..trainers.options import Augmentation, Training
from .space import Search
from .study import Active, Confidence, ReportOptions, Resources, Study

Schema = dict[str, Any]
_AXES: dict[str, Mapping[str, type[BaseModel]]] = {
    "balancers": {**BALANCERS, "auto": Auto},
    "architectures": {"any timm name": Network, **ARCHITECTURES},
    "selectors": {"all": All, **SELECTORS},
    "rules": QUERIES,
    "views": VIEWS,
}
_SECTIONS: dict[str, type[BaseModel]] = {
    "training": Training,
    "training.augment": Augmentation,
    "confidence": Confidence,
    "search": Search,
    "active": Active,
    "resources": Resources,
    "report": ReportOptions,
}


def _either(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _one_or_many(schema: Schema) -> Schema:
    return _either(schema, {"type": "array", "items": schema})


def _reference(model: type | str) -> Schema:
    return {"$ref": f"#/$defs/{model if isinstance(model, str) else model.__name__}"}


def _entry(registry: Mapping[str, type[BaseModel]]) -> Schema:
    """Other names stay open, for chains, plug-ins and timm's models."""
    known = {name: _reference(kind) for name, kind in registry.items() if kind is not Network}
    others = _reference(Network) if Network in registry.values() else {}
    options = {"type": "object", "properties": known, "additionalProperties": others, "maxProperties": 1}
    return _either({"enum": list(known)}, {"type": "string"}, options)


def schema() -> Schema:
    """The models' own schemas, widened by the short forms that their validators accept."""
    kinds = dict.fromkeys(
        [Study, Split, Training, *(kind for axis in _AXES.values() for kind in axis.values())]
    )
    models = models_json_schema([(model, "validation") for model in kinds])[1]["$defs"]
    fields = {name: model.get("properties", {}) for name, model in models.items()}
    study, text, number = fields["Study"], {"type": "string"}, {"type": "number"}
    for name, registry in _AXES.items():
        models[name] = _entry(registry)
        fields["Active" if name == "rules" else "Study"][name] = _one_or_many(_reference(name))
    fields["Confidence"]["base_balancer"] = _reference("balancers")
    fields["Auto"]["candidates"] = _one_or_many(_reference("balancers"))
    fields["Training"]["augment"] = _either({"type": "boolean"}, _reference(Augmentation))
    fields["Training"].update({name: _one_or_many(one) for name, one in fields["Training"].items()})
    fields["Split"]["by"] = _one_or_many(fields["Split"]["by"])
    models["Range"] = _either(
        models["Range"], {"type": "array", "items": number, "minItems": 2, "maxItems": 2}
    )
    for name in ("Dataset", "Source"):
        models[name] = _either(text, models[name])
    for model in fields.values():
        for name in {"positive", "negative", "exclude", "frozen"} & set(model):
            model[name] = _one_or_many({"type": ["string", "number", "boolean"]})
        if "training" in model:
            model["training"] = _reference(Training)
    for model, name in (("Study", "datasets"), ("Study", "sigma"), ("Study", "seeds"), ("Active", "budgets")):
        fields[model][name] = _one_or_many(fields[model][name]["items"])
    study |= {
        "split": _reference(Split),
        "balance_percent": _one_or_many(_either(number, {"const": "natural"})),
    }
    del models["Network"]["required"], fields["Network"]["model"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **models.pop("Study"), "$defs": models}


def _default(field: Any) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    plain = json.dumps(TypeAdapter(Any).dump_python(value, mode="json")).replace('"', "")
    return f"`{getattr(value, 'label', None) or plain}`"


def _options(model: type[BaseModel]) -> list[tuple[str, str, str]]:
    fields = {name: field for name, field in model.model_fields.items() if name != "model"}
    return [
        (f"`{name}`", _default(one), " ".join((one.description or "").split()))
        for name, one in fields.items()
    ]


def options_page() -> str:
    lines = ["# Options", "", "Made from the models by `python -m skewgrid.grid.reference docs`. "]
    lines[-1] += "[Data sets](datasets.md) has the options of `datasets`, `frames` and `split`."
    for title, model in _SECTIONS.items():
        lines += ["", f"## `{title}`", "", "| option | default | |", "| --- | --- | --- |"]
        lines += [f"| {' | '.join(row)} |" for row in _options(model)]
    for axis, registry in _AXES.items():
        title = "active.rules" if axis == "rules" else axis
        lines += ["", f"## `{title}`", "", "| name | what it does | options |", "| --- | --- | --- |"]
        meanings: dict[tuple[str, str], None] = {}
        for name, kind in registry.items():
            rows = _options(kind)
            meanings |= {(option, meaning): None for option, _, meaning in rows if meaning}
            listed = ", ".join(f"{option} {default}" for option, default, _ in rows).replace("` `", ": ")
            summary = (inspect.getdoc(kind) or "").partition("\n")[0]
            lines.append(f"| {name if kind is Network else f'`{name}`'} | {summary} | {listed} |")
        lines += [""] * bool(meanings) + [f"- {option}: {meaning}" for option, meaning in meanings]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "study.schema.json").write_text(json.dumps(schema(), indent=1) + "\n")
    (folder / "options.md").write_text(options_page(), encoding="utf-8")
