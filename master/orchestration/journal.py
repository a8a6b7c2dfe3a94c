"""What steps tell the rest of their orchestration. A parallel step is a process of its own, so this is a file."""

import fcntl
import os
from typing import Any, Literal

import msgpack

from ...common.codec import pack, pack_spelled, unpack
from ...common.disk import nameless_file

Kind = Literal[
    "job",  # by jid: the step that waits for it, or None once it has ended
    "value",  # by name: what was exported
    "exit",  # by step's id: the exit code that its last job amounts to
    "events",  # by step's tag: the numbers of the events that ended its wait
]


class Journal:
    """In memory only, since a value may be a secret."""

    def __init__(self) -> None:
        self._file = nameless_file()
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)

    def note(self, kind: Kind, key: str, value: Any) -> None:
        os.write(self._file, pack([kind, key, pack_spelled(value)]))

    def read(self, kind: Kind) -> dict[str, Any]:
        """The last note on each key."""
        notes = msgpack.Unpacker(max_buffer_size=0, unicode_errors="surrogateescape")
        notes.feed(os.pread(self._file, os.fstat(self._file).st_size, 0))
        return {key: unpack(value) for its_kind, key, value in notes if its_kind == kind}

    def close(self) -> None:
        os.close(self._file)
