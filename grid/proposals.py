"""Asking Optuna for a setting that has not been trained yet."""

import warnings
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, GPSampler, QMCSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from ..imagesets.keys import stream
from .cells import Cell
from .space import Search

_SPREAD_TRIALS = 4
"""The first proposals cover the range evenly, before any model of the objective."""
_GUIDED_DRAWS, _RANDOM_DRAWS = 16, 300
"""When this many draws in a row find nothing new, the search ends."""


@dataclass(frozen=True)
class Candidate:
    identity: str
    """Equal for proposals that would train the same models."""
    share: float


def scored(options: Search, g_mean: float, share: float) -> list[float]:
    return [g_mean, share] if options.objective == "pareto" else [g_mean]


def _sampler(options: Search, cell: Cell, number: int) -> BaseSampler:
    seed = int(stream(cell.seed, f"proposal {number}").integers(2**31))
    if options.sampler == "random":
        return RandomSampler(seed)
    if options.sampler == "gp":
        return GPSampler(seed=seed, n_startup_trials=2)
    return TPESampler(seed=seed, n_startup_trials=2, constant_liar=True)


def _distributions(options: Search, cell: Cell) -> dict[str, BaseDistribution]:
    spans = {name: options.parameters[name] for name, _ in cell.searched}
    return {
        name: IntDistribution(int(span.low), int(span.high), span.log)
        if cell.kind_of(name) is int
        else FloatDistribution(span.low, span.high, span.log)
        for name, span in spans.items()
    }


def _spread(distributions: dict[str, BaseDistribution], cell: Cell, number: int) -> dict[str, float]:
    """Point `number` of a scrambled Sobol sequence. The sampler's very first trial is not part of it."""
    sequence = optuna.create_study(
        sampler=QMCSampler(scramble=True, seed=cell.seed, warn_independent_sampling=False)
    )
    for _ in range(number + 2):
        trial = sequence.ask(distributions)
        sequence.tell(trial, 0)
    return sequence.trials[-1].params


async def propose(
    study: optuna.Study,
    cell: Cell,
    options: Search,
    examine: Callable[[dict[str, float]], Awaitable[Candidate]],
) -> FrozenTrial | None:
    """A running trial to add to the study, or None if nothing new is left.

    Draws are made on a copy in memory, so that repeats and subsets over the cap cost no budget, and a
    trial reaches the database whole or not at all.
    """
    trials, distributions = study.get_trials(False), _distributions(options, cell)
    tried = {trial.user_attrs["identity"]: trial for trial in trials}
    with warnings.catch_warnings(category=optuna.exceptions.ExperimentalWarning, action="ignore"):
        scratch = optuna.create_study(
            directions=study.directions, sampler=_sampler(options, cell, len(trials))
        )
        scratch.add_trials(trials)
        if len(trials) < _SPREAD_TRIALS and options.sampler != "random":
            scratch.enqueue_trial(_spread(distributions, cell, len(trials)))
    for draw in range(_GUIDED_DRAWS + _RANDOM_DRAWS):
        if draw == _GUIDED_DRAWS:
            scratch.sampler = RandomSampler(int(stream(cell.seed, f"redraw {len(trials)}").integers(2**31)))
        asked = scratch.ask(distributions)
        values = _edges_in_order(asked.params)
        candidate = await examine(values)
        if options.max_share and candidate.share > options.max_share:
            scratch.tell(asked, options.max_share - candidate.share)
        elif earlier := tried.get(candidate.identity):
            scratch.tell(asked, earlier.values, None if earlier.values else TrialState.FAIL)
        else:
            return optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=values,
                distributions=distributions,
                user_attrs=vars(candidate),
            )
    return None


def _edges_in_order(values: dict[str, float]) -> dict[str, float]:
    edges = sorted(
        (name for name in values if name.removeprefix("selector.") in ("low", "high")),
        key=lambda n: "high" in n,
    )
    return values | dict(zip(edges, sorted(values[name] for name in edges), strict=True))
