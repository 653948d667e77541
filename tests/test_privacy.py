"""One local launch, looked at while it runs and after it has ended."""

import sys
from types import SimpleNamespace

import psutil
import pytest
from hosts import network
from launches import Launch, assert_as_undisturbed, calls, let_pass, sabotaged_study, workers

from skewgrid.grid.folder import Folder
from skewgrid.imagesets.options import InputError

# As in a notebook: Ray was imported first, and a loop is running.
CALLER = """
import asyncio, signal, sys
import ray
from skewgrid.grid.run import run

async def main():
    assert run(*sys.argv[1:]).ok

asyncio.run(main())
assert not ray.is_initialized() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    study, out = sabotaged_study(work, 6, resources={"workers": 2}), work / "a b?c=%41#é"
    with network(tmp_path_factory.mktemp("hosts"), sees=[work]) as (host,):
        let_pass(host, 0)
        launch = Launch(host, study, out, command=(sys.executable, "-c", CALLER))
        # One worker is slow to start, while the other runs short trials.
        launch.reach(lambda: workers(host))
        (slow := psutil.Process(workers(host)[-1])).suspend()
        let_pass(host, 3)
        launch.reach(lambda: len(calls(host)) >= 4)
        slow.resume()
        launch.reach(lambda: len(set(calls(host))) == 2)
        found = SimpleNamespace(study=study, out=out, host=host, processes=host.processes().values())
        found.slow_worker_lives = slow.pid in workers(host)
        found.listeners = [line.split()[4] for line in host.run("ss", "-Hltun").splitlines()]
        with pytest.raises(InputError) as found.second_launch, Folder(out).claimed():
            pass
        let_pass(host)
        found.output = launch.end()
        yield found


def test_no_dashboard_process_starts(seen):
    assert any("raylet" in line for line in seen.processes)
    assert not [line for line in seen.processes if "dashboard.py" in line or "ray-dashboard" in line]


def test_every_listener_is_on_loopback(seen):
    addresses = {listener.rpartition(":")[0] for listener in seen.listeners}
    assert addresses and addresses <= {"127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"}, seen.listeners


def test_nothing_is_left_after_exit(seen):
    seen.host.wait_until_empty()
    assert not [*seen.host.tmp.glob("sg*"), *seen.host.tmp.glob("ray*"), *seen.host.home.glob("*ray*/*")]


def test_only_the_launch_speaks(seen):
    ours = ("tiny:", "decoding ", "cells:", "Stages run:", "Waiting for ")
    assert [line for line in seen.output.splitlines() if not line.startswith(ours)] == []


def test_every_worker_gets_work_and_is_reused(seen):
    assert seen.slow_worker_lives and len(calls(seen.host)) == 6
    assert len(set(calls(seen.host))) == 2


def test_a_second_launch_on_the_folder_is_refused(seen):
    seen.second_launch.match("another launch is running")


def test_the_results_are_whole_in_a_folder_with_an_odd_name(seen):
    assert_as_undisturbed(seen.out, seen.study)
    beside = {path.name for path in seen.out.parent.iterdir() if path.is_dir()}
    assert beside - {"__pycache__", "undisturbed"} == {seen.out.name}
