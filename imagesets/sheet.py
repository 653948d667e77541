"""Many frames on one picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .atomic import atomic
from .options import InputError

_CAPTION = 16
_GAP = 4


def contact_sheet(
    images: Sequence[np.ndarray] | np.ndarray,
    captions: Sequence[str],
    path: Path,
    columns: int = 8,
    side: int = 144,
) -> None:
    """Write H × W × C uint8 images in rows, each above its caption, in the format of the path's suffix."""
    from PIL import Image, ImageDraw

    form = Image.registered_extensions().get(path.suffix.lower())
    if form not in Image.SAVE:
        raise InputError(f"a contact sheet is a picture such as sheet.png, got {path}")
    width, height = side + _GAP, side + _CAPTION + _GAP
    rows = -(-len(images) // columns)
    sheet = Image.new("RGB", (_GAP + width * min(columns, len(images)), _GAP + height * rows), "white")
    draw = ImageDraw.Draw(sheet)
    for number, (image, caption) in enumerate(zip(images, captions, strict=True)):
        left, top = _GAP + width * (number % columns), _GAP + height * (number // columns)
        picture = Image.fromarray(np.asarray(image[..., 0] if image.shape[-1] == 1 else image))
        sheet.paste(picture.resize((side, side)), (left, top))
        caption = " ".join(caption.encode(errors="replace").decode().split())
        while draw.textlength(caption) > side:
            middle = len(caption) // 2
            caption = f"{caption[: middle - 1]}…{caption[middle + 1 :]}"
        draw.text((left, top + side + 1), caption, fill="black")
    with atomic(path) as temporary:
        sheet.save(temporary, form)
