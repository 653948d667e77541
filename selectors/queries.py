"""Active-learning rules: which unlabelled frames or clips to label next. None of them is given a label."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from ..imagesets.options import Method
from .geometry import farthest_first, spread_out


@dataclass(frozen=True)
class Unlabelled:
    """What the current model makes of each candidate."""

    probabilities: np.ndarray
    features: np.ndarray
    labelled_features: np.ndarray
    votes: np.ndarray | None = None
    """The share of a forest's trees that vote positive."""

    def __len__(self) -> int:
        return len(self.probabilities)

    @classmethod
    def by_unit(
        cls,
        units: np.ndarray,
        labelled: np.ndarray,
        probabilities: np.ndarray,
        features: np.ndarray,
        votes: np.ndarray | None,
    ) -> "Unlabelled":
        """Each unit, such as a clip, gets its frames' means. `labelled` is a mask over the units."""
        from scipy.sparse import csr_array

        sizes = np.bincount(units)
        mean = csr_array(((1 / sizes[units]).astype(np.float32), (units, np.arange(len(units)))))
        free, known = mean[np.flatnonzero(~labelled)], mean[np.flatnonzero(labelled)]
        return cls(
            free @ probabilities, free @ features, known @ features, None if votes is None else free @ votes
        )


class Query(Method):
    needs_votes: ClassVar[bool] = False
    one_shot: ClassVar[bool] = False
    """It ranks the pool once, with the first model, whatever the budget."""

    @abstractmethod
    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        """At most `count` distinct positions, the most useful first. `count` never exceeds the pool."""


def _descending(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")


def _entropy(shares: np.ndarray) -> np.ndarray:
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=-1)


def margins(pool: Unlabelled) -> np.ndarray:
    return np.abs(2 * pool.probabilities - 1)


def vote_entropies(pool: Unlabelled) -> np.ndarray:
    assert pool.votes is not None
    return _entropy(np.stack([1 - pool.votes, pool.votes], axis=1))


def feature_entropies(pool: Unlabelled) -> np.ndarray:
    shifted = np.exp(pool.features - pool.features.max(axis=1, keepdims=True), dtype=np.float32)
    return _entropy(shifted / shifted.sum(axis=1, keepdims=True))


def _in_turn(rankings: list[np.ndarray], count: int) -> np.ndarray:
    """Each ranking's best that is not taken yet, in turn."""
    taken: dict[int, None] = {}
    waiting = [iter(ranking.tolist()) for ranking in rankings]
    while waiting and len(taken) < count:
        ranking = waiting.pop(0)
        best = next((index for index in ranking if index not in taken), None)
        if best is not None:
            taken[best] = None
            waiting.append(ranking)
    return np.array(list(taken), np.int64)


def _above(entropies: np.ndarray, quantile: float) -> np.ndarray:
    return _descending(entropies)[: (entropies > np.quantile(entropies, quantile)).sum()]


class RandomQuery(Query):
    """The control."""

    name = "random"

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        return random.permutation(len(pool))[:count]


class Margin(Query):
    """The smallest gap between the two classes' probabilities."""

    name = "margin"

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        return _descending(-margins(pool))[:count]


class VoteEntropy(Query):
    """The most disagreement among a forest's trees."""

    name = "vote_entropy"
    needs_votes = True

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        return _descending(vote_entropies(pool))[:count]


class FeatureEntropy(Query):
    """The highest entropy of the softmaxed features."""

    name = "feature_entropy"

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        return _descending(feature_entropies(pool))[:count]


class Hale(Query):
    """The best by margin, vote entropy and feature entropy in turn."""

    name = "hale"
    needs_votes = True

    cut: float = Field(default=0.5, ge=0, le=1)
    """The quantile of the pool's feature entropy that the third rule must exceed."""

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        rankings = [_descending(-margins(pool)), _descending(vote_entropies(pool))]
        return _in_turn([*rankings, _above(feature_entropies(pool), self.cut)], count)


class HalePublished(Query):
    """HALE-Net's rules to the letter, on pseudo-labels from two features. It stops at their union."""

    name = "hale_published"
    one_shot = True

    cut: float = Field(default=0.5, ge=0, le=1)

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        gap = pool.features[:, 0] - pool.features[:, 1]
        pseudo, half = (gap > 0).astype(int), len(pool) // 2
        shares = (np.bincount(pseudo, minlength=2) / len(pool))[pseudo]
        rankings = [_descending(pseudo * gap)[:half], _descending(_entropy(shares[:, None]))[:half:2]]
        return _in_turn([*rankings, _above(feature_entropies(pool), self.cut)], count)


class KCenterQuery(Query):
    """Farthest from all that is labelled (Sener and Savarese, 2018)."""

    name = "k_center"

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        return farthest_first(pool.features, pool.labelled_features, count)


class Badge(Query):
    """k-means++ seeding among the gradients that a linear head would get (Ash et al., 2020)."""

    name = "badge"

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        # With two classes the gradient's halves differ only in sign, so one half is enough.
        residuals = (pool.probabilities - (pool.probabilities > 0.5)).astype(np.float32)
        gradients = residuals[:, None] * pool.features

        def pick(distances: np.ndarray) -> int:
            if np.isinf(distances).all():
                return int(np.linalg.norm(gradients, axis=1).argmax())
            reach = np.cumsum(distances.clip(0), dtype=np.float64)
            return int(
                np.searchsorted(reach, random.random() * reach[-1], "right")
                if reach[-1]
                else distances.argmax()
            )

        return spread_out(gradients, np.full(len(pool), np.inf, np.float32), count, pick)


class TypiClust(Query):
    """The densest point of each large cluster that holds few labels (Hacohen et al., 2022)."""

    name = "typiclust"

    neighbors: int = Field(default=20, ge=1)
    most_clusters: int = Field(default=500, ge=1)

    def choose(self, pool: Unlabelled, count: int, random: np.random.Generator) -> np.ndarray:
        from sklearn.cluster import MiniBatchKMeans
        from sklearn.decomposition import PCA
        from sklearn.metrics import pairwise_distances

        points = np.concatenate([pool.features, pool.labelled_features], dtype=np.float32)
        points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
        seed = int(random.integers(2**31))
        if min(points.shape) > 128:
            points = PCA(64, svd_solver="randomized", random_state=seed).fit_transform(points)
        clusters = min(
            len(pool.labelled_features) + count, self.most_clusters, len(np.unique(points, axis=0))
        )
        member = MiniBatchKMeans(clusters, random_state=seed).fit_predict(points)
        free, sizes = member[: len(pool)], np.bincount(member, minlength=clusters)
        turn = np.bincount(member[len(pool) :], minlength=clusters)[free]
        for cluster in np.unique(free):
            inside = np.flatnonzero(free == cluster)
            distances = np.sort(pairwise_distances(points[inside], points[member == cluster]), axis=1)
            turn[inside[np.argsort(distances[:, : self.neighbors + 1].sum(axis=1), kind="stable")]] += (
                np.arange(len(inside))
            )
        return np.lexsort((-sizes[free], turn))[:count]


QUERIES: dict[str, type[Query]] = {
    kind.name: kind
    for kind in (
        RandomQuery,
        Margin,
        VoteEntropy,
        FeatureEntropy,
        Hale,
        HalePublished,
        KCenterQuery,
        Badge,
        TypiClust,
    )
}
