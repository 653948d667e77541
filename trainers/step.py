"""The one training step, and the one loss, that serve every balancer."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from .captured import Captured
from .device import Compute
from .networks import Classifier
from .rows import Loss


def loss_terms(loss: Loss, progress: float) -> np.ndarray:
    """4 × K: weights, offsets, margins and the focal exponent, when `progress` of the training is done."""
    weights = loss.weights if progress >= loss.weights_from else (1.0, 1.0)
    return np.array([weights, loss.offsets, loss.margins, (loss.gamma,) * 2], np.float32)


def batch_loss(logits: Tensor, targets: Tensor, terms: Tensor) -> Tensor:
    """`targets` is N × K: one-hot, or mixed. The terms are tensors so that one graph serves every loss."""
    weights, offsets, margins, gamma = terms.unbind()
    # Entry [n, c] is sample n's log probability of c, with the margin taken as if c were true.
    log_p = ((logits + offsets)[:, None, :] - torch.diag(margins)).log_softmax(-1).diagonal(dim1=1, dim2=2)
    focus = (-log_p.expm1()).clamp_min(1e-12) ** gamma
    weighted = targets * weights
    return -(weighted * focus * log_p).sum() / weighted.sum()


class Adam:
    """Fused Adam with the loss scaling that fp16 needs, whose state can be reset in place."""

    def __init__(
        self, parameters: Iterable[nn.Parameter], compute: Compute, decay: float = 0.0, beta: float = 0.9
    ) -> None:
        self._compute = compute
        self._optimiser = torch.optim.AdamW(
            parameters,
            lr=torch.tensor(0.0, device=compute.device) if compute.captures else 0.0,
            betas=(beta, 0.999),
            weight_decay=decay,
            fused=True,
            capturable=compute.captures,
        )
        self.reset()

    def reset(self) -> None:
        for state in self._optimiser.state.values():
            for tensor in state.values():
                tensor.zero_()
        self._scaler = torch.GradScaler(self._compute.device, enabled=self._compute.precision == "fp16")

    def set_rate(self, rate: float) -> None:
        group = self._optimiser.param_groups[0]
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(rate)
        else:
            group["lr"] = rate

    def descend(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward(inputs=self._optimiser.param_groups[0]["params"])
        self._scaler.step(self._optimiser)
        self._scaler.update()


class Step:
    """A network with its optimiser. `reset` makes a used one act as a new one, and keeps its graphs."""

    _MOST_GRAPHS = 2

    def __init__(self, network: Classifier, compute: Compute, batch_size: int, decay: float = 0.0) -> None:
        compute.place(network)
        self.network, self._compute, self._batch_size = network, compute, batch_size
        self.adam = Adam(network.parameters(), compute, decay)
        self._graphs: dict[torch.Size, Captured] = {}

    def reset(self, state: Mapping[str, Tensor]) -> None:
        self.network.load_state_dict(state)
        self.adam.reset()

    def __call__(self, images: Tensor, targets: Tensor, terms: Tensor) -> Tensor:
        if not self._compute.captures or len(targets) != self._batch_size:
            return self._eager(images, targets, terms)
        if images.shape not in self._graphs:
            if len(self._graphs) == self._MOST_GRAPHS:
                del self._graphs[next(iter(self._graphs))]
            self._graphs[images.shape] = Captured(self._eager)
        return self._graphs[images.shape](images, targets, terms)

    def _eager(self, images: Tensor, targets: Tensor, terms: Tensor) -> Tensor:
        with self._compute.autocast():
            logits, _ = self.network(images)
        loss = batch_loss(logits, targets, terms)
        self.adam.descend(loss)
        return loss.detach()
