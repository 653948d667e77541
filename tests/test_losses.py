"""Each loss against a value worked out by hand, for 81 negatives and 1 positive in training."""

from math import exp, log

import numpy as np
import pytest
import torch

from skewgrid.balancers.base import Context
from skewgrid.balancers.registry import parse_balancer
from skewgrid.trainers.rows import Rows
from skewgrid.trainers.step import batch_loss, loss_terms

# A negative that is given 3/4, and a positive that is given 1/2.
LOGITS = torch.tensor([[log(3), 0.0], [0.0, 0.0]])
PLAIN = (log(4 / 3), log(2))
MARGINS = (log(1 + exp(2 / 3) / 3), log(1 + exp(2)))


def loss_of(name, progress=0.0, targets=((1, 0), (0, 1))):
    rows = parse_balancer(name).balance(
        Rows.of(np.arange(82), np.arange(82) == 0), Context(np.random.RandomState(0))
    )
    terms = torch.from_numpy(loss_terms(rows.loss, progress))
    return batch_loss(LOGITS, torch.tensor(targets, dtype=torch.float32), terms).item()


@pytest.mark.parametrize(
    ("name", "progress", "expected"),
    [
        ("none", 0, sum(PLAIN) / 2),
        ("crt", 0, sum(PLAIN) / 2),
        ("class_weights", 0, (PLAIN[0] + 81 * PLAIN[1]) / 82),
        ("focal", 0, (PLAIN[0] / 16 + PLAIN[1] / 4) / 2),
        ("logit_adjust", 0, (log(244 / 243) + log(82)) / 2),
        ("ldam_drw", 0.79, sum(MARGINS) / 2),
        ("ldam_drw", 0.8, (MARGINS[0] + 81 * MARGINS[1]) / 82),
    ],
)
def test_by_hand(name, progress, expected):
    assert loss_of(name, progress) == pytest.approx(expected, rel=1e-5)


def test_mixup_by_hand():
    mixed = ((0.75, 0.25), (0.25, 0.75))
    negative, positive = 0.75 * log(4 / 3) + 0.25 * log(2), 0.25 * log(4) + 0.75 * log(2)
    assert loss_of("mixup_drw", 0, mixed) == pytest.approx((negative + positive) / 2, rel=1e-5)
    assert loss_of("mixup_drw", 1, mixed) == pytest.approx((negative + 81 * positive) / 82, rel=1e-5)


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_a_certain_answer_has_a_finite_gradient(gamma):
    logits = torch.tensor([[200.0, -200.0]], requires_grad=True)
    terms = torch.tensor([[1, 1], [0, 0], [0, 0], [gamma, gamma]], dtype=torch.float32)
    batch_loss(logits, torch.tensor([[1.0, 0.0]]), terms).backward()
    assert logits.grad.isfinite().all()
