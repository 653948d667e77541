"""Active learning in rounds. A label is read only through the frames that `labelled` lets through."""

from dataclasses import replace

import numpy as np

from ..imagesets.keys import stream
from ..trainers.rows import Skip
from .fitting import balance_and_fit, embedded
from .ledger import Ledger, Trial
from .stages import Ask


async def label_in_rounds(trial: Trial) -> np.ndarray:
    """The frames of train that are labelled when the cell's budget is spent.

    Each cell walks the rounds from the start; the earlier ones are stages that have run already.
    """
    cell, ledger, train = trial.cell, trial.ledger, trial.parts.train
    active, query = trial.lab.plan.study.active, cell.query
    assert active and query
    if query.needs_votes and cell.architecture.family != "forest":
        raise Skip(f"{query.name} needs the votes of a forest, and {cell.architecture.label} has none")
    units = np.unique(trial.data.clips[train] if active.unit == "clips" else train, return_inverse=True)[1]
    at_random = stream(cell.stream_seed, "first labels").permutation(units.max() + 1)
    labelled = np.zeros(len(at_random), bool)
    frozen = await embedded(trial, trial.pixels, trial.lab.plan.blueprint(cell).frozen)
    model, when_fitted = None, labelled
    for budget in (one for one in active.budgets if one <= cell.budget):
        wanted = max(1, round(budget / 100 * len(labelled)))
        if wanted <= labelled.sum():
            continue
        known = train[labelled[units]]
        if not (model and query.one_shot) and trial.rows(known).counts.all():
            earlier = replace(trial, ledger=Ledger())
            try:
                model, when_fitted = await balance_and_fit(earlier, known, pool=train), labelled
                ledger.spend("select", earlier.ledger.seconds["fit"] + model.load().values["score_seconds"])
            except Skip:
                model = None
        if model:
            count = wanted - int(when_fitted.sum())
            asked = await trial.lab.get(
                Ask(query, model, train, units, when_fitted, count, cell.stream_seed, frozen)
            )
            ledger.spend("select", asked.seconds)
            chosen = np.concatenate([np.flatnonzero(when_fitted), asked.load()])
        else:
            if len(known):
                ledger.notes.append(
                    f"the labels up to {budget:g}% were drawn at random, as the earlier ones gave no model"
                )
            chosen = np.concatenate([np.flatnonzero(labelled), at_random[~labelled[at_random]]])[:wanted]
        labelled = np.isin(np.arange(len(labelled)), chosen)
    ledger.values["labels_spent"] = int(labelled.sum())
    return train[labelled[units]]
