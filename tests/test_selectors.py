import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import entropy

from skewgrid.selectors import queries
from skewgrid.selectors.base import ByShare, Pool, apply
from skewgrid.selectors.controls import random_control
from skewgrid.selectors.queries import QUERIES, Unlabelled
from skewgrid.selectors.registry import SELECTORS, parse_selector


def pool_of(probabilities, labels=None, history=None):
    random, count = np.random.default_rng(0), len(probabilities)
    labels = random.integers(0, 2, count) if labels is None else np.array(labels)
    history = random.random((4, count)) > 0.5 if history is None else np.array(history, bool)
    return Pool(np.array(probabilities, float), labels, random.normal(size=(count, 6)), history)


def chosen(entry, pool, seed=0):
    return apply(parse_selector(entry), pool, np.random.default_rng(seed)).tolist()


@pytest.mark.parametrize(
    "scores", [np.linspace(0, 1, 200), np.full(40, 0.5), [0.2]], ids=["spread", "tied", "one"]
)
@pytest.mark.parametrize("name", SELECTORS)
def test_selector_contract(name, scores):
    pool, selector = pool_of(scores), parse_selector(name)
    positions = selector.select(pool, np.random.default_rng(0)).tolist()
    assert len(set(positions)) == len(positions) and set(positions) <= set(range(len(pool)))
    assert sorted(positions) == chosen(name, pool)
    if isinstance(selector, ByShare):
        for share in (0, 0.3, 1):
            assert len(chosen({name: {"share": share}}, pool)) == round(share * len(pool))


@pytest.mark.parametrize(
    ("entry", "low", "high", "inside"),
    [
        ("safe", 0.35, 0.65, False),
        ("border", 0.25, 0.75, True),
        ("average", 0.15, 0.85, True),
        ({"safe": {"sigma": 0}}, 0.1, 0.9, False),
        ({"border": {"sigma": 0}}, 0.5, 0.5, True),
        ({"average": {"sigma": 0.1, "low": 0.2}}, 0.1, 0.7, True),
        ({"band": {"low": 0.1, "high": 0.3}}, 0.1, 0.3, True),
        ({"band": {"low": 0.1, "high": 0.3, "outside": True}}, 0.1, 0.3, False),
    ],
)
def test_both_sides_of_every_edge(entry, low, high, inside):
    scores = [
        np.nextafter(low, 0),
        low,
        np.nextafter(low, 1),
        np.nextafter(high, 0),
        high,
        np.nextafter(high, 1),
    ]
    expected = [1, 4] if low == high else [1, 2, 3, 4] if inside else [0, 1, 4, 5]
    assert chosen(entry, pool_of(scores)) == expected


def test_wide_and_equal_bands():
    pool = pool_of(np.linspace(0, 1, 101))
    for name in ("safe", "border", "average"):
        assert len(chosen({name: {"sigma": 0.5}}, pool)) == 101
    for sigma in (0, 0.05, 0.2, 0.33):
        assert chosen({"average": {"sigma": sigma}}, pool) == chosen({"border": {"sigma": sigma + 0.1}}, pool)


def test_coresets_by_hand():
    history = [[1, 1, 0, 1], [0, 1, 0, 0], [1, 1, 0, 0], [0, 1, 0, 0]]
    pool = pool_of([0.1, 0.8, 0.6, 0.05], [0, 0, 1, 1], history)
    assert chosen({"el2n": {"share": 0.5}}, pool) == [1, 3]
    assert chosen({"forgetting": {"share": 0.5}}, pool) == [0, 2]
    errors = np.r_[np.full(80, 0.01), np.full(10, 0.5), np.full(10, 0.99)]
    taken = errors[chosen({"ccs": {"share": 0.12}}, pool_of(errors, np.zeros(100, int)))]
    assert sorted(taken) == [0.01] * 6 + [0.5] * 6


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_k_center_against_brute_force(share):
    pool, taken = pool_of(np.zeros(200)), [0]
    while len(taken) < share * 200:
        taken.append(cdist(pool.features, pool.features[taken]).min(axis=1).argmax())
    assert chosen({"k_center": {"share": share}}, pool) == sorted(taken)


@pytest.mark.parametrize("seed", range(5))
def test_a_control_has_the_same_class_counts(seed):
    pool = pool_of(np.random.default_rng(seed).random(100))
    subset = np.array(chosen("border", pool))
    control = random_control(pool.labels, subset, np.random.default_rng(seed))
    assert np.bincount(pool.labels[control]).tolist() == np.bincount(pool.labels[subset]).tolist()
    assert len(set(control)) == len(subset) and set(control) != set(subset)


def unlabelled(count=60, alike=False):
    random = np.random.default_rng(1)
    features = np.ones((count, 5)) if alike else random.normal(size=(count, 5))
    return Unlabelled(
        random.random(count), features.astype("f4"), features[:3] + 0.1, random.integers(0, 51, count) / 50
    )


def asked(name, pool, count):
    return QUERIES[name]().choose(pool, count, np.random.default_rng(0)).tolist()


@pytest.mark.parametrize("alike", [False, True])
@pytest.mark.parametrize("count", [1, 12, 60])
@pytest.mark.parametrize("name", QUERIES)
def test_query_contract(name, count, alike):
    pool = unlabelled(alike=alike)
    positions = asked(name, pool, count)
    assert len(set(positions)) == len(positions) and set(positions) <= set(range(60))
    assert len(positions) == count or (name == "hale_published" and count == 60)
    assert positions == asked(name, pool, count)


def test_uncertainty_by_hand():
    features = np.log([[1, 1], [1, 3], [1, 9]]).astype("f4")
    pool = Unlabelled(np.array([0.9, 0.45, 0.2]), features, features[:0], np.array([1, 0.2, 0.5]))
    np.testing.assert_allclose(queries.margins(pool), [0.8, 0.1, 0.6])
    np.testing.assert_allclose(queries.vote_entropies(pool), [0, 0.500402, 0.693147], atol=1e-6)
    np.testing.assert_allclose(
        queries.feature_entropies(pool), entropy(softmax(features, axis=1), axis=1), atol=1e-6
    )
    assert [asked(name, pool, 3) for name in ("margin", "vote_entropy", "feature_entropy", "hale")] == [
        [1, 2, 0],
        [2, 1, 0],
        [0, 1, 2],
        [1, 2, 0],
    ]


def test_the_published_rules_by_hand():
    gaps = np.array([-8, 7, -6, -0.1, -0.2, -0.3, -0.4, -9], "f4")
    pool = Unlabelled(np.zeros(8), np.stack([gaps, 0 * gaps], axis=1), np.zeros((0, 2)))
    # Margin takes 1 and then 0, 2, 3 by input order; the rarer pseudo-label 1, then 2; entropy 3 to 6.
    assert sorted(asked("hale_published", pool, 8)) == [0, 1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("name", ["k_center", "typiclust", "badge"])
def test_diverse_rules_visit_every_unlabelled_cluster(name):
    cluster = np.arange(80) % 4
    features = (10 * np.eye(4)[cluster] + np.random.default_rng(0).normal(0, 0.05, (80, 4))).astype("f4")
    count = 4 if name == "badge" else 3
    assert {1, 2, 3} <= set(cluster[asked(name, Unlabelled(np.full(80, 0.4), features, features[:1]), count)])
