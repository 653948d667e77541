"""Running one stage, wherever that happens, and what comes back."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from safetensors.numpy import save

from ..trainers.rows import Skip
from ..trainers.workbench import Workbench
from .errors import OutOfMemory, Pruned, StageFailed
from .stages import Stage
from .store import encode


# Tune formats every result for its debug log, which for weights would hold up its loop for seconds.
@dataclass(frozen=True, repr=False)
class Finished:
    value: bytes
    seconds: float
    weights: bytes | None = None
    contender: tuple[float, bytes] | None = None


Reply = Finished | Skip | Pruned | StageFailed


def execute(stage: Stage, key: str, bench: Workbench) -> Reply:
    began = time.perf_counter()
    try:
        output = stage.run(bench)
        seconds = time.perf_counter() - began - output.uncounted
        contender = None
        if output.contender:
            score, weights = output.contender
            contender = score, save(dict(weights), {"fit": key, "score": repr(score)})
        return Finished(
            encode(output.value, seconds),
            seconds,
            save(dict(output.weights)) if output.weights else None,
            contender,
        )
    except (Skip, Pruned) as error:
        return error.with_traceback(None)
    except torch.OutOfMemoryError as error:
        return OutOfMemory(
            "the GPU ran out of memory; lower training.batch_size or frames.size", StageFailed.of(error).trace
        )
    except Exception as error:
        return StageFailed.of(error)


class Executor(Protocol):
    async def run(self, stage: Callable[[], Stage], key: str, priority: tuple) -> Reply:
        """`stage` is called when a worker is free, so that it can carry the latest score to beat."""
        ...
