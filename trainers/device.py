"""What this machine computes with."""

import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import nn

from ..imagesets.options import InputError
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


def local_device(wanted: str) -> DeviceKind:
    if wanted not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device is auto, cpu or cuda, got {wanted}")
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("the device is cuda, and PyTorch finds no GPU here")
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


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
