"""What a worker keeps warm between trials: frames on the device, networks and their steps."""

import gc
import os
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor, nn

from ..imagesets.imageset import Pixels
from .backbones import Backbone
from .cpu_kernels import keep_freed_memory
from .device import Compute
from .images import Source
from .networks import Design, build, extractor, fresh_head
from .options import Training
from .rows import Rows
from .step import Step

# Pixels in one batch of inference: a CPU is quickest while the maps stay in its cache.
_INFERENCE_PIXELS = {"cpu": 8 * 224**2, "cuda": 128 * 224**2}


class Workbench:
    def __init__(self, compute: Compute, heartbeat: Callable[[], None] = lambda: None) -> None:
        """`heartbeat` is called whenever work advances, so that a hang can be told from a long job."""
        self.compute, self.heartbeat = compute, heartbeat
        self.device = torch.device(compute.device)
        self._stream = False
        self._sources: LRUCache[Pixels, Source] = LRUCache(2)
        self._steps: LRUCache[tuple, tuple[Step, dict[str, Tensor]]] = LRUCache(3)
        self._frozen: LRUCache[Backbone, nn.Module] = LRUCache(8)
        torch.set_num_threads(compute.threads)
        if compute.device == "cpu":
            keep_freed_memory()
        else:
            torch.backends.cudnn.benchmark = not compute.deterministic
            if compute.deterministic:
                os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
                torch.use_deterministic_algorithms(True)

    def make_room(self) -> None:
        """After running out of memory: drop all that is warm, and stream frames from now on."""
        self._stream = True
        for cache in (self._sources, self._steps, self._frozen):
            cache.clear()
        gc.collect()
        torch.cuda.empty_cache()

    def source(self, pixels: Pixels) -> Source:
        if pixels not in self._sources:
            self._sources[pixels] = Source.open(pixels, self.device, self._stream)
        return self._sources[pixels]

    def frozen(self, backbone: Backbone) -> nn.Module:
        if backbone not in self._frozen:
            self._frozen[backbone] = extractor(backbone).eval()
            self.compute.place(self._frozen[backbone])
        return self._frozen[backbone]

    def step(self, design: Design, training: Training, seed: int, start: Mapping[str, Tensor] | None) -> Step:
        """The warm step for this design, at `start` or else at the seed's initial weights."""
        key = (design, training.batch_size, training.weight_decay)
        if key not in self._steps:
            step = Step(build(design, seed), self.compute, training.batch_size, training.weight_decay)
            self._steps[key] = (
                step,
                {name: value.clone() for name, value in step.network.state_dict().items()},
            )
        step, initial = self._steps[key]
        pretrained = design.backbone and design.backbone.digest and not design.hidden
        step.reset(start or (initial if pretrained else build(design, seed).state_dict()))
        if start is None:
            step.network.head.load_state_dict(fresh_head(step.network.head.in_features, seed))
        return step

    def batches(self, source: Source, rows: Rows, size: int, multiple: int = 1) -> Iterator[Tensor]:
        """The rows' images, in batches that suit inference at `size` px."""
        count = max(1, min(1024, _INFERENCE_PIXELS[self.compute.device] // size**2) // multiple) * multiple
        for start in range(0, len(rows), count):
            self.heartbeat()
            yield source.render(rows[start : start + count])

    @torch.no_grad()
    def embed(
        self, backbone: Backbone, source: Source, rows: Rows, known: np.ndarray | None = None
    ) -> np.ndarray:
        """Frozen features of the rows. `known` holds those of the cached frames."""
        features = np.empty((len(rows), backbone.width), np.float32)
        missing = np.ones(len(rows), bool) if known is None else ~rows.real
        if known is not None:
            features[~missing] = known[rows.first[~missing]]
        if missing.any():
            model = self.frozen(backbone)
            with self.compute.autocast():
                parts = [model(images) for images in self.batches(source, rows[missing], backbone.size)]
            features[missing] = torch.cat(parts).float().cpu().numpy()
        return features
