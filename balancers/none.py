from ..trainers.rows import Rows
from .base import Balancer, Context


class NoBalancer(Balancer):
    """The control."""

    name = "none"
    role = "none"
    quick = True
    whole_clips = True

    def balance(self, rows: Rows, context: Context) -> Rows:
        return rows
