"""The numbered event log. An event is committed with the change that it reports."""

import time
from collections.abc import Mapping
from typing import Any

from ...common.codec import pack
from ...common.database import Connection


def append(db: Connection, tag: str, data: Mapping[str, Any], job: int | None = None) -> None:
    db.execute("INSERT INTO events (time, tag, job, data) VALUES (?, ?, ?, ?)", (time.time(), tag, job, pack(data)))


def append_result(db: Connection, job: int, jid: str, minion: str, packed_result: bytes) -> None:
    db.execute(
        "INSERT INTO events (time, tag, job, minion, data) VALUES (?, ?, ?, ?, ?)",
        (time.time(), f"salt/job/{jid}/ret/{minion}", job, minion, packed_result),
    )
