"""Studies with the saboteur, launched on a host of their own and held against an undisturbed run."""

import os
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
from hosts import until

from harness import SKEWGRID, results, run_here, write_study

SABOTEUR = "saboteur:Saboteur"


def sabotaged_study(folder, cells, **changes):
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("saboteur.py"), folder)
    options = {"balancers": [SABOTEUR], "balance_percent": [25], "seeds": list(range(cells))}
    return write_study(folder, **options | changes)


def calls(host):
    """The process id of each call of the saboteur."""
    path = host.marks / "calls"
    return [int(line.split()[0]) for line in path.read_text().splitlines()] if path.exists() else []


def workers(host):
    titles = ("ray::Worker", "ray::ResourceTrainable")
    return [pid for pid, line in host.processes().items() if line.startswith(titles)]


def let_pass(host, count=10**9):
    (host.marks / "gate").write_text(str(count))


def records(out):
    return {path.stem: path.read_bytes() for path in Path(out, "cells").glob("*.json")}


class Launch:
    """In a session of its own, so that a signal can go to its group as a terminal's does."""

    def __init__(self, host, *arguments, command=(*SKEWGRID, "run"), **options):
        self._log = host.tmp / "launch.txt"
        with self._log.open("w") as log:
            self._outer = host.start("setsid", *command, *arguments, stdout=log, stderr=log, **options)
        (self.driver,) = until(psutil.Process(self._outer.pid).children)

    def output(self):
        return self._log.read_text(errors="replace")

    def running(self):
        return self._outer.poll() is None

    def reach(self, condition):
        until(lambda: condition() or not self.running(), self.output)
        assert condition(), self.output()

    def signal_group(self, number):
        os.killpg(self.driver.pid, number)

    @contextmanager
    def paused(self):
        """`nsenter` stops when its child does, and wakes it when it is woken."""
        self.driver.suspend()
        until(lambda: psutil.Process(self._outer.pid).status() == psutil.STATUS_STOPPED)
        yield
        self._outer.send_signal(signal.SIGCONT)

    def kill(self):
        self.driver.send_signal(signal.SIGKILL)
        self._outer.wait()

    def end(self, expect=0):
        until(lambda: not self.running(), self.output)
        assert self._outer.returncode == expect, self.output()
        return self.output()


def logged_runs(out, name="tiny"):
    from mlflow import MlflowClient

    from skewgrid.grid.database import local_database
    from skewgrid.grid.folder import Folder

    client = MlflowClient(local_database(Folder(out)))
    return client, client.search_runs([client.get_experiment_by_name(name).experiment_id], max_results=50_000)


def assert_as_undisturbed(out, study):
    """One finished run for each cell, no other run, no half-written file, and the same metrics."""
    table, (_, runs) = results(out), logged_runs(out)
    assert sorted((run.data.tags["key"], run.info.status) for run in runs) == sorted(
        (key, "FINISHED") for key in table["key"]
    )
    assert not list(Path(out).rglob("*.partial*"))
    expected, _ = run_here(study.parent / "undisturbed", study)
    columns = [name for name in expected.select_dtypes("number") if "seconds" not in name]
    assert list(table["key"]) == list(expected["key"]) and "g_mean" in columns
    pd.testing.assert_frame_equal(table[columns], expected[columns], check_dtype=False, rtol=1e-12)
    logged = {run.data.tags["key"]: run.data.metrics["g_mean"] for run in runs}
    assert logged == dict(zip(expected["key"], expected["g_mean"], strict=True))
