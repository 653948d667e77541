"""A study on Ray Tune and its MLflow callback, each trial doing all of its own work.

`study.py` runs this with a JSON file of cells. The generators' layers are the product's, so that both sides
train the same networks.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from baseline_training import Habits, Item, Pictures, create, outputs, train
from imblearn import over_sampling, under_sampling
from imblearn.metrics import geometric_mean_score
from PIL import Image
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.ensemble import RandomForestClassifier
from torch import nn

from skewgrid.balancers.convolutions import downward, flat_size, upward
from skewgrid.grid.private_ray import ray_session


def labels_of(items: list[Item]) -> np.ndarray:
    return np.array([label for _, label, _ in items])


def balance(items: list[Item], name: str, options: dict, habits: Habits) -> list[Item]:
    labels = labels_of(items)
    if name == "none":
        return items
    if name in ("dcgan", "deep_smote"):
        images = (dcgan if name == "dcgan" else deep_smote)(
            items, int(np.ptp(np.bincount(labels))), options, habits
        )
        made = ((images.float() + 1) * 127.5).byte().permute(0, 2, 3, 1).cpu().numpy()
        return items + [(image, 1, False) for image in made]
    if name in ("ros", "augment", "rus"):
        sampler = under_sampling.RandomUnderSampler() if name == "rus" else over_sampling.RandomOverSampler()
        chosen = sampler.fit_resample(np.arange(len(items))[:, None], labels)[0][:, 0]
        return [
            (*items[at][:2], name == "augment" and place >= len(items)) for place, at in enumerate(chosen)
        ]
    shape = (habits.size, habits.size)
    pixels = np.stack(
        [np.asarray(Image.open(path).resize(shape), np.float32).ravel() for path, _, _ in items]
    )
    sampler = {
        "near_miss": under_sampling.NearMiss(),
        "tomek": under_sampling.TomekLinks(),
        "enn": under_sampling.EditedNearestNeighbours(),
        "oss": under_sampling.OneSidedSelection(),
        "smote": over_sampling.SMOTE(k_neighbors=min(5, labels.sum() - 1)),
    }[name]
    resampled = sampler.fit_resample(pixels, labels)[0]
    if name == "smote":
        return items + [
            (row.reshape(*shape, 3).astype(np.uint8), 1, False) for row in resampled[len(items) :]
        ]
    return [items[at] for at in sampler.sample_indices_]


def small(items: list[Item], options: dict, habits: Habits, train: bool = True) -> Any:
    return habits.loader(Pictures(items, options["resolution"], 0.5, 0.5), options["batch_size"], train)


def dcgan(items: list[Item], count: int, options: dict, habits: Habits) -> torch.Tensor:
    side, width, latent = options["resolution"], options["width"], options["latent"]
    generator = habits.place(upward(latent, 3, side, width))
    critic = habits.place(nn.Sequential(downward(3, side, width), nn.Linear(flat_size(side, width), 1)))
    adams = [habits.adam(network, options["learning_rate"], 0.5) for network in (critic, generator)]
    batches = small([item for item in items if item[1]], options, habits)
    for _ in range(options["epochs"]):
        for real, _ in batches:
            for turn, adam in enumerate(adams):
                with habits.autocast():
                    if turn == 0:
                        fake = generator(torch.randn(len(real), latent, device=habits.device))
                        loss = (
                            F.softplus(-critic(habits.place(real))).mean()
                            + F.softplus(critic(fake.detach())).mean()
                        )
                    else:
                        loss = F.softplus(-critic(fake)).mean()
                adam.zero_grad()
                loss.backward()
                adam.step()
    with torch.no_grad():
        return generator.eval()(torch.randn(count, latent, device=habits.device))


def deep_smote(items: list[Item], count: int, options: dict, habits: Habits) -> torch.Tensor:
    side, width, latent = options["resolution"], options["width"], options["latent"]
    encoder = nn.Sequential(downward(3, side, width), nn.Linear(flat_size(side, width), latent))
    both = habits.place(nn.Sequential(encoder, upward(latent, 3, side, width)))
    adam, batches = habits.adam(both, options["learning_rate"]), small(items, options, habits)
    for _ in range(options["epochs"]):
        for images, _ in batches:
            with habits.autocast():
                loss = F.mse_loss(both(images := habits.place(images)), images)
            adam.zero_grad()
            loss.backward()
            adam.step()
    with torch.no_grad():
        codes = torch.cat(
            [both.eval()[0](habits.place(images)) for images, _ in small(items, options, habits, False)]
        )
        made = over_sampling.SMOTE().fit_resample(codes.cpu().numpy(), labels_of(items))[0][-count:]
        return both[1](torch.from_numpy(made).to(habits.device))


def fine_tune(cell: dict, parts: dict[str, list[Item]], habits: Habits) -> np.ndarray:
    training, items = cell["training"], parts["train"]
    network = create(cell["architecture"], cell["pretrained"], habits, training["dropout"])
    if cell["intervals"]:
        train(network, balance(parts["base"], "ros", {}, habits), parts["validation"], training, habits)
        scores = outputs(network, parts["pool"], habits)
        kept = np.any([(low <= scores) & (scores <= high) for low, high in cell["intervals"]], axis=0)
        items = [item for item, keep in zip(parts["pool"], kept, strict=True) if keep]
    if len(items) > 1:
        train(
            network,
            balance(items, cell["balancer"], cell["options"], habits),
            parts["validation"],
            training,
            habits,
        )
    return outputs(network, parts["test"], habits)


def learn_actively(cell: dict, parts: dict[str, list[Item]], habits: Habits) -> list[np.ndarray]:
    """One trial runs all of a rule's rounds, and computes the frozen features once."""
    pool, test, random = parts["train"], parts["test"], np.random.default_rng(0)
    frozen = outputs(
        create("mobilenetv2_100", cell["pretrained"], habits), pool + test, habits, features=True
    )
    known, ranking, answers = [], random.permutation(len(pool)), []
    for budget in cell["budgets"]:
        known += [at for at in dict.fromkeys(ranking) if at not in known][
            : round(budget / 100 * len(pool)) - len(known)
        ]
        network = create("efficientnet_b0", cell["pretrained"], habits)
        train(network, [pool[at] for at in known], parts["validation"], cell["training"], habits)
        fused = np.hstack([frozen, outputs(network, pool + test, habits, features=True)])
        scores = RandomForestClassifier(50).fit(fused[known], labels_of(pool)[known]).predict_proba(fused)
        answers.append(scores[len(pool) :, 1])
        if cell["query"] == "hale":
            rules = (
                np.ptp(scores, axis=1),
                -entropy(scores, axis=1),
                -entropy(softmax(fused, axis=1), axis=1),
            )
            ranking = np.stack([np.argsort(rule[: len(pool)]) for rule in rules], axis=1).ravel()
    return answers


