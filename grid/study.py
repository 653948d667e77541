"""What a study file can say. docs/study-file.md is the reference."""

from collections.abc import Callable
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, field_validator, model_validator

from ..balancers.base import Balancer
from ..balancers.none import NoBalancer
from ..balancers.registry import Auto, parse_balancer
from ..balancers.ros import RandomOverSampling
from ..imagesets.dataset import Dataset, Frames
from ..imagesets.options import Options, parse_method, split_entry, unknown
from ..imagesets.splits import Split
from ..imagesets.views import VIEWS, Still, View
from ..selectors.bands import PAPER_SIGMA
from ..selectors.base import Selector
from ..selectors.queries import QUERIES, Query
from ..selectors.registry import All, parse_selector
from ..trainers.architectures import Architecture, Network, parse_architecture
from ..trainers.options import Precision, Training
from .space import Search

MOST_CELLS = 200_000


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(entries: tuple) -> tuple:
    seen = set()
    for entry in entries:
        name = getattr(entry, "label", None) or getattr(entry, "name", entry)
        if name in seen:
            raise ValueError(f'"{"natural" if name is None else name}" is listed twice')
        seen.add(name)
    if not entries:
        raise ValueError("the list is empty")
    return entries


_AXIS = (BeforeValidator(_listed), AfterValidator(_distinct))


def _level(value: Any) -> float | None:
    text = str(value).strip().lower().removesuffix("%")
    if text == "natural":
        return None
    try:
        percent = float(text)
    except ValueError:
        percent = 0
    if not 0 < percent <= 100:
        raise ValueError(f'a balance percentage is above 0 and at most 100, or "natural"; got {value!r}')
    return percent


def _balancer(entry: object) -> Balancer | Auto:
    # YAML reads a bare `None` as text, and `null` as nothing; both mean the control.
    name, options = split_entry("none" if entry is None else entry, "balancer")
    return Auto.model_validate(options) if name.lower() == Auto.name else parse_balancer({name: options})


def _parser(kind: str, registry: dict) -> Callable[[object], Any]:
    return lambda entry: parse_method(entry, kind, registry)


def _architecture(entry: object) -> Architecture:
    architecture = parse_architecture(entry)
    trainings(architecture.training)
    return architecture


def trainings(options: dict[str, Any]) -> list[Training]:
    """One for each combination of the options that are lists."""
    choices = [_listed(value) for value in options.values()]
    count = 1
    for name, values in zip(options, choices, strict=True):
        count *= len(values)
        if not 0 < count <= MOST_CELLS:
            raise ValueError(f"{name}: the lists must make from 1 to {MOST_CELLS:,} combinations")
    made = [Training.model_validate(dict(zip(options, values, strict=True))) for values in product(*choices)]
    if len(set(made)) < len(made):
        raise ValueError("a value is listed twice")
    return made


class Confidence(Options):
    base_balancer: Annotated[Balancer, PlainValidator(parse_balancer)] = Field(
        default_factory=RandomOverSampling
    )
    base_share: float = Field(default=0.5, gt=0, lt=1)
    """The share of train that the base model is fitted on; the rest is the pool."""
    controls: bool = True
    """Run a random subset with the same class counts beside each selector."""


Percent = Annotated[float, Field(gt=0, le=100)]


class Active(Options):
    rules: Annotated[tuple[Annotated[Query, PlainValidator(_parser("query rule", QUERIES))], ...], *_AXIS]
    """`random` is always added, as the control."""
    budgets: Annotated[tuple[Percent, ...], *_AXIS] = (5, 10, 20, 30, 40, 60)
    """The percentage of train that is labelled after each round. The first is drawn at random."""
    unit: Literal["frames", "clips"] = "frames"
    architectures: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """Those of the study's that learn in rounds, by their names in the results; by default all."""

    @field_validator("rules")
    @classmethod
    def _with_control(cls, rules: tuple[Query, ...]) -> tuple[Query, ...]:
        return rules if any(rule.name == "random" for rule in rules) else (*rules, QUERIES["random"]())

    @field_validator("budgets")
    @classmethod
    def _rising(cls, budgets: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(budgets))


