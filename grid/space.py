"""The `search:` section, and the options of a cell that its parameters stand for."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar, get_args

from pydantic import BaseModel, Field, model_validator

from ..balancers.chain import Chain
from ..imagesets.options import Options

Owner = Literal["selector", "balancer", "architecture", "training"]
OWNERS: tuple[Owner, ...] = get_args(Owner)
B = TypeVar("B", bound=BaseModel)


class Range(Options):
    """Also written `[low, high]`."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and len(value) != 2:
            raise ValueError(f"a range is [low, high], got {len(value)} values")
        return dict(zip(("low", "high"), value, strict=True)) if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError(
                f"low must be under high, and above 0 on a log scale; got {self.low} and {self.high}"
            )
        return self


class Search(Options):
    parameters: dict[str, Range] = Field(default={"sigma": Range(low=0, high=0.5)}, min_length=1)
    """Numeric options by name, or as `balancer.epochs` where two owners have that name."""
    objective: Literal["g_mean", "capped", "pareto"] = "g_mean"
    max_share: float | None = Field(default=None, gt=0, le=1)
    """For `capped`: the largest share of the pool that may be kept."""
    tolerance: float = Field(default=0.01, ge=0, le=1)
    """For `pareto`: the smallest subset within this much of the best g-mean is the one scored on test."""
    trials: int = Field(default=12, ge=1, le=10_000)
    """The budget: distinct settings that are trained."""
    repeats: int = Field(default=1, ge=1, le=100)
    """The objective is the mean over this many seeds, which share the test part."""
    parallel: int = Field(default=2, ge=1, le=256)
    """Proposals made at once. It changes the proposals, so it never follows the machine."""
    sampler: Literal["tpe", "gp", "random"] = "tpe"
    prune: bool = True

    @model_validator(mode="before")
    @classmethod
    def _cap_names_the_objective(cls, data: Any) -> Any:
        return {"objective": "capped", **data} if isinstance(data, dict) and data.get("max_share") else data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.objective == "capped") != (self.max_share is not None):
            raise ValueError("`objective: capped` and `max_share` go together")
        edges = {name.removeprefix("selector."): span for name, span in self.parameters.items()}
        low, high = edges.get("low"), edges.get("high")
        if low and high and (low.low > high.low or low.high > high.high):
            raise ValueError("the range of `low` must not start or end above that of `high`")
        return self


def numeric_options(options: BaseModel) -> dict[str, type]:
    if isinstance(options, Chain):
        return {name: kind for part in options.parts for name, kind in numeric_options(part).items()}
    found = {}
    for name, field in type(options).model_fields.items():
        kinds = {field.annotation, *get_args(field.annotation)} & {int, float}
        if kinds:
            found[name] = kinds.pop()
    return found


def with_options(options: B, values: Mapping[str, float]) -> B:
    """A validated copy with those of `values` that it has."""
    if isinstance(options, Chain):
        return options.model_copy(
            update={"parts": tuple(with_options(part, values) for part in options.parts)}
        )
    values = {name: value for name, value in values.items() if name in type(options).model_fields}
    return options.model_validate(dict(options) | values) if values else options
