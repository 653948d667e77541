"""Where trials get their stages: from the study folder if they have run, else from a worker, once."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ..imagesets.keys import content_key
from .fit_stage import Fit
from .folder import Folder
from .jobs import Executor, Finished
from .plan import Plan
from .stages import VERSION, Stage
from .store import Stored, metadata, write

T = TypeVar("T")


class Lab:
    def __init__(self, plan: Plan, folder: Folder, executor: Executor) -> None:
        self.plan, self.folder, self._executor = plan, folder, executor
        self.ran: Counter[str] = Counter()
        """The stages that this launch ran, by kind."""
        self._tasks: dict[Hashable, asyncio.Task] = {}
        self._waves: dict[Hashable, int] = {}
        self._best: dict[Path, float] = {}

    async def once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """All who ask for one key share one result, or one error."""
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(work())
        return await asyncio.shield(self._tasks[key])

    def key_of(self, stage: Stage) -> str:
        return content_key(type(stage).__name__, VERSION, self.plan.compute, stage)

    async def get(self, stage: Stage[T], best: Path | None = None) -> Stored[T]:
        """`best` is the file that keeps the weights of the best among the fits that name it."""
        key = self.key_of(stage)
        # A fit that may be pruned cannot stand in for one that must finish.
        return await self.once((key, getattr(stage, "floor", ())), lambda: self._get(stage, key, best))

    async def _get(self, stage: Stage[T], key: str, best: Path | None) -> Stored[T]:
        path = self.folder.stages / type(stage).__name__.lower() / f"{key}.safetensors"
        weights = path.with_suffix(".weights.safetensors")
        if not path.exists():
            latest = (
                (lambda: replace(stage, to_beat=self._to_beat(best)))
                if best and isinstance(stage, Fit)
                else lambda: stage
            )
            reply = await self._executor.run(latest, key, self._priority(stage))
            if not isinstance(reply, Finished):
                raise reply
            # The value comes last, so that a stage is whole once that file exists.
            if reply.weights:
                write(weights, reply.weights)
            if best and reply.contender and reply.contender[0] > self._to_beat(best):
                write(best, reply.contender[1])
                self._best[best] = reply.contender[0]
            write(path, reply.value)
            self.ran[type(stage).__name__.lower()] += 1
        seconds = float(metadata(path)["seconds"])
        return Stored(key, stage.output, path, weights if weights.exists() else None, seconds)

    def _to_beat(self, best: Path) -> float:
        if best not in self._best:
            self._best[best] = float(metadata(best)["score"]) if best.exists() else -1.0
        return self._best[best]

    def _priority(self, stage: Stage) -> tuple:
        """What others wait for, then one data set and network at a time, the longest fit first."""
        if not isinstance(stage, Fit) or stage.is_base:
            return (-1, 0)
        wave = self._waves.setdefault((stage.task.pixels, stage.task.blueprint), len(self._waves))
        return (wave, -len(stage.task.rows))
