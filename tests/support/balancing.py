"""Runs a balancer on an array of images, with the stages that a study would give it."""

import numpy as np
import torch

from skewgrid.balancers.base import ByNeighbours, Context, Materials
from skewgrid.balancers.chain import apply
from skewgrid.balancers.generative import Generative
from skewgrid.balancers.neighbours import Space
from skewgrid.trainers.device import Compute
from skewgrid.trainers.images import Source
from skewgrid.trainers.rows import Rows
from skewgrid.trainers.workbench import Workbench

BENCH = Workbench(Compute())


def source_of(images, motion=False):
    return Source(images, motion, torch.device("cpu"))


def overlapping_classes(minority, majority, seed=0, side=8, channels=3):
    """Smooth images from a few factors, so that neighbours mean something and the classes mix."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.r_[np.ones(minority, int), np.zeros(majority, int)])
    factors = random.normal(size=(len(labels), 4)) + 0.7 * labels[:, None]
    images = 128 + 18 * factors @ random.normal(size=(4, side * side * channels))
    return images.clip(0, 255).astype(np.uint8).reshape(-1, side, side, channels), labels


def balanced(balancer, images, labels, seed=0, frames=None):
    frames = np.arange(len(labels)) if frames is None else frames
    rows, source = Rows.of(frames, labels[frames]), source_of(images)
    spaces, weights, first = {}, {}, balancer.links[0]
    if any(isinstance(link, ByNeighbours) for link in balancer.links):
        spaces[None] = Space(BENCH, source, Space(BENCH, source).tabulate())
    if isinstance(first, Generative):
        first.check(rows)
        weights, _ = first.fit(first.learns_from(rows), source, BENCH, seed)
    return apply(
        balancer, rows, Context(np.random.RandomState(seed), Materials(BENCH, source, spaces, weights))
    )


def flat(images, rows):
    return source_of(images).render(rows).permute(0, 2, 3, 1).flatten(1).numpy()
