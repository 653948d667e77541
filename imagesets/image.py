"""Reading an image with Pillow."""

import warnings

import numpy as np
from PIL import Image, ImageOps

from .shot import MAX_PIXELS, Facts, TooLargeError

_DRAFT = 448
"""A large JPEG is decoded at a fraction of its size, but no smaller than this."""


def _open(location: str) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(location)
    except Image.DecompressionBombError:
        raise TooLargeError from None
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise TooLargeError
    return image


def image_facts(location: str) -> Facts:
    with _open(location) as image:
        return Facts(image.width, image.height, grey=_is_grey(image))


def _is_grey(image: Image.Image) -> bool:
    return image.mode != "P" and Image.getmodebase(image.mode) == "L"


class ImageShot:
    time = 0.0

    def __init__(self, location: str, side: int) -> None:
        with _open(location) as image:
            image.draft(None, (max(side, _DRAFT), max(side, _DRAFT)))
            self._image = _eight_bit(ImageOps.exif_transpose(image))

    def colour(self, side: int) -> np.ndarray:
        return np.asarray(self._image.resize((side, side), Image.Resampling.BILINEAR).convert("RGB"))

    def grey(self, side: int) -> np.ndarray:
        return np.asarray(self._image.convert("L").resize((side, side), Image.Resampling.BILINEAR))


def _eight_bit(image: Image.Image) -> Image.Image:
    mode = "L" if _is_grey(image) else "RGB"
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit picture white.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = 65535 if image.mode != "F" else next((top for top in (1, 255) if values.max() <= top), 65535)
        return Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
