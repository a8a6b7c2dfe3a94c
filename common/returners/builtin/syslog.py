"""Send each result or event to the host's syslog, as one line of JSON.

Not through the C library's syslog(), which drops a message without a word when no daemon is listening.
"""

import os
import re
import socket
import sys
import syslog
import time
from typing import Any, Literal, NamedTuple

from ... import limits
from ...errors import ConfigError
from ...functions.context import Context
from ...output.formats import to_json
from ..drivers import writing_to
from ..settings import settings_for, stored_fields

_LONGEST_LINE = 128 * limits.KIB  # the kernel refuses a datagram much longer than this

# fmt: off
Level = Literal["LOG_EMERG", "LOG_ALERT", "LOG_CRIT", "LOG_ERR", "LOG_WARNING", "LOG_NOTICE", "LOG_INFO", "LOG_DEBUG"]
Facility = Literal[
    "LOG_USER", "LOG_MAIL", "LOG_DAEMON", "LOG_AUTH", "LOG_SYSLOG", "LOG_LPR", "LOG_NEWS", "LOG_UUCP", "LOG_CRON",
    "LOG_AUTHPRIV", "LOG_LOCAL0", "LOG_LOCAL1", "LOG_LOCAL2", "LOG_LOCAL3", "LOG_LOCAL4", "LOG_LOCAL5", "LOG_LOCAL6",
    "LOG_LOCAL7",
]
Option = Literal["LOG_PID", "LOG_PERROR", "LOG_CONS", "LOG_NDELAY", "LOG_ODELAY", "LOG_NOWAIT"]
# fmt: on


class Settings(NamedTuple):
    level: Level = "LOG_INFO"
    facility: Facility = "LOG_USER"
    tag: str = ""
    options: list[Option] = []
    socket: str = "/dev/log"


def returner(context: Context, ret: dict[str, Any]) -> None:
    _send(context, settings_for(Settings, "syslog", context, ret), [stored_fields(ret)])


def event_return(context: Context, events: list[dict[str, Any]]) -> None:
    _send(context, settings_for(Settings, "syslog", context), events)


def _send(context: Context, settings: Settings, records: list[dict[str, Any]]) -> None:
    tag = settings.tag or f"trona-{context.config.role}"
    if not re.fullmatch(r"[!-~]{1,32}", tag):
        raise ConfigError("syslog.tag must be at most 32 ASCII characters, without spaces.")
    if "LOG_PID" in settings.options:
        tag += f"[{os.getpid()}]"
    header = f"<{getattr(syslog, settings.facility) | getattr(syslog, settings.level)}>{time.strftime('%b %e %T')}"
    with writing_to(f"the syslog socket {settings.socket}"), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon:
        daemon.connect(settings.socket)
        for record in records:
            line = f"{tag}: {to_json(record)}"[:_LONGEST_LINE]
            daemon.send(f"{header} {line}".encode())
            if "LOG_PERROR" in settings.options:
                print(line, file=sys.stderr)
