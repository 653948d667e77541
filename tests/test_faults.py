"""Workers and drivers that die, and a disk that fills."""

import math
import random
import signal
import time

import numpy as np
import pytest
from hosts import network
from launches import (
    SABOTEUR,
    Launch,
    assert_as_undisturbed,
    calls,
    let_pass,
    logged_runs,
    records,
    sabotaged_study,
)
from PIL import Image

from harness import results, run_here, tiny_study

ONE_WORKER = {"workers": 1}


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def host(tmp_path, work):
    with network(tmp_path, sees=[work]) as (host,):
        yield host


def test_a_trial_fails_at_the_third_death_of_its_worker_and_costs_no_other(host, work):
    balancers = [{SABOTEUR: {"faults": ["kill", "hang", "exit"]}}, "ros"]
    study = sabotaged_study(work, 1, balancers=balancers, resources=ONE_WORKER | {"stall_minutes": 0.1})
    output = Launch(host, study, "--out", work / "out").end(expect=1)
    table = results(work / "out")
    assert list(table["status"]) == ["failed", "finished"]
    assert "ended its worker 3 times" in table["reason"][0] and table["reason"][0] in output
    assert len(set(calls(host))) == 3 and "raylet" not in output
    client, runs = logged_runs(work / "out")
    (failed,) = [run for run in runs if run.info.status != "FINISHED"]
    assert failed.info.status == "FAILED"
    assert [file.path for file in client.list_artifacts(failed.info.run_id)] == ["traceback.txt"]
    host.wait_until_empty()


def test_changed_data_or_options_neither_reuse_a_result_nor_report_an_old_row(work):
    noise = np.random.default_rng(0).integers(0, 256, (61, 8, 8), np.uint8)
    for index in range(60):
        (folder := work / "data" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise[index]).save(folder / f"{index}.png")

    def launch(**changes):
        table, lab = run_here(
            work / "out", tiny_study(datasets=[{"path": work / "data", "positive": "b"}], **changes)
        )
        assert list(table["status"]) == ["finished"]
        return table["key"][0], lab.ran["fit"]

    first, _ = launch()
    assert launch() == (first, 0)
    by_option = launch(training={"epochs": 2})
    Image.fromarray(noise[60]).save(work / "data" / "a" / "0.png")
    by_data = launch()
    assert by_option[1] == by_data[1] == 1 and len({first, by_option[0], by_data[0]}) == 3


def stop_midway(host, study, out, stop):
    """Stops a launch that has finished one more cell, and is in a trial."""
    before, called = records(out), len(calls(host))
    launch = Launch(host, study, "--out", out)
    let_pass(host, called + 1)
    launch.reach(lambda: len(calls(host)) > called + 1)
    stop(launch)
    host.wait_until_empty()
    assert before.items() <= records(out).items() and not list(host.tmp.glob("sg*"))


def interrupt(send):
    def stop(launch):
        send(launch)
        output = launch.end(expect=130)
        assert "Interrupted" in output and "Traceback" not in output and "SIGTERM" not in output

    return stop


def test_a_killed_or_terminated_driver_loses_nothing(host, work):
    study, out = sabotaged_study(work, 4, resources=ONE_WORKER), work / "out"
    stop_midway(host, study, out, Launch.kill)
    stop_midway(host, study, out, interrupt(lambda launch: launch.driver.terminate()))
    let_pass(host)
    Launch(host, study, "--out", out).end()
    # Only the two stages that were cut off ran twice.
    assert len(calls(host)) == 4 + 2
    assert_as_undisturbed(out, study)


@pytest.mark.slow
def test_signals_to_the_whole_group_end_a_launch_in_good_order(host, work):
    study = sabotaged_study(work, 4, resources=ONE_WORKER)
    for number in (signal.SIGINT, signal.SIGTERM):
        stop = interrupt(lambda launch, number=number: launch.signal_group(number))
        stop_midway(host, study, work / "out", stop)


@pytest.mark.slow
def test_a_full_disk_ends_the_launch_and_fails_no_cell(host, work):
    resources = ONE_WORKER | {"keep_weights": False}
    study, disk = sabotaged_study(work, 40, resources=resources, balancers=["ros"]), work / "disk"
    disk.mkdir()
    host.run("mount", "-t", "tmpfs", "-o", "size=64m", "disk", disk)
    inside = f"/proc/{host.pid}/root{disk}/out"
    launch = Launch(host, study, "--out", disk / "out")
    launch.reach(lambda: len(records(inside)) >= 3)
    with launch.paused():
        host.run("sh", "-c", f"cat /dev/zero > {disk}/filler", expect=1)
    output = launch.end(expect=1)
    assert "No space left on device" in output and "Traceback" not in output
    host.wait_until_empty()
    kept = records(inside)
    host.run("rm", disk / "filler")
    Launch(host, study, "--out", disk / "out").end()
    host.run("cp", "-r", disk / "out", work)
    assert kept.items() <= records(work / "out").items()
    assert_as_undisturbed(work / "out", study)


@pytest.mark.slow
def test_twenty_kills_at_random_moments(host, work):
    study, out = sabotaged_study(work, 100, resources=ONE_WORKER, balancers=["ros"]), work / "out"
    draw = random.Random(0)
    for _ in range(20):
        before, launch = records(out), Launch(host, study, "--out", out)
        # Half of the kills fall in the start-up, and half among the trials and their writes.
        moment = time.monotonic() + (draw.uniform(0, 10) if draw.random() < 0.5 else math.inf)
        launch.reach(lambda old=before, at=moment: records(out) != old or time.monotonic() > at)
        time.sleep(draw.uniform(0, 0.2))
        assert launch.running(), launch.output()
        # Half take MLflow's writer too, as a power cut would.
        writers = [child for child in launch.driver.children() if "skewgrid.grid.scribe" in child.cmdline()]
        launch.kill()
        for writer in writers if draw.random() < 0.5 else ():
            writer.kill()
        host.wait_until_empty()
        assert before.items() <= records(out).items()
    Launch(host, study, "--out", out).end()
    assert_as_undisturbed(out, study)
