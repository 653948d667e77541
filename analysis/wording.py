"""Names and numbers as a reader meets them."""

import math
import re
from collections.abc import Iterable

_TITLES = {
    "g_mean": "g-mean",
    "g_mean_at_prior": "g-mean at the prior",
    "g_mean_tuned": "g-mean, tuned",
    "f1": "F1",
    "mcc": "MCC",
    "roc_auc": "ROC AUC",
    "brier": "Brier score",
    "tp": "TP",
    "fn": "FN",
    "fp": "FP",
    "tn": "TN",
    "dataset": "data set",
    "test_dataset": "tested on",
    "balance_percent": "balance %",
    "labels_percent": "labels %",
    "sigma": "σ",
    "split_by": "split unit",
}


def title(column: str) -> str:
    for prefix in ("validation_", "clip_"):
        if column.startswith(prefix):
            return f"{prefix[:-1]} {title(column.removeprefix(prefix))}"
    return _TITLES.get(column, column.replace("_", " "))


def number(value: float) -> str:
    if not math.isfinite(value):
        return "–"
    if value != 0 and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.1e}"
    return f"{value:.{decimals(value)}f}"


def decimals(value: float) -> int:
    return 3 if abs(value) < 10 else 2 if abs(value) < 100 else 1 if abs(value) < 1000 else 0


def p_value(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.1e}" if p > 0 else "<1e-300"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(names: Iterable[object], most: int = 12) -> str:
    words = [str(name) for name in names]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def natural_order(name: object) -> tuple[list[str | float], str]:
    """A sort key that puts 5 before 10, and numbers before words."""
    parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", str(name).casefold())
    return [float(part) if i % 2 else part for i, part in enumerate(parts)], str(name)
