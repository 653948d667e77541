"""Which stage goes to which worker, and what happens when a worker is lost or runs out of memory.

A trial gets its stage when its actor is ready, not when Tune creates it. So no stage waits behind an actor
that is still starting, and an actor stays warm while the next stage's inputs are being made.
"""

import heapq
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from .errors import LaunchFailed, OutOfMemory, StageFailed
from .jobs import Reply
from .stages import Stage
from .worker import Seat

_DEATHS, _FAILED_STARTS, _IDLE_SECONDS = 3, 10, 60


@dataclass(order=True)
class Job:
    priority: tuple
    number: int
    key: str = field(compare=False)
    stage: Callable[[], Stage] = field(compare=False)
    reply: Future[Reply] = field(compare=False, default_factory=Future)
    deaths: int = field(compare=False, default=0)
    memory: int = field(compare=False, default=0)
    """The least GPU memory that it may be tried on."""


class Dispatcher:
    """The trials' side calls `submit`; Tune's thread calls the rest. A worker is any hashable handle."""

    def __init__(self, stall_minutes: float) -> None:
        self._stall_minutes = stall_minutes
        self._lock, self._numbers = threading.Lock(), count()
        self._waiting: list[Job] = []
        self._running: dict[Any, Job] = {}
        self._seats: dict[Any, Seat] = {}
        self._busy_at: dict[Any, float] = {}
        self._parked: set[Any] = set()
        self._failed_starts, self._error = 0, None

    @property
    def demand(self) -> int:
        return len(self._waiting) + len(self._running) + len(self._parked)

    def submit(self, stage: Callable[[], Stage], key: str, priority: tuple) -> Future[Reply]:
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
        self._busy_at.setdefault(worker, time.monotonic())

    def next_for(self, worker: Any) -> Job | None:
        if worker not in self._seats or worker in self._parked:
            return None
        with self._lock:
            passed = []
            largest = max(seat.memory for seat in self._seats.values())
            while self._waiting and self._seats[worker].memory < self._waiting[0].memory <= largest:
                passed.append(heapq.heappop(self._waiting))
            job = heapq.heappop(self._waiting) if self._waiting else None
            for one in passed:
                heapq.heappush(self._waiting, one)
            if job:
                self._running[worker] = job
            return job

    def may_retire(self, worker: Any) -> bool:
        """Lets a long-idle worker go, so that an autoscaler can release its node."""
        idle = time.monotonic() - self._busy_at[worker] > _IDLE_SECONDS
        if idle and len(self._seats) > 1 and not self._waiting and worker not in self._parked:
            self._forget(worker)
            return True
        return False

    def replied(self, worker: Any, reply: Reply) -> None:
        job, seat = self._running.pop(worker), self._seats[worker]
        self._busy_at[worker] = time.monotonic()
        if isinstance(reply, OutOfMemory):
            if self._sharers(worker, seat):
                self._parked.add(worker)
                return self._queue(job)
            if any(other.memory > seat.memory for other in self._seats.values()):
                job.memory = seat.memory + 1
                return self._queue(job)
        return job.reply.set_result(reply)

    def lost(self, worker: Any, node_is_alive: Callable[[str], bool], error: str) -> None:
        seat, job = self._seats.get(worker), self._running.pop(worker, None)
        self._forget(worker)
        self._failed_starts += seat is None
        if self._failed_starts >= _FAILED_STARTS:
            raise LaunchFailed(
                f"workers fail as they start. Is the same skewgrid installed on every node?\n{error}"
            )
        if job and seat:
            # A node that vanishes is not the stage's doing.
            job.deaths += node_is_alive(seat.node)
            if job.deaths < _DEATHS:
                return self._queue(job)
            cause = f"it crashed, ran out of memory, or made no progress for {self._stall_minutes:g} minutes"
            job.reply.set_result(StageFailed(f"the trial ended its worker {_DEATHS} times: {cause}", error))
        return None

    def _sharers(self, worker: Any, seat: Seat) -> list[Any]:
        return [
            other
            for other, at in self._seats.items()
            if at == seat and other != worker and other not in self._parked
        ]

    def _forget(self, worker: Any) -> None:
        seat = self._seats.pop(worker, None)
        self._busy_at.pop(worker, None)
        self._parked.discard(worker)
        if seat and not self._sharers(worker, seat):
            self._parked -= set([other for other in self._parked if self._seats[other] == seat][:1])

    def workers(self) -> list[Any]:
        return list(self._seats)

    def abort(self, error: Exception) -> None:
        with self._lock:
            self._error = error
            for job in (*self._waiting, *self._running.values()):
                job.reply.set_exception(error)
            self._waiting, self._running = [], {}
