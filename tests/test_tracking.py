"""Records reach MLflow exactly once, wherever it is and whenever it fails."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
from hosts import until
from launches import logged_runs

from harness import SKEWGRID, mlflow_runs
from skewgrid.grid.folder import Folder, Manifest, Record
from skewgrid.grid.scribe import Scribe
from skewgrid.grid.tracking import Tracker

KEYS = ["a", "b", "c"]
ALL_FINISHED = [(key, "FINISHED") for key in KEYS]


def write_manifest(folder, blind=False):
    folder.write_manifest(Manifest("tiny", "", "", blind, ["seed"], KEYS, {}, {}, {}, {}))


def write_record(folder, key, **values):
    record = Record(key, {"seed": key}, "finished", 1.0, 2.0, values=values, test={"g_mean": 0.5})
    folder.write_record(record, {"predictions": {"test_labels": np.arange(2)}})


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / "a b?%41#é")
    write_manifest(folder)
    for key in KEYS:
        write_record(folder, key, validation_g_mean=0.25)
    for name in ("report.html", "results.csv"):
        (folder.path / name).write_text(name)
    return folder


def log_all(folder):
    tracker = Tracker(folder)
    for key in KEYS:
        tracker.log_cell(key)
    return tracker


def states(runs):
    return sorted((run.data.tags["key"], run.info.status) for run in runs)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
        return answer.read()


@contextmanager
def serving(command, port, **environment):
    process = subprocess.Popen(command, env=os.environ | environment, start_new_session=True)
    try:
        until(lambda: process.poll() is not None or get(f"http://127.0.0.1:{port}/health"))
        assert process.poll() is None
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.parametrize("call", ["create_run", "log_artifact", "log_batch", "set_terminated"])
def test_a_writer_cut_off_after_any_call_leaves_one_finished_run(folder, call):
    from mlflow import MlflowClient

    real = getattr(MlflowClient, call)

    def then_die(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    with patch.object(MlflowClient, call, then_die), pytest.raises(KeyboardInterrupt):
        log_all(folder)
    log_all(folder), log_all(folder)
    client, runs = logged_runs(folder.path)
    assert states(runs) == ALL_FINISHED
    assert {len(client.get_metric_history(run.info.run_id, "g_mean")) for run in runs} == {1}


def test_a_run_cut_off_is_closed_though_its_cell_has_left_the_study(folder):
    with patch("mlflow.MlflowClient.log_batch", side_effect=OSError), pytest.raises(OSError):
        log_all(folder)
    Tracker(folder).close_abandoned()
    assert states(logged_runs(folder.path)[1]) == [("a", "KILLED")]


def test_a_deleted_database_is_filled_again(folder):
    log_all(folder)
    folder.database.unlink()
    assert write_through_the_scribe(folder)
    moved = shutil.move(folder.path, folder.path.with_name("read"))
    assert states(logged_runs(moved)[1]) == ALL_FINISHED


def test_test_scores_reach_the_same_runs_only_when_the_study_is_no_longer_blind(folder):
    for blind in (True, False):
        write_manifest(folder, blind)
        log_all(folder)
        _, runs = logged_runs(folder.path)
        assert ["g_mean" in run.data.metrics for run in runs] == [not blind] * 3


def write_through_the_scribe(folder):
    with Scribe(folder) as scribe:
        for key in KEYS:
            scribe.send(key)
        scribe.finish(print)
    return scribe.complete


def test_a_run_that_mlflow_refuses_holds_up_no_other(folder, capfd):
    write_record(folder, "a", **{"not (a name)": 1.0})
    assert not write_through_the_scribe(folder)
    assert states(logged_runs(folder.path)[1]) == [("a", "KILLED"), *ALL_FINISHED[1:]]
    assert "MLflow refuses" in capfd.readouterr().err


def test_a_moved_folder_keeps_its_artifacts(folder, tmp_path):
    log_all(folder)
    moved = shutil.move(folder.path, tmp_path / "home %20 ü?")
    client, runs = logged_runs(moved)
    for run in runs:
        assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["predictions.npz"]
    assert [path.name for path in tmp_path.iterdir()] == [moved.name]


@pytest.mark.slow
def test_the_interface_serves_a_moved_folder_on_loopback_and_ends_whole(folder, tmp_path):
    log_all(folder)
    run, port = logged_runs(folder.path)[1][0].info.run_id, free_port()
    moved = shutil.move(folder.path, tmp_path / "home %20 ü?")
    with serving([*SKEWGRID, "ui", moved, "--port", str(port)], port) as server:
        served = get(f"http://127.0.0.1:{port}/get-artifact?path=predictions.npz&run_uuid={run}")
        assert served == next(moved.glob(f"artifacts/*/{run}/*/predictions.npz")).read_bytes()
        family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
        listening = [one for member in family for one in member.net_connections() if one.status == "LISTEN"]
        assert {one.laddr.ip for one in listening} == {"127.0.0.1"}


@pytest.fixture
def postgres():
    pytest.importorskip("psycopg2")
    found = glob.glob("/usr/lib/postgresql/*/bin/initdb")  # noqa: PTH207
    if not found or os.geteuid():
        pytest.skip("needs Debian's postgresql, and root to run it as its own user")
    programs, port = Path(found[0]).parent, free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as data:
        shutil.chown(data, "postgres")

        def call(program, *arguments):
            subprocess.run(
                [programs / program, "-D", data, *arguments], user="postgres", cwd=data, check=True
            )

        call("initdb", "--auth=trust", "--no-sync")
        call("pg_ctl", "-w", "-l", f"{data}/log", "-o", f"-h 127.0.0.1 -p {port} -k {data}", "start")
        try:
            yield f"postgresql+psycopg2://postgres@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.mark.slow
def test_postgresql_in_place_of_the_folders_database(folder, postgres, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres)
    assert write_through_the_scribe(folder) and write_through_the_scribe(folder)
    client, runs = mlflow_runs(None, uri=postgres)
    assert states(runs) == ALL_FINISHED and not folder.database.exists()
    assert [file.path for file in client.list_artifacts(runs[0].info.run_id)] == ["predictions.npz"]


@pytest.mark.slow
def test_a_server_on_postgresql_that_is_away_for_a_minute(folder, postgres, tmp_path, monkeypatch):
    port, store = free_port(), tmp_path / "served"
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--host=127.0.0.1", f"--port={port}"]
    command += [f"--backend-store-uri={postgres}", f"--artifacts-destination={store}"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{port}")
    with Scribe(folder) as scribe:
        with serving(command, port, **quiet):
            scribe.send("a")
            until(lambda: list(store.rglob("predictions.npz")))
        scribe.send("b"), scribe.send("c")
        assert not scribe._ends_within(60)
        with serving(command, port, **quiet):
            scribe.finish(print)
            assert scribe.complete and states(mlflow_runs(None, uri=uri)[1]) == ALL_FINISHED
    assert len(list(store.rglob("predictions.npz"))) == 3 and list(store.rglob("report.html"))