class Resources(Options):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Precision | Literal["auto"] = "auto"
    """`auto` is the quickest that the hardware has natively."""
    threads: int = Field(default=1, ge=1, le=256)
    """CPU threads per trial. They change rounding, so they never follow the machine."""
    workers: int | None = Field(default=None, ge=1)
    """The most trials at once; by default, as many as the machine or the cluster holds."""
    trials_per_gpu: int | None = Field(default=None, ge=1, le=32)
    """By default from 1 to 4, by the card's memory."""
    deterministic: bool = False
    """On a GPU, use only reproducible kernels."""
    stall_minutes: float = Field(default=30, gt=0, le=10_000)
    """A trial that makes no progress for this long is ended."""
    keep_weights: bool = True
    """Keep the best model on validation for each data set, level and split."""


class ReportOptions(Options):
    metric: str | None = None
    compare: str | None = None
    """The axis whose entries are tested against each other."""
    control: str | None = None
    alpha: float = Field(default=0.05, ge=1e-6, le=0.5)
    pictures: bool = True
    """False leaves every training image out of the report."""
    figures: bool = True
    """False leaves out every figure, which is most of the report's time."""


class Study(Options):
    name: str = Field(default="study", min_length=1, max_length=200, coerce_numbers_to_str=True)
    """By default the file's name."""
    datasets: Annotated[tuple[Dataset, ...], *_AXIS]
    balance_percent: Annotated[tuple[Annotated[float | None, PlainValidator(_level)], ...], *_AXIS] = (None,)
    balancers: Annotated[tuple[Annotated[Balancer | Auto, PlainValidator(_balancer)], ...], *_AXIS] = (
        NoBalancer(),
    )
    architectures: Annotated[tuple[Annotated[Architecture, PlainValidator(_architecture)], ...], *_AXIS] = (
        Network(model="resnet18"),
    )
    selectors: Annotated[
        tuple[Annotated[Selector | All, PlainValidator(parse_selector)], ...], BeforeValidator(_listed)
    ] = Field(default=(All(),), min_length=1)
    sigma: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], *_AXIS] = (PAPER_SIGMA,)
    views: Annotated[tuple[Annotated[View, PlainValidator(_parser("view", VIEWS))], ...], *_AXIS] = (Still(),)
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], *_AXIS] = (0,)
    frames: Frames = Frames()
    split: tuple[Split, ...] = (Split(),)
    """One for each `by`."""
    training: dict[str, Any] = Field(default_factory=dict)
    confidence: Confidence = Field(default_factory=Confidence)
    search: Search | None = None
    active: Active | None = None
    cross_test: bool = False
    """Also test every model on the other data sets' test parts."""
    resources: Resources = Resources()
    report: ReportOptions = ReportOptions()

    @field_validator("split", mode="plain")
    @classmethod
    def _each_unit(cls, options: Any) -> tuple[Split, ...]:
        if not isinstance(options, dict):
            raise ValueError(f"write it as `split: {{by: group}}`, got {options!r}")
        units = _distinct(tuple(str(unit).lower() for unit in _listed(options.get("by", "group"))))
        return tuple(Split.model_validate(options | {"by": unit}) for unit in units)

    @field_validator("training")
    @classmethod
    def _valid_training(cls, options: dict[str, Any]) -> dict[str, Any]:
        trainings(options)
        return options

    @field_validator("balancers")
    @classmethod
    def _auto_has_candidates(cls, balancers: tuple[Balancer | Auto, ...]) -> tuple[Balancer | Auto, ...]:
        others = tuple(balancer for balancer in balancers if isinstance(balancer, Balancer))
        if len(others) < 2:
            others = tuple(map(parse_balancer, Auto.USUAL))
        return tuple(
            balancer.choosing_among(others)
            if isinstance(balancer, Auto) and not balancer.candidates
            else balancer
            for balancer in balancers
        )

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        labels = [architecture.label for architecture in self.architectures]
        for name in set(self.active.architectures if self.active else ()) - set(labels):
            raise ValueError(f"active.architectures: {unknown('architecture', name, labels)}")
        if self.cross_test and len(self.datasets) < 2:
            raise ValueError("cross_test needs at least two data sets")
        return self
