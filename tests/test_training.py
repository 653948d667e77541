from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from balancing import overlapping_classes, source_of
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from skewgrid.imagesets.imageset import Pixels
from skewgrid.imagesets.keys import stream
from skewgrid.imagesets.options import InputError
from skewgrid.trainers.architectures import parse_architecture
from skewgrid.trainers.backbones import Wanted, fetch
from skewgrid.trainers.clips import Sequences, lead_frames
from skewgrid.trainers.device import Compute, best_precision
from skewgrid.trainers.fit import Task, fit, schedule
from skewgrid.trainers.model import Model
from skewgrid.trainers.networks import build, fresh_head
from skewgrid.trainers.options import Augmentation, Training
from skewgrid.trainers.rows import Loss, Rows
from skewgrid.trainers.workbench import Workbench

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.fixture(scope="module")
def make_task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    images, labels = overlapping_classes(60, 100, side=16)
    np.save(folder / "pixels.npy", images)
    rows = Rows.of(np.arange(160), labels)

    def make(entry="test_resnet", seed=0, options=None, **training):
        architecture = parse_architecture({entry: {"pretrained": False, **(options or {})}})
        settings = Training(**{"learning_rate": 3e-3, "batch_size": 16} | training)
        blueprint = architecture.blueprint(lambda wanted: fetch(wanted, 32, folder), 32, settings.dropout)
        return Task(
            blueprint, settings, Pixels("k", False, folder / "pixels.npy"), rows[:100], rows[100:], seed
        )

    return make


@pytest.mark.parametrize("device", DEVICES)
def test_the_step_equals_a_textbook_loop(make_task, device):
    task = make_task(epochs=1, learning_rate=1e-4)
    _, logits, history = fit(task, Workbench(Compute(device, deterministic=device == "cuda")))

    network = build(task.blueprint.design, 0)
    network.head.load_state_dict(fresh_head(network.head.in_features, 0))
    adam = torch.optim.Adam(network.parameters(), 1e-4)
    images = torch.from_numpy(np.load(task.pixels.path)).permute(0, 3, 1, 2).float()
    (order,) = schedule(100, task.training, stream(0, "fit"))
    for batch in order:
        adam.zero_grad()
        F.cross_entropy(network(images[batch])[0], torch.from_numpy(task.rows.labels[batch])).backward()
        adam.step()
    np.testing.assert_allclose(logits, network.eval()(images[100:])[0].detach(), atol=2e-3)
    assert (history.steps, history.epochs) == (7, 1)


@pytest.mark.parametrize("device", DEVICES)
def test_a_reused_step_gives_what_a_fresh_one_gives(make_task, device):
    compute = Compute(device, best_precision(device), deterministic=device == "cuda")
    task = make_task(augment=True, dropout=0.3)
    fresh = fit(task, Workbench(compute))[1]
    bench, other = Workbench(compute), make_task(seed=5, dropout=0.3, learning_rate=0.1)
    fit(replace(other, rows=other.rows.with_loss(Loss((1, 9), gamma=2, mixup=1, head_epochs=1))), bench)
    np.testing.assert_allclose(fit(task, bench)[1], fresh, rtol=0, atol=0 if device == "cpu" else 0.03)


@needs_gpu
def test_a_warm_graph_outlives_many_short_ones(make_task):
    """PyTorch has 32 streams, so some of these share the warm graph's."""
    bench, task = Workbench(Compute("cuda", best_precision("cuda"), deterministic=True)), make_task()
    first = fit(task, bench)[1]
    for _ in range(40):
        fit(replace(task, rows=task.rows.with_loss(Loss(head_epochs=1))), bench)
        torch.cuda.empty_cache()
    np.testing.assert_allclose(fit(task, bench)[1], first, rtol=0, atol=0.03)


@needs_gpu
def test_gpu_memory_stays_flat_over_mixed_trials(make_task):
    bench, used = Workbench(Compute("cuda", best_precision("cuda"))), []
    names = ["test_resnet", "test_efficientnet", "test_vit", "test_convnext", "test_byobnet"]
    for trial in range(200):
        fit(make_task(names[trial % 5], seed=trial, epochs=1), bench)
        used.append(torch.cuda.memory_allocated())
    assert max(used[100:]) <= 1.1 * max(used[:100])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 90), st.integers(2, 40), st.integers(1, 4), st.none() | st.integers(1, 30))
def test_batches_are_full_of_real_rows(count, batch, epochs, steps):
    orders = list(
        schedule(count, Training(batch_size=batch, epochs=epochs, steps=steps), np.random.default_rng(0))
    )
    assert {order.shape[1] for order in orders} == {max(2, min(count, batch))}
    if steps:
        assert sum(map(len, orders)) == steps
        assert np.ptp(np.bincount(np.concatenate(orders).ravel(), minlength=count)) <= 1
    else:
        assert len(orders) == epochs
        assert all(
            set(order.ravel()) == set(range(count)) and order.size < count + order.shape[1]
            for order in orders
        )


