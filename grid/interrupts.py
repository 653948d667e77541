"""How a launch meets signals: Ctrl-C and SIGTERM end it in good order, and a dropped connection need not."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


@contextmanager
def _handling(number: signal.Signals, handler: Callable[[int, Any], object]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, signal.SIG_DFL if before is None else before)


def terminating_like_ctrl_c() -> AbstractContextManager[None]:
    return _handling(signal.SIGTERM, signal.default_int_handler)


def outliving_the_terminal(log: Path) -> AbstractContextManager[None]:
    """A hang-up sends the output to `log` and ends nothing."""

    def redirect(*_: object) -> None:
        with suppress(OSError), log.open("a") as file:
            for descriptor in (1, 2):
                os.dup2(file.fileno(), descriptor)

    return _handling(signal.SIGHUP, redirect)


def complete(work: Coroutine[Any, Any, T], stack: ExitStack) -> T:
    """Runs `work` on a thread, as a notebook has a loop on this one. An interrupt cancels it at an `await`.

    Linux ends Ray's processes with the thread that started them, so that thread lives as long as `stack`.
    """
    started: Future[asyncio.Task] = Future()

    async def main() -> T:
        started.set_result(task := asyncio.create_task(work))
        return await task

    ended = stack.enter_context(ThreadPoolExecutor(1, "trials")).submit(asyncio.run, main())
    try:
        return ended.result()
    except KeyboardInterrupt:
        task = started.result()
        with suppress(RuntimeError):  # The loop has closed already.
            task.get_loop().call_soon_threadsafe(task.cancel)
        wait([ended])
        raise
