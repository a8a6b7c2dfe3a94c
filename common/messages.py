"""What a master and a minion say to each other. No message names its sender: the session does."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from .jobs.model import Jid, Job, Name, Result
from .records import Record

PING_SECONDS = 10.0
SILENCE_SECONDS = 25.0
READ_BYTES = 1024 * 1024
READ_PARTS = 500
OUTPUT_CHARACTERS = 64 * 1024
MOST_TROUBLES = 20
BEACON_NAME = r"^[\w.-]{1,100}\Z"
BEACON_TAG_CHARACTERS = 600

MINION_ID_RULE = "1 to 255 printable characters, with no space, slash, comma or *?[] and no leading dot or dash"


def is_minion_id(text: str) -> bool:
    return text.isprintable() and bool(re.fullmatch(r"(?![.-])[^\s/\\,*?\[\]]{1,255}", text))


class Message(Record):
    """The class name is the name on the wire."""


def message_name(kind: type[Message]) -> str:
    return kind.__name__


class Opening(Record):
    """The payload of the first handshake message, in clear: which of the master's keys the minion expects."""

    master_finger: str = ""  # empty if any will do


class Claim(Record):
    """The payload of the last handshake message: the id under which the minion asks to be known."""

    id: str
    join_secret: bytes = b""
    # In place of `id`, which is then empty: a master that cannot answer hangs up, and does not enrol the key.
    asks_about: str = ""


class Ping(Message):
    """Either way. The answer is the peer's `uptime()`."""


# From the master.


# "welcome" and "new" are keys that connecting would make accepted, and pending.
Prospect = Literal["accepted", "welcome", "new", "pending", "rejected", "denied", "cloned", "no room"]


class Standing(Message):
    """What the master makes of this minion's key. Sent after the handshake, and when it changes."""

    state: Literal["accepted", "pending", "refused"]
    reason: str = ""
    token_fault: str = ""  # why its join token did not get it accepted
    prospect: Prospect | None = None  # the answer to `Claim.asks_about`
    store: str = ""  # the store's id and, if it is one master's alone, a space and that master's host and port
    offer_over: int = 0  # if not 0, the size in bytes past which the minion is to offer a message first


class NextKey(Message):
    """The master's public key since a rotation. The answer confirms that the minion has pinned it."""

    key: Annotated[bytes, Meta(min_length=32, max_length=32)]


class Run(Message):
    """A job to take before the master's `uptime()` reaches `expires`. It is re-sent on each new session
    until it has a result, so it also asks what became of the job."""

    job: Job
    expires: float
    cancelled: str = ""  # why the job is to be stopped, or never started
    followed: bool = False  # send its commands' output as it comes


# From a minion.


class Hello(Message):
    """Opens an accepted session for jobs. The answer is the master's `uptime()`."""

    grains: bytes
    version: Name
    ledger: Name  # a new value means that the minion has forgotten which jobs it took
    names_resolved: bool = False  # DNS has answered, so the name grains are final
    spelled_grains: bytes = b""  # as in Grains


class Grains(Message):
    grains: bytes
    names_resolved: bool = False
    spelled_grains: bytes = b""  # the same, if a number has a spelling, which a master of 0.2.0 cannot unpack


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
    depth: Annotated[int, Meta(ge=0, le=10**6)] = 0  # of the reaction whose job sends it


class BeaconEvent(Message):
    """As `SendEvent`, under `salt/beacon/<the session's minion>/<name>/<tag>`."""

    name: Annotated[str, Meta(pattern=BEACON_NAME)]
    tag: str
    data: bytes  # a packed map
    token: Name
    dropped: Annotated[int, Meta(ge=0, le=2**50)] = 0  # the beacon's events just before this one that were given up


ScheduleTrouble = Literal["failed", "stuck", "invalid"]
BeaconTrouble = Literal["failed", "stuck", "invalid", "flooded"]


class Condition(Message):
    """What is wrong on the minion now. It stands until the next one, or the next `Hello`."""

    disk_full: bool = False
    schedules: Annotated[dict[Name, ScheduleTrouble], Meta(max_length=MOST_TROUBLES)] = {}
    returners: Annotated[list[Name], Meta(max_length=MOST_TROUBLES)] = []  # those that are failing
    beacons: Annotated[dict[Name, BeaconTrouble], Meta(max_length=MOST_TROUBLES)] = {}


class ListEnvironments(Message):
    """The answer has `environments`, and `nodegroups` and `top_rules` for top files."""


class GetManifest(Message):
    """The answer is what has changed since the manifest with the id `known`."""

    saltenv: Name
    known: Name = ""
    links: bool = False  # a minion of 0.1.0 cannot read an answer that has them


BlobName = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Offset = Annotated[int, Meta(ge=0, le=2**50)]


class ReadBlobs(Message):
    """Pieces of content, each a name, an offset and a size: READ_BYTES at most in all."""

    parts: Annotated[list[tuple[BlobName, Offset, Offset]], Meta(max_length=READ_PARTS)]


class PushFile(Message):
    """A piece of a file for the minion's folder on the master. It is taken only if it starts where the master's copy
    ends. The answer is that copy's length, or None once the file is whole, verified and in its place."""

    path: Annotated[bytes, Meta(max_length=3000)]
    size: Offset
    digest: BlobName
    offset: Offset = 0
    data: Annotated[bytes, Meta(max_length=READ_BYTES)] = b""


class GetPillar(Message):
    """The answer has the packed `data`, and the packed `secrets` in it."""

    pillarenv: Name | None = None
    is_default: bool = False  # this is the pillar that targets match
    takes_spellings: bool = False  # the asker can unpack them, which a minion of 0.2.0 cannot


class MineEntry(Record):
    value: bytes  # packed
    allow_tgt: Annotated[str, Meta(max_length=10_000)] | None = None
    allow_tgt_type: Name = "glob"


class MineSend(Message):
    entries: Annotated[dict[Name, MineEntry], Meta(max_length=1000)]
    replace_all: bool = False


MineNames = Annotated[list[Name], Meta(max_length=100)] | None  # None is all


class MineDelete(Message):
    names: MineNames


class MineGet(Message):
    tgt: Annotated[str, Meta(max_length=200_000)] | Annotated[list[Name], Meta(max_length=20_000)]
    tgt_type: Name = "glob"
    names: MineNames = None


class Progress(Message):
    """Lines for whoever is waiting for a job, each with whether it is news. They are not stored."""

    jid: Jid
    lines: Annotated[list[tuple[bool, Annotated[str, Meta(max_length=300)]]], Meta(max_length=200)] = []
    output: Annotated[str, Meta(max_length=OUTPUT_CHARACTERS)] = ""  # whole lines from a command
    away: Annotated[float, Meta(ge=0, le=7 * 86400)] = 0  # stored: for how long silence is no sign of trouble
