"""What an operator can ask of the master. These exist only on its Unix socket."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from ..common.jobs.model import Cause, Jid, Name, Result, Work
from ..common.jobs.outcomes import Outcome
from ..common.limits import MOST_LISTED
from ..common.messages import BlobName, MineGet, Offset
from ..common.records import Record
from .jobs.batching import Batches

Timestamp = Annotated[float, Meta(ge=-(2**40), le=2**40)]
Seconds = Annotated[float, Meta(gt=0, le=10**9)]


class Publish(Work, kw_only=True):
    token: Annotated[str, Meta(max_length=64)]  # asking again with the same token gives the same job
    timeout: Seconds | None = None
    queue: Seconds | None = None
    follow: bool = True  # wait for the results
    output: bool = False  # and for the commands' lines as they are written
    batches: Batches | None = None
    subset: Annotated[int, Meta(ge=1)] | None = None
    # From a terminal: how many hosts the operator has agreed to change at once, beyond `confirm_over`.
    confirmed: int | None = None


class NoteOrchestration(Record):
    """Its start or, with a result, its end."""

    jid: Jid
    arg: list[Any]
    kwarg: dict[str, Any]
    is_own_job: bool  # or it is part of a runner's job, which the history has anyway
    result: Result | None = None
    jobs: list[Jid] = []
    cause: Cause | None = None


class FireEvent(Record):
    tag: str
    data: dict[str, Any]
    token: Name
    cause: Cause | None = None


class Cancel(Record):
    jid: str
    timeout: Annotated[float, Meta(ge=0, le=10**9)] = 0  # to wait for the targets


class Watch(Record):
    jid: str
    after: int = 0  # the number of the last result seen
    follow: bool = True
    output: bool = False


class FollowEvents(Record):
    tag: str = "*"
    after: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    follow: bool = True


class Selection(Record):
    tgt: str | list[str] = "*"
    tgt_type: str = "glob"
    delimiter: str = ":"


class ListMinions(Selection):
    with_grains: bool = False


class ListJobs(Record):
    function: list[str] = []  # globs, as are the next four
    target: list[str] = []
    minion: list[str] = []
    user: list[str] = []
    schedule: list[str] = []
    outcome: list[Outcome] = []
    since: Timestamp = 0
    until: Timestamp = 2**40
    before: str | None = None  # a jid: the last of the page before
    limit: Annotated[int, Meta(ge=1, le=MOST_LISTED)] = 100


class ChangeKeys(Record):
    action: Literal["accept", "reject", "delete"]
    keys: list[tuple[str, bytes]]  # with the key itself, so that only what the operator saw is changed
    cause: Cause | None = None


class MakeToken(Record):
    seconds: Seconds
    uses: Annotated[int, Meta(ge=1, le=2**31 - 1)] = 1
    ids: Annotated[str, Meta(min_length=1, max_length=255)] = "*"


class RevokeToken(Record):
    id: Annotated[str, Meta(pattern=r"^[ -~]*\Z")]


class RetireMasterKeys(Record):
    force: bool = False


class Upload(Record):
    name: BlobName
    offset: Offset
    data: bytes
    held: Seconds  # how long its job may wait for a target


class DropUploads(Record):
    names: list[BlobName]


class ShowPillar(Record):
    minion: str
    pillarenv: str | None = None
    grains: dict[str, Any] = {}


class ReadMine(MineGet):
    asker: str | None = None  # the minion whose pillar is being rendered


class GrainChanges(Record):
    patterns: list[str]


class ApproveGrains(Record):
    values: dict[str, dict[str, bytes]]  # by minion and grain, packed
