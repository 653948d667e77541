"""The driver's MLflow writer, in a process of its own so that it never holds up Tune's loop."""

import contextlib
import os
import queue
import subprocess
import sys
import threading
import time
from typing import Self

from filelock import FileLock

from .folder import Folder
from .tracking import PRIVATE, Tracker, server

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
            env=PRIVATE | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"} | dict(os.environ),
            # Ctrl-C must not cut it off in the middle of a run.
            start_new_session=True,
        )

    def send(self, message: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"{message}\n".encode())

    def send_report(self) -> None:
        self.send(_REPORT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        assert self._process.stdin
        try:
            self.send(_END)
            self.complete = self._process.wait(None if kind is None else 10) == 0
        except subprocess.TimeoutExpired:
            pass
        finally:
            self._process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self._process.kill()
            self._process.wait()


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
        tracker, message, failing_since = None, None, None
        while not orphaned.is_set():
            try:
                tracker = tracker or Tracker(folder)
                message = message or messages.get()
                if message == _END:
                    tracker.close_abandoned()
                    return 0
                tracker.log_report() if message == _REPORT else tracker.log_cell(message)
                message = failing_since = None
            except Exception as error:
                if failing_since is None:
                    failing_since = time.monotonic()
                    print(f"MLflow cannot be written to; trying again. {str(error)[:300]}", file=sys.stderr)
                if ended.is_set() and time.monotonic() - failing_since > (
                    _PATIENCE_SECONDS if server() else 5
                ):
                    break
                orphaned.wait(2)
    return 1


if __name__ == "__main__":
    os._exit(_serve(Folder(sys.argv[1])))
