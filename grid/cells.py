"""A study's axes, crossed into cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod

from pydantic import ValidationError

from ..balancers.base import Balancer
from ..balancers.registry import Auto
from ..imagesets.options import InputError, unknown
from ..imagesets.splits import Split
from ..imagesets.views import View
from ..selectors.bands import PAPER_SIGMA
from ..selectors.base import Selector
from ..selectors.controls import WholePool
from ..selectors.queries import Query
from ..selectors.registry import All
from ..trainers.architectures import Architecture
from ..trainers.options import Training
from .space import OWNERS, Owner, Search, numeric_options, with_options
from .study import MOST_CELLS, Study, trainings
from .study_file import explain


@dataclass(frozen=True)
class Cell:
    dataset: str
    percent: float | None
    view: View
    split: Split
    seed: int
    fold: int
    architecture: Architecture
    training: Training
    balancer: Balancer | Auto
    selector: Selector | All
    test_dataset: str
    control: bool = False
    """It trains on a random subset with the class counts of its selector's."""
    query: Query | None = None
    budget: float = 100
    searched: tuple[tuple[str, Owner], ...] = ()
    """The search's parameters that apply, each with the part of the cell that has it."""
    repeat: int = 0
    unsearched: "Cell | None" = None
    """For a search's proposal, the cell as the study gives it; the base model is that cell's."""

    @property
    def stream_seed(self) -> int:
        return (self.seed + self.repeat * 1_000_003) % 2**31

    def proposing(self, values: Mapping[str, float], repeat: int = 0) -> "Cell":
        changed = {}
        for owner in {owner for _, owner in self.searched}:
            own = {name.rpartition(".")[2]: values[name] for name, has in self.searched if has == owner}
            changed[owner] = with_options(getattr(self, owner), own)
        return replace(self, **changed, searched=(), repeat=repeat, unsearched=self)

    def searches(self, option: str, owner: Owner | None = None) -> bool:
        return any(name.rpartition(".")[2] == option and owner in (None, has) for name, has in self.searched)

    def kind_of(self, parameter: str) -> type:
        return numeric_options(getattr(self, dict(self.searched)[parameter]))[parameter.rpartition(".")[2]]


def expand(study: Study) -> list[Cell]:
    """By data set, view and architecture, so that workers stay warm and few frames are in use at once."""
    folds = range(study.split[0].folds)
    names = [dataset.name for dataset in study.datasets]
    outer = (names, study.views, study.balance_percent, study.split, study.seeds, folds)
    places = prod(map(len, outer)) * (len(names) if study.cross_test else 1)
    methods: list[list[Cell]] = [[] for _ in study.architectures]
    count = 0
    for listed, architecture in zip(methods, study.architectures, strict=True):
        for cell in _methods(study, architecture):
            listed.append(cell)
            if (count := count + places) > MOST_CELLS:
                raise InputError(
                    f"the study has over {MOST_CELLS:,} cells. Shorten an axis, or divide the study."
                )
    _check_search(study, [cell for listed in methods for cell in listed])
    return [
        replace(
            cell,
            dataset=name,
            view=view,
            percent=percent,
            split=split,
            seed=seed,
            fold=fold,
            test_dataset=tested,
        )
        for name, view, listed, split, percent in product(
            names, study.views, methods, study.split, study.balance_percent
        )
        for cell, seed, fold in product(listed, study.seeds, folds)
        for tested in (names if study.cross_test and not cell.query else [name])
    ]


def _selectors(study: Study) -> list[Selector | All]:
    """Each selector at each σ. A search is held against the paper's σ and the whole pool."""
    names = {name.removeprefix("selector.") for name in study.search.parameters} if study.search else set()
    sigmas = dict.fromkeys([*study.sigma, *([PAPER_SIGMA] if "sigma" in names else [])])
    selectors: list[Selector | All] = []
    for selector in study.selectors:
        swept = "sigma" in type(selector).model_fields and "sigma" not in selector.model_fields_set
        selectors += (
            [selector.model_copy(update={"sigma": sigma}) for sigma in sigmas] if swept else [selector]
        )
    if any(names & set(numeric_options(selector)) for selector in selectors):
        selectors.append(WholePool())
    return list(
        {(selector.label, getattr(selector, "sigma", None)): selector for selector in selectors}.values()
    )


def _methods(study: Study, architecture: Architecture) -> Iterator[Cell]:
    """The cells of one architecture, for one data set, level, view and split."""
    searches, active = set(), study.active
    if active and active.architectures and architecture.label not in active.architectures:
        active = None
    options = study.training | architecture.training if architecture.trains_a_network else {}
    for training, selector, balancer in product(trainings(options), _selectors(study), study.balancers):
        cell = Cell(
            "", None, study.views[0], study.split[0], 0, 0, architecture, training, balancer, selector, ""
        )
        variants = [cell]
        if study.search and (searched := _searched(study.search, cell)):
            candidate = replace(cell, searched=searched)
            # Cells that differ only in what is searched have one search between them.
            lowest = _proposal(candidate, study.search, "low")
            identity = (lowest.training, repr(lowest.selector), repr(lowest.balancer))
            if identity not in searches:
                searches.add(identity)
                _proposal(candidate, study.search, "high")
                owners = {owner for _, owner in searched}
                blank = {"sigma": PAPER_SIGMA} if "selector" in owners and candidate.searches("sigma") else {}
                variants.append(replace(candidate, selector=selector.model_copy(update=blank)))
        for variant in variants:
            yield variant
            if study.confidence.controls and isinstance(selector, Selector) and selector.controlled:
                yield replace(variant, control=True)
        if active and isinstance(selector, All):
            for query, budget in product(active.rules, active.budgets):
                yield replace(cell, query=query, budget=budget)


def _searched(search: Search, cell: Cell) -> tuple[tuple[str, Owner], ...]:
    found = []
    for name in search.parameters:
        prefix, _, option = name.rpartition(".")
        owners = [
            owner
            for owner in OWNERS
            if prefix in ("", owner) and option in numeric_options(getattr(cell, owner))
            if owner != "training" or cell.architecture.trains_a_network
        ]
        if len(owners) > 1:
            raise InputError(
                f'search.parameters: write "{name}" as {" or ".join(f"{o}.{name}" for o in owners)}'
            )
        found += [(name, owner) for owner in owners]
    return tuple(found)


def _proposal(cell: Cell, search: Search, end: str) -> Cell:
    try:
        return cell.proposing({name: getattr(span, end) for name, span in search.parameters.items()})
    except ValidationError as error:
        raise InputError(f"search.parameters: at the {end} end of its range, {explain(error)[0]}") from None


def _check_search(study: Study, cells: list[Cell]) -> None:
    if study.active and not any(cell.query for cell in cells):
        raise InputError("active: active learning needs `all` among the selectors")
    if not study.search:
        return
    used = {name for cell in cells for name, _ in cell.searched}
    for name in set(study.search.parameters) - used:
        valid = {
            option for cell in cells for owner in OWNERS for option in numeric_options(getattr(cell, owner))
        }
        raise InputError(
            f"search.parameters: no cell of this study has it: {unknown('numeric option', name, valid)}"
        )
    if study.search.objective != "g_mean" and any(
        cell.searched and isinstance(cell.selector, All) for cell in cells
    ):
        raise InputError(
            f"search.objective: {study.search.objective} needs a subset, which the selector `all` lacks"
        )
