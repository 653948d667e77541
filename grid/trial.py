"""One trial, in order. It runs on the driver, and each `await` is a stage that runs once, on a worker."""

from ..selectors.base import Selector
from .active import label_in_rounds
from .cells import Cell
from .fitting import balance_and_fit
from .lab import Lab
from .ledger import Ledger, Trial
from .stages import Fitted
from .store import Stored
from .subsets import select


def begin(cell: Cell, lab: Lab, ledger: Ledger) -> Trial:
    # 1. Split by group. 2. Thin train and validation.
    parts = lab.plan.thinned(cell)
    ledger.notes += parts.notes
    return Trial(cell, lab, parts, ledger)


async def run_trial(trial: Trial, floor: tuple[float, ...] = ()) -> Stored[Fitted]:
    """The fit whose validation and test logits are the cell's result. A search prunes by `floor`."""
    cell, train = trial.cell, trial.parts.train

    # 3. Select, then balance what was selected. 4. Fit.
    if cell.query:
        return await balance_and_fit(trial, await label_in_rounds(trial), pool=train)
    if not isinstance(cell.selector, Selector):
        return await balance_and_fit(trial, train, floor=floor)
    base, subset = await select(trial, cell.selector)
    if not len(subset):
        trial.ledger.notes.append("the subset is empty, so this is the base model's result")
        trial.ledger.values |= {
            "samples": 0,
            "epochs": 0,
            "steps": 0,
            "seconds_per_epoch": None,
            "fit_seconds": 0.0,
        }
        return base
    return await balance_and_fit(trial, subset, start=base, floor=floor)
