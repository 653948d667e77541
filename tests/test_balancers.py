import numpy as np
import pytest
from balancing import BENCH, balanced, flat, overlapping_classes, source_of
from imblearn import combine, over_sampling, under_sampling
from sklearn.neighbors import NearestNeighbors

from skewgrid.balancers import neighbours
from skewgrid.balancers.base import Context, Materials
from skewgrid.balancers.generative import Generative
from skewgrid.balancers.neighbours import Space
from skewgrid.balancers.realism import assess
from skewgrid.balancers.registry import BALANCERS, parse_balancer
from skewgrid.imagesets.keys import content_key
from skewgrid.trainers.rows import Loss, Rows, Skip

SMALL = {"epochs": 25, "width": 4, "latent": 8, "batch_size": 512, "learning_rate": 2e-3}
EVERY = [{name: SMALL if issubclass(kind, Generative) else {}} for name, kind in BALANCERS.items()]
EVERY += [
    {"deep_smote": SMALL | {"penalty": "permutation"}},
    "ros+tomek",
    "augment+enn+focal",
    {"dcgan+tomek": {"dcgan": SMALL}},
]


@pytest.mark.parametrize("minority", [1, 2, 5, 500])
@pytest.mark.parametrize("entry", EVERY, ids=lambda entry: parse_balancer(entry).label)
def test_contract(entry, minority):
    balancer = parse_balancer(entry)
    images, labels = overlapping_classes(
        minority, 600 if minority == 500 else 40, channels=1 + 2 * (minority % 2)
    )
    held_out = np.flatnonzero(labels == 0)[:5]
    train = np.setdiff1d(np.arange(len(labels)), held_out)
    try:
        rows = balanced(balancer, images, labels, frames=train)
    except Skip as reason:
        # Of two images, the permutation penalty asks for their mean.
        assert {1: "single minority image", 2: "deep_smote collapsed"}[minority] in str(reason)
        return
    cached = rows.first >= 0
    assert np.isin(rows.first[cached], train).all() and np.isin(rows.second[cached], train).all()
    assert (labels[rows.first[cached]] == rows.labels[cached]).all()
    assert (labels[rows.second[cached]] == rows.labels[cached]).all()
    assert (rows.labels[~rows.real] == 1).all()
    assert rows.counts.all()
    pixels = flat(images, rows)
    assert pixels.min() >= 0 and pixels.max() <= 255

    before = np.bincount(labels[train])
    if len(balancer.links) == 1:
        if balancer.role == "oversampler":
            assert rows.counts.tolist() == [before[0]] * 2 and np.isin(train, rows.first).all()
        elif balancer.role in ("undersampler", "cleaner"):
            assert rows.counts[1] == minority and len(np.unique(rows.first)) == len(rows)
        else:
            assert (rows.first == train).all() and (rows.loss != Loss()) == (balancer.role == "loss")

    # Images outside the training rows have no say, and the seed decides the rest.
    images[held_out] = 255 - images[held_out]
    assert content_key(balanced(balancer, images, labels, frames=train)) == content_key(rows)


SAMPLERS = {
    "ros": lambda seed: over_sampling.RandomOverSampler(random_state=seed),
    "rus": lambda seed: under_sampling.RandomUnderSampler(random_state=seed),
    "near_miss": lambda seed: under_sampling.NearMiss(),
    "tomek": lambda seed: under_sampling.TomekLinks(),
    "enn": lambda seed: under_sampling.EditedNearestNeighbours(),
    "oss": lambda seed: under_sampling.OneSidedSelection(random_state=seed),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", SAMPLERS)
def test_the_same_samples_as_imbalanced_learn(name, seed):
    images, labels = overlapping_classes(60, 200, seed)
    labels = 1 - labels if seed == 3 else labels
    train = np.sort(np.random.default_rng(seed).permutation(260)[:200])
    oracle = SAMPLERS[name](seed)
    oracle.fit_resample(images[train].reshape(200, -1).astype(float), labels[train])
    rows = balanced(parse_balancer(name), images, labels, seed, train)
    assert sorted(rows.first) == sorted(train[oracle.sample_indices_])
    assert len(rows) != len(train)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "oracle"),
    [("smote", over_sampling.SMOTE), ("smote+enn", combine.SMOTEENN), ("smote+tomek", combine.SMOTETomek)],
)
def test_the_same_images_as_imbalanced_learn(name, oracle, seed):
    images, labels = overlapping_classes(40, 160, seed)
    expected, expected_labels = oracle(random_state=seed).fit_resample(
        images.reshape(200, -1).astype(float), labels
    )
    rows = balanced(parse_balancer(name), images, labels, seed)
    for label in (0, 1):
        np.testing.assert_allclose(
            flat(images, rows[rows.labels == label]), expected[expected_labels == label], atol=1e-3
        )


def test_a_lost_class_is_noted_and_still_fitted():
    images = np.array([0, 10, 200, 210], np.uint8).reshape(4, 1, 1, 1)
    rows = balanced(parse_balancer("tomek+class_weights"), images, np.array([0, 1, 0, 1]))
    assert rows.counts.tolist() == [2, 0] and rows.notes == ("tomek removed every image of one class",)


