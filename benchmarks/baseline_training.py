"""Training as the product's users write it without the product: a DataLoader and torchvision's transforms."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from skewgrid.trainers.device import DeviceKind, best_precision
from skewgrid.trainers.networks import fresh_head

Item = tuple[str | np.ndarray, int, bool]
"""A JPEG's path or an image, its label, and whether it is an augmented copy."""


@dataclass(frozen=True)
class Habits:
    expert: bool
    device: DeviceKind
    loader_workers: int
    size: int

    @cached_property
    def _in_bf16(self) -> bool:
        precision = best_precision(self.device)
        if precision == "fp16":
            raise SystemExit("the expert has no fp16 path, so this card would flatter the product")
        return self.expert and precision == "bf16"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, self._in_bf16)

    def place(self, value: Any) -> Any:
        layout = torch.channels_last if self.expert else torch.preserve_format
        return value.to(self.device, non_blocking=self.expert, memory_format=layout)

    def adam(self, network: nn.Module, rate: float, beta: float = 0.9) -> torch.optim.Adam:
        return torch.optim.Adam(network.parameters(), rate, (beta, 0.999), fused=self.expert or None)

    def loader(self, data: Dataset, batch: int, train: bool) -> DataLoader:
        return DataLoader(
            data,
            batch,
            shuffle=train,
            # BatchNorm cannot take a last batch of one.
            drop_last=train and len(data) % batch == 1 and len(data) > 1,  # pyright: ignore[reportArgumentType]
            num_workers=self.loader_workers,
            pin_memory=self.expert and self.device == "cuda",
            persistent_workers=self.expert and self.loader_workers > 0,
        )


class Pictures(Dataset):
    def __init__(self, items: Sequence[Item], size: int, mean: Any, std: Any, augment: bool = False) -> None:
        self.items, self.always, self.resize = items, augment, transforms.Resize((size, size))
        colours = transforms.ColorJitter(0.2) if augment else transforms.ColorJitter(0.2, 0.2, 0.2)
        shapes = [
            transforms.RandomAffine(15 if augment else 20, scale=(0.9, 1.1)),
            transforms.RandomHorizontalFlip(),
        ]
        self.change = transforms.Compose([*shapes, colours])
        self.finish = transforms.Compose([transforms.ToTensor(), transforms.Normalize(mean, std)])

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        source, label, augmented = self.items[index]
        image = self.resize(
            Image.open(source).convert("RGB") if isinstance(source, str) else Image.fromarray(source)
        )
        return self.finish(self.change(image) if augmented or self.always else image), label


def create(name: str, pretrained: bool, habits: Habits, dropout: float = 0.0) -> Any:
    sized = {"img_size": habits.size} if name.startswith("vit") else {}
    network: Any = timm.create_model(name, pretrained, num_classes=2, drop_rate=dropout, **sized)
    # The product's first head. In fits this short it decides which frames a band keeps, and so the work.
    head = network.get_classifier()
    head.load_state_dict(fresh_head(head.in_features, 0))
    return habits.place(network)


def pictures(network: Any, items: Sequence[Item], habits: Habits, augment: bool = False) -> Pictures:
    return Pictures(
        items, habits.size, network.pretrained_cfg["mean"], network.pretrained_cfg["std"], augment
    )


def train(
    network: Any, items: Sequence[Item], validation: Sequence[Item], training: dict, habits: Habits
) -> float:
    """Gives the seconds of the last epoch."""
    adam = habits.adam(network, training["learning_rate"])
    batches = habits.loader(
        pictures(network, items, habits, bool(training["augment"])), training["batch_size"], True
    )
    held_out = habits.loader(pictures(network, validation, habits), 64, False)
    for _ in range(training["epochs"]):
        began = time.perf_counter()
        network.train()
        for images, labels in batches:
            with habits.autocast():
                loss = F.cross_entropy(
                    network(habits.place(images)), labels.to(habits.device, non_blocking=True)
                )
            adam.zero_grad()
            loss.backward()
            adam.step()
        if validation:
            _outputs(network, held_out, habits, False)
        torch.get_device_module(habits.device).synchronize()
    return time.perf_counter() - began


def outputs(network: Any, items: Sequence[Item], habits: Habits, features: bool = False) -> np.ndarray:
    """The positive class's probabilities, or the pooled features."""
    return _outputs(network, habits.loader(pictures(network, items, habits), 64, False), habits, features)


@torch.no_grad()
def _outputs(network: Any, batches: DataLoader, habits: Habits, features: bool) -> np.ndarray:
    network.eval()
    found = []
    for images, _ in batches:
        with habits.autocast():
            last = network.forward_head(network.forward_features(habits.place(images)), pre_logits=features)
        found.append(last.float() if features else last.float().softmax(1)[:, 1])
    return torch.cat(found).cpu().numpy()