def test_early_stopping_restores_the_best_epoch_and_the_rate_falls(make_task):
    task = make_task(epochs=40, early_stopping=3, plateau_patience=2, plateau_factor=0.5, learning_rate=0.02)
    bench = Workbench(Compute())
    model, logits, history = fit(task, bench)
    losses = history.curves["validation_loss"]
    assert history.epochs == np.argmin(losses) + 4 < 40
    assert history.curves["learning_rate"][-1] == history.curves["learning_rate"][-2] / 2
    assert F.cross_entropy(torch.tensor(logits), torch.tensor(task.validation.labels)).item() == min(losses)
    np.testing.assert_array_equal(
        model.score(bench.source(task.pixels), task.validation.first).logits, logits
    )


def test_retraining_the_head_leaves_the_backbone_alone(make_task):
    task, bench = make_task(), Workbench(Compute())
    plain = fit(task, bench)[0].state()
    retrained = fit(replace(task, rows=task.rows.with_loss(Loss(head_epochs=2))), bench)[0].state()
    assert {name for name in plain if (plain[name] != retrained[name]).any()} == {
        "network.head.weight",
        "network.head.bias",
    }


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("test_resnet", {}),
        ("linear", {"frozen": "test_resnet"}),
        ("hale_net", {"frozen": "test_resnet", "tuned": "test_efficientnet", "trees": 5}),
        ("hale_net", {"frozen": "test_resnet", "tuned": "test_resnet", "features": "last_layer"}),
    ],
)
def test_a_model_learns_and_survives_its_state(make_task, name, options):
    from sklearn.metrics import roc_auc_score

    task, bench = make_task(name, options=options, epochs=4), Workbench(Compute())
    model, logits, _ = fit(task, bench)
    assert roc_auc_score(task.validation.labels, logits[:, 1] - logits[:, 0]) > 0.6
    restored = Model.restore(task.blueprint, model.state(), bench)
    np.testing.assert_allclose(
        restored.score(bench.source(task.pixels), task.validation.first).logits, logits, atol=1e-5
    )


def test_transforms_suit_the_view():
    images, _ = overlapping_classes(2, 2)
    rows = Rows.unlabelled(np.arange(4))
    flip = replace(rows, transform=np.tile(np.float32([0, 0, 0, 1, 0, 0, 0]), (4, 1)))
    np.testing.assert_allclose(
        source_of(images).render(flip).permute(0, 2, 3, 1), images[:, :, ::-1], atol=1e-3
    )
    turn = replace(rows, transform=np.tile(np.float32([90, 0, 0, 0, 0.1, 0, 0]), (4, 1)))
    expected = (1.1 * np.rot90(images, axes=(1, 2))).clip(0, 255)
    np.testing.assert_allclose(source_of(images).render(turn).permute(0, 2, 3, 1), expected, atol=1e-2)
    anything = replace(
        rows, transform=Augmentation(contrast=0.5, saturation=0.5).draw(np.random.default_rng(0), 4)
    )
    np.testing.assert_allclose(
        source_of(np.full_like(images, 128), motion=True).render(anything), 128, atol=1e-3
    )


def test_a_clip_is_made_of_the_given_frames_only():
    clips, given = np.repeat([7, 3, 5], 4), np.array([0, 2, 4, 5, 6, 7])
    leads = lead_frames(given, clips)
    assert Sequences(given, clips, 4).expand(Rows.unlabelled(leads)).first.tolist() == [
        0,
        0,
        2,
        2,
        4,
        5,
        6,
        7,
    ]


def test_weights_that_cannot_be_downloaded_are_never_replaced_by_random_ones(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(
        InputError, match=r"could not be downloaded.*weights: model.safetensors.*pretrained: false"
    ):
        fetch(Wanted("test_resnet"), 32, tmp_path)


def test_a_local_weights_file_is_used_and_keyed_by_content(tmp_path):
    import timm

    digests = set()
    for _ in range(2):
        model = timm.create_model("test_resnet")
        save_file(model.state_dict(), tmp_path / "own.safetensors")
        backbone = fetch(Wanted("test_resnet", weights=str(tmp_path / "own.safetensors")), 32, tmp_path)
        assert torch.equal(backbone.build().conv1[0].weight, model.conv1[0].weight)
        digests.add(backbone.digest)
    assert len(digests) == 2


def test_early_stopping_does_not_come_before_late_reweighting(make_task):
    task, bench = make_task(epochs=30, early_stopping=1, learning_rate=0.02), Workbench(Compute())
    never, late = (fit(replace(task, rows=task.rows.with_loss(Loss((1, 20), at))), bench) for at in (1, 0.8))
    assert never[2].epochs < late[2].epochs < 24
    assert np.diff(late[1]).mean() > np.diff(never[1]).mean()


def test_autocast_does_not_reach_the_rendering():
    source = source_of(overlapping_classes(2, 2, side=64)[0])
    rows = replace(Rows.unlabelled(np.arange(4)), transform=Augmentation().draw(np.random.default_rng(0), 4))
    with Compute("cpu", "bf16").autocast():
        inside = source.render(rows)
    assert torch.equal(inside, source.render(rows))
