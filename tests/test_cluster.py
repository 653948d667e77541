"""The cluster files, and a study on three nodes that share no disk."""

import os
import pty
import secrets
import sys
import tomllib

import pytest
import yaml
from hosts import ROOT, network, until
from launches import Launch, assert_as_undisturbed, calls, let_pass, sabotaged_study, workers

from harness import SKEWGRID

START = ("ray", "start", "--disable-usage-stats", "--object-store-memory=80000000")
# 200 MB, through object stores of 80 MB.
SEND_A_LARGE_FILE = """
import hashlib, os, pathlib, ray
from skewgrid.grid.transfer import Home, pack, unpack

def describe(packed, home):
    path = unpack(packed, home, lambda: None)
    return path, hashlib.sha256(path.read_bytes()).digest()

ray.init("auto")
(file := pathlib.Path("/tmp/large")).write_bytes(os.urandom(200_000_001))
sent = pack(file), Home.here(file)
(here, original), (there, copied) = describe(*sent), ray.get(ray.remote(describe).remote(*sent))
assert here == file != there and copied == original
"""


@pytest.fixture(params=["cluster.yaml", "cluster-ssh.yaml"])
def config(request):
    from ray.autoscaler._private.util import prepare_config

    return prepare_config(yaml.safe_load((ROOT / request.param).read_text()))


def test_a_cluster_file_meets_rays_schema(config):
    from jsonschema import ValidationError
    from ray.autoscaler._private.util import validate_config

    validate_config(config)
    with pytest.raises(ValidationError):
        validate_config(config | {"auth_mode": "none"})


def test_a_cluster_file_leaves_none_of_rays_open_defaults(config):
    commands = " ".join(line for name in config if name.endswith("_commands") for line in config[name])
    assert config["auth_mode"] == "token" and "security_group" not in config["provider"]
    assert "--include-dashboard=false" in commands and "--disable-usage-stats" in commands
    assert "0.0.0.0" not in commands and "ray-wheels" not in commands


def test_a_cluster_file_sends_all_that_the_package_is_built_from(config):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {*project["tool"]["setuptools"]["package-dir"].values(), project["project"]["readme"]}
    assert needed <= set(config["file_mounts"].values())
    assert all((ROOT / path).exists() for path in config["file_mounts"].values())


def test_a_launch_asks_for_gpus_that_the_autoscaler_has_yet_to_start(tmp_path, monkeypatch):
    from skewgrid.grid.cluster import autoscales_gpus

    monkeypatch.setenv("HOME", str(tmp_path))
    assert not autoscales_gpus()
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    for most in (8, 0):
        config["available_node_types"]["gpu"]["max_workers"] = most
        (tmp_path / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config))
        assert autoscales_gpus() == bool(most)


def test_a_head_with_no_gpu_plans_by_the_keys_of_its_workers(monkeypatch):
    from skewgrid.grid.machines import planned_computes
    from skewgrid.grid.study import Resources

    monkeypatch.setenv("RAY_ADDRESS", "auto")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    keyed, here = planned_computes(Resources(device="cuda"), {"device": "cuda", "precision": "fp16"})
    assert (keyed.device, keyed.precision, here.device) == ("cuda", "fp16", "cpu")


@pytest.mark.slow
def test_a_head_alone_shows_the_autoscaler_a_demand_for_gpus(tmp_path):
    study = sabotaged_study(work := tmp_path / "work", 1, resources={"device": "cuda", "precision": "bf16"})
    with network(tmp_path, sees=[work]) as (head,):
        head.environment["RAY_AUTH_TOKEN"] = secrets.token_hex(16)
        head.run(*START, "--head", "--num-cpus=0", "--include-dashboard=false")
        launch = Launch(head, study, "--out", work / "out", "--address", "auto")
        launch.reach(lambda: "'GPU': 0.5" in head.run("ray", "status"))
        launch.driver.terminate()
        assert "on cuda in bf16" in launch.end(expect=130)


def test_a_study_outlives_a_node_and_its_terminal(tmp_path):
    work = tmp_path / "work"
    study, out = sabotaged_study(work, 6), work / "out"
    with network(tmp_path, 3, sees=[work]) as (head, doomed, survivor):
        token = secrets.token_hex(16)
        for host in (head, doomed, survivor):
            host.environment["RAY_AUTH_TOKEN"] = token
            let_pass(host, 1)
        head.run(*START, "--head", "--num-cpus=0", "--include-dashboard=false")
        idle = set(head.processes())
        ours, theirs = pty.openpty()
        launch = head.start(
            *("setsid", "--ctty", *SKEWGRID, "run", study, "--out", out, "--address", "auto"),
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
        )
        os.close(theirs)
        shown = b""
        while b"Waiting for the first worker" not in shown:
            shown += os.read(ours, 4096)
        os.close(ours)

        def log():
            return (out / "launch.log").read_text()

        for host in (doomed, survivor):
            host.run(*START, f"--address={head.address}:6379", "--num-cpus=1")
        until(lambda: launch.poll() is not None or len(calls(doomed)) == len(calls(survivor)) == 2, log)
        assert launch.poll() is None, log()
        assert list(survivor.tmp.glob("skewgrid-*/*/*.npy"))
        doomed.kill()
        let_pass(survivor)
        until(lambda: launch.poll() is not None, log)
        assert launch.returncode == 0 and "Report:" in log(), log()
        # The node's running stage ran again, and its finished one did not.
        assert (len(calls(head)), len(calls(doomed)), len(calls(survivor))) == (0, 2, 5)
        assert not list(survivor.tmp.glob("skewgrid-*"))
        until(lambda: not workers(survivor))
        assert not [line for pid, line in head.processes().items() if pid not in idle and "skewgrid" in line]
        head.run(sys.executable, "-c", SEND_A_LARGE_FILE)
    assert_as_undisturbed(out, study)
