"""The architectures that a study can name: any timm model, and the few built from them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..imagesets.options import Method, split_entry, unknown
from .backbones import Backbone, Wanted
from .model import Blueprint
from .networks import Design
from .rows import Loss, Rows, Skip

Fetch = Callable[[Wanted], Backbone]


class Architecture(Method):
    family: ClassVar[Literal["network", "linear", "forest", "clip"]]

    pretrained: bool = True
    training: dict[str, Any] = Field(default_factory=dict, exclude=True)
    """Training options for this architecture alone."""

    @abstractmethod
    def blueprint(self, fetch: Fetch, size: int, dropout: float) -> Blueprint: ...

    @property
    def trains_a_network(self) -> bool:
        return True

    def check(self, rows: Rows) -> None:
        """Raises `Skip` where these rows have no meaning for this architecture."""


class Network(Architecture):
    """A timm model, fine-tuned whole under a new two-way head."""

    name = "timm"
    family = "network"

    model: str = Field(exclude=True)
    weights: str | None = None
    """A local file in place of the download."""

    @property
    def label(self) -> str:
        return self.model + super().label.removeprefix(self.name)

    def blueprint(self, fetch: Fetch, size: int, dropout: float) -> Blueprint:
        return Blueprint(Design(fetch(Wanted(self.model, self.pretrained, self.weights)), size, dropout))


class _OnFeatures(Architecture):
    frozen: tuple[str, ...]
    """Backbones that stay as they were pretrained; their features come first."""
    tuned: str | None = None
    """A backbone that is fine-tuned first."""
    features: Literal["pooled", "last_layer"] = "pooled"
    weights: dict[str, str] = Field(default_factory=dict)
    """Local files in place of the downloads, by backbone."""

    @field_validator("frozen", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return () if value is None else (value,) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_a_backbone(self) -> Self:
        if not self.frozen and not self.tuned:
            raise ValueError("give at least one backbone, as `frozen` or as `tuned`")
        backbones = [*self.frozen, *filter(None, [self.tuned])]
        for name in set(self.weights) - set(backbones):
            raise ValueError(f"weights: {unknown('backbone', name, backbones)}")
        return self

    @property
    def trains_a_network(self) -> bool:
        return bool(self.tuned)

    def _blueprint(self, fetch: Fetch, size: int, dropout: float) -> Blueprint:
        last_layer = self.features == "last_layer"
        frozen = (Wanted(name, self.pretrained, self.weights.get(name), last_layer) for name in self.frozen)
        tuned = self.tuned and fetch(Wanted(self.tuned, self.pretrained, self.weights.get(self.tuned)))
        design = Design(tuned, size, dropout) if tuned else None
        return Blueprint(design, tuple(map(fetch, frozen)), last_layer=last_layer)

    def check(self, rows: Rows) -> None:
        if rows.loss.head_epochs:
            raise Skip(f"{self.name} does not use the network's head, so retraining that head has no effect")
        usable = Loss(rows.loss.weights, offsets=rows.loss.offsets if self.family == "linear" else (0, 0))
        if not self.tuned and rows.loss != usable:
            raise Skip(f"this loss shapes a network's training, and {self.label} trains no network")


class LinearProbe(_OnFeatures):
    """Logistic regression on frozen features: the quick one."""

    name = "linear"
    family = "linear"

    frozen: tuple[str, ...] = ("resnet18",)
    c: float = Field(default=0.01, gt=0)
    """The inverse strength of the L2 penalty."""

    def blueprint(self, fetch: Fetch, size: int, dropout: float) -> Blueprint:
        return replace(self._blueprint(fetch, size, dropout), head="linear", head_options=(("c", self.c),))


class HaleNet(_OnFeatures):
    """Umaparvathy and Ponnambili's HALE-Net: a random forest on fused features."""

    name = "hale_net"
    family = "forest"

    frozen: tuple[str, ...] = ("mobilenetv2_100",)
    tuned: str | None = "efficientnet_b0"
    trees: int = Field(default=50, ge=1, le=10_000)

    def blueprint(self, fetch: Fetch, size: int, dropout: float) -> Blueprint:
        options = (("trees", self.trees),)
        return replace(self._blueprint(fetch, size, dropout), head="forest", head_options=options)


class ConvLSTMClips(Architecture):
    """A ConvLSTM on a small convolutional stem, trained from random weights."""

    name = "convlstm"
    family = "clip"

    frames: int = Field(default=8, ge=2, le=256)
    """Taken evenly from each clip's cached frames."""
    hidden: int = Field(default=64, ge=1, le=2048)

    def blueprint(self, fetch: Fetch, size: int, dropout: float) -> Blueprint:
        return Blueprint(Design(None, size, dropout, self.frames, self.hidden))


class ResNetConvLSTM(ConvLSTMClips):
    """A ConvLSTM on the last feature maps of a convolutional backbone, fine-tuned together."""

    name = "resnet_convlstm"

    backbone: str = "resnet18"
    weights: str | None = None

    def blueprint(self, fetch: Fetch, size: int, dropout: float) -> Blueprint:
        backbone = fetch(Wanted(self.backbone, self.pretrained, self.weights))
        return Blueprint(Design(backbone, size, dropout, self.frames, self.hidden))


ARCHITECTURES: dict[str, type[Architecture]] = {
    kind.name: kind for kind in (LinearProbe, HaleNet, ConvLSTMClips, ResNetConvLSTM)
}


def parse_architecture(entry: object) -> Architecture:
    """Any name that is not in `ARCHITECTURES` is taken for timm's, and checked when it is fetched."""
    name, options = split_entry(entry, "architecture")
    if name.lower() in ARCHITECTURES:
        return ARCHITECTURES[name.lower()].model_validate(options)
    return Network.model_validate(
        {"model": name.lower(), **options} if isinstance(options, dict) else options
    )
