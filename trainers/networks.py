"""The networks: each takes images from 0 to 255, and keeps its features and its head apart."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .backbones import Backbone
from .images import resize
from .rows import Skip


@dataclass(frozen=True)
class Design:
    """All that decides a network's shape."""

    backbone: Backbone | None
    """None gives the ConvLSTM a small stem of its own."""
    size: int
    dropout: float = 0.0
    clip_frames: int = 1
    hidden: int = 0
    """The ConvLSTM's channels; 0 for a network that sees single frames."""


class Prepare(nn.Module):
    """Enlarges and normalises, and gives grey images three channels."""

    mean: Tensor
    std: Tensor

    def __init__(self, size: int, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, -1, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std).view(1, -1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        normalised = (resize(images, self.size) - self.mean).div_(self.std)
        return normalised.contiguous(memory_format=torch.channels_last)


def extractor(backbone: Backbone, seed: int = 0) -> nn.Module:
    return nn.Sequential(Prepare(backbone.size, backbone.mean, backbone.std), backbone.build(seed))


class ConvLSTM(nn.Module):
    """Shi et al., "Convolutional LSTM Network", NeurIPS 2015, over the feature maps of a clip's frames."""

    def __init__(self, design: Design, seed: int) -> None:
        super().__init__()
        self.frames, backbone = design.clip_frames, design.backbone
        if backbone:
            self.prepare = Prepare(design.size, backbone.mean, backbone.std)
            self.maps = _Maps(backbone.build(seed))
            with torch.no_grad():
                shape = self.maps.eval()(torch.zeros(1, 3, design.size, design.size)).shape
            if len(shape) != 4 or shape[2] != shape[3]:
                raise Skip(
                    f"a ConvLSTM needs convolutional feature maps, which {backbone.name} does not give"
                )
            channels = shape[1]
        else:
            self.prepare = Prepare(design.size, (0.5,) * 3, (0.25,) * 3)
            self.maps, channels = nn.Sequential(_halve(3, 16), _halve(16, 32), _halve(32, 64)), 64
        self.from_input = nn.Conv2d(channels, 4 * design.hidden, 3, padding=1)
        self.from_state = nn.Conv2d(design.hidden, 4 * design.hidden, 3, padding=1, bias=False)

    def forward(self, images: Tensor) -> Tensor:
        inputs = self.from_input(self.maps(self.prepare(images))).unflatten(0, (-1, self.frames))
        hidden = cell = torch.zeros_like(inputs[:, 0].chunk(4, dim=1)[0])
        for step in inputs.unbind(1):
            enter, forget, leave, new = (step + self.from_state(hidden)).chunk(4, dim=1)
            cell = (forget + 1).sigmoid() * cell + enter.sigmoid() * new.tanh()
            hidden = leave.sigmoid() * cell.tanh()
        return hidden.mean((2, 3))


class _Maps(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return self.model.forward_features(images)  # pyright: ignore[reportCallIssue]


def _halve(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class Classifier(nn.Module):
    def __init__(self, features: nn.Module, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.features, self.dropout = features, dropout
        self.head = nn.Linear(width, 2)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and features."""
        features = self.features(images).float()
        # Half-precision logits would tie often enough to move AUC and band membership.
        with torch.autocast(images.device.type, enabled=False):
            return self.head(F.dropout(features, self.dropout, self.training)), features


def build(design: Design, seed: int) -> Classifier:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if design.backbone and not design.hidden:
            return Classifier(extractor(design.backbone, seed), design.backbone.width, design.dropout)
        return Classifier(ConvLSTM(design, seed), design.hidden, design.dropout)


def fresh_head(width: int, seed: int) -> dict[str, Tensor]:
    """The state of a new head, small enough to leave the first predictions near one half."""
    weight = 0.01 * torch.randn(2, width, generator=torch.Generator().manual_seed(seed))
    return {"weight": weight, "bias": torch.zeros(2)}
