"""timm models by name, with their weights fetched once and kept as a file that workers can be sent."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from ..imagesets.atomic import atomic
from ..imagesets.keys import content_key
from ..imagesets.options import InputError, unknown


@dataclass(frozen=True)
class Wanted:
    """A backbone as a study file asks for it."""

    name: str
    pretrained: bool = True
    weights: str | None = None
    last_layer: bool = False
    """Keep the model's own classifier, whose outputs are then the features."""


@dataclass(frozen=True)
class Backbone:
    name: str
    size: int
    last_layer: bool
    fixed_size: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]
    width: int
    """The number of features."""
    digest: str | None
    """Of the weights; None where they are random."""
    path: Path | None = field(default=None, compare=False)

    def build(self, seed: int = 0) -> nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            model = _create(self.name, self.size, self.fixed_size, self.last_layer)
        if self.path:
            model.load_state_dict(load_file(self.path))
        return model


def _create(name: str, size: int, fixed_size: bool, last_layer: bool, **options: Any) -> nn.Module:
    import timm

    if fixed_size:
        options["img_size"] = size
    if not last_layer:
        options["num_classes"] = 0
    return timm.create_model(name, **options)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def fetch(wanted: Wanted, size: int, cache: Path, others: tuple[str, ...] = ()) -> Backbone:
    """Check a backbone and get its weights. Later calls read the answer without importing timm.

    `others` are further names to suggest for a misspelt one.
    """
    if wanted.weights and not Path(wanted.weights).is_file():
        raise InputError(f"the weights file {wanted.weights} does not exist")
    given = wanted.weights and _digest(Path(wanted.weights))
    facts = cache / "backbones" / f"{content_key(replace(wanted, weights=given), size, version('timm'))}.json"
    if facts.exists():
        known = json.loads(facts.read_text())
        path = facts.with_name(f"{known['digest']}.safetensors") if known["digest"] else None
        if path is None or path.exists():
            return Backbone(
                **known | {"mean": tuple(known["mean"]), "std": tuple(known["std"]), "path": path}
            )
    backbone = _prepare(wanted, size, facts.parent, others)
    with atomic(facts) as partial:
        partial.write_text(json.dumps(asdict(backbone) | {"path": None}))
    return backbone


def _prepare(wanted: Wanted, size: int, folder: Path, others: tuple[str, ...]) -> Backbone:
    import timm

    name = wanted.name
    if not timm.is_model(name):
        raise InputError(unknown("architecture", name, [*timm.list_models(), *others]))
    try:
        config = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_pretrained(name.split(".")[0] + ".*")
        raise InputError(unknown("architecture", name, tagged)) from None
    pretrained = wanted.pretrained or bool(wanted.weights)
    overlay = (
        {"file": wanted.weights, "custom_load": wanted.weights.endswith(".npz")} if wanted.weights else None
    )
    shape = (name, size, config.fixed_input_size, wanted.last_layer)
    try:
        with torch.no_grad():
            width = _create(*shape).eval()(torch.zeros(1, 3, size, size)).shape[1]
    except Exception as error:
        raise InputError(f"{name} cannot take images of {size} px; change frames.size ({error})") from error
    backbone = Backbone(name, size, wanted.last_layer, shape[2], config.mean, config.std, width, None)
    if not pretrained:
        return backbone
    try:
        model = _create(*shape, pretrained=True, pretrained_cfg_overlay=overlay)
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        if wanted.weights:
            raise InputError(f"{wanted.weights} does not hold weights for {name} ({cause})") from error
        raise InputError(
            f"the pretrained weights of {name} could not be downloaded ({cause}). Give a local file, as in "
            f"`{{{name}: {{weights: model.safetensors}}}}`, or train from random weights with "
            f"`{{{name}: {{pretrained: false}}}}`."
        ) from error
    state = {key: value.contiguous().clone() for key, value in model.state_dict().items()}
    digest = content_key({key: value.numpy() for key, value in state.items()})
    path = folder / f"{digest}.safetensors"
    with atomic(path) as partial:
        save_file(state, partial)
    return replace(backbone, digest=digest, path=path)
