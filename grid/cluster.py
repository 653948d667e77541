"""Asking a Ray cluster what it has."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import yaml

from ..imagesets.options import InputError
from ..trainers.device import DeviceKind, best_precision
from ..trainers.options import Precision
from .errors import LaunchFailed

_PROBE_SECONDS = 60


def cluster_address(given: str | None) -> str | None:
    ray = sys.modules.get("ray")
    address = given or os.environ.get("RAY_ADDRESS") or ("auto" if ray and ray.is_initialized() else None)
    if address and address.startswith("ray://"):
        raise InputError(
            "Ray Client addresses are not supported. Launch on a node of the cluster, with --address auto."
        )
    return None if address == "local" else address


def with_headroom(each: dict[str, float]) -> int:
    """More trials than the cluster holds now: the waiting ones make the autoscaler add nodes."""
    import ray

    total = ray.cluster_resources()
    return 2 * int(min(total.get(name.upper(), 0) / amount for name, amount in each.items())) + 8


def autoscales_gpus() -> bool:
    """`ray up` leaves its configuration on the head, with each node type's resources filled in."""
    path = Path.home() / "ray_bootstrap_config.yaml"
    kinds = yaml.safe_load(path.read_bytes()).get("available_node_types", {}) if path.exists() else {}
    return any(kind.get("resources", {}).get("GPU") and kind.get("max_workers", 1) for kind in kinds.values())


def cluster_device(say: Callable[[str], None]) -> DeviceKind:
    import ray

    if autoscales_gpus():
        return "cuda"
    if not ray.cluster_resources().get("CPU"):
        # Workers that are still being set up may have GPUs.
        say("Waiting for the first worker.")
        ray.get(ray.remote(lambda: None).remote())
    return "cuda" if any(node["Resources"].get("GPU") for node in ray.nodes() if node["Alive"]) else "cpu"


def cluster_precision(device: DeviceKind, say: Callable[[str], None]) -> Precision:
    """The quickest that all workers have. With none yet, asking makes the autoscaler add one."""
    import ray
    from ray.exceptions import RayError, RayTaskError

    from .transfer import on_node

    kind = "GPU" if device == "cuda" else "CPU"
    ask = ray.remote(num_gpus=0.01 * (device == "cuda"), max_retries=-1)(best_precision)
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get(kind)]
    asked = [ask.options(scheduling_strategy=on_node(node)).remote(device) for node in nodes]
    found: list[Precision] = []
    try:
        if asked:
            answered, busy = ray.wait(asked, num_returns=len(asked), timeout=_PROBE_SECONDS)
            for question in busy:
                ray.cancel(question)
            for answer in answered:
                # A node may vanish, or be too small, and the question below reports a broken one.
                with suppress(RayError):
                    found.append(ray.get(answer))
        if not found:
            say(f"Waiting for a worker with a {kind}.")
            found.append(ray.get(ask.remote(device)))
    except RayTaskError as error:
        raise LaunchFailed(f"a worker cannot compute. Is skewgrid installed on it?\n{error}") from None
    return max(found, key=get_args(Precision).index)
