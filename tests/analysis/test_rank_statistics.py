import itertools
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from statsmodels.stats.multitest import multipletests

from skewgrid.analysis import adjust, charts
from skewgrid.analysis.compare import compare_table
from skewgrid.analysis.friedman import block_ranks, omnibus
from skewgrid.analysis.ranking import complete, rank_methods
from skewgrid.analysis.wilcoxon import wilcoxon


@pytest.fixture
def published():
    folder = Path(os.environ.get("SKEWGRID_DATA", "")) / "statistics"
    if not folder.is_dir():
        pytest.skip("SKEWGRID_DATA does not name a folder with the reference statistics")
    return folder


def frame(values):
    return pd.DataFrame(values).rename(columns="m{}".format, index="d{}".format)


def test_garcia_and_herrera(published):
    expected = json.loads((published / "garcia_herrera_2008.expected.json").read_text())
    result = compare_table(published / "garcia_herrera_2008.csv")
    found, ranking = result.as_json(), result.ranking
    assert found["mean_ranks"] == pytest.approx(expected["mean_ranks"], rel=1e-9)
    for test in ("friedman", "iman_davenport"):
        assert found[test] == pytest.approx(expected[test]["tie_corrected"], rel=1e-9, abs=0)
    assert found["critical_difference"] == pytest.approx(expected["nemenyi"]["cd"], rel=1e-6)
    assert ranking.standard_error == pytest.approx(expected["standard_error"], rel=1e-9)
    plain = adjust.bergmann_hommel(ranking.p_raw, 5, monotone=False)
    references = {frozenset((pair["a"], pair["b"])): pair for pair in expected["pairs"]}
    assert len(found["pairs"]) == len(references)
    for pair, p_plain in zip(found["pairs"], plain, strict=True):
        reference = references[frozenset((pair["a"], pair["b"]))]
        ours = {name: pair[name] for name in ("p_raw", "p_holm", "p_shaffer")} | {
            "z": pair["z"] if pair["a"] == reference["a"] else -pair["z"],
            "p_bergmann_hommel": p_plain,
            "p_bergmann_hommel_monotone": pair["p_bergmann_hommel"],
        }
        assert ours == pytest.approx({name: reference[name] for name in ours}, rel=1e-9, abs=0)
    procedures = ("p_holm", "p_shaffer", "p_bergmann_hommel")
    assert [sum(pair[name] <= 0.05 for pair in found["pairs"]) for name in procedures] == [5, 6, 8]


def test_shaffer_sets(published):
    expected = json.loads((published / "shaffer_sets.json").read_text())
    for methods in range(2, 13):
        assert list(adjust.true_hypothesis_counts(methods)) == expected["S"][str(methods)]
        assert adjust.shaffer_multipliers(methods).tolist() == expected["multipliers"][str(methods)]


def test_shaffer_by_hand():
    # Among three methods one false equality leaves at most one true.
    assert adjust.shaffer(np.array([0.04, 0.01, 0.02]), 3) == pytest.approx([0.04, 0.03, 0.03])


@pytest.mark.parametrize("methods", [3, 6, 9])
def test_each_procedure_sharpens_the_last(methods):
    p = np.random.default_rng(methods).random(methods * (methods - 1) // 2) ** 4
    assert adjust.holm(p) == pytest.approx(multipletests(p, method="holm")[1])
    chain = [p, adjust.bergmann_hommel(p, methods), adjust.shaffer(p, methods), adjust.holm(p)]
    assert np.all(np.diff(chain, axis=0) >= -1e-15)


@pytest.mark.parametrize("shape", [(3, 3), (4, 3), (2, 4)])
def test_exact_permutation_p_equals_enumeration(shape):
    scores = np.random.default_rng(1).integers(4, size=shape).astype(float)
    ranks = stats.rankdata(-scores, axis=1)
    spreads = [
        np.var(np.sum(table, axis=0)) for table in itertools.product(*map(itertools.permutations, ranks))
    ]
    found = omnibus(block_ranks(scores))
    assert found.test == "exact permutation"
    assert found.p == pytest.approx(np.mean(np.array(spreads) >= np.var(ranks.sum(axis=0)) - 1e-9))
    assert found.friedman.p == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)


def test_sampled_permutation_p_approaches_the_f_test():
    found = omnibus(block_ranks(np.random.default_rng(3).normal(size=(20, 8))))
    assert found.test == "sampled permutation"
    assert found.p == pytest.approx(found.iman_davenport.p, abs=0.015)


