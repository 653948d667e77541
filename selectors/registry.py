"""Selectors by the names that study files use."""

from ..imagesets.options import Method, parse_method, split_entry
from ..trainers.plugins import with_plugin
from .bands import Average, Band, Border, Safe
from .base import Selector
from .controls import BaseOnly, RandomShare, WholePool
from .coresets import CoverageCentric, El2n, Forgetting, KCenter

SELECTORS: dict[str, type[Selector]] = {
    kind.name: kind
    for kind in (
        Safe,
        Border,
        Average,
        Band,
        WholePool,
        BaseOnly,
        RandomShare,
        El2n,
        Forgetting,
        KCenter,
        CoverageCentric,
    )
}


class All(Method):
    """One fit on all of train, with no base model."""

    name = "all"


def parse_selector(entry: object) -> Selector | All:
    name, _ = split_entry(entry, "selector")
    known = (
        SELECTORS
        if name.lower() == All.name
        else with_plugin(SELECTORS, name, Selector, "skewgrid.selectors")
    )
    registry: dict[str, type[Selector] | type[All]] = {**known, All.name: All}
    return parse_method(entry, "selector", registry)
