"""Sends a command's lines as they are written, once an operator follows its job."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from ...common.errors import TronaError
from ...common.jobs.procfiles import ProcFolder
from ...common.messages import OUTPUT_CHARACTERS
from ..context import MinionContext

_PAUSE_SECONDS = 0.05
_LAST_LINES_SECONDS = 1.0  # the result must not wait long for a master that is away
_LEFT_OUT = "[output left out]"


@contextlib.contextmanager
def followable(context: MinionContext) -> Iterator[Callable[[bytearray], None] | None]:
    """Gives what to call with a buffer of output each time that it has grown."""
    if not context.job or context.job.local:
        yield None
        return
    jid, senders = context.job.jid, list[_Sender]()

    def notice(buffer: bytearray) -> None:
        if not senders:  # many commands write nothing
            senders.append(_Sender(context, jid))
        senders[0].notice(buffer)

    try:
        yield notice
    finally:
        for sender in senders:
            sender.finish()


class _Sender:
    """Sends from a thread, so that a slow or absent master never holds the command up."""

    def __init__(self, context: MinionContext, jid: str) -> None:
        self._context = context
        self._jid = jid
        self._proc = ProcFolder(context.config.proc_path)
        self._buffers: list[bytearray] = []
        self._sent = [0, 0]  # how far into each
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._send_regularly, daemon=True)

    def notice(self, buffer: bytearray) -> None:
        if not any(known is buffer for known in self._buffers):
            self._buffers.append(buffer)
            if len(self._buffers) == 1:
                self._thread.start()

    def finish(self) -> None:
        self._ended.set()
        if self._buffers:
            self._thread.join(_LAST_LINES_SECONDS)

    def _send_regularly(self) -> None:
        while not self._ended.is_set():
            self._send(is_last=False)
            self._ended.wait(_PAUSE_SECONDS)
        self._send(is_last=True)

    def _send(self, *, is_last: bool) -> None:
        for index, buffer in enumerate(self._buffers):
            start = self._sent[index]
            end = len(buffer) if is_last else buffer.rfind(b"\n", start) + 1
            if end > start and self._proc.is_followed(self._jid):
                self._sent[index] = end
                with contextlib.suppress(TronaError):
                    self._context.ask_master("Progress", {"jid": self._jid, "output": self._text(buffer, start, end)})

    def _text(self, buffer: bytearray, start: int, end: int) -> str:
        """Whole lines only, since half a secret would not be masked."""
        earliest = end - OUTPUT_CHARACTERS // 2
        first = start if start >= earliest else buffer.find(b"\n", earliest, end) + 1 or end
        text = self._context.secrets.mask(buffer[first:end].decode(errors="surrogateescape"))
        return str(text if first == start else f"{_LEFT_OUT}\n{text}")[-OUTPUT_CHARACTERS:]
