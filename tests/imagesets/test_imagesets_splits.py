from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from made_footage import table

from skewgrid.imagesets.options import InputError
from skewgrid.imagesets.pinning import saved_splits
from skewgrid.imagesets.splits import Split, base_and_pool, split, thin


def uneven(seed, groups=46, per_clip=4):
    """Groups of 1 to 20 clips, of either class or both."""
    rng = np.random.default_rng(seed)
    of_clip = np.repeat(np.arange(groups), rng.geometric(0.17, groups).clip(max=20))
    return table((rng.random(len(of_clip)) < rng.choice([0, 0.5, 1], groups)[of_clip]) * 1, of_clip, per_clip)


def three(parts):
    return parts.train, parts.validation, parts.test


def counts(data, frames):
    return np.bincount(data.labels[frames], minlength=2)


def same(one, other):
    return all(map(np.array_equal, three(one), three(other)))


@pytest.mark.parametrize("by", ["group", "clip", "frame"])
def test_parts_cover_the_data_share_no_unit_and_are_stratified(by):
    for seed in range(40):
        data = uneven(seed)
        units = {"group": data.groups, "clip": data.clips, "frame": np.arange(len(data.labels))}[by]
        parts = three(split(data, Split(by=by), seed))
        assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(len(units)))
        assert all(set(units[one]).isdisjoint(units[other]) for one, other in combinations(parts, 2))
        for part, share in zip(parts, (0.64, 0.16, 0.2), strict=True):
            assert counts(data, part) / np.bincount(data.labels) == pytest.approx([share] * 2, abs=0.03)


def test_seeds_differ_and_a_repeat_keeps_only_the_test_part():
    data = uneven(0)
    assert len({split(data, Split(), seed).test.tobytes() for seed in range(20)}) == 20
    first, second = split(data, Split(), 3), split(data, Split(), 3, repeat=1)
    assert same(first, split(data, Split(), 3))
    assert np.array_equal(first.test, second.test)
    assert not np.array_equal(first.validation, second.validation)


@pytest.mark.parametrize("folds", [2, 3, 5, 10])
def test_k_fold_tests_every_frame_once(folds):
    data = uneven(folds)
    splits = [split(data, Split(folds=folds), 0, fold) for fold in range(folds)]
    assert np.array_equal(np.sort(np.concatenate([one.test for one in splits])), np.arange(len(data.labels)))
    for one in splits:
        assert set(data.groups[one.test]).isdisjoint(data.groups[np.concatenate([one.train, one.validation])])


def test_few_groups_split_exactly_when_each_class_has_three():
    outcomes = set()
    for seed in range(300):
        data = uneven(seed, groups=3 + seed % 5)
        possible = all(len(set(data.groups[data.labels == label])) >= 3 for label in (0, 1))
        outcomes.add(possible)
        if possible:
            assert all(counts(data, part).all() for part in three(split(data, Split(), seed)))
        else:
            with pytest.raises(InputError, match="too few groups"):
                split(data, Split(), seed)
    assert outcomes == {True, False}


def test_an_official_test_part_is_kept_its_copies_leave_and_its_labels_have_no_say():
    data = table(np.arange(60) % 2, [*range(59), 0], official=["train"] * 40 + ["test"] * 20)
    parts = split(data, Split(), 0)
    assert parts.test.tolist() == list(range(40, 60))
    assert sorted([*parts.train, *parts.validation]) == list(range(1, 40))
    assert "1 frames left training" in parts.notes[0]
    other = replace(data, labels=np.concatenate([data.labels[:40], [1] * 19, [0]]))
    assert same(thin(data, parts, 25, Split(), 0), thin(other, split(other, Split(), 0), 25, Split(), 0))
    with pytest.raises(InputError, match="official: false"):
        split(data, Split(folds=5), 0)
    assert len(split(data, Split(folds=5, official=False), 0).test) < 20


