"""Which stage goes to which worker, and what happens when a worker is lost or runs out of memory.

A trial gets its stage when its actor is ready, not when Tune creates it. So no stage waits behind an actor
that is still starting, and an actor stays warm while the next stage's inputs are being made.
"""

import heapq
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any

from .errors import LaunchFailed, OutOfMemory, StageFailed

if TYPE_CHECKING:
    from .jobs import Reply
    from .stages import Stage

_DEATHS, _LOSSES = 3, 12
"""How often a stage may end its worker, and how often it may be lost for any cause."""
_FAILED_STARTS, _BURST_SECONDS, _IDLE_SECONDS = 5, 2, 60


@dataclass(frozen=True)
class Seat:
    """Where a worker is. Workers with equal seats share a GPU, if the seat has one."""

    node: str
    gpu: str | None
    memory: int
    """The GPU's, in bytes."""


@dataclass(order=True)
class Job:
    priority: tuple
    number: int
    key: str = field(compare=False)
    stage: Callable[[], "Stage"] = field(compare=False)
    reply: Future["Reply"] = field(compare=False, default_factory=Future)
    lost_on: list[str] = field(compare=False, default_factory=list)
    memory: int = field(compare=False, default=0)
    """The least GPU memory that it may be tried on."""
    crowded: bool = field(compare=False, default=False)
    """Another worker has left its GPU since it began, so it has not had the room that there is now."""


class Dispatcher:
    """The trials' side calls `submit`; Tune's thread calls the rest. A worker is any hashable handle."""

    def __init__(
        self, stall_minutes: float, say: Callable[[str], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._stall_minutes, self._say, self._clock = stall_minutes, say, clock
        self._lock, self._numbers = threading.Lock(), count()
        self._waiting: list[Job] = []
        self._running: dict[Any, Job] = {}
        self._seats: dict[Any, Seat] = {}
        self._busy_at: dict[Any, float] = {}
        self._parked: dict[Any, int] = {}
        """Workers that leave their GPU's memory to the others, each with the job that ran out of it."""
        self._failed_starts, self._failed_at = 0, -math.inf
        self._error: Exception | None = None

    @property
    def demand(self) -> int:
        return len(self._waiting) + len(self._running) + len(self._parked)

    def workers(self) -> list[Any]:
        return list(self._seats)

    def submit(self, stage: Callable[[], "Stage"], key: str, priority: tuple) -> Future["Reply"]:
        job = Job(priority, next(self._numbers), key, stage)
        job.reply.set_running_or_notify_cancel()
        self._queue(job)
        return job.reply

    def _queue(self, job: Job) -> None:
        with self._lock:
            if self._error:
                job.reply.set_exception(self._error)
            else:
                heapq.heappush(self._waiting, job)

    def seated(self, worker: Any, seat: Seat) -> None:
        self._seats[worker], self._failed_starts = seat, 0
        self._busy_at.setdefault(worker, self._clock())

    def next_for(self, worker: Any) -> Job | None:
        if worker not in self._seats or worker in self._parked:
            return None
        with self._lock:
            passed = []
            while self._waiting and self._needs_larger(self._waiting[0], self._seats[worker]):
                passed.append(heapq.heappop(self._waiting))
            job = heapq.heappop(self._waiting) if self._waiting else None
            for one in passed:
                heapq.heappush(self._waiting, one)
            if job:
                self._running[worker], job.crowded = job, False
            return job

    def _needs_larger(self, job: Job, seat: Seat) -> bool:
        """False once the larger GPU is gone, so that the job gets an answer."""
        return seat.memory < job.memory and any(other.memory >= job.memory for other in self._seats.values())

    def may_retire(self, worker: Any) -> bool:
        """Lets a long-idle worker go, so that an autoscaler can release its node."""
        idle = self._clock() - self._busy_at[worker] > _IDLE_SECONDS
        if idle and len(self._seats) > 1 and not self._waiting and worker not in self._parked:
            self._forget(worker)
            return True
        return False

    def replied(self, worker: Any, reply: "Reply") -> None:
        job = self._running.pop(worker)
        self._busy_at[worker] = self._clock()
        if isinstance(reply, OutOfMemory):
            if self._found_room(worker, job):
                return self._queue(job)
            # It does not fit even alone, so sharing was not the cause.
            self._parked = {other: cause for other, cause in self._parked.items() if cause != job.number}
        return job.reply.set_result(reply)

    def _found_room(self, worker: Any, job: Job) -> bool:
        seat = self._seats[worker]
        if job.crowded:
            return True
        if sharers := self._sharers(worker, seat):
            self._parked[worker] = job.number
            self._left(worker, seat)
            self._say(
                f"A GPU ran out of memory. It now runs {len(sharers)} at a time, with the same batch size."
            )
            return True
        job.memory = seat.memory + 1
        return self._needs_larger(job, seat)

    def lost(self, worker: Any, node_is_alive: Callable[[str], bool], error: str) -> None:
        seat, job = self._seats.get(worker), self._running.pop(worker, None)
        self._forget(worker)
        if seat is None:
            return self._start_failed(error)
        if job is None:
            return None
        job.lost_on.append(seat.node)
        # A node that vanishes is not the stage's doing. Ray takes a while to notice, so all are asked anew.
        if sum(map(node_is_alive, job.lost_on)) < _DEATHS and len(job.lost_on) < _LOSSES:
            return self._queue(job)
        cause = f"it crashed, ran out of memory, or made no progress for {self._stall_minutes:g} minutes"
        return job.reply.set_result(
            StageFailed(f"the trial ended its worker {len(job.lost_on)} times: {cause}", error)
        )

    def _start_failed(self, error: str) -> None:
        # The starting workers of a node that vanishes fail together, and count as one.
        if self._seats or self._clock() - self._failed_at < _BURST_SECONDS:
            return
        self._failed_starts, self._failed_at = self._failed_starts + 1, self._clock()
        if self._failed_starts >= _FAILED_STARTS:
            raise LaunchFailed(
                f"workers fail as they start. Is the same skewgrid installed on every node?\n{error}"
            )

    def _sharers(self, worker: Any, seat: Seat) -> list[Any]:
        return [
            other
            for other, at in self._seats.items()
            if seat.gpu and at == seat and other != worker and other not in self._parked
        ]

    def _left(self, worker: Any, seat: Seat) -> None:
        for other in self._sharers(worker, seat):
            if other in self._running:
                self._running[other].crowded = True

    def _forget(self, worker: Any) -> None:
        seat = self._seats.pop(worker, None)
        self._busy_at.pop(worker, None)
        self._parked.pop(worker, None)
        if seat is None:
            return
        self._left(worker, seat)
        if not self._sharers(worker, seat):
            self._parked.pop(
                next((other for other in self._parked if self._seats[other] == seat), None), None
            )

    def abort(self, error: Exception) -> None:
        with self._lock:
            self._error = error
            for job in (*self._waiting, *self._running.values()):
                job.reply.set_exception(error)
            self._waiting, self._running = [], {}
