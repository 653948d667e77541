"""Detours around the CPU kernels that profiles show to be slow. None changes what a network computes."""

import ctypes
import platform

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


class _Conv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        rows, columns = self.kernel_size
        centred = self.padding == (rows // 2, columns // 2) and rows % 2 == columns % 2 == 1
        if input.shape[-2:] == (1, 1) and centred and self.groups == 1:
            # On a map of one pixel, all but the kernel's centre meets padding.
            # Indexed channels-last, so that the gradient needs no transposing.
            centre = self.weight.permute(0, 2, 3, 1)[:, rows // 2, columns // 2]
            return F.linear(input.flatten(1), centre, self.bias)[..., None, None]
        awkward = self.groups > 1 and (self.stride != (1, 1) or input.shape[-1] <= columns)
        if self.training and awkward and torch.is_autocast_enabled("cpu"):
            # oneDNN has no quick bf16 backward pass for these; it took half of a MobileNetV2 step.
            with torch.autocast("cpu", enabled=False):
                return super().forward(input.float()).to(torch.get_autocast_dtype("cpu"))
        return super().forward(input)


def adapt(network: nn.Module) -> None:
    for module in network.modules():
        if type(module) is nn.Conv2d and module.padding_mode == "zeros" and module.dilation == (1, 1):
            module.__class__ = _Conv2d
        elif hasattr(module, "fused_attn"):
            # The fused kernel's bf16 backward pass took 40% of a ViT step.
            module.fused_attn = False  # pyright: ignore[reportArgumentType]


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, so every step would fault its activations in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