@pytest.mark.parametrize("unit", ["frames", "clips", "groups"])
def test_thinning_nests_keeps_whole_units_and_spares_test(unit):
    for seed in range(10):
        data, options = uneven(seed), Split(thin=unit)
        parts = split(data, options, seed)
        assert thin(data, parts, None, options, seed) is parts
        levels = [thin(data, parts, percent, options, seed) for percent in (0.01, 1, 5, 25)]
        for lower, higher in pairwise(levels):
            assert set(lower.train) <= set(higher.train)
            assert set(lower.validation) <= set(higher.validation)
            assert counts(data, lower.validation).all()
            assert np.array_equal(lower.test, parts.test)
        negatives, positives = counts(data, levels[-1].train)
        if unit == "frames":
            assert abs(positives - negatives / 4) <= 0.5
        else:
            dropped = np.setdiff1d(parts.train, levels[-1].train)
            kept = levels[-1].train[data.labels[levels[-1].train] == 1]
            assert set(getattr(data, unit)[dropped]).isdisjoint(getattr(data, unit)[kept])


def test_too_few_positives_thin_the_other_class_and_say_so():
    data, options = table((np.arange(1000) < 100) * 1, range(1000)), Split(thin_validation=False)
    parts = split(data, options, 0)
    thinned = thin(data, parts, 50, options, 0)
    assert counts(data, thinned.train).tolist() == [128, 64]
    assert np.array_equal(thinned.validation, parts.validation)
    assert thinned.notes == (
        'train has too few positives for 50%, so "calm" was thinned from 576 to 128 frames',
    )


@pytest.mark.parametrize("percent", [0.01, 5, None])
def test_base_and_pool_divide_train_by_group(percent):
    for seed in range(20):
        data = uneven(seed)
        train = thin(data, split(data, Split(), seed), percent, Split(), seed).train
        base, pool = base_and_pool(data, train, Split(), seed)
        assert sorted([*base, *pool]) == train.tolist()
        assert set(data.groups[base]).isdisjoint(data.groups[pool])
        assert counts(data, base).all()
        assert len(base) / len(train) == pytest.approx(0.5, abs=0.1)


def test_base_pool_and_test_from_separate_sources():
    data = table(np.arange(90) % 2, range(90), official=np.repeat(["base", "pool", "test"], 30))
    train = thin(data, split(data, Split(), 0), 1, Split(), 0).train
    base, pool = base_and_pool(data, train, Split(), 0)
    assert base.max() < 30 <= pool.min() <= pool.max() < 60
    assert counts(data, base).all()
    with pytest.raises(InputError, match='base part has no "fight"'):
        base_and_pool(data, train[data.labels[train] == 0], Split(), 0)


@pytest.mark.parametrize("folds", [1, 4])
def test_pinning_never_moves_a_clip_across_the_test_border(tmp_path, folds):
    rng, options = np.random.default_rng(0), Split(pin=True, folds=folds)
    labels, groups = np.arange(200) % 2, np.arange(200) // 2
    tested, trained = ([set() for _ in range(folds)] for _ in range(2))
    for clips in (80, 81, 120, 70, 200):
        if clips == 120:  # Added clips reveal that some groups were one.
            groups = np.where(groups < 12, groups // 2, groups)
        data = table(labels[:clips], rng.permutation(200)[groups[:clips]])
        splits = saved_splits(data, options, [0], tmp_path)
        assert clips != 80 or same(splits[0, 0], split(data, options, 0))
        assert same(splits[0, 0], saved_splits(data, options, [0], tmp_path)[0, 0])
        for (_, fold), parts in splits.items():
            fitted = np.concatenate([parts.train, parts.validation])
            assert {clip for clip in tested[fold] if clip < clips} <= set(parts.test)
            assert set(data.groups[parts.test]).isdisjoint(data.groups[fitted])
            tested[fold] |= set(parts.test)
            trained[fold] |= set(fitted)
            assert tested[fold].isdisjoint(trained[fold])
    assert len(tested[0]) == pytest.approx(40 if folds == 1 else 50, abs=12)


def test_without_pinning_the_saved_split_is_only_a_record(tmp_path):
    saved_splits(uneven(0), Split(), [0], tmp_path, write=False)
    assert not list(tmp_path.iterdir())
    saved_splits(uneven(0), Split(), [0], tmp_path)
    assert (tmp_path / "seed-0-folds-1.csv").read_text().startswith("path,content,fold_0")
    assert same(saved_splits(uneven(1), Split(), [0], tmp_path)[0, 0], split(uneven(1), Split(), 0))
