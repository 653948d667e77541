"""Sending a stage to a worker, which may share no disk with the driver.

A stage names large inputs by path. The driver's node maps them in place; any other node copies each one
once, in pieces through the object store, so that neither size is bounded by that store.
"""

import io
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock
from ray import cloudpickle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..imagesets.atomic import PARTIAL, atomic
from ..imagesets.keys import content_key
from ..trainers.plugins import MODULES

_PIECE = 2**24


@dataclass(frozen=True)
class Home:
    node: str
    copies: str
    """The name of the folder that other nodes copy into; it is removed when the launch ends."""

    @classmethod
    def here(cls, study: Path) -> "Home":
        """Named by the study folder, so that the next launch uses and removes what a killed one left."""
        node = ray.get_runtime_context().get_node_id()
        return cls(node, f"skewgrid-{content_key(node, str(study))}")

    def folder(self) -> Path:
        return Path(os.environ.get("TMPDIR") or "/tmp") / self.copies


def on_node(node: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node, soft=False)


def pack(value: object) -> bytes:
    class Packer(cloudpickle.CloudPickler):  # pyright: ignore[reportPrivateImportUsage]
        def persistent_id(self, obj: Any) -> tuple[str, int, int] | None:
            if not isinstance(obj, Path) or not obj.is_file():
                return None
            return str(obj.absolute()), (status := obj.stat()).st_size, status.st_mtime_ns

    for name in MODULES & sys.modules.keys():
        cloudpickle.register_pickle_by_value(sys.modules[name])
    Packer(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return packed.getvalue()


def unpack(packed: bytes, home: Home, heartbeat: Callable[[], None]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, pid: tuple[str, int, int]) -> Path:
            at_home = ray.get_runtime_context().get_node_id() == home.node
            return Path(pid[0]) if at_home else _copy(*pid, home, heartbeat)

    return Unpacker(io.BytesIO(packed)).load()


def _copy(path: str, size: int, written: int, home: Home, heartbeat: Callable[[], None]) -> Path:
    # Defined here, so that it travels by value and the reader need not import torch.
    def read(start: int) -> bytes:
        with open(path, "rb") as file:  # noqa: PTH123
            file.seek(start)
            return file.read(_PIECE)

    home.folder().mkdir(mode=0o700, exist_ok=True)
    copy = home.folder() / content_key(path, size, written) / Path(path).name
    lock = FileLock(copy.parent.with_suffix(".lock"))
    while not copy.exists():
        heartbeat()
        try:
            lock.acquire(timeout=5)
        except TimeoutError:
            continue
        try:
            if not copy.exists():
                for left_by_a_kill in copy.parent.glob(f".*{PARTIAL}"):
                    left_by_a_kill.unlink()
                reader = ray.remote(read).options(num_cpus=0, scheduling_strategy=on_node(home.node))
                with atomic(copy) as partial, partial.open("wb") as file:
                    for first in range(0, size, 2 * _PIECE):
                        starts = range(first, min(size, first + 2 * _PIECE), _PIECE)
                        file.writelines(ray.get([reader.remote(start) for start in starts]))
                        heartbeat()
        finally:
            lock.release()
    return copy


def remove_copies(home: Home) -> None:
    """Footage must not outlive the launch on machines that others use."""
    name = home.copies

    def remove() -> None:
        import os
        import shutil

        shutil.rmtree(os.path.join(os.environ.get("TMPDIR") or "/tmp", name), ignore_errors=True)  # noqa: PTH118

    others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != home.node]
    tasks = [
        ray.remote(remove).options(num_cpus=0, scheduling_strategy=on_node(node)).remote() for node in others
    ]
    if tasks:
        ray.wait(tasks, num_returns=len(tasks), timeout=20)
