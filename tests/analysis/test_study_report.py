import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from invented_study import cells, everything, results

from skewgrid.analysis import page
from skewgrid.analysis.errors import AnalysisError
from skewgrid.analysis.report import write_report

DATASETS = list("abcdefgh")
QUALITY = {"none": 0.2, "ros": 1.6, "rus": 0.3}


def by_balancer(cell):
    return QUALITY[cell["balancer"]]


@pytest.fixture
def report(tmp_path):
    return lambda study, **options: write_report(study, tmp_path, **{"figures": False} | options)


@pytest.fixture
def table(tmp_path):
    return lambda name: pd.read_csv(tmp_path / "report/tables" / f"{name}.csv")


def test_each_level_is_tested_on_its_own(report, table):
    rows = cells(dataset=DATASETS, balancer=QUALITY, balance_percent=[1, 10.0, "natural"])
    text = report(results(rows, lambda cell: by_balancer(cell) if cell["balance_percent"] == 1 else 1)).text
    verdicts = table("verdicts").fillna({"better than none": ""})
    assert verdicts["setting"].tolist() == ["balance 1%", "balance 10%", "natural balance"]
    assert verdicts["better than none"].tolist() == ["ros", "", ""]
    assert "balance 1%: ros ranks best (mean rank 1.00" in text
    assert "Holm separates 2 of 3 pairs, Shaffer 2." in text


def test_seeds_are_averaged_before_ranking(report, table):
    study = results(cells(dataset=DATASETS[:3], balancer=QUALITY, seed=range(6)), by_balancer)
    assert "over 3 data sets" in report(study).text
    means = study.table.pivot_table("g_mean", "dataset", "balancer")
    scores = table("scores").set_index("balancer")
    assert scores["g-mean mean"].to_dict() == pytest.approx(means.mean().to_dict())
    assert scores["g-mean SD"].to_dict() == pytest.approx(means.std().to_dict())
    ranks = table("ranks").set_index("method")["mean rank"]
    assert ranks.to_dict() == pytest.approx(means.rank(axis=1, ascending=False).mean().to_dict())


def test_order_of_cells_changes_nothing(report):
    study = results(cells(dataset=DATASETS[:2], balancer=QUALITY, view=["still", "motion"]), by_balancer)
    first = report(study).path.read_text()
    shuffled = dataclasses.replace(study, table=study.table.sample(frac=1, random_state=0).iloc[:, ::-1])
    assert report(shuffled).path.read_text() == first


def test_one_data_set_is_bootstrapped(report, table):
    text = report(results(cells(balancer=QUALITY), by_balancer)).text
    assert "ros is better than every other method" in text
    assert "this data set only" in text
    low = table("differences").set_index("method")["low"]
    assert low["ros"] > 0 > low["rus"]


def test_lost_predictions_and_unresampled_metrics_give_means_only(report):
    study = results(cells(balancer=QUALITY), by_balancer)
    assert "needs the predictions" in report(dataclasses.replace(study, predictions=lambda key: None)).text
    cheapest = study.table.loc[study.table["fit_seconds"].idxmin(), "balancer"]
    text = report(study, metric="fit_seconds").text
    assert f"{cheapest} has the best fit seconds" in text
    assert "cannot be resampled" in text


def test_a_running_study_names_what_it_leaves_out(report):
    rows = cells(dataset=DATASETS[:3], balancer=QUALITY)
    lacking = [("c", "ros", 0), ("c", "ros", 1), ("a", "rus", 1)]
    rows = [row for row in rows if (row["dataset"], row["balancer"], row["seed"]) not in lacking]
    text = report(results(rows, pending=3)).text
    for expected in ("3 still to run", "partial", "incomplete: c (no ros)", "a seed 1", "over 2 data sets"):
        assert expected in text


@pytest.mark.parametrize("rows", [[], cells(balancer=QUALITY, status=["failed"], reason=["out of memory"])])
def test_nothing_finished(report, rows):
    made = report(results(rows), figures=True)
    assert "No cell has finished" in made.text
    assert ("out of memory" in made.path.read_text()) == bool(rows)


def test_a_metric_that_is_undefined_everywhere(report):
    made = report(results(cells(balancer=QUALITY, precision=[math.nan])), metric="precision", figures=True)
    assert "Left out for having no result: none, ros and rus." in made.text


def test_blind(report, table):
    made = report(results(cells(balancer=QUALITY), by_balancer, blind=True), metric="f1")
    assert "blind report" in made.text
    assert "blind report" in made.path.read_text()
    assert "ros has the best validation F1" in made.text
    assert "bootstrap" in made.text
    assert all(name.startswith("validation") for name in table("metrics").columns[1:])


@pytest.mark.parametrize(
    ("rows", "methods"),
    [
        (
            cells(selector=["pool"]) + cells(selector=["safe"], sigma=[0.25, 0.1]),
            ["pool", "safe σ=0.1", "safe σ=0.25"],
        ),
        (cells(architecture=["vit", "resnet18"], view=["still", "motion"]), ["resnet18", "vit"]),
        (cells(split_by=["frame", "group"]), ["group", "frame"]),
        (
            cells(query=["hale", "random"], labels_percent=[10]) + cells(query=["all"], labels_percent=[100]),
            ["random", "hale"],
        ),
        (cells(), ["none"]),
    ],
)
def test_the_axis_that_varies_is_compared(report, table, rows, methods):
    report(results(rows))
    assert table("scores").iloc[:, 0].tolist() == methods


