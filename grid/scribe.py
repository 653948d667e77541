"""The driver's MLflow writer, in a process of its own so that it never holds up Tune's loop."""

import contextlib
import gc
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Self

from filelock import FileLock

from .folder import Folder
from .tracking import PRIVATE, Tracker, is_final, server

_REPORT, _END = "report", "end"
_PATIENCE_SECONDS = 180
"""How long a server may stay away once the study has ended. While it runs, there is no limit."""


class Scribe:
    """The driver's side. Records are in the folder first, so what is not logged now is logged next time."""

    def __init__(self, folder: Folder) -> None:
        self.complete = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(folder.path)],
            stdin=subprocess.PIPE,
            # MLflow's own retry could make a run twice; ours looks in the journal first.
            env=PRIVATE | dict(os.environ) | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"},
            # Ctrl-C must not cut it off in the middle of a run.
            start_new_session=True,
        )

    def send(self, message: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"{message}\n".encode())

    def finish(self, say: Callable[[str], None]) -> None:
        """Logs the report, and waits until all is written or MLflow has been given up."""
        self.send(_REPORT)
        self.send(_END)
        if not self._ends_within(10):
            say("Waiting for MLflow. Ctrl-C is safe: the next launch logs the rest.")
        self.complete = self._process.wait() == 0

    def _ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self._process.stdin
        try:
            self.send(_END)
            self._ends_within(10)
            # With its input closed, it stops after the run that it is writing.
            self._process.stdin.close()
            self._ends_within(5)
        finally:
            self._process.kill()
            self._process.wait()


def _warn(text: str, error: Exception) -> None:
    with contextlib.suppress(OSError):  # The terminal may be gone.
        print(text, str(error).strip().partition("\n")[0][:300], file=sys.stderr, flush=True)


def _serve(folder: Folder) -> int:
    messages: queue.SimpleQueue[str] = queue.SimpleQueue()
    ended, orphaned = threading.Event(), threading.Event()

    def listen() -> None:
        with open(0, closefd=False) as lines:
            for line in lines:
                messages.put(line.strip())
                if line.strip() == _END:
                    ended.set()
        orphaned.set()
        messages.put(_END)

    threading.Thread(target=listen, daemon=True).start()
    # The writer of a killed launch may still be finishing its last run.
    with FileLock(folder.path / ".tracking.lock"):
        tracker, message, failing_since, refused = None, None, None, False
        while not orphaned.is_set():
            try:
                tracker = tracker or Tracker(folder)
                message = message or messages.get()
                if message == _END:
                    tracker.close_abandoned()
                    return int(refused)
                tracker.log_report() if message == _REPORT else tracker.log_cell(message)
                message = failing_since = None
            except Exception as error:
                if is_final(error):
                    _warn("MLflow refuses:", error)
                    if message in (None, _END):
                        break
                    # One run that it will never take must not hold up the others.
                    message, refused = None, True
                    continue
                if failing_since is None:
                    failing_since = time.monotonic()
                    _warn("MLflow cannot be written to; trying again.", error)
                patience = _PATIENCE_SECONDS if server() else 5
                if ended.is_set() and time.monotonic() - failing_since > patience:
                    break
                orphaned.wait(2)
    return 1


if __name__ == "__main__":
    gc.set_threshold(100_000)  # Halves the time to import MLflow.
    os._exit(_serve(Folder(sys.argv[1])))
