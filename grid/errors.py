"""How a stage, or a whole launch, ends badly."""

import traceback


class StageFailed(Exception):
    def __init__(self, reason: str, trace: str = "") -> None:
        super().__init__(reason, trace)
        self.reason, self.trace = reason, trace or reason

    @classmethod
    def of(cls, error: BaseException) -> "StageFailed":
        if isinstance(error, StageFailed):
            return error
        return cls(
            f"{type(error).__name__}: {error}".partition("\n")[0], "".join(traceback.format_exception(error))
        )


class OutOfMemory(StageFailed):
    """The GPU had no room. Whether that is final depends on who shares it."""


class LaunchFailed(Exception):
    """The launch cannot go on. No cell is to blame, so none is marked as failed."""


class Pruned(Exception):
    """A search's proposal fell below its floor."""
