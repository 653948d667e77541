"""Fitting a model to rows. Nothing here is given a test frame."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..imagesets.imageset import Pixels
from ..imagesets.keys import stream
from .clips import Sequences
from .heads import HEADS
from .images import Source, upload
from .model import Blueprint, Model, network_state
from .networks import Classifier, fresh_head
from .options import Training
from .rows import Loss, Rows
from .step import Step, loss_terms
from .workbench import Workbench

# Batches rendered at once: on a GPU this spreads the cost of launching kernels.
_BATCHES_AT_ONCE = {"cpu": 1, "cuda": 4}
_HEAD_RATE = 1e-3


@dataclass(frozen=True)
class Task:
    blueprint: Blueprint
    training: Training
    pixels: Pixels
    rows: Rows
    validation: Rows
    seed: int
    clips: np.ndarray | None = None
    """For clip models: every frame's clip, …"""
    members: np.ndarray | None = None
    """… and the training frames that the rows stand for."""


@dataclass
class History:
    curves: dict[str, list[float]] = field(default_factory=dict)
    epochs: int = 0
    steps: int = 0
    epoch_seconds: float = 0.0

    def add(self, **values: float) -> None:
        for name, value in values.items():
            self.curves.setdefault(name, []).append(value)


Watcher = Callable[[Model, np.ndarray], Mapping[str, float]]
"""Called after each epoch with the model and its validation logits; returns more values for the curves."""


def fit(
    task: Task,
    bench: Workbench,
    known: Sequence[np.ndarray] = (),
    start: Mapping[str, np.ndarray] | None = None,
    watch: Watcher = lambda model, logits: {},
) -> tuple[Model, np.ndarray, History]:
    """The model, its validation logits and its history. The model lasts until the bench's next fit.

    `known` holds the frozen backbones' cached features, and `start` the state to fine-tune.
    """
    source, blueprint = bench.source(task.pixels), task.blueprint
    model, history, logits = Model(blueprint, bench), History(), None
    if blueprint.design:
        step = bench.step(blueprint.design, task.training, task.seed, network_state(start) if start else None)
        model.network = step.network
        logits = _train(task, step, model, source, history, watch)
        if task.rows.loss.head_epochs:
            _retrain_head(task, model, source, history)
            logits = None
    if blueprint.head:
        features = model.fuse(source, task.rows, known)
        model.head = HEADS[blueprint.head].fit(features, task.rows, task.seed, dict(blueprint.head_options))
    if logits is None or model.head:
        logits = model.score(source, task.validation.first, known, task.clips).logits
    return model, logits, history


def schedule(count: int, training: Training, random: np.random.Generator) -> Iterator[np.ndarray]:
    """For each epoch, the rows of each step: steps × batch.

    A short last batch is filled with further real rows, so that every batch has one shape and
    BatchNorm meets neither padding nor a batch of one.
    """
    batch = max(2, min(count, training.batch_size))
    epochs = min(training.epochs, training.steps or training.epochs)
    waiting = np.empty(0, np.int64)
    for epoch in range(epochs):
        if training.steps:
            steps = training.steps * (epoch + 1) // epochs - training.steps * epoch // epochs
        else:
            steps, waiting = math.ceil(count / batch), waiting[:0]
        passes = math.ceil((steps * batch - len(waiting)) / count)
        waiting = np.concatenate([waiting, *(random.permutation(count) for _ in range(passes))])
        yield waiting[: steps * batch].reshape(steps, batch)
        waiting = waiting[steps * batch :]


def _as_frames(task: Task) -> Callable[[Rows], Rows]:
    design = task.blueprint.design
    if design and task.clips is not None and task.members is not None:
        return Sequences(task.members, task.clips, design.clip_frames).expand
    return lambda rows: rows


