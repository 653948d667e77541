"""Detours around the CPU kernels that profiles show to be slow. None changes what a network computes."""

import ctypes
import platform
from functools import cache
from types import MethodType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_QUICK_COLUMNS = 3
"""The widest depthwise kernel for which oneDNN has a quick weight gradient."""


@cache
@torch.inference_mode(False)
def _taps(side: int, kernel: int, stride: int, dtype: torch.dtype) -> Tensor:
    """Zeros and ones that pick, for each output pixel and kernel entry, a pixel of the map."""
    pixels = torch.eye(side * side).view(-1, 1, side, side)
    return F.unfold(pixels, kernel, 1, kernel // 2, stride).permute(2, 1, 0).flatten(0, 1).to(dtype)


def as_product(maps: Tensor, weight: Tensor, bias: Tensor | None, stride: int) -> Tensor:
    """On small maps, oneDNN spends longer reordering a convolution's weights than using them."""
    side, kernel = maps.shape[-1], weight.shape[-1]
    # Channels last, so that neither the weights nor their gradient need transposing.
    patches, weight = maps.permute(0, 2, 3, 1), weight.permute(0, 2, 3, 1)
    if side == 1:
        weight = weight[:, kernel // 2, kernel // 2]  # The rest meets only padding.
    elif kernel == 1:
        patches = patches[:, ::stride, ::stride]
    else:
        picked = _taps(side, kernel, stride, maps.dtype) @ patches.flatten(1, 2)
        patches = picked.view(len(maps), out := (side - 1) // stride + 1, out, -1)
    return F.linear(patches, weight.flatten(1), bias).permute(0, 3, 1, 2)


class Depthwise(torch.autograd.Function):
    """The backward pass from the few shapes that oneDNN is quick at. Others are tens of times slower."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(maps, weight)
        ctx.stride = stride
        return F.conv2d(maps, weight, None, stride, weight.shape[-1] // 2, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (maps, weight), stride, (gradient,) = ctx.saved_tensors, ctx.stride, gradients
        gradient = spread = gradient.contiguous(memory_format=torch.channels_last)
        kernel, half, channels = weight.shape[-1], weight.shape[-1] // 2, len(weight)
        if stride > 1:
            spread = torch.zeros_like(maps, memory_format=torch.channels_last)
            spread[..., ::stride, ::stride] = gradient
        for_maps = F.conv2d(spread, weight.flip(2, 3), None, 1, half, 1, channels)

        def for_weights(seen: Tensor, width: int, padding: int) -> Tensor:
            shape = (channels, 1, kernel, width)
            return conv2d_weight(seen, shape, gradient, stride, padding, 1, channels)

        if kernel <= _QUICK_COLUMNS < maps.shape[-1]:
            return for_maps, for_weights(maps, kernel, half), None
        strips, padded = [], F.pad(maps, (half,) * 4)
        for first in range(0, kernel, _QUICK_COLUMNS):
            width = min(_QUICK_COLUMNS, kernel - first)
            seen = padded.narrow(3, first, maps.shape[-1] + width - 1)
            strips.append(for_weights(seen, width, 0))
        return for_maps, torch.cat(strips, 3), None


class _Conv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        kernel, stride, (rows, columns) = self.kernel_size[0], self.stride[0], input.shape[-2:]
        # In fp32, matrix products go through MKL, which can be slower than the convolution.
        halved = torch.is_autocast_enabled("cpu")
        small = rows == 1 or (halved and 16 * rows * columns <= self.out_channels)
        if self.groups == 1 and rows == columns and small:
            return as_product(input, self.weight, self.bias, stride)
        depthwise = self.groups == self.in_channels == self.out_channels > 1
        slow = stride > 1 or kernel > _QUICK_COLUMNS or columns <= kernel
        if depthwise and slow and halved and torch.is_grad_enabled():
            dtype = torch.get_autocast_dtype("cpu")
            maps: Any = Depthwise.apply(input.to(dtype), self.weight.to(dtype), stride)
            return maps if self.bias is None else maps + self.bias.to(dtype)[:, None, None]
        return super().forward(input)


def _excite(block: Any, maps: Tensor) -> Tensor:
    """timm's squeeze-and-excitation with a sum, since a mean's gradient is not channels-last."""
    means = maps.sum((2, 3), keepdim=True) / maps.shape[2:].numel()
    return maps * block.gate(block.conv_expand(block.act1(block.conv_reduce(means))))


def _is_plain(conv: nn.Conv2d) -> bool:
    """Square and centred, as nearly all are."""
    kernel, stride = conv.kernel_size[0], conv.stride[0]
    shape = (conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.padding_mode)
    return kernel % 2 == 1 and shape == ((kernel,) * 2, (stride,) * 2, (kernel // 2,) * 2, (1, 1), "zeros")


def adapt(network: nn.Module) -> None:
    for module in network.modules():
        if type(module) is nn.Conv2d and _is_plain(module):
            module.__class__ = _Conv2d
        elif type(module).__name__ == "SqueezeExcite" and hasattr(module, "conv_expand"):
            module.forward = MethodType(_excite, module)
        elif hasattr(module, "fused_attn"):
            # The fused kernel's bf16 backward pass took 40% of a ViT step.
            module.fused_attn = False  # pyright: ignore[reportArgumentType]


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, so every step would fault its activations in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
