"""The one error that users' mistakes raise."""

import difflib
from collections.abc import Iterable


class AnalysisError(ValueError):
    """A table or an option that cannot be used; the message names the cause and the remedy."""


def require_known(kind: str, name: str, known: Iterable[str]) -> str:
    known = list(known)
    if name in known:
        return name
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
    hint = f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from: {', '.join(known[:30])}."
    raise AnalysisError(f'unknown {kind} "{name}". {hint}')


def require_level(alpha: float) -> float:
    if not 1e-6 <= alpha <= 0.5:
        raise AnalysisError(f"alpha must lie between 0.000001 and 0.5, not {alpha:g}. For 5%, give 0.05.")
    return alpha