def test_an_option_of_one_architecture_becomes_part_of_its_name(report, table):
    rows = cells(architecture=["vit"], rate=[0.1, 0.01]) + cells(architecture=["cnn"])
    study = results([row | {"key": str(i)} for i, row in enumerate(rows)])
    report(dataclasses.replace(study, axes=[*study.axes, "rate"]))
    assert table("scores").iloc[:, 0].tolist() == ["cnn", "vit rate=0.01", "vit rate=0.1"]


@pytest.mark.parametrize(
    ("axis", "options"),
    [("dataset", ["a", "b"]), ("balance_percent", [5, 10]), ("sigma", [0.1, 0.2]), ("view", ["x", "y"])],
)
def test_any_axis_can_be_compared(report, table, axis, options):
    study = results(cells(balancer=["none", "ros"], **{axis: options}), lambda c: 2 * options.index(c[axis]))
    report(study, compare=axis)
    assert table("verdicts")["best"].tolist() == [options[1]] * 2


def test_narrowing(report):
    study = results(cells(balancer=QUALITY, balance_percent=[1, 5]))
    assert report(study, where={"balance_percent": "5"}).text.startswith("6 cells")


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ({"metric": "gmean"}, "g_mean"),
        ({"compare": "balancers"}, "balancer"),
        ({"control": "non"}, "none"),
        ({"where": {"view": "stil"}}, "still"),
    ],
)
def test_unknown_names_get_the_nearest(report, options, nearest):
    with pytest.raises(AnalysisError, match=f'Did you mean "{nearest}"'):
        report(results(cells(balancer=QUALITY)), **options)


def test_sections_hold_the_figures_put_in(report, table):
    study = everything()
    report(study)
    subsets = table("subsets").set_index("selector")
    assert subsets.loc["border σ=0.25", ["random control mean", "gain over random mean"]].tolist() == [
        0.625,
        0.125,
    ]
    assert not subsets.index.str.startswith("random").any()
    needed = table("labels-needed").set_index("query").astype(str)
    assert needed.loc[:, ["labels % for 90%", "labels % for 95%"]].to_numpy().tolist() == [
        ["40", "not reached"],
        ["20", "40"],
    ]
    assert float(needed.loc["hale", "gain over random"]) == pytest.approx((0.1 + 0.12 + 0.04) / 3)
    assert set(table("blur-check")["rise mean"]) == {0.375}
    assert set(table("synthetic-distance")["synthetic distance mean"]) == {12}
    assert table("choices")["evidence"].tolist() == ["weak"] * 4
    assert table("datasets").iloc[0].tolist() == ["fights", 300, "dcgan 150, calm 150", 46, 2, 0]
    assert set(table("parts")["train positives"].dropna()) == {43}
    assert table("reasons")["reason"].tolist() == ["dcgan broke\nbadly"]

    plain = study.table["g_mean"].iloc[:2].mean()  # The first two cells hold every default.
    assert table("split-unit")["inflation by frame"].dropna().tolist() == pytest.approx([0.99 - plain])
    crossed = table("cross-dataset").dropna(subset=["fights mean", "dcgan set mean"])
    assert crossed.loc[:, ["dcgan set mean", "fights mean"]].to_numpy() == pytest.approx(
        np.array([[0.25, plain]])
    )


def test_ablations_and_agreement(report, table):
    scores = {"hale_net": [0.5, 0.7, 0.9], "vit": [0.6, 0.4, 0.8]}
    rows = [
        row
        for architecture, values in scores.items()
        for balancer, value in zip(QUALITY, values, strict=True)
        for row in cells(architecture=[architecture], balancer=[balancer], g_mean=[value])
    ]
    report(results(rows))
    assert table("ablations")["difference mean"].tolist() == pytest.approx([0, 0.1, 0, -0.3, 0, -0.1])
    assert table("agreement")["Kendall's τ"].tolist() == pytest.approx([1 / 3])
    assert "clip accuracy mean" in table("architectures-per-clip")


def test_pareto_front_leaves_out_pruned_and_beaten_trials(report, tmp_path):
    report(everything())
    (path,) = (tmp_path / "report/tables").glob("search-*.csv")
    assert pd.read_csv(path)["Pareto front"].fillna("").tolist() == ["yes", "yes", "", "", ""]


def test_cross_tests_and_rounds_stay_out_of_the_scores(report):
    rows = cells(balancer=QUALITY, test_dataset=["fights"], query=["all"], labels_percent=[100])
    others = [row | {"test_dataset": "other"} for row in rows]
    others += [row | {"query": "hale", "labels_percent": 10} for row in rows]
    alone, mixed = (report(results(study)).text.split("\n", 1)[1] for study in (rows, rows + others))
    assert alone == mixed


def test_rebuilding_without_pictures_leaves_no_footage(report, tmp_path):
    study = results(cells(balancer=["dcgan"]), samples=everything().samples)
    assert "footage" in report(study, figures=True).path.read_text()
    assert len(list(tmp_path.rglob("samples*"))) == 2
    assert "footage" not in report(study, figures=True, pictures=False).path.read_text()
    assert not list(tmp_path.rglob("samples*"))


def test_a_failure_leaves_the_earlier_report_whole(report, tmp_path, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def full_disk(draw, stem):
        raise OSError("No space left on device")

    report(results(cells()))
    before = files()
    monkeypatch.setattr(page, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        report(results(cells(balancer=QUALITY)), figures=True)
    assert files() == before
