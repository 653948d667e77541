"""The Tune trainable: one stage a trial, on an actor that stays warm between trials."""

import faulthandler
import gc
import math
import os
import sys
import time
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray import tune
from threadpoolctl import threadpool_limits

from ..trainers.device import Compute
from ..trainers.workbench import Workbench
from .dispatch import Seat
from .errors import OutOfMemory, StageFailed
from .jobs import Reply, execute
from .stages import Stage
from .transfer import Home, unpack


@dataclass(frozen=True)
class Settings:
    compute: Compute
    stall_seconds: float
    home: Home


def attempt(stage: Stage, key: str, bench: Workbench) -> Reply:
    """Twice where memory runs out, since what is kept warm may be all that stands in the way."""
    if isinstance(reply := execute(stage, key, bench), OutOfMemory):
        bench.make_room()
        if isinstance(reply := execute(stage, key, bench), OutOfMemory):
            bench.make_room()
    return reply


class Worker(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        # Imported now, so that the first fit's time is the fit's own. What imports make lives for ever, and
        # the collector would take a quarter of a second for each walk through it.
        gc.disable()
        import timm  # noqa: F401

        gc.freeze()
        gc.enable()
        self._settings: Settings = config["settings"]
        compute, self._beat = self._settings.compute, -math.inf
        self._bench = Workbench(compute, self._heartbeat)
        threadpool_limits(compute.threads)
        on_gpu = compute.device == "cuda"
        self._seat = Seat(
            ray.get_runtime_context().get_node_id(),
            str(ray.get_gpu_ids()) if ray.get_gpu_ids() else None,
            torch.cuda.get_device_properties().total_memory if on_gpu else 0,
        )
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._job: tuple[str, bytes] | None = None
        self._waits = 0
        return True

    def assign(self, key: str, packed: bytes) -> None:
        self._job = key, packed

    def step(self) -> dict[str, Any]:
        if self._job is None:
            time.sleep(min(0.005 * self._waits, 0.25))
            self._waits += 1
            return {"seat": self._seat}
        self._beat = -math.inf
        self._heartbeat()
        try:
            return {"done": True, "stage": self._job[0], "reply": self._run(*self._job)}
        finally:
            faulthandler.cancel_dump_traceback_later()

    def _run(self, key: str, packed: bytes) -> Reply:
        try:
            stage = unpack(packed, self._settings.home, self._heartbeat)
        except Exception as error:
            return StageFailed.of(error)
        reply = attempt(stage, key, self._bench)
        if isinstance(reply, StageFailed) and self._settings.compute.device == "cuda":
            try:
                torch.cuda.synchronize()
            except RuntimeError:
                os._exit(1)  # A broken CUDA context would fail every later trial.
        return reply

    def _heartbeat(self) -> None:
        """Puts off the watchdog, which ends this process even while the interpreter is stuck."""
        if (now := time.monotonic()) - self._beat > self._settings.stall_seconds / 20:
            self._beat = now
            faulthandler.dump_traceback_later(
                self._settings.stall_seconds, exit=True, file=sys.__stderr__ or 2
            )
