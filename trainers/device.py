"""What this machine computes with."""

import gc
import platform
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn

from .cpu_kernels import adapt
from .options import Precision

DeviceKind = Literal["cpu", "cuda"]
_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


@dataclass(frozen=True)
class Compute:
    """The settings that change rounding, and so belong in every key."""

    device: DeviceKind = "cpu"
    precision: Precision = "fp32"
    threads: int = 1
    deterministic: bool = False

    def autocast(self) -> torch.autocast:
        # The cache of cast weights must not outlive a captured graph's memory.
        return torch.autocast(
            self.device, _DTYPES[self.precision], self.precision != "fp32", self.device == "cpu"
        )

    def place(self, module: nn.Module) -> None:
        for weight in module.to(self.device).parameters():
            if weight.ndim == 4:
                weight.data = weight.data.to(memory_format=torch.channels_last)
        if self.device == "cpu":
            adapt(module)

    @property
    def captures(self) -> bool:
        """fp16 runs eagerly, because its loss scaler cannot be reset in place between trials."""
        return self.device == "cuda" and self.precision != "fp16"


def best_precision(device: DeviceKind) -> Precision:
    """The quickest precision that the hardware has natively; emulated bf16 is slower than fp32."""
    if device == "cuda":
        major, _ = torch.cuda.get_device_capability()
        return "bf16" if major >= 8 else "fp16" if major >= 7 else "fp32"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def hardware_name(device: DeviceKind) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


class Captured:
    """A function of fixed-shape CUDA tensors that replays as one graph after its first few calls.

    The calls before the capture are real steps, so nothing has to be undone afterwards.
    """

    _EAGER_CALLS = 3

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._calls, self._capturable = function, 0, True
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        if self._calls < self._EAGER_CALLS:
            return self._warm_up(inputs)
        if not self._capturable:
            return self._function(*inputs)
        graph = self._graph = self._graph or self._capture(inputs)
        for static, tensor in zip(self._inputs, inputs, strict=True):
            static.copy_(tensor)
        graph.replay()
        return self._output

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> Tensor:
        """Also finds out whether the function waits for the device, which a capture cannot hold."""
        self._calls += 1
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), warnings.catch_warnings(record=True, action="always") as seen:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                output = self._function(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.current_stream().wait_stream(self._stream)
        self._capturable = not any("called a synchronizing" in str(one.message) for one in seen or ())
        return output

    def _capture(self, inputs: tuple[Tensor, ...]) -> torch.cuda.CUDAGraph:
        self._inputs, graph = [tensor.clone() for tensor in inputs], torch.cuda.CUDAGraph()
        # Collecting an old graph in the middle of this capture would invalidate it.
        gc.collect()
        gc.disable()
        try:
            # The outer block restores the stream even if the capture fails.
            with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, stream=self._stream):
                self._output = self._function(*self._inputs)
        finally:
            gc.enable()
        return graph
