"""Classifiers on fixed features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from .rows import Rows

_CERTAIN = 1e-6
"""The probability that stands for 0, so that logits stay finite."""


class Head(Protocol):
    @classmethod
    def fit(cls, features: np.ndarray, rows: Rows, seed: int, options: Mapping[str, float]) -> Self: ...
    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray]) -> Self: ...
    def state(self) -> dict[str, np.ndarray]: ...
    def logits(self, features: np.ndarray) -> np.ndarray: ...
    def votes(self, features: np.ndarray) -> np.ndarray | None: ...


def _sample_weights(rows: Rows) -> np.ndarray:
    weights = np.array(rows.loss.weights)[rows.labels]
    return weights / weights.mean()


@dataclass(frozen=True)
class Linear:
    """Logistic regression on standardised features."""

    weight: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, rows: Rows, seed: int, options: Mapping[str, float]) -> Self:
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        if not rows.counts.all():
            return cls(np.zeros(features.shape[1]), np.log([_CERTAIN]) * (1 - 2 * rows.labels[0]))
        scaler: Any = StandardScaler().fit(features)
        regression = LogisticRegression(C=options["c"], max_iter=1000)
        regression.fit(scaler.transform(features), rows.labels, sample_weight=_sample_weights(rows))
        weight = regression.coef_[0] / scaler.scale_
        # With a free intercept, training with offsets equals training without and subtracting them.
        negative, positive = rows.loss.offsets
        return cls(weight, regression.intercept_ - weight @ scaler.mean_ - (positive - negative))

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray]) -> Self:
        return cls(**state)

    def state(self) -> dict[str, np.ndarray]:
        return {"weight": self.weight, "bias": self.bias}

    def logits(self, features: np.ndarray) -> np.ndarray:
        odds = features @ self.weight + self.bias
        return np.stack([np.zeros_like(odds), odds], axis=1, dtype=np.float32)

    def votes(self, features: np.ndarray) -> None:
        return None


@dataclass(frozen=True)
class Forest:
    forest: Any

    @classmethod
    def fit(cls, features: np.ndarray, rows: Rows, seed: int, options: Mapping[str, float]) -> Self:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(int(options["trees"]), random_state=seed)
        weights = None if len(set(rows.loss.weights)) == 1 else _sample_weights(rows)
        return cls(forest.fit(features, rows.labels, sample_weight=weights))

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray]) -> Self:
        import skops.io

        # skops builds only types that it trusts, where pickle would run the file's code.
        return cls(skops.io.loads(state["skops"].tobytes(), trusted=["sklearn.tree._tree.Tree"]))

    def state(self) -> dict[str, np.ndarray]:
        import skops.io

        return {"skops": np.frombuffer(skops.io.dumps(self.forest), np.uint8)}

    def logits(self, features: np.ndarray) -> np.ndarray:
        positive = self.forest.predict_proba(features) @ self.forest.classes_
        return np.log(np.stack([1 - positive, positive], axis=1).clip(_CERTAIN), dtype=np.float32)

    def votes(self, features: np.ndarray) -> np.ndarray:
        features = np.ascontiguousarray(features, np.float32)
        chosen = [tree.predict(features, check_input=False).astype(int) for tree in self.forest.estimators_]
        return self.forest.classes_[chosen].mean(axis=0)


HEADS: dict[str, type[Head]] = {"linear": Linear, "forest": Forest}
