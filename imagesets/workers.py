"""Decoder processes that may hang or crash without taking the study with them.

They are fresh interpreters: `multiprocessing` would either fork a process full of threads or import the
user's script again, and its pools cannot say which task killed a worker.
"""

import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NamedTuple, Self

from .options import InputError

_MOST_WORKERS = 32
_MOST_A_BATCH = 64


class Failure(NamedTuple):
    reason: str
    fatal: bool = False
    """The whole data set is to be refused."""


class _Worker:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        self.pending: deque[int] = deque()
        self.ready = False
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path[1:])},
            )

    def stop(self) -> int:
        self.process.kill()
        self.pipe.close()
        return self.process.wait()


class Workers:
    """Processes start with the first work and end with the `with` block."""

    def __init__(self) -> None:
        from joblib import cpu_count  # Here, since each decoder imports this module.

        self._most = min(cpu_count(), _MOST_WORKERS)
        self._workers: list[_Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._workers:
            self._workers.pop().stop()

    def map(
        self, function: Callable[[Any], Any], items: Sequence[Any], timeouts: Sequence[float]
    ) -> Iterator[tuple[int, Any]]:
        """Each item's place and its result or `Failure`, as they finish."""
        todo = deque(range(len(items)))
        while todo or any(worker.pending for worker in self._workers):
            while len(self._workers) < min(self._most, len(todo)):
                self._workers.append(_Worker())
            for worker in self._workers:
                if todo and not worker.pending:
                    count = min(max(len(todo) // (4 * self._most), 1), _MOST_A_BATCH)
                    worker.pending.extend(todo.popleft() for _ in range(count))
                    worker.pipe.send((function, [(items[at], timeouts[at]) for at in worker.pending]))
            busy = [worker for worker in self._workers if worker.pending]
            answered = wait([worker.pipe for worker in busy])
            for worker in (worker for worker in busy if worker.pipe in answered):
                try:
                    result = worker.pipe.recv()
                except (EOFError, ConnectionError):
                    at = worker.pending.popleft()
                    todo.extendleft(reversed(worker.pending))
                    yield at, self._lost(worker, timeouts[at])
                    continue
                if worker.ready:
                    yield worker.pending.popleft(), result
                worker.ready = True

    def _lost(self, worker: _Worker, timeout: float) -> Failure:
        self._workers.remove(worker)
        worker.process.wait()
        status = worker.stop()
        if status == -signal.SIGALRM:
            return Failure(f"the decoder did not finish in {timeout:.0f} s")
        # A kill from outside, as for lack of memory, says nothing of the file and must not be cached.
        if not worker.ready or status in (-signal.SIGKILL, -signal.SIGTERM):
            raise RuntimeError(f"a decoder process was killed or could not start (status {status})")
        return Failure(f"the decoder crashed (status {status})")


def serve(descriptor: int) -> None:
    # The parent decides what these mean; a hang-up here would be cached as a damaged file.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # The alarm's default action ends the process, also inside C code and after its parent has died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    pipe = Connection(descriptor)
    try:
        pipe.send("ready")
        while True:
            function, batch = pipe.recv()
            for item, timeout in batch:
                signal.setitimer(signal.ITIMER_REAL, timeout)
                result = _attempt(function, item)
                signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send(result)
    except (EOFError, ConnectionError):
        return


def _attempt(function: Callable[[Any], Any], item: Any) -> Any:
    try:
        return function(item)
    except (InputError, ImportError, MemoryError) as error:
        return Failure(str(error) or type(error).__name__, fatal=True)
    except Exception as error:  # Decoders raise every kind of error on damaged files.
        return Failure(reason(error))


def reason(error: Exception) -> str:
    """A decoder's complaint, without the path that it repeats."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return "not an image that Pillow can read" if text.startswith("cannot identify image") else text
