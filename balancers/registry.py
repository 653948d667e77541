"""Balancers by the names that study files use."""

from typing import Any, ClassVar, Self

from pydantic import Field, field_validator

from ..imagesets.options import Method, parse_method, split_entry, unknown
from ..trainers.plugins import with_plugin
from .augment import Augment
from .base import Balancer
from .chain import Chain
from .dcgan import Dcgan
from .deep_smote import DeepSmote
from .enn import EditedNearestNeighbours
from .losses import ClassifierRetraining, ClassWeights, Focal, LdamDrw, LogitAdjustment, MixupDrw
from .near_miss import NearMiss
from .none import NoBalancer
from .oss import OneSidedSelection
from .ros import RandomOverSampling
from .rus import RandomUnderSampling
from .smote import Smote
from .tomek import TomekLinks

BALANCERS: dict[str, type[Balancer]] = {
    kind.name: kind
    for kind in (
        NoBalancer,
        RandomOverSampling,
        RandomUnderSampling,
        NearMiss,
        TomekLinks,
        EditedNearestNeighbours,
        OneSidedSelection,
        Smote,
        Augment,
        Dcgan,
        DeepSmote,
        ClassWeights,
        Focal,
        LogitAdjustment,
        LdamDrw,
        ClassifierRetraining,
        MixupDrw,
    )
}


def parse_balancer(entry: object) -> Balancer:
    """A chain takes its options by link: `{smote+enn: {smote: {neighbors: 3}}}`."""
    name, options = split_entry(entry, "balancer")
    if "+" not in name:
        return parse_method(entry, "balancer", with_plugin(BALANCERS, name, Balancer, "skewgrid.balancers"))
    names = [link.strip() for link in name.split("+")]
    for key in options if isinstance(options, dict) else [options]:
        if key not in names:
            raise ValueError(f"a chain takes its options by link: {unknown('link', key, names)}")
    return Chain.of([parse_balancer({link: options.get(link)}) for link in names])


class Auto(Method):
    """Whichever candidate has the best validation g-mean. It is a choice among fits, not a change of rows."""

    name = "auto"
    USUAL: ClassVar = ("none", "ros", "rus", "augment", "class_weights")

    candidates: tuple[Balancer, ...] = Field(default=(), min_length=2)
    """By default the study's other balancers or, if it has fewer than two, the usual ones."""

    @field_validator("candidates", mode="before")
    @classmethod
    def _parsed(cls, entries: Any) -> Any:
        return [parse_balancer(entry) for entry in entries] if isinstance(entries, list) else entries

    def choosing_among(self, candidates: tuple[Balancer, ...]) -> Self:
        """With these candidates, and still labelled `auto`."""
        return self.model_construct(set(), candidates=candidates)

    @property
    def label(self) -> str:
        if "candidates" not in self.model_fields_set:
            return self.name
        return f"auto({', '.join(candidate.label for candidate in self.candidates)})"
