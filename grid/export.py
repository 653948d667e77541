"""`skewgrid export`: one cell's model as a folder that needs nothing else from its study."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from ..imagesets.cache import cache_folder
from ..imagesets.options import InputError
from ..trainers.card import Card
from .choice import choose
from .destination import destination
from .flavor import save_model
from .folder import Folder, Record
from .outcome import WEAK_GROUPS
from .progress import Display
from .refit import refit, study_plan
from .store import metadata

_SCORES = ("g_mean", "g_mean_tuned", "recall", "specificity", "roc_auc", "clip_g_mean")


@dataclass(frozen=True)
class Exported:
    path: Path
    key: str
    """The cell's, as in `results.csv`."""
    deviation: float | None
    """After a refit, the largest difference from a validation or test probability of the study."""
    text: str


def export(
    path: str | Path,
    out: str | Path | None = None,
    *,
    cell: str | None = None,
    where: Mapping[str, Any] | None = None,
    metric: str = "g_mean",
    threshold: float | None = None,
    quiet: bool = False,
) -> Exported:
    """The cell whose key begins with `cell`, or else the best on validation of those that `where` keeps."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold is a probability from 0 to 1, got {threshold}")
    folder = Folder(path)
    manifest, kept = folder.manifest(), _kept_weights(folder)
    wanted = {name: str(value) for name, value in (where or {}).items()}
    record, among = choose(folder, cell, wanted, metric, lambda one: one.values["fit"] in kept)
    target = destination(out, folder.path / "models" / record.key[:8])
    card, deviation = Card.model_validate(record.model), None
    frozen = [
        cache_folder(None) / "backbones" / f"{one.digest}.safetensors" if one.digest else None
        for one in card.blueprint.frozen
    ]
    lines = [f"Cell {record.key}: {_named(record)}."]
    if among > 1:
        lines.append(f"It is the best of {among} by validation {metric.removeprefix('validation_')}.")

    with Display(quiet) as display:
        if file := kept.get(record.values["fit"]):
            weights, tuned, precision = load_file(file), record.values["tuned_threshold"], card.precision
            if not all(one.exists() for one in frozen if one):
                study_plan(folder, display)
        else:
            again = refit(folder, record, display)
            weights, tuned, precision = again.weights, again.threshold, again.compute.precision
            deviation = again.deviation
            lines.append(
                f"It was fitted again, on {again.compute.device} in {precision}. The largest deviation from "
                f"the study's probabilities is {deviation:.2g}. The scores below are the study's."
            )
    if not all(one.exists() for one in frozen if one):
        raise InputError("the pretrained weights are no longer those of this study. Run it again.")

    scores = {"validation": _scores(record.values, "validation_")}
    scores |= {} if manifest.blind else {"test": _scores(record.test, "")}
    origin = {"study": manifest.name, "cell": record.key, "axes": record.axes, "versions": manifest.versions}
    card = card.model_copy(
        update={
            "threshold": tuned if threshold is None else threshold,
            "precision": precision,
            "origin": origin | scores | {"refit_deviation": deviation},
        }
    )
    save_model(target, card, weights, frozen)

    for part, found in scores.items():
        lines.append(f"{part.capitalize()}: {', '.join(f'{n} {v:.3f}' for n, v in found.items())}.")
    how = "the best on validation" if threshold is None else "as given"
    lines.append(f'A frame is called "{card.class_names[1]}" above {card.threshold:.3g}, {how}.')
    lines += _cautions(record)
    return Exported(target, record.key, deviation, "\n".join([*lines, f"\nModel: {target}"]))


def _kept_weights(folder: Folder) -> dict[str, Path]:
    """By the fit's key: the best of each split, and the base models."""
    best = {metadata(file)["fit"]: file for file in (folder.path / "weights").glob("*.safetensors")}
    bases = (folder.stages / "fit").glob("*.weights.safetensors")
    return best | {file.name.partition(".")[0]: file for file in bases}


def _named(record: Record) -> str:
    return ", ".join(f"{name} {value}" for name, value in record.axes.items() if value is not None)


def _scores(values: Mapping[str, Any], prefix: str) -> dict[str, float]:
    found = {name: values.get(prefix + name, math.nan) for name in _SCORES}
    return {name: value for name, value in found.items() if not math.isnan(value)}


def _cautions(record: Record) -> list[str]:
    cautions = []
    if (groups := record.values["validation_positive_groups"]) < WEAK_GROUPS:
        cautions.append(f"Choices on validation are weak here: its positives come from {groups} group(s).")
    if record.axes["split_by"] == "frame":
        cautions.append("A split by frame leaks, so expect far lower scores on new footage.")
    return cautions
