"""What a master and a minion say to each other. No message names its sender: the session does."""

import re
from typing import Literal

from .jobs.model import Job, Name, Result
from .records import Record

PING_SECONDS = 10.0
SILENCE_SECONDS = 25.0

MINION_ID_RULE = "1 to 255 printable characters, with no space, slash, comma or *?[] and no leading dot or dash"


def is_minion_id(text: str) -> bool:
    return text.isprintable() and bool(re.fullmatch(r"(?![.-])[^\s/\\,*?\[\]]{1,255}", text))


class Message(Record):
    """The class name is the name on the wire."""


def message_name(kind: type[Message]) -> str:
    return kind.__name__


class Claim(Record):
    """The payload of the last handshake message: the id under which the minion asks to be known."""

    id: str


class Ping(Message):
    """Either way. The answer is the peer's `uptime()`."""


# From the master.


class Standing(Message):
    """What the master makes of this minion's key. Sent after the handshake, and when it changes."""

    state: Literal["accepted", "pending", "refused"]
    reason: str = ""


class Run(Message):
    """A job to take before the master's `uptime()` reaches `expires`. It is re-sent on each new session
    until it has a result, so it also asks what became of the job."""

    job: Job
    expires: float


# From a minion.


class Hello(Message):
    """Opens an accepted session for jobs. The answer is the master's `uptime()`."""

    grains: bytes
    version: Name
    ledger: Name  # a new value means that the minion has forgotten which jobs it took


class Grains(Message):
    grains: bytes


class Taken(Message):
    """The job is in the minion's ledger."""

    jid: str


class Answer(Message):
    """A result that the minion does not keep, in place of `Taken`."""

    result: Result


class Deliver(Message):
    """A spooled result. The answer confirms that it is stored."""

    result: Result


class SendEvent(Message):
    """The answer confirms that it is in the log. Sending the same token again adds nothing."""

    tag: str
    data: bytes  # packed
    token: Name
