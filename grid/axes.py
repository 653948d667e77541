"""A cell's identifying columns in `results.csv`."""

from collections.abc import Mapping

from .cells import Cell
from .space import OWNERS
from .study import Study

# `epochs` and `steps` are the columns of what was run.
_AXIS_NAMES = {"epochs": "max_epochs", "steps": "step_budget"}


def training_axes(study: Study) -> list[str]:
    given = [study.training, *(architecture.training for architecture in study.architectures)]
    return list(
        dict.fromkeys(name for options in given for name, value in options.items() if isinstance(value, list))
    )


def axes_of(cell: Cell, study: Study, varied: list[str], labels: Mapping[int, str]) -> dict[str, object]:
    """`labels` holds the methods' labels by `id`."""
    owners = {owner for _, owner in cell.searched}
    marked = next((owner for owner in OWNERS[:2] if owner in owners), "architecture" if owners else None)
    named = {
        owner: labels[id(getattr(cell, owner))] + " (searched)" * (owner == marked) for owner in OWNERS[:3]
    }
    axes = {
        "dataset": cell.dataset,
        "balance_percent": "natural" if cell.percent is None else f"{cell.percent:g}",
        "balancer": named["balancer"],
        "architecture": named["architecture"],
        "selector": "random as " * cell.control + named["selector"],
        "sigma": None if cell.searches("sigma") else getattr(cell.selector, "sigma", None),
        "view": labels[id(cell.view)],
        "seed": cell.seed,
        "fold": cell.fold,
        "split_by": cell.split.by,
    }
    for name in varied:
        value = "searched" if cell.searches(name, "training") else getattr(cell.training, name)
        value = value if isinstance(value, int | float | str) else str(value or "none")
        axes[_AXIS_NAMES.get(name, name)] = value if cell.architecture.trains_a_network else None
    if study.cross_test:
        axes["test_dataset"] = cell.test_dataset
    if study.active:
        axes |= {"query": labels[id(cell.query)] if cell.query else "all", "labels_percent": cell.budget}
    return axes