def _batches(
    task: Task, source: Source, order: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    rows, (steps, batch) = task.rows[order.ravel()], order.shape
    as_frames, mixup = _as_frames(task), task.rows.loss.mixup
    # Drawn for the whole epoch, so that no draw depends on how many batches are rendered at once.
    transforms = task.training.augment.draw(random, len(rows)) if task.training.augment else None
    shares = random.beta(mixup, mixup, steps) if mixup else np.zeros(steps)
    targets = upload(np.eye(2, dtype=np.float32)[rows.labels], source.device).view(steps, batch, 2)
    at_once = _BATCHES_AT_ONCE[source.device.type]
    for first in range(0, steps, at_once):
        span = slice(first * batch, (first + at_once) * batch)
        images = source.render(as_frames(rows[span]))
        per_row = len(images) // len(rows.first[span])
        if transforms is not None:
            images = source.transform(images, transforms[span].repeat(per_row, axis=0))
        for index, inputs in enumerate(images.split(batch * per_row), first):
            if share := float(shares[index]):
                mixed = targets[index].lerp(targets[index].roll(1, 0), share)
                yield inputs.lerp(inputs.roll(per_row, 0), share), mixed
            else:
                yield inputs, targets[index]


@dataclass
class _Best:
    """The epoch with the lowest validation loss so far."""

    loss: float = math.inf
    waited: int = 0
    kept: tuple[np.ndarray, dict[str, Tensor]] | None = None

    def see(self, loss: float, logits: np.ndarray, network: nn.Module | None) -> None:
        self.waited = 0 if loss < self.loss else self.waited + 1
        self.loss = min(loss, self.loss)
        if network and not self.waited:
            self.kept = logits, {name: value.clone() for name, value in network.state_dict().items()}


def _train(
    task: Task, step: Step, model: Model, source: Source, history: History, watch: Watcher
) -> np.ndarray:
    training, network, rate = task.training, step.network, task.training.learning_rate
    random = stream(task.seed, "fit")
    torch.manual_seed(task.seed)
    batch = max(2, min(len(task.rows), training.batch_size))
    total = training.steps or training.epochs * math.ceil(len(task.rows) / batch)
    early, late = (upload(loss_terms(task.rows.loss, progress), source.device) for progress in (0.0, 1.0))
    reweight_at, truth = int(task.rows.loss.weights_from * total), torch.tensor(task.validation.labels)
    logits, best = np.empty(0), _Best()
    for order in schedule(len(task.rows), training, random):
        began = time.perf_counter()
        network.train()
        step.adam.set_rate(rate)
        if history.steps <= reweight_at < history.steps + len(order):
            best = _Best()  # Or early stopping could restore weights from before the reweighting.
        summed = torch.zeros((), device=source.device)
        for images, targets in _batches(task, source, order, random):
            summed += step(images, targets, late if history.steps >= reweight_at else early)
            history.steps += 1
            model.bench.heartbeat()
        logits = model.score(source, task.validation.first, clips=task.clips).logits
        train_loss, loss = summed.item() / len(order), F.cross_entropy(torch.from_numpy(logits), truth).item()
        history.epochs += 1
        if not math.isfinite(train_loss + loss):
            raise FloatingPointError(
                f"the loss is not finite in epoch {history.epochs}; lower the learning rate"
            )
        history.epoch_seconds += time.perf_counter() - began
        history.add(train_loss=train_loss, validation_loss=loss, learning_rate=rate, **watch(model, logits))
        best.see(loss, logits, network if training.early_stopping else None)
        if best.waited == training.early_stopping:
            if not history.steps <= reweight_at < total:
                break
            reweight_at = history.steps
        elif training.plateau_patience and best.waited and best.waited % training.plateau_patience == 0:
            rate *= training.plateau_factor
    if best.kept and best.waited:
        logits = best.kept[0]
        # Some timm models cache attention biases while in eval mode, and drop them only in train().
        network.train().load_state_dict(best.kept[1])
    return logits


def _retrain_head(task: Task, model: Model, source: Source, history: History) -> None:
    """Classifier retraining: a new head, on balanced batches of the fixed features."""
    assert model.network
    rows, random = task.rows, stream(task.seed, "head")
    features = upload(model.forward(source, _as_frames(task)(rows))[1], source.device)
    targets = upload(np.eye(2, dtype=np.float32)[rows.labels], source.device)
    head = Classifier(nn.Identity(), features.shape[1])
    head.head.load_state_dict(fresh_head(features.shape[1], task.seed))
    step = Step(head, replace(model.bench.compute, precision="fp32"), task.training.batch_size)
    step.adam.set_rate(_HEAD_RATE)
    terms, chance = upload(loss_terms(Loss(), 0), source.device), 1 / rows.counts[rows.labels]
    shape = (
        rows.loss.head_epochs * math.ceil(len(rows) / task.training.batch_size),
        task.training.batch_size,
    )
    for batch in upload(random.choice(len(rows), shape, p=chance / chance.sum()), source.device):
        step(features[batch], targets[batch], terms)
    history.steps += shape[0]
    model.network.head.load_state_dict(head.head.state_dict())
