"""Starting Ray so that it listens on loopback only and calls nobody."""

import logging
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import DEFAULT, patch

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # Tune is never restored, so its snapshots would only slow a long study down.
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "TUNE_MAX_PENDING_TRIALS_PG": "4096",
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": str(10**9),
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S_AUTOSCALER": str(10**9),
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    # It would print a stack trace at SIGTERM.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    # Tune's actors cannot use the workers that Ray starts in advance.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # Without one, Ray would write a lasting token to the home folder, and say so.
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
# Frames are memory-mapped, so the store carries only jobs and weights, and larger ones spill to disk.
_OBJECT_STORE_BYTES = 2**29


@contextmanager
def ray_session(address: str | None, cpus: int = 1, gpus: int = 0) -> Iterator[str]:
    """Connects to `address`, or starts a Ray of our own. Yields a scratch folder."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _QUIET | ({} if address else _PRIVATE)))
        import ray
        from ray._private import ray_constants, utils, worker
        from ray._raylet import AuthenticationTokenLoader  # pyright: ignore[reportAttributeAccessIssue]

        # A short path, since Ray puts its sockets there and their names are limited to about 100 bytes.
        scratch = tempfile.mkdtemp(prefix="sg", dir="/tmp" if len(tempfile.gettempdir()) > 25 else None)
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        if ray.is_initialized():
            yield scratch
            return
        # Ray keeps the variable and the token as it first read them, which may have been for the caller.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", bool(address)))
        AuthenticationTokenLoader.instance().reset_cache()
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        if not address and sys.platform == "linux":
            stack.enter_context(_in_a_group_that_ends_with_us(scratch))
        stack.callback(ray.shutdown)
        # Ray's handler would replace the launch's, and its listener would print about every lost worker.
        with patch.object(utils, "set_sigterm_handler"), patch.object(worker, "listen_error_messages"):
            if address:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            else:
                _start(cpus, gpus, scratch)
        yield scratch


def _start(cpus: int, gpus: int, scratch: str) -> None:
    import ray
    from ray._private.node import Node

    # The dashboard's process asks the cloud metadata addresses, and no setting stops it.
    # The autoscaler's monitor and the forwarder of logs have nothing to do here.
    with patch.multiple(Node, start_api_server=DEFAULT, start_monitor=DEFAULT, start_log_monitor=DEFAULT):
        ray.init(
            "local",
            num_cpus=cpus,
            num_gpus=gpus,
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=scratch,
        )


@contextmanager
def _in_a_group_that_ends_with_us(scratch: str) -> Iterator[None]:
    """Ray's agents would outlive a killed driver by a minute, and a signal to our group would abort it."""
    from ray._private import services

    command = ["sh", "-c", 'read _; rm -rf "$0"; kill -KILL 0', scratch]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as leader,
        patch.object(services, "ConsolePopen", partial(services.ConsolePopen, process_group=leader.pid)),
    ):
        yield


def forbid_stock_ray() -> None:
    """For a thread that outlives its session: its next call would start a Ray with none of the above."""
    from ray._private import auto_init_hook

    auto_init_hook.enable_auto_connect = False
