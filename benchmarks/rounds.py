"""One round of active learning on cached features of 10,000 frames: fit the forest, score the pool, choose.

The features are random mixtures in HALE-Net's 2,560 columns. 1,000 frames are labelled, 1,000 asked for.
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from skewgrid.analysis.metrics import probabilities
from skewgrid.selectors.queries import QUERIES, Unlabelled
from skewgrid.trainers.heads import Forest
from skewgrid.trainers.rows import Rows


def main() -> None:
    random = np.random.default_rng(0)
    factors = random.normal(size=(10_000, 40))
    features = (factors @ random.normal(size=(40, 2560))).clip(0).astype(np.float32)
    labels, labelled = factors[:, 0] + random.normal(size=10_000) > 0, np.arange(10_000) < 1000
    Forest.fit(features[:9], Rows.of(np.arange(9), labels[:9]), 0, {"trees": 1})
    threadpool_limits(1)
    began = time.process_time()
    forest = Forest.fit(features[labelled], Rows.of(np.arange(1000), labels[labelled]), 0, {"trees": 50})
    scores = probabilities(forest.logits(features))
    pool = Unlabelled.by_unit(np.arange(10_000), labelled, scores, features, forest.votes(features))
    fitting = time.process_time() - began
    for name, rule in QUERIES.items():
        began = time.process_time()
        rule().choose(pool, 1000, random)
        print(f"{name:16}{fitting + time.process_time() - began:.1f} s on one core", flush=True)


if __name__ == "__main__":
    main()
