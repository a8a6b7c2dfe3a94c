"""The fleet and its master at one moment."""

from pathlib import Path
from typing import NamedTuple

from ...common.messages import Condition
from ..cluster.comparing import Answers
from ..config import MasterConfig
from ..store.health import Lag, Member
from ..store.masters import Listed
from ..store.reactions import Trouble


class Disk(NamedTuple):
    use: str
    path: Path
    device: int
    size: int
    free: int
    free_inodes: int | None  # None where the file system has no fixed number


class Shipping(NamedTuple):
    returner: str
    is_failing: bool
    lag: Lag


class Facts(NamedTuple):
    config: MasterConfig
    members: list[Member]
    unaccepted_keys: list[tuple[str, str]]  # each id, with its key's state
    clones: list[tuple[str, str, str]]
    waiting_grains: dict[str, list[str]]
    own: Condition
    conditions: dict[str, Condition]  # by minion
    shipping: list[Shipping]
    store_bytes: int
    disks: list[Disk]
    reactor_lag: Lag
    reactor_troubles: list[Trouble]
    masters: list[Listed]  # empty on SQLite
    digests: Answers
