"""A plug-in that does harm on its worker. It is copied beside a study file, so workers get it by value."""

import os
import signal
import time
from pathlib import Path
from typing import Literal

from skewgrid.balancers.ros import RandomOverSampling


class Saboteur(RandomOverSampling):
    """Notes each call in the folder `MARKS`, and holds the calls past the number in that folder's `gate`."""

    name = "saboteur"
    quick = False

    faults: tuple[Literal["kill", "hang", "exit"], ...] = ()
    """One for each of its first calls."""

    def balance(self, rows, context):
        if marks := os.environ.get("MARKS"):
            self._misbehave(Path(marks), context.worker.bench.heartbeat)
        return super().balance(rows, context)

    def _misbehave(self, marks, heartbeat):
        with (marks / "calls").open("a") as file:
            file.write(f"{os.getpid()} {self.label}\n")
        calls = (marks / "calls").read_text().splitlines()
        while (marks / "gate").exists() and len(calls) > int((marks / "gate").read_text() or 0):
            heartbeat()
            time.sleep(0.02)
        earlier = sum(call.endswith(f" {self.label}") for call in calls) - 1
        for fault in self.faults[earlier : earlier + 1]:
            if fault == "hang":
                time.sleep(10_000)
            elif fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise SystemExit(1)