def test_a_lowered_neighbour_count_is_noted():
    rows = balanced(parse_balancer("smote"), *overlapping_classes(3, 20))
    assert rows.notes == ("neighbors lowered from 5 to 2",)


@pytest.mark.parametrize(
    "chain", ["enn+smote", "ros+smote", "focal+ros", "ros+focal+crt", "rus+enn", "none+ros"]
)
def test_other_orders_are_refused(chain):
    with pytest.raises(ValueError, match="an oversampler, then a cleaner, then at most one loss"):
        parse_balancer(chain)


@pytest.mark.parametrize("vnni", [True, False])
def test_a_short_table_and_small_blocks_still_give_exact_neighbours(monkeypatch, vnni):
    if not vnni:
        monkeypatch.setattr("torch.cpu._is_vnni_supported", lambda: False)
    monkeypatch.setattr(neighbours, "_TABLE_ENTRIES", 12 * 150)
    monkeypatch.setattr(neighbours, "_BLOCK_VALUES", 1)
    images = np.random.default_rng(0).choice(np.array([0, 1, 254, 255], np.uint8), (150, 80, 80, 3))
    source, points = source_of(images), images.reshape(150, -1).astype(float)
    table = Space(BENCH, source).tabulate()
    assert table.neighbours.shape == (150, 12)
    queries, references = np.arange(0, 150, 2), np.arange(0, 150, 3)
    positions, distances = Space(BENCH, source, table).nearest(
        Rows.unlabelled(queries), Rows.unlabelled(references), 4
    )
    expected = NearestNeighbors(n_neighbors=4).fit(points[references]).kneighbors(points[queries])
    np.testing.assert_array_equal(positions, expected[1])
    np.testing.assert_array_equal(np.rint(distances**2), np.rint(expected[0] ** 2))


def test_exact_copies_are_never_their_own_neighbour():
    images, _ = overlapping_classes(1, 1)
    rows = Rows.unlabelled(np.array([0] * 6 + [1]))
    found = Space(BENCH, source_of(images)).nearest_others(rows, 2)
    assert (found != np.arange(7)[:, None]).all() and (found[:6] < 6).all()


@pytest.mark.parametrize(
    ("shade", "word"),
    [
        (lambda n, r: np.full((n, 8, 8, 3), 128), "collapsed"),
        (lambda n, r: 255 * r.integers(0, 2, (n, 8, 8, 3)), "diverged"),
    ],
)
def test_a_broken_generator_is_reported_and_gives_no_images(monkeypatch, shade, word):
    images, labels = overlapping_classes(20, 60)
    balancer, rows = parse_balancer("dcgan"), Rows.of(np.arange(80), labels)
    made = shade(40, np.random.default_rng(0)).astype(np.uint8)
    monkeypatch.setattr(type(balancer), "generate", lambda self, rows, context: (rows, made))
    with pytest.raises(Skip, match=word):
        balancer.balance(
            rows, Context(np.random.RandomState(0), Materials(BENCH, source_of(images // 2 + 64)))
        )


def test_dcgan_learns_from_a_handful():
    from sklearn.datasets import load_digits

    images = np.kron(load_digits().images[:60] * 15, np.ones((2, 2))).astype(np.uint8)[..., None]
    labels = (np.arange(60) < 3).astype(int)
    balancer = parse_balancer({"dcgan": {"epochs": 150, "width": 16, "learning_rate": 1e-3}})
    rows = balanced(balancer, images, labels)
    found = assess(Rows.of(np.arange(60), labels), rows, source_of(images), Space(BENCH, source_of(images)))
    assert found.synthetic_distance < 0.7 * found.real_distance


def test_a_generator_whose_loss_is_not_finite_fails():
    with pytest.raises(FloatingPointError, match="diverged"):
        balanced(
            parse_balancer({"deep_smote": SMALL | {"learning_rate": 1e30, "epochs": 5}}),
            *overlapping_classes(20, 40),
        )


@pytest.mark.parametrize(
    "entry",
    [
        {"dcgan": {"epochs": 150, "width": 32, "learning_rate": 1e-3}},
        {"deep_smote": {"epochs": 30, "width": 16, "latent": 32, "learning_rate": 1e-3}},
    ],
)
def test_generators_learn_the_minority(entry):
    from sklearn.datasets import load_digits
    from sklearn.svm import SVC

    digits = load_digits()
    everything = (digits.images * 255 / 16).astype(np.uint8)[..., None]
    chosen = np.r_[np.flatnonzero(digits.target == 4)[:100], np.flatnonzero(digits.target > 6)[:300]]
    images, labels = everything[chosen], (digits.target[chosen] == 4).astype(int)
    rows = balanced(parse_balancer(entry), images, labels)
    judge = SVC().fit(everything.reshape(-1, 64), digits.target)
    assert np.mean(judge.predict(rows.generated.reshape(-1, 64)) == 4) > 0.8
    realism = assess(
        Rows.of(np.arange(400), labels), rows, source_of(images), Space(BENCH, source_of(images))
    )
    assert realism.synthetic_distance > 0.3 * realism.real_distance
    assert rows.generated.std(axis=0).mean() > 0.4 * images[:100].std(axis=0).mean()
