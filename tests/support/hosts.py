"""Make-believe machines, each with network, PID and mount namespaces of its own, and no route out.

Ray may listen, ask around and kill by name in one, and reach nothing else. Each has its own /tmp and
home folder, and a /dev/shm of 64 MB.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
_UNSHARE = ["unshare", "--net", "--pid", "--mount", "--uts", "--fork", "--kill-child", "--mount-proc"]
PRECAUTIONS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_OFFLINE": "1",
}


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}")


def until(condition, explain=lambda: "", seconds=400):
    """The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain\n{explain()}"
        time.sleep(0.05)
    return found


class Host:
    def __init__(self, folder, number, sees):
        """`sees` are folders that keep their paths, though they may lie under /tmp."""
        self.tmp, self.address = folder, f"10.77.0.{number}"
        self.home, self.marks = folder / "home", folder / "marks"
        for path in (self.home, self.marks):
            path.mkdir(parents=True)
        # With this file, Ray's dashboard does not ask the cloud metadata addresses.
        (self.home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{self.address} host{number}\n")
        self.environment = PRECAUTIONS | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": "/tmp/home",
            "LANG": "C.UTF-8",
            "MARKS": "/tmp/marks",
            "SKEWGRID_CACHE": os.environ["SKEWGRID_CACHE"],
        }
        steps = []
        for path in map(Path, (ROOT, sys.prefix, sys.base_prefix, *sees)):
            if path.is_relative_to("/tmp"):
                (inside := folder / path.relative_to("/tmp")).mkdir(parents=True, exist_ok=True)
                steps.append(["mount", "--bind", path, inside])
        steps += [
            ["mount", "--bind", folder / "hosts", "/etc/hosts"],
            ["mount", "--rbind", folder, "/tmp"],
            ["mount", "-t", "tmpfs", "-o", "size=64m", "shm", "/dev/shm"],
            ["mount", "-t", "tmpfs", "run", "/run"],
            ["ip", "link", "set", "lo", "up"],
        ]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        # As the first process, bash reaps orphans; and the host ends with its input, should pytest be killed.
        script += f" && echo host{number} > /proc/sys/kernel/hostname && echo ready && read"
        self._unshare = subprocess.Popen(
            [*_UNSHARE, "bash", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/"
        )
        assert self._unshare.stdout.readline() == b"ready\n"
        (self._first,) = psutil.Process(self._unshare.pid).children()
        self.pid = self._first.pid

    def ip(self, *commands):
        for command in commands:
            subprocess.run(["nsenter", "-t", str(self.pid), "-n", "ip", *command.split()], check=True)

    def start(self, *command, env=None, cwd="/tmp", **options):
        enter = ["nsenter", "-t", str(self.pid), "-n", "-p", "-m", "-u"]
        # A shell that runs the tests in the background has them ignore Ctrl-C.
        enter += ["env", "--default-signal=INT", "-C", str(cwd)]
        options = {"stdin": subprocess.DEVNULL} | options
        return subprocess.Popen([*enter, *map(str, command)], env=self.environment | (env or {}), **options)

    def run(self, *command, expect=0, **options):
        """Gives the output. It goes through a file, since daemons would hold a pipe open."""
        with (self.tmp / "output").open("w+") as output:
            status = self.start(*command, stdout=output, stderr=output, **options).wait(900)
        text = (self.tmp / "output").read_text(errors="replace")
        (self.tmp / "output").unlink()
        assert status == expect, text
        return text

    def processes(self):
        """Command lines, by the process id outside."""
        found, space = {}, Path(f"/proc/{self.pid}/ns/pid").readlink()
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if process.pid != self.pid and Path(f"/proc/{process.pid}/ns/pid").readlink() == space:
                    found[process.pid] = " ".join(process.cmdline())
        return {pid: line for pid, line in found.items() if line}

    def wait_until_empty(self):
        until(lambda: not self.processes(), self.processes, 120)

    def kill(self):
        """As a spot instance goes: every process at once."""
        with suppress(psutil.NoSuchProcess):
            self._first.kill()
        self._unshare.communicate()


@contextmanager
def network(folder, count=1, sees=()):
    """Hosts on one bridge. Only the first has the cache and the folders in `sees`."""
    need("unshare", "nsenter", "ip", "setsid")
    if os.geteuid() or subprocess.run([*_UNSHARE, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs root, and the right to make namespaces")
    with ExitStack() as stack:
        hosts = []
        for number in range(1, count + 1):
            shared = () if hosts else (os.environ["SKEWGRID_CACHE"], *sees)
            hosts.append(host := Host(folder / f"host{number}", number, shared))
            stack.callback(lambda host=host: host._unshare.returncode is None and host.kill())
            if number == 1:
                host.ip("link add eth0 type bridge")
            else:
                hosts[0].ip(
                    f"link add to{number} type veth peer name eth0 netns {host.pid}",
                    f"link set to{number} master eth0 up",
                )
            host.ip(f"address add {host.address}/24 dev eth0", "link set eth0 up")
        yield hosts
