"""A trained model of any family: what it says about frames, and its state as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from .backbones import Backbone
from .clips import Sequences, lead_frames
from .heads import HEADS, Head
from .images import Source
from .networks import Classifier, Design, build
from .rows import Rows
from .workbench import Workbench


@dataclass(frozen=True)
class Blueprint:
    """A network with its own head, or a head on the features of frozen backbones and then the network."""

    design: Design | None
    frozen: tuple[Backbone, ...] = ()
    head: Literal["linear", "forest"] | None = None
    head_options: tuple[tuple[str, float], ...] = ()
    last_layer: bool = False
    """The head reads the network's logits, not its pooled features."""


@dataclass(frozen=True)
class Scores:
    logits: np.ndarray
    features: np.ndarray
    """The network's share of the features; frozen ones are cached elsewhere."""
    votes: np.ndarray | None = None
    """The share of trees that vote positive."""


@dataclass
class Model:
    blueprint: Blueprint
    bench: Workbench
    network: Classifier | None = None
    head: Head | None = None

    def score(
        self,
        source: Source,
        frames: np.ndarray,
        known: Sequence[np.ndarray] = (),
        clips: np.ndarray | None = None,
    ) -> Scores:
        """`known` holds each frozen backbone's features of the whole source, where they are cached.

        A clip model needs `clips`, and gives each frame the answer for its clip.
        """
        design = self.blueprint.design
        if design and design.hidden and clips is not None:
            leads = lead_frames(frames, clips)
            rows = Sequences(frames, clips, design.clip_frames).expand(Rows.unlabelled(leads))
            logits, features = self.forward(source, rows)
            order = np.argsort(clips[leads])
            where = order[np.searchsorted(clips[leads], clips[frames], sorter=order)]
            return Scores(logits[where], features[where])
        return self.score_rows(source, Rows.unlabelled(frames), known)

    def score_rows(self, source: Source, rows: Rows, known: Sequence[np.ndarray] = ()) -> Scores:
        if self.head is None:
            return Scores(*self.forward(source, rows))
        fused = self.fuse(source, rows, known)
        frozen_width = sum(backbone.width for backbone in self.blueprint.frozen)
        return Scores(self.head.logits(fused), fused[:, frozen_width:], self.head.votes(fused))

    @torch.no_grad()
    def forward(self, source: Source, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The network's logits and features."""
        design = self.blueprint.design
        assert design and self.network
        self.network.eval()
        with self.bench.compute.autocast():
            batches = self.bench.batches(source, rows, design.size, design.clip_frames)
            logits, features = zip(*map(self.network, batches), strict=True)
        return torch.cat(logits).cpu().numpy(), torch.cat(features).cpu().numpy()

    def fuse(self, source: Source, rows: Rows, known: Sequence[np.ndarray] = ()) -> np.ndarray:
        parts = [
            self.bench.embed(backbone, source, rows, known[index] if known else None)
            for index, backbone in enumerate(self.blueprint.frozen)
        ]
        if self.network:
            logits, features = self.forward(source, rows)
            parts.append(logits if self.blueprint.last_layer else features)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def state(self) -> dict[str, np.ndarray]:
        """All that was learnt. Frozen backbones are not part of it."""
        network = self.network.state_dict() if self.network else {}
        state = {
            f"network.{name}": np.array(value.cpu().numpy(), order="C") for name, value in network.items()
        }
        return state | {
            f"head.{name}": value for name, value in (self.head.state() if self.head else {}).items()
        }

    @classmethod
    def restore(cls, blueprint: Blueprint, state: Mapping[str, np.ndarray], bench: Workbench) -> "Model":
        model = cls(blueprint, bench)
        if blueprint.design:
            model.network = build(blueprint.design, seed=0)
            model.network.load_state_dict(network_state(state))
            bench.compute.place(model.network)
        if blueprint.head:
            model.head = HEADS[blueprint.head].restore(_under("head.", state))
        return model


def _under(prefix: str, state: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}


def network_state(state: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(value) for name, value in _under("network.", state).items()}
