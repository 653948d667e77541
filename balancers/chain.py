from ..trainers.rows import Rows, Skip
from .base import Balancer, Cleaner, Context

_ORDER: dict[str, int] = {"oversampler": 0, "undersampler": 0, "cleaner": 1, "loss": 2}


def apply(balancer: Balancer, rows: Rows, context: Context) -> Rows:
    """A method that loses a class is still fitted: leaving out its worst results would flatter it."""
    if not rows.counts.all():
        return rows
    balanced = balancer.balance(rows, context)
    if not isinstance(balanced, Rows):
        raise TypeError(f"{balancer.name} must return Rows, not {type(balanced).__name__}")
    if not len(balanced):
        raise Skip(f"{balancer.name} removed every image")
    if not balanced.counts.all() and len(balancer.links) == 1:
        return balanced.noting(f"{balancer.name} removed every image of one class")
    return balanced


class Chain(Balancer):
    """An oversampler, then a cleaner, then at most one loss; any of them may be left out."""

    name = "chain"

    parts: tuple[Balancer, ...]

    @classmethod
    def of(cls, parts: list[Balancer]) -> "Chain":
        roles = [part.role for part in parts]
        places = [_ORDER.get(role, -1) for role in roles]
        if -1 in places or places != sorted(set(places)) or roles[:2] == ["undersampler", "cleaner"]:
            given = ", then ".join(f"{part.name} ({part.role})" for part in parts)
            raise ValueError(f"a chain is an oversampler, then a cleaner, then at most one loss; got {given}")
        return cls(parts=tuple(parts))

    @property
    def label(self) -> str:
        return "+".join(part.label for part in self.parts)

    @property
    def links(self) -> tuple[Balancer, ...]:
        first, *rest = self.parts
        return first, *(part.after_oversampler() if isinstance(part, Cleaner) else part for part in rest)

    def balance(self, rows: Rows, context: Context) -> Rows:
        for link in self.links:
            rows = apply(link, rows, context)
        return rows
