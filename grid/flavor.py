"""The saved detector as an MLflow model. `mlflow.pyfunc.load_model` calls `_load_pyfunc` here."""

import os
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ..analysis.metrics import probabilities
from ..imagesets.atomic import PARTIAL
from ..imagesets.options import InputError
from ..imagesets.walk import find_media
from ..trainers import saved
from ..trainers.card import Card
from ..trainers.detector import RATE, Detector, parse_rate
from .store import Weights
from .tracking import PRIVATE

_REQUIRED = ("skewgrid", "torch", "timm", "scikit-learn", "skops")
_CONFIG = {"rate": RATE, "device": "auto"}


def save_model(path: Path, card: Card, weights: Weights, frozen: list[Path | None]) -> None:
    """The folder is whole or absent."""
    # MLflow would copy the uv.lock and pyproject.toml of whatever folder the user is in.
    os.environ.update(PRIVATE | {"MLFLOW_UV_AUTO_DETECT": "false"} | dict(os.environ))
    import mlflow.pyfunc

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL, ".", path.parent) as scratch:
        data, model = Path(scratch) / saved.FOLDER, Path(scratch) / "model"
        saved.save(data, card, weights, frozen)
        mlflow.pyfunc.save_model(
            str(model),
            loader_module=__name__,
            data_path=str(data),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIRED],
            model_config=_CONFIG,
            metadata=card.model_dump(mode="json", include={"format", "class_names", "threshold", "view"}),
        )
        model.rename(path)


def _load_pyfunc(data_path: str, model_config: Mapping[str, Any] = _CONFIG) -> "Pyfunc":
    return Pyfunc(saved.load(data_path, model_config["device"]), parse_rate(model_config["rate"]))


class Pyfunc:
    def __init__(self, detector: Detector, rate: float | None) -> None:
        self._detector, self._rate = detector, rate

    def predict(self, data: Any) -> pd.DataFrame:
        """A row for each frame, from paths (a list, or a table's column `path`) or from pixels."""
        if isinstance(data, pd.DataFrame | Mapping):
            if "path" not in data:
                raise InputError("a table needs the column `path`")
            data = data["path"]
        data = np.atleast_1d(data)
        if not data.size:
            raise InputError("there is nothing to score")
        table = self._files(data) if data.dtype.kind in "OU" else self._pixels(data)
        card = self._detector.card
        return table.assign(label=np.take(card.class_names, table["probability"].to_numpy() > card.threshold))

    def _files(self, paths: np.ndarray) -> pd.DataFrame:
        files = [file for path in paths.ravel() for file in find_media([Path(path)])]
        columns: dict[str, list] = {"path": [], "time": [], "probability": []}
        for one in self._detector.score(files, self._rate):
            if one.problem:
                raise InputError(f"{one.path}: {one.problem}")
            columns["path"] += [str(one.path)] * len(one.times)
            columns["time"] += one.times.tolist()
            columns["probability"] += probabilities(one.logits).tolist()
        return pd.DataFrame(columns)

    def _pixels(self, pixels: np.ndarray) -> pd.DataFrame:
        detector, side = self._detector, self._detector.card.side
        shape = "clips × frames" if detector.sees_clips else "frames"
        if pixels.ndim != 4 + detector.sees_clips or pixels.shape[-1] not in (1, 3):
            raise InputError(f"pixels are {shape} × height × width × 1 or 3 channels, got {pixels.shape}")
        if pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 255:
            raise InputError("pixels are whole numbers from 0 to 255")
        frames = pixels.astype(np.uint8).reshape(-1, *pixels.shape[-3:])
        if frames.shape[1:3] != (side, side):
            if detector.view.motion:
                raise InputError(f"give paths, or pixels in the {detector.view.name} view at {side} × {side}")
            pictures = (Image.fromarray(np.broadcast_to(one, (*one.shape[:2], 3))) for one in frames)
            frames = np.array([one.resize((side, side), Image.Resampling.BILINEAR) for one in pictures])
        each = len(frames) // len(pixels)
        logits = detector.logits(frames, np.arange(len(frames)) // each)
        return pd.DataFrame({"probability": probabilities(logits[::each])})
