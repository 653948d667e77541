"""The commands of docs/cluster.md, from a laptop to a head and a worker that run sshd."""

import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml
from hosts import PRECAUTIONS, ROOT, need, network, until
from launches import assert_as_undisturbed, calls, sabotaged_study

pytestmark = pytest.mark.slow
CLUSTER = "cluster-ssh.yaml"


def documented():
    """The manual's commands, with the SSH file in place of the one for AWS."""
    text = (ROOT / "docs" / "cluster.md").read_text().replace("cluster.yaml", CLUSTER)
    lines = [shlex.split(line, comments=True) for line in re.findall(r"^ray .*", text, re.MULTILINE)]
    return [[*words, "--yes"] if words[1] in ("up", "down") else words for words in lines]


def serve_ssh(host, key):
    """As root, whose home is then the host's own. There is no index, so pip must find all installed."""
    environment = host.home / "skewgrid" / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "installed.pth").write_text(sysconfig.get_path("purelib"))
    (environment / "bin" / "activate").unlink()
    for name, module in (("ray", "ray.scripts.scripts"), ("pip", "pip._internal.cli.main")):
        script = (
            f"#!/tmp/home/skewgrid/.venv/bin/python\nfrom {module} import main\nraise SystemExit(main())\n"
        )
        (environment / "bin" / name).write_text(script)
        (environment / "bin" / name).chmod(0o755)
    # `venv` must not spend its time on a second pip.
    (host.home / ".bashrc").write_text(
        f'python3() {{ {Path(sys.base_prefix, "bin", "python3")} "$@" --without-pip; }}\n'
    )
    (host.tmp / "passwd").write_text("root:*:0:0::/tmp/home:/bin/bash\nsshd:*:99:99::/run/sshd:/bin/false\n")
    (host.tmp / "shadow").write_text("root:*:::::::\n")
    settings = PRECAUTIONS | {"MARKS": "/tmp/marks", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    (host.tmp / "key").write_bytes(key.read_bytes())
    (host.tmp / "key").chmod(0o600)
    (host.tmp / "key.pub").write_bytes(key.with_suffix(".pub").read_bytes())
    variables = " ".join(f"{name}={value}" for name, value in settings.items())
    (host.tmp / "sshd_config").write_text(
        f"ListenAddress {host.address}\nHostKey /tmp/key\nAuthorizedKeysFile /tmp/key.pub\nStrictModes no\n"
        f"PasswordAuthentication no\nSetEnv {variables}\n"
    )
    for source, target in (("/tmp/passwd", "/etc/passwd"), ("/tmp/shadow", "/etc/shadow")):
        host.run("mount", "--bind", source, target)
    # So that pip can change nothing in the environment that runs the tests.
    host.run("mount", "--bind", "-o", "ro", sys.prefix, sys.prefix)
    host.run("sh", "-c", "mkdir /run/sshd && $(command -v sshd) -f /tmp/sshd_config")


def test_the_documented_commands_run_a_study_over_ssh(tmp_path):
    from PIL import Image
    from sklearn.datasets import load_digits

    need("sshd", "ssh", "ssh-keygen", "rsync")
    (work := tmp_path / "work").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := work / "key"], check=True)
    study = sabotaged_study(work / "project", 3, datasets=[{"path": "data", "positive": "8"}])
    for index, (image, digit) in enumerate(zip(*load_digits(return_X_y=True), strict=True)):
        if digit in (3, 8):
            (folder := study.parent / "data" / str(digit)).mkdir(parents=True, exist_ok=True)
            Image.fromarray((image.reshape(8, 8) * 15).astype("uint8")).save(folder / f"{index}.png")
    config = yaml.safe_load((ROOT / CLUSTER).read_text())
    subprocess.run(["cp", "-r", *config["file_mounts"].values(), work], cwd=ROOT, check=True)

    with network(tmp_path, 3, sees=[work]) as (laptop, head, worker):
        config["provider"] |= {"head_ip": head.address, "worker_ips": [worker.address]}
        config["auth"] = {"ssh_user": "root", "ssh_private_key": str(key)}
        (work / CLUSTER).write_text(yaml.safe_dump(config))
        serve_ssh(head, key), serve_ssh(worker, key)
        up, upload, launch, interface, download, down = documented()
        laptop.run(*up, cwd=work)
        laptop.run(*upload, cwd=work)
        assert "3 cells: 3 finished" in laptop.run(*launch, cwd=work)
        assert (len(calls(head)), len(calls(worker))) == (0, 3)
        assert not list(worker.tmp.rglob("*.png")) and not list(worker.tmp.glob("skewgrid-*"))

        join = "import ray; ray.init('auto')"
        python = "/tmp/home/skewgrid/.venv/bin/python"
        assert "token" in head.run(python, "-c", join, env={"RAY_AUTH_TOKEN": "0" * 64}, expect=1)

        tunnel = laptop.start(*interface, cwd=work, stdout=subprocess.DEVNULL)
        ask = "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"
        until(
            lambda: tunnel.poll() is not None or any("mlflow" in line for line in head.processes().values())
        )
        until(lambda: tunnel.poll() is not None or ":5000" in head.run("ss", "-Hltn"))
        laptop.run(sys.executable, "-c", ask)

        laptop.run(*download, cwd=work)
        laptop.run(*down, cwd=work)
        for host in (head, worker):
            until(lambda host=host: not any("raylet" in line for line in host.processes().values()))
    tunnel.wait()
    assert_as_undisturbed(work / "runs" / "mine", study)
