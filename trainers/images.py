"""Rows to images, in batches and on the device."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..imagesets.imageset import Pixels
from .rows import Rows

_UPLOAD_BYTES = 2**27


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued there."""
    tensor = torch.from_numpy(np.require(array, requirements=("C", "W")))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def resize(images: Tensor, size: int) -> Tensor:
    if images.shape[-1] == size:
        return images
    return F.interpolate(images, (size, size), mode="bilinear", antialias=size < images.shape[-1])


def to_uint8(images: Tensor) -> np.ndarray:
    return images.round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()


def _to_float(images: Tensor) -> Tensor:
    return images.permute(0, 3, 1, 2).float()


class Source:
    """One view's frames, kept on the device or read from the memory map batch by batch."""

    def __init__(self, array: np.ndarray, motion: bool, device: torch.device, resident: bool = False) -> None:
        self.array, self.motion, self.device = array, motion, device
        self.size, self.channels = array.shape[2:]
        self._resident = torch.empty(array.shape, dtype=torch.uint8, device=device) if resident else None
        if self._resident is not None:
            block = max(1, _UPLOAD_BYTES // array[0].nbytes)
            for start in range(0, len(array), block):
                self._resident[start : start + block] = upload(array[start : start + block], device)

    @classmethod
    def open(cls, pixels: Pixels, device: torch.device, stream: bool = False) -> "Source":
        array = pixels.open()
        # A quarter of what is free leaves room for the models of the trials that share the card.
        fits = device.type == "cuda" and array.nbytes < torch.cuda.mem_get_info(device)[0] / 4
        return cls(array, pixels.motion, device, resident=fits and not stream)

    def take(self, frames: np.ndarray) -> Tensor:
        """uint8, N × H × W × C."""
        if self._resident is not None:
            return self._resident[upload(frames, self.device)]
        return upload(self.array[frames], self.device)

    def render(self, rows: Rows) -> Tensor:
        """Float images from 0 to 255, N × C × H × W at the cached size."""
        images = _to_float(self.take(np.maximum(rows.first, 0)))
        made = np.flatnonzero(rows.first < 0)
        if len(made) and rows.generated is not None:
            small = upload(rows.generated[-1 - rows.first[made]], self.device)
            images[upload(made, self.device)] = resize(_to_float(small), self.size)
        blended = np.flatnonzero(rows.blend)
        if len(blended):
            where = upload(blended, self.device)
            weight = upload(rows.blend[blended], self.device).view(-1, 1, 1, 1)
            images[where] = images[where].lerp_(_to_float(self.take(rows.second[blended])), weight)
        return self.transform(images, rows.transform)

    def transform(self, images: Tensor, transforms: np.ndarray) -> Tensor:
        changed = np.flatnonzero(transforms.any(axis=1))
        if not len(changed):
            return images
        if len(changed) == len(images):
            return self._recolour(self._warp(images, transforms), transforms)
        where = upload(changed, self.device)
        images[where] = self.transform(images[where], transforms[changed])
        return images

    def _warp(self, images: Tensor, transforms: np.ndarray) -> Tensor:
        angle = np.deg2rad(transforms[:, 0])
        across = (1 - 2 * transforms[:, 3]) / (1 + transforms[:, 1])
        down = 1 / (1 + transforms[:, 2])
        cos, sin, zero = np.cos(angle), np.sin(angle), np.zeros_like(angle)
        theta = np.stack([cos * across, -sin * across, zero, sin * down, cos * down, zero], axis=1)
        # Under a caller's autocast the grid would be bf16, whose jagged edges would mark the minority.
        with torch.autocast(self.device.type, enabled=False):
            grid = F.affine_grid(upload(theta, self.device).view(-1, 2, 3), list(images.shape), False)
        # Black corners would mark an image as augmented, and so as minority.
        return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)

    def _recolour(self, images: Tensor, transforms: np.ndarray) -> Tensor:
        brightness, contrast, saturation = upload(1 + transforms[:, 4:].T, self.device).view(3, -1, 1, 1, 1)
        if self.motion:
            # Light scales a difference, and 128 must still mean that nothing moved.
            return images.sub_(128).mul_(brightness * contrast).add_(128).clamp_(0, 255)
        images = images.mul_(brightness)
        if transforms[:, 5].any():
            images = images.mean((1, 2, 3), keepdim=True).lerp(images, contrast)
        if transforms[:, 6].any():
            images = images.mean(1, keepdim=True).lerp(images, saturation)
        return images.clamp_(0, 255)