@pytest.mark.parametrize("seed", range(8))
def test_wilcoxon_with_ties_and_zeros_equals_enumeration(seed):
    first, second = np.random.default_rng(seed).integers(6, size=(2, 11))
    gaps = (first - second)[first != second]
    ranks = stats.rankdata(np.abs(gaps))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(gaps)))) @ ranks
    # Tenths do not subtract exactly, and must tie all the same.
    assert wilcoxon(first / 10, second / 10) == pytest.approx(
        np.mean(np.abs(sums) >= abs(np.sign(gaps) @ ranks))
    )


@pytest.mark.parametrize(("blocks", "method"), [(40, "exact"), (201, "asymptotic")])
def test_wilcoxon_equals_scipy(blocks, method):
    first, second = np.random.default_rng(0).normal(size=(2, blocks))
    assert wilcoxon(first, second) == pytest.approx(stats.wilcoxon(first, second, method=method).pvalue)


def test_float_noise_ties_but_small_values_do_not():
    assert block_ranks(np.array([[0.1 + 0.2, 0.3, 1e-20, 1e-15]])).tolist() == [[1.5, 1.5, 4, 3]]
    assert block_ranks(np.array([[0.09999999999999999, 0.1]])).tolist() == [[1.5, 1.5]]


def test_two_methods_are_ordered_as_wilcoxon_judges_them():
    gaps = np.r_[np.full(16, -0.001), np.linspace(1, 2, 14)] + 0.0
    ranking = rank_methods(frame(np.c_[gaps, 0 * gaps]), alpha=0.1)
    assert ranking.rejected
    assert ranking.methods == ["m0", "m1"]
    assert ranking.mean_ranks[0] > ranking.mean_ranks[1]


def test_post_hoc_waits_for_the_omnibus_test():
    random = np.random.default_rng(0)
    rankings = (rank_methods(frame(random.normal(size=(6, 8)))) for _ in range(500))
    ranking = next(r for r in rankings if not r.rejected and r.p_shaffer.min() <= 0.05)
    assert not ranking.apart.any()
    assert not any(contrast.different for contrast in ranking.against(ranking.methods[0]))


@pytest.mark.parametrize("shape", [(3, 3), (5, 11), (8, 2), (25, 4)])
def test_family_wise_error_under_the_null(shape):
    random = np.random.default_rng(0)
    rankings = [rank_methods(frame(random.normal(size=shape))) for _ in range(600)]
    assert np.mean([ranking.apart.any() for ranking in rankings]) <= 0.05
    assert np.mean([any(c.different for c in r.against("m0")) for r in rankings]) <= 0.05


def test_family_wise_error_when_some_methods_do_differ():
    random = np.random.default_rng(0)
    errors = []
    for _ in range(400):
        ranking = rank_methods(frame(random.normal(size=(12, 5)) + np.array([0, 0, 0, 0, 3])))
        equal = [i for i, method in enumerate(ranking.methods) if method != "m4"]
        errors.append(ranking.apart[np.ix_(equal, equal)].any())
    assert np.mean(errors) <= 0.05


@pytest.mark.parametrize("seed", range(30))
def test_drawn_bars_join_exactly_the_pairs_that_do_not_differ(seed):
    random = np.random.default_rng(seed)
    methods = int(random.integers(2, 21))
    scores = random.normal(size=(random.integers(3, 40), methods)) + random.normal(size=methods) * (seed % 4)
    ranking = rank_methods(frame(scores.round(seed % 2)))
    figure = Figure()
    charts.critical_difference(figure, ranking)
    bars = [sorted(line.get_xdata()) for line in figure.axes[0].lines if line.get_gid() == "bar"]
    rank = dict(zip(ranking.methods, ranking.mean_ranks, strict=True))
    first, second = np.triu_indices(methods, 1)
    for a, b, p in zip(first, second, ranking.p_shaffer, strict=True):
        ends = sorted([rank[ranking.methods[a]], rank[ranking.methods[b]]])
        joined = any(low <= ends[0] and ends[1] <= high for low, high in bars)
        assert joined == (p > 0.05 or not ranking.rejected)


def test_gaps_cost_the_block_unless_that_leaves_no_test():
    table = frame(np.arange(12.0).reshape(3, 4))
    table["m3"] = table.loc["d0", "m1"] = np.nan
    kept, notes = complete(table)
    assert (list(kept.index), list(kept.columns)) == (["d1", "d2"], ["m0", "m1", "m2"])
    assert notes == ["Left out for having no result: m3.", "Left out as incomplete: d0 (no m1)."]
    table.loc["d1", "m1"] = np.nan
    kept, notes = complete(table)
    assert (list(kept.index), list(kept.columns)) == (["d0", "d1", "d2"], ["m0", "m2"])
    assert notes[1] == "Left out for lacking some data sets: m1."
