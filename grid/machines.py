"""Where a launch computes: this machine, or a Ray cluster. Ray starts only when a stage needs it."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
import torch
from joblib import cpu_count

from ..imagesets.options import InputError
from ..trainers.device import Compute, DeviceKind, best_precision, local_device
from ..trainers.options import Precision
from .cluster import cluster_address, cluster_device, cluster_precision, with_headroom
from .jobs import Reply
from .private_ray import ray_session
from .stages import Stage
from .study import Resources

if TYPE_CHECKING:
    from .tuning import TuneExecutor

_WORKER_BYTES = 2 * 2**30
_GPU_BYTES_A_TRIAL = 7 * 2**30


def local_compute(resources: Resources) -> Compute:
    device = local_device(resources.device)
    precision = best_precision(device) if resources.precision == "auto" else resources.precision
    return _compute(resources, device, precision)


def planned_computes(resources: Resources, earlier: dict[str, Any] | None) -> tuple[Compute, Compute]:
    """What a launch's keys would hold, and what can be timed here. A cluster's head need have no GPU."""
    if not cluster_address(None):
        return (here := local_compute(resources)), here
    here = local_compute(resources.model_copy(update={"device": "auto", "precision": "auto"}))
    if not earlier:
        return here, here
    device = earlier["device"] if resources.device == "auto" else resources.device
    precision = earlier["precision"] if resources.precision == "auto" else resources.precision
    return _compute(resources, device, precision), here


def _compute(resources: Resources, device: DeviceKind, precision: Precision) -> Compute:
    return Compute(device, precision, resources.threads, resources.deterministic and device == "cuda")


def trials_per_gpu(resources: Resources) -> int:
    memory = min(
        torch.cuda.get_device_properties(index).total_memory for index in range(torch.cuda.device_count())
    )
    return resources.trials_per_gpu or max(1, min(4, memory // _GPU_BYTES_A_TRIAL))


def local_workers(resources: Resources, compute: Compute) -> int:
    most = min(cpu_count() // resources.threads, psutil.virtual_memory().total // _WORKER_BYTES)
    if compute.device == "cuda":
        on_gpus = torch.cuda.device_count() * trials_per_gpu(resources)
        return min(resources.workers or max(most, torch.cuda.device_count()), on_gpus)
    return resources.workers or max(1, most)


class Machines:
    def __init__(
        self,
        resources: Resources,
        address: str | None,
        study: Path,
        stack: ExitStack,
        say: Callable[[str], None],
    ) -> None:
        self._resources, self._address, self._study = resources, address, study
        self._stack, self._say = stack, say
        self._executor: TuneExecutor | None = None

    def resolve(self, earlier: dict[str, Any] | None) -> Compute:
        """`earlier` is what the folder's last launch used, which a cluster of mixed GPUs must keep to."""
        self._compute = self._on_cluster(earlier) if self._address else local_compute(self._resources)
        return self._compute

    @property
    def window(self) -> int:
        """How many cells to have under way: enough to fill the workers, few enough to bound memory."""
        workers = self._resources.workers or (
            64 if self._address else local_workers(self._resources, self._compute)
        )
        return max(64, 8 * workers)

    def _on_cluster(self, earlier: dict[str, Any] | None) -> Compute:
        try:
            self._scratch = self._stack.enter_context(ray_session(self._address))
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot join the Ray cluster at {self._address}: {error}") from error
        resources = self._resources
        device = cluster_device(self._say) if resources.device == "auto" else resources.device
        precision = resources.precision
        if precision == "auto":
            kept = earlier["precision"] if earlier and earlier["device"] == device else None
            precision = kept or cluster_precision(device, self._say)
        return _compute(resources, device, precision)

    async def run(self, stage: Callable[[], Stage], key: str, priority: tuple) -> Reply:
        self._executor = self._executor or self._start()
        return await self._executor.run(stage, key, priority)

    def _start(self) -> "TuneExecutor":
        resources, compute = self._resources, self._compute
        on_gpu = compute.device == "cuda"
        each: dict[str, float] = {"cpu": resources.threads}
        if self._address:
            sharing, most = resources.trials_per_gpu or 2, lambda: resources.workers or with_headroom(each)
        else:
            workers = local_workers(resources, compute)
            gpus = torch.cuda.device_count() if on_gpu else 0
            sharing, most = -(-workers // max(1, gpus)), lambda: workers
            self._scratch = self._stack.enter_context(ray_session(None, workers * resources.threads, gpus))
        if on_gpu:
            each["gpu"] = 10_000 // sharing / 10_000
        from .transfer import Home, remove_copies
        from .tuning import TuneExecutor
        from .worker import Settings

        settings = Settings(compute, resources.stall_minutes * 60, Home.here(self._study))
        if self._address:
            self._stack.callback(remove_copies, settings.home)
        executor = TuneExecutor(settings, each, most, self._scratch, self._say)
        self._stack.callback(executor.close)
        return executor
