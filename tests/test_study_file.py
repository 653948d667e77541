import re

import pytest

from harness import run_here, tiny_study
from skewgrid.grid.cells import expand
from skewgrid.grid.preview import plan
from skewgrid.grid.study_file import DEFAULT_STUDY, read_study
from skewgrid.imagesets.options import InputError

DATA = "datasets: [{digits: [3, 8]}]\n"


def read(tmp_path, text):
    (tmp_path / "study.yaml").write_bytes(text.encode())
    return read_study(tmp_path / "study.yaml").study


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "balancers: [none, ros, smot]",
            'study.yaml: balancers[2]: unknown balancer "smot". Did you mean "smote"?',
        ),
        ("balancer: [ros]", 'unknown key "balancer". Did you mean "balancers"?'),
        (
            "balancers: [{smote: {neighbours: 3}}]",
            'balancers[0]: unknown key "neighbours". Did you mean "neighbors"?',
        ),
        (
            "balancers: [{smote: {neighbors: 0}}]",
            "balancers[0].neighbors: Input should be greater than or equal to 1, got 0",
        ),
        ("architectures: [{linear: {weights: {resnet19: a.pt}}}]", 'weights: unknown backbone "resnet19"'),
        ("balancers: [ros, ROS]", 'balancers: "ros" is listed twice'),
        ("balancers: [{smote+enn: {neighbors: 3}}]", "a chain takes its options by link"),
        ("balancers: []", "balancers: the list is empty"),
        ("balancers: ['nowhere:Thing']", 'cannot import "nowhere:Thing"'),
        ("training: {epoch: 3}", 'training: unknown key "epoch". Did you mean "epochs"?'),
        ("training: {epochs: [2, -1]}", "training.epochs: Input should be greater"),
        (
            "architectures: [{resnet18: {training: {batchsize: 3}}}]",
            'architectures[0]: unknown key "batchsize"',
        ),
        ("selectors: [boarder]", 'Did you mean "border"?'),
        ("selectors: [{band: {low: 0.7, high: 0.2}}]", "low must not exceed high"),
        ("balance_percent: [5, 150]", "balance_percent[1]: a balance percentage is above 0 and at most 100"),
        ("split: {by: video}", "split.by: Input should be 'group', 'clip' or 'frame', got 'video'"),
        ("seeds: [0]\nseeds: [1]", 'line 3: "seeds" is given twice'),
        ("views: [still\nseeds: 1", "line 3"),
        ("cross_test: true", "at least two data sets"),
        ("search: {objective: capped}", "go together"),
        ("search: {parameters: {sigma: [0.4, 0.1]}}", "low must be under high"),
        (
            "a: &a [1,1,1,1,1,1,1,1,1]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            "aliases",
        ),
    ],
)
def test_mistakes_get_their_place_and_a_remedy(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, DATA + text)


def test_a_study_as_people_type_it(tmp_path):
    clean = read(
        tmp_path,
        DATA
        + "balancers: [none, ros+enn]\nbalance_percent: [5, natural]\nseeds: [1]\n"
        + "training: {learning_rate: 0.001}",
    )
    typed = (
        "\ufeff# mine\r\n"
        + DATA
        + "\r\nbalancers: [None, ROS + ENN]\r\nbalance_percent: [5%, Natural]\r\nseeds: 1\r\nsearch:\r\n"
    )
    assert expand(read(tmp_path, typed + "training: {learning_rate: 1e-3}")) == expand(clean)


def test_a_class_called_no_stays_a_name(tmp_path):
    (dataset,) = read(
        tmp_path, "datasets: [{path: clips, positive: yes, negative: no}]\ncross_test: no"
    ).datasets
    assert (dataset.positive, dataset.negative, dataset.path) == (("yes",), ("no",), tmp_path / "clips")


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({"sigma": [0.1, 0.2]}, 1),
        ({"selectors": ["all", "pool", "border"], "sigma": [0.1, 0.2]}, 2 + 2 * 2),
        ({"selectors": ["border"], "sigma": [0.1, 0.2], "confidence": {"controls": False}}, 2),
        ({"selectors": ["border"], "sigma": [0.1], "search": {}}, 2 * 3 + 1),
        (
            {
                "training": {"epochs": [1, 2], "dropout": [0, 0.1, 0.2]},
                "split": {"by": ["group", "frame"], "folds": 3},
            },
            36,
        ),
        (
            {
                "training": {"epochs": [1, 2]},
                "architectures": ["vgg11", {"resnet18": {"training": {"epochs": 3}}}],
            },
            3,
        ),
        ({"active": {"rules": ["margin"], "budgets": [10, 20, 30]}}, 1 + 2 * 3),
    ],
)
def test_an_axis_that_does_not_apply_makes_no_cells(changes, count):
    assert len(expand(read_study(tiny_study(**changes)).study)) == count


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"seeds": list(range(1000)), "sigma": [n / 1000 for n in range(1000)], "selectors": ["border"]},
            "over 200,000 cells",
        ),
        (
            {"architectures": ["resnet81"]},
            r'architectures\[0\]: unknown architecture "resnet81". Did you mean "resnet',
        ),
        ({"architectures": ["hale-net"]}, 'Did you mean "hale_net"'),
        ({"datasets": [{"path": "/nowhere/at/all"}]}, r"datasets\[0\]: /nowhere/at/all does not exist"),
        ({"search": {"parameters": {"sigm": [0, 1]}}, "selectors": ["border"]}, 'Did you mean "sigma"'),
        (
            {"search": {"parameters": {"sigma": [0, 2]}}, "selectors": ["border"]},
            "at the high end of its range",
        ),
        (
            {"search": {"parameters": {"epochs": [1, 2]}}, "balancers": ["dcgan"]},
            "balancer.epochs or training.epochs",
        ),
        ({"report": {"metric": "gmean"}}, 'Did you mean "g_mean"'),
        ({"report": {"control": "nome"}}, 'Did you mean "none"'),
    ],
)
def test_plan_refuses_before_any_work(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        plan(tiny_study(**changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_plan_counts_shared_stages(tmp_path):
    study = tiny_study(balancers=["smote", "tomek"], selectors=["all", "pool"], seeds=[0, 1])
    preview = plan(study, tmp_path)
    assert (preview.cells, preview.missing) == (8, 8)
    assert preview.stages == {"fit": 8, "base fit": 2, "neighbours": 1}
    assert "Estimated time" in preview.text and preview.seconds > 0


@pytest.mark.parametrize(
    "path",
    [DEFAULT_STUDY, *sorted(DEFAULT_STUDY.parent.parent.glob("studies/**/*.yaml"))],
    ids=lambda path: path.name,
)
def test_the_ready_studies_are_valid(path):
    assert len(expand(read_study(path).study)) >= 1


def test_two_checkpoints_of_one_architecture_are_two_entries(tmp_path):
    entries = [
        "resnet18",
        "{resnet18: {weights: a.pt}}",
        "linear",
        "{linear: {weights: {resnet18: a.pt}}}",
    ]
    study = read(tmp_path, f"{DATA}architectures: [{', '.join(entries)}]")
    labels = [one.label for one in study.architectures]
    assert labels == ["resnet18", "resnet18(weights=a.pt)", "linear", "linear(weights=[a.pt])"]


def test_spelling_out_a_default_repeats_no_work(tmp_path):
    run_here(tmp_path, tiny_study(training={"epochs": 1}))
    _, lab = run_here(tmp_path, tiny_study(training={"epochs": 1, "dropout": 0, "weight_decay": 0.0}))
    assert not lab.ran
