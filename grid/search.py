"""Optuna's search for one cell. It is given validation scores and nothing else."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from ..imagesets.atomic import atomic
from ..imagesets.keys import content_key
from ..selectors.base import Selector
from ..trainers.rows import Skip
from .cells import Cell
from .errors import Pruned, StageFailed
from .fit_stage import hopeless
from .folder import sqlite_url
from .lab import Lab
from .ledger import Ledger
from .proposals import Candidate, propose, scored
from .subsets import select
from .trial import begin, run_trial

_FLOOR_PERCENTILE, _FLOOR_TRIALS = 25, 4


@dataclass(frozen=True)
class Searched:
    values: dict[str, float]
    trials: list[dict[str, Any]]
    seconds: float


async def searched(cell: Cell, lab: Lab) -> Searched:
    """Shared by the cell, its random control and its tests on other data sets."""
    cell = replace(cell, control=False, test_dataset=cell.dataset)
    key = lab.plan.key(cell, of_search=True)
    return await lab.once(key, _Search(cell, lab, key, await lab.once("optuna", lambda: _storage(lab))).run)


async def _storage(lab: Lab) -> optuna.storages.RDBStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    path = lab.folder.searches
    if not path.exists():
        # A kill while the tables are made would leave a database that cannot be opened.
        with atomic(path) as partial:
            optuna.storages.RDBStorage(sqlite_url(partial)).engine.dispose()
    return optuna.storages.RDBStorage(sqlite_url(path))


class _Search:
    def __init__(self, cell: Cell, lab: Lab, key: str, storage: optuna.storages.RDBStorage) -> None:
        assert lab.plan.study.search
        self._cell, self._lab, self._key, self._storage = cell, lab, key, storage
        self._options = lab.plan.study.search

    async def run(self) -> Searched:
        options = self._options
        directions: list[Any] = ["maximize", "minimize"] if options.objective == "pareto" else ["maximize"]
        study = optuna.create_study(
            storage=self._storage, study_name=self._key, directions=directions, load_if_exists=True
        )
        study.set_user_attr("cell", self._lab.plan.axes(self._cell))
        identifier = self._storage.get_study_id_from_name(self._key)
        for start in range(0, options.trials, options.parallel):
            end = min(start + options.parallel, options.trials)
            while len(study.get_trials(False)) < end and (
                new := await propose(study, self._cell, options, self._examine)
            ):
                study.add_trial(new)
            trials = study.get_trials(False)
            # Trials that a kill left running are run again, mostly from stored stages.
            running = [trial for trial in trials[start:end] if trial.state == TrialState.RUNNING]
            floor = self._floor(trials[:start])
            results = await asyncio.gather(*(self._evaluate(trial, floor) for trial in running))
            for trial, (state, facts) in zip(running, results, strict=True):
                stored = self._storage.get_trial_id_from_study_id_trial_number(identifier, trial.number)
                self._storage.set_trial_user_attr(stored, "result", facts)
                values = (
                    scored(options, facts["g_mean"], trial.user_attrs["share"])
                    if state == TrialState.COMPLETE
                    else None
                )
                study.tell(trial.number, values, state)
            if len(trials) < end:
                break
        return self._conclude(study.get_trials(False)[: options.trials])

    async def _examine(self, values: dict[str, float]) -> Candidate:
        """What a proposal would train on, found without training."""
        cells = [self._cell.proposing(values, repeat) for repeat in range(self._options.repeats)]
        first = cells[0]
        described: list[Any] = [first.balancer, first.training, self._lab.plan.blueprint(first)]
        if not isinstance(first.selector, Selector):
            return Candidate(content_key(described), 1.0)
        trials = [begin(cell, self._lab, Ledger()) for cell in cells]
        subsets = [
            subset for _, subset in await asyncio.gather(*(select(one, first.selector) for one in trials))
        ]
        share = float(np.mean([trial.ledger.values["share_kept"] for trial in trials]))
        return Candidate(content_key(described if share else [], subsets), share)

    def _floor(self, earlier: list[FrozenTrial]) -> tuple[float, ...]:
        """By epoch, the best score so far of the lower quartile of finished trials, on their first seed."""
        curves = [
            trial.user_attrs["result"]["curve"] for trial in earlier if trial.state == TrialState.COMPLETE
        ]
        # A poor score on a small subset can still lie on a Pareto front.
        if not self._options.prune or self._options.objective == "pareto" or len(curves) < _FLOOR_TRIALS:
            return ()
        length = max(map(len, curves))
        best = [np.pad(np.maximum.accumulate(curve), (0, length - len(curve)), "edge") for curve in curves]
        return tuple(np.percentile(best, _FLOOR_PERCENTILE, axis=0).tolist())

    async def _evaluate(
        self, proposal: FrozenTrial, floor: tuple[float, ...]
    ) -> tuple[TrialState, dict[str, Any]]:
        trials = [
            begin(self._cell.proposing(proposal.params, n), self._lab, Ledger())
            for n in range(self._options.repeats)
        ]
        try:
            first = await run_trial(trials[0], floor)
            curve = first.load().curves.get("validation_g_mean") or [trials[0].validation_g_mean(first)]
            # A stored fit is judged as a running one would have been.
            if hopeless(curve, floor):
                raise Pruned
            fits = [first, *await asyncio.gather(*map(run_trial, trials[1:]))]
        except Pruned:
            return TrialState.PRUNED, {}
        except (Skip, StageFailed) as error:
            return TrialState.FAIL, {"reason": error.args[0], "skipped": isinstance(error, Skip)}
        score = float(
            np.mean([trial.validation_g_mean(fit) for trial, fit in zip(trials, fits, strict=True)])
        )
        seconds = sum(trial.ledger.seconds["fit"] for trial in trials)
        return TrialState.COMPLETE, {"g_mean": score, "curve": curve, "seconds": seconds}

    def _conclude(self, trials: list[FrozenTrial]) -> Searched:
        results = [trial.user_attrs["result"] for trial in trials]
        complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        if not trials:
            raise Skip(
                f"no setting in the search's range keeps at most {self._options.max_share:.0%} of the pool"
            )
        if not complete:
            reason = f"no proposal of the search gave a result: {results[0]['reason']}"
            if all(result["skipped"] for result in results):
                raise Skip(reason)
            # So that the next launch tries again, as it does with any failed cell.
            optuna.delete_study(study_name=self._key, storage=self._storage)
            raise StageFailed(reason)
        slack = self._options.tolerance if self._options.objective == "pareto" else 0
        enough = max(results[trial.number]["g_mean"] for trial in complete) - slack
        good = (trial for trial in complete if results[trial.number]["g_mean"] >= enough)
        best = min(good, key=lambda trial: trial.user_attrs["share"])
        states = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
        rows = [
            {
                "number": trial.number,
                "state": states[trial.state],
                "validation_g_mean": result.get("g_mean"),
                "share_kept": trial.user_attrs["share"],
                "chosen": trial is best,
                **{f"param_{name}": value for name, value in trial.params.items()},
            }
            for trial, result in zip(trials, results, strict=True)
        ]
        return Searched(best.params, rows, sum(result.get("seconds", 0) for result in results))
