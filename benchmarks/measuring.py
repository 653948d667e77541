"""Wall time, peak memory and GPU use of a command, with all the processes that it starts."""

import contextlib
import os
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
        f"--id={os.environ.get('CUDA_VISIBLE_DEVICES', 0)}",
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "-lms",
        "200",
    ]
    with contextlib.ExitStack() as stack:

        def start(*arguments: Any, **options: Any) -> subprocess.Popen:
            started = stack.enter_context(subprocess.Popen(*arguments, **options))
            stack.callback(started.terminate)
            return started

        sampler = start(sampling, stdout=subprocess.PIPE, text=True) if gpu else None
        output, began, peak = stack.enter_context(log.open("w")), time.perf_counter(), 0
        process = start(command, stdout=output, stderr=output, env=env)
        while (code := process.poll()) is None:
            with contextlib.suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(True)]
                peak = max(peak, sum(one.memory_full_info().pss for one in family))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)
        seconds, busy = time.perf_counter() - began, None
        if sampler:
            sampler.terminate()
            samples = [float(line) for line in sampler.communicate()[0].split() if line.isdigit()]
            busy = sum(samples) / len(samples) / 100 if samples else None
    if code:
        raise SystemExit(f"{command} failed:\n{log.read_text()[-3000:]}")
    return Measured(seconds, peak / 1e9, busy)
