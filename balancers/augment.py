from dataclasses import replace

from pydantic import Field

from ..trainers.options import Augmentation, Strength
from ..trainers.rows import Rows
from .base import Balancer, Context
from .ros import minority_copies


class Augment(Balancer, Augmentation):
    """Fills the shortfall with minority images, each under a random transform of its own."""

    name = "augment"
    quick = True
    whole_clips = True

    rotation: float = Field(default=20, ge=0, le=180)
    scale: Strength = 0.1
    horizontal_scale: Strength = 0
    contrast: Strength = 0.2
    saturation: Strength = 0.2

    def balance(self, rows: Rows, context: Context) -> Rows:
        copies = minority_copies(rows, context.random)
        return rows + replace(copies, transform=self.draw(context.random, len(copies)))