def trial(config: dict) -> dict:
    began, job = time.time(), json.loads(Path(config["job"]).read_text())
    cell, habits = job["cells"][config["cell"]], Habits(**job["habits"])
    torch.manual_seed(0)
    np.random.seed(0)
    torch.backends.cudnn.benchmark = habits.expert
    parts = {
        name: [(job["paths"][at], job["labels"][at], False) for at in frames]
        for name, frames in cell["parts"].items()
    }
    answers = learn_actively(cell, parts, habits) if cell["budgets"] else [fine_tune(cell, parts, habits)]
    scores = [
        geometric_mean_score(labels_of(parts["test"]), (answer > 0.5).astype(int)) for answer in answers
    ]
    return {"g_mean_sum": sum(scores), "fits": len(scores), "began": began, "ended": time.time()}


def main(path: Path) -> None:
    job = json.loads(path.read_text())
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    # The product's start-up, for its privacy alone: Tune's own settings go back to their defaults.
    with ray_session(None, job["cpus"], job["gpus"]):
        for name in [name for name in os.environ if name.startswith("TUNE_")]:
            del os.environ[name]
        from ray import tune
        from ray.air.integrations.mlflow import MLflowLoggerCallback

        results = tune.Tuner(
            tune.with_resources(trial, job["each"]),
            param_space={"job": str(path), "cell": tune.grid_search(list(range(len(job["cells"]))))},
            tune_config=tune.TuneConfig(reuse_actors=job["habits"]["expert"]),
            run_config=tune.RunConfig(
                storage_path=str(path.parent),
                callbacks=[
                    MLflowLoggerCallback(f"sqlite:///{path.parent}/mlflow.db", experiment_name="baseline")
                ],
            ),
        ).fit()
    if results.errors:
        raise results.errors[0]
    table = results.get_dataframe()
    summary = {
        "g_mean": table.g_mean_sum.sum() / table.fits.sum(),
        "span": table.ended.max() - table.began.min(),
    }
    path.with_name("summary.json").write_text(json.dumps(summary))


if __name__ == "__main__":
    # Through the module, since Ray cannot pickle this script's functions by value.
    import baseline

    baseline.main(Path(sys.argv[1]))
