"""Wall time, peak memory and GPU use of a command, with all the processes that it starts."""

import contextlib
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    """The peak of the processes' summed proportional set size, sampled every two seconds."""
    gpu_busy: float | None


def measure(command: list[Any], log: Path, gpu: bool = False, env: dict[str, str] | None = None) -> Measured:
    sampling = [
        "nvidia-smi",
        "--id=0",
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "-lms",
        "200",
    ]
    sampler = subprocess.Popen(sampling, stdout=subprocess.PIPE, text=True) if gpu else None
    began, peak = time.perf_counter(), 0
    with log.open("w") as output, psutil.Popen(command, stdout=output, stderr=output, env=env) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(one.memory_full_info().pss for one in [process, *process.children(True)])
                )
            with contextlib.suppress(psutil.TimeoutExpired):
                code = process.wait(2)
                break
        else:
            code = process.returncode
    seconds, busy = time.perf_counter() - began, None
    if sampler:
        sampler.terminate()
        samples = [float(line) for line in sampler.communicate()[0].split()]
        busy = sum(samples) / len(samples) / 100
    if code:
        raise SystemExit(f"{command} failed:\n{log.read_text()[-3000:]}")
    return Measured(seconds, peak / 1e9, busy)
