"""A job and its result, as they travel and as they are kept."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from .. import limits
from ..codec import pack, pack_for_daemon
from ..data.spelling import ArgumentSpelling
from ..errors import TronaError
from ..records import Record, to_plain
from ..secrets import MASK, Secrets
from .jid import JID_PATTERN
from .outcomes import Outcome

RULED_PREFIX = "upgrade-this-minion:"
REACTOR_USER = "Reactor"

Jid = Annotated[str, Meta(pattern=JID_PATTERN)]
Name = Annotated[str, Meta(max_length=255)]


class Cause(Record):
    """The event that a job is a reaction to."""

    event: int  # its number
    tag: str
    file: str
    action: str  # its id in that file
    depth: int  # 1, or one more than that of the reaction which led to the event


class Work(Record):
    """A job, before it has an id."""

    fun: Name
    arg: list[Any] = []
    kwarg: dict[str, Any] = {}
    spellings: list[ArgumentSpelling] = []  # of `[arg, kwarg]`
    words: bool = False  # `arg` holds command-line words, for the function's signature to parse
    tgt: str | list[str] = ""
    tgt_type: str = "glob"
    delimiter: str = ":"
    metadata: Any = None
    maxrunning: Annotated[int, Meta(ge=1)] | None = None
    sudo_user: Name | None = None
    ret: Annotated[list[Name], Meta(max_length=32)] = []  # returners
    ret_config: Name = ""
    ret_kwargs: dict[str, Any] = {}
    cause: Cause | None = None
    secrets: list[str] = []  # texts in the arguments, to mask wherever the job or its result is kept
    conceal: bool = False  # the return value is for whoever waits for the job, and is kept only masked


class ArgumentRule(Record):
    """Regular expressions for a function's arguments. None takes any value, or none."""

    args: list[str | None] = []
    kwargs: dict[str, str | None] = {}


class Job(Work, kw_only=True):
    jid: Jid
    user: Name = ""
    nodegroups: dict[str, str] = {}  # those that `tgt` uses
    local: bool = False  # started where it runs, so the master first hears of it with the result
    schedule: Name | None = None  # the entry that started it
    return_job: bool = True  # whether the master is to hear of it at all
    argument_rules: list[list[ArgumentRule]] = []  # from publisher_acl: the arguments must fit one of each list
    needs_listed_name: bool = False  # a blacklist has judged `fun`, so it may not be a renamed module's file name

    def for_sending(self) -> "Job":
        """A minion of 0.1.0 would ignore the guards, so it is sent a function that it cannot have."""
        return msgspec.structs.replace(self, fun=RULED_PREFIX + self.fun) if self.is_guarded else self

    @property
    def is_guarded(self) -> bool:
        return bool(self.argument_rules) or self.conceal

    def masked(self) -> "Job":
        """The job as it may be kept: without its `pillar=` argument and its secrets. Itself, if it has neither."""
        hidden = [self.words and isinstance(word, str) and word.startswith("pillar=") for word in self.arg]
        if not any(hidden) and "pillar" not in self.kwarg and not self.secrets:
            return self
        arg = [f"pillar={MASK}" if hide else word for word, hide in zip(self.arg, hidden, strict=True)]
        kwarg = {key: MASK if key == "pillar" else value for key, value in self.kwarg.items()}
        mask = Secrets(self.secrets).mask
        secrets = [MASK] * bool(self.secrets)
        return msgspec.structs.replace(self, arg=mask(arg), kwarg=mask(kwarg), spellings=[], secrets=secrets)

    def without(self, secrets: Secrets) -> "Job":
        """Masked, and without these in its arguments, where a schedule from pillar may have put them."""
        job = self.masked()
        return msgspec.structs.replace(job, arg=secrets.mask(job.arg), kwarg=secrets.mask(job.kwarg), spellings=[])


class Result(Record):
    jid: Jid
    outcome: Outcome
    value: bytes  # packed; the master stores it unread
    retcode: Annotated[int, Meta(ge=-(2**31), lt=2**31)] | None = None
    started: Annotated[float, Meta(ge=0, lt=2**35)] | None = None
    duration: Annotated[float, Meta(ge=0, lt=2**35)] | None = None
    job: Job | None = None  # only for a local job
    code_id: Annotated[str, Meta(max_length=1000)] | None = None  # the version of the files that it used
    profile: dict[Name, dict[str, float]] = {}  # a state run's seconds, by stage and by file
    revealed: bytes = b""  # packed, and asked for with unmask=True: shown to whoever is waiting, and never kept
    returner_errors: Annotated[dict[Name, Annotated[str, Meta(max_length=8000)]], Meta(max_length=100)] = {}


def for_history(job: Job) -> Job:
    """What the master keeps of a local job. Returners' options may hold a password."""
    job = msgspec.structs.replace(job, ret_kwargs={})
    try:
        pack_for_daemon(to_plain(job), limits.LOCAL_JOB_BYTES, "The job")
    except TronaError:
        return msgspec.structs.replace(job, arg=["(too large, and not kept)"], kwarg={}, metadata=None)
    return job


def without_return(job: Job, outcome: Outcome, reason: str) -> Result:
    """The result of a job whose function gave no value."""
    retcode = 1 if outcome in ("failed", "cancelled") else None
    return Result(
        jid=job.jid, outcome=outcome, value=pack(reason), retcode=retcode, job=job.masked() if job.local else None
    )


def forgotten_result(jid: str) -> Result:
    return Result(jid=jid, outcome="unknown", value=pack("The job has ended, but the minion no longer has its result."))
