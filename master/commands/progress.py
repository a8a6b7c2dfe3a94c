"""A line on the terminal that says whom a slow job is waiting for."""

import contextlib
import sys
import time
from collections.abc import Collection, Iterator
from typing import Any

from ..client import PublishedJob

_SLOW_SECONDS = 1.0
_NAMES_SHOWN = 3


class Progress:
    def __init__(self, job: PublishedJob, answered: Collection[str]) -> None:
        self._job = job
        self._answered = answered
        self._started = time.monotonic()
        self._timer: Any = None
        self._lock: Any = contextlib.nullcontext()
        self._live: Any = None

    def __enter__(self) -> "Progress":
        if sys.stderr.isatty():
            import threading

            self._lock, self._timer = threading.Lock(), threading.Timer(_SLOW_SECONDS, self._show)
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        if self._live:
            self._live.stop()

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Make way for other output."""
        with self._lock:
            if self._live:
                self._live.stop()
            yield
            if self._live:
                self._live.start(refresh=True)

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live

        with self._lock:
            console = Console(stderr=True)
            self._live = Live(console=console, get_renderable=self._line, transient=True, redirect_stdout=False)
            self._live.start(refresh=True)

    def _line(self) -> Any:
        from rich.text import Text

        awaited = [minion for minion in self._job.targets if minion not in self._answered]
        names = ", ".join(awaited[:_NAMES_SHOWN]) + (", ..." if len(awaited) > _NAMES_SHOWN else "")
        done = f"{len(self._answered)}/{len(self._job.targets)} done"
        text = f"{time.monotonic() - self._started:.0f} s  {done}  waiting for {names}  (Ctrl-C detaches)"
        return Text(text, style="dim", no_wrap=True, overflow="ellipsis")
