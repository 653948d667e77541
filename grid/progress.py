"""A progress bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, Self, TextIO, cast

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

_LINE_SECONDS = 10


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class _Screen:
    """A stream whose reader may go away, which must not end a study."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Display:
    """Writes to standard error, which leaves standard output to the results."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[rest]}"),
        )
        self._screen = cast(TextIO, _Screen(sys.stderr))
        console = Console(file=self._screen, force_jupyter=False)
        self._bar = Progress(*columns, console=console, disable=quiet or not self._screen.isatty())

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, text: str) -> None:
        if not self._quiet:
            self._bar.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def counter(self, title: str) -> Callable[[int, int], None]:
        """A callback for how many of how many are done."""
        began = shown = time.monotonic()
        task = None

        def update(done: int, total: int) -> None:
            nonlocal task, shown
            now = time.monotonic()
            rest = f"{duration(now - began)} so far"
            if 0 < done < total:
                rest += f", about {duration((now - began) * (total - done) / done)} left"
            # Asked each time, since a launch may outlive its terminal.
            if not self._bar.disable and self._screen.isatty():
                task = self._bar.add_task(title, rest="") if task is None else task
                self._bar.update(task, completed=done, total=total, rest=rest)
            elif done == total or now - shown > _LINE_SECONDS:
                shown = now
                self.say(f"{title}: {done} of {total}, {rest}")

        return update
