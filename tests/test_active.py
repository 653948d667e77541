import asyncio
from dataclasses import replace

import numpy as np
import pytest

from harness import TINY, InProcess, run_here, tiny_study
from skewgrid.grid.active import label_in_rounds
from skewgrid.grid.folder import Folder
from skewgrid.grid.lab import Lab
from skewgrid.grid.ledger import Ledger
from skewgrid.grid.trial import begin, run_trial
from skewgrid.selectors.queries import QUERIES

HALE = {"hale_net": {"frozen": "test_resnet", "tuned": "test_resnet", "pretrained": False, "trees": 7}}


@pytest.fixture(scope="module")
def rounds(tmp_path_factory):
    study = tiny_study(architectures=[HALE], active={"rules": list(QUERIES), "budgets": [10, 20, 30]})
    return run_here(tmp_path_factory.mktemp("active"), study)


def test_rounds_spend_their_budget_from_one_shared_start(rounds):
    table, lab = rounds
    assert set(table.status) == {"finished"} and lab.ran["embed"] == 1
    asked = table[table["query"] != "all"]
    assert (asked.labels_spent == (asked.labels_percent / 100 * asked.train_frames).round()).all()
    assert (asked.samples == asked.labels_spent).all() and asked.fit[
        asked.labels_percent == 10
    ].nunique() == 1


@pytest.mark.parametrize("rule", QUERIES)
def test_labels_that_were_not_queried_change_no_query_and_no_model(rounds, tmp_path, monkeypatch, rule):
    plan = rounds[1].plan
    cell = next(cell for cell in plan.cells if cell.query and (cell.query.name, cell.budget) == (rule, 30))

    async def replay(folder):
        trial = begin(cell, Lab(plan, folder, InProcess(plan.compute)), Ledger())
        return await label_in_rounds(trial), (await run_trial(trial)).load()

    labelled, model = asyncio.run(replay(rounds[1].folder))
    data = plan.data[cell.dataset]
    unseen, labels = np.setdiff1d(plan.split(cell).train, labelled), data.labels.copy()
    labels[unseen] = np.random.default_rng(0).integers(0, 2, len(unseen))
    monkeypatch.setitem(plan.data, cell.dataset, replace(data, labels=labels))
    again, same = asyncio.run(replay(Folder(tmp_path)))
    np.testing.assert_array_equal(again, labelled)
    np.testing.assert_array_equal(same.tests[0], model.tests[0])


def test_a_start_without_a_positive_goes_on_at_random(tmp_path):
    study = tiny_study(
        architectures=[HALE, TINY],
        balance_percent=2,
        balancers=["ros"],
        active={"rules": ["hale"], "budgets": [1, 3, 100]},
    )
    table = run_here(tmp_path, study)[0].set_index(["family", "query", "labels_percent"]).sort_index()
    hale = table.loc["forest", "hale"]
    assert set(hale.status) == {"finished"} and hale.g_mean[1] == 0 and "one class" in hale.notes[1]
    assert "drawn at random" in hale.notes[3] and hale.labels_spent[100] == hale.train_frames[100]
    assert "votes of a forest" in table.reason["network", "hale", 3]


def test_a_budget_in_clips_labels_whole_clips(tmp_path, real_fights):
    study = tiny_study(
        datasets=[{"path": str(real_fights / "manifest.csv"), "positive": "fight", "max_per_class": 40}],
        frames={"size": 32, "per_clip": 4},
        active={"rules": ["k_center"], "budgets": [20, 50], "unit": "clips"},
    )
    asked = run_here(tmp_path, study)[0].query("query != 'all'")
    assert (asked.samples == 4 * asked.labels_spent).all()
    assert (asked.labels_spent == (asked.labels_percent / 100 * asked.train_frames / 4).round()).all()
