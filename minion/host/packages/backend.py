"""What a package manager has to offer, and what is remembered of its answers."""

import abc
import contextlib
import dataclasses
import functools
import glob
import math
import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ....common.errors import TronaError
from .versions import Ordering

LOCK_SECONDS = 900
LOCK_POLL_SECONDS = 1

Changes = dict[str, dict[str, str]]  # by package, its `old` and `new` version; "" for none
Verb = Literal["install", "remove", "purge", "upgrade"]


@dataclasses.dataclass(kw_only=True)
class Options:
    fromrepo: str | None = None
    enablerepo: list[str] | None = None
    disablerepo: list[str] | None = None
    skip_verify: bool = False
    install_recommends: bool = True


class Target(NamedTuple):
    name: str
    version: str = ""  # exact; "" leaves the choice to the package manager
    file: Path | None = None


@dataclasses.dataclass
class Transaction:
    verb: Verb
    targets: Sequence[Target]  # an upgrade with none takes every package
    options: Options = dataclasses.field(default_factory=Options)
    dist_upgrade: bool = False
    released: Sequence[str] = ()  # held packages that it may change


@dataclasses.dataclass
class Database:
    versions: dict[str, str] = dataclasses.field(default_factory=dict)  # several, as of a kernel, are joined by commas
    unfinished: dict[str, str] = dataclasses.field(default_factory=dict)  # their installation or removal broke off
    leftovers: dict[str, str] = dataclasses.field(default_factory=dict)  # removed, but for their config files
    held: set[str] = dataclasses.field(default_factory=set)

    def present(self, verb: Verb) -> dict[str, str]:
        """The packages that count for a transaction. An unfinished one is neither installed nor removed."""
        if verb == "purge":
            return self.leftovers | self.unfinished | self.versions
        return self.unfinished | self.versions if verb == "remove" else self.versions


class Refresh(NamedTuple):
    sources: dict[str, bool | None]  # True if one had news, None if it had none, False if it was passed over
    failure: str = ""  # why some lists could not be fetched, if the package manager goes on without them


class Backend(abc.ABC):
    ordering: Ordering
    suffix: str  # of a package file
    not_held: str  # Salt's word for it in `changes`
    repository_files: tuple[str, ...]  # globs
    keeps_leftovers = False  # a removed package's config files stay until it is purged
    fetches_missing_lists = False  # and expired ones, by itself, unless it is offline
    lowest_priority = -math.inf  # a version below it is installed only if it is named exactly

    def __init__(self, architecture: str) -> None:
        self.architecture = architecture
        self._database: tuple[object, Database] | None = None
        self._refreshes: dict[tuple[str, ...], tuple[object, Refresh]] = {}  # by the choice of repositories
        self._is_offline = False

    @contextlib.contextmanager
    def offline(self) -> Iterator[None]:
        """Meanwhile, questions are answered from the lists on the disk, however old they are."""
        self._is_offline = True
        try:
            yield
        finally:
            self._is_offline = False

    @property
    def database(self) -> Database:
        stamp = stamp_of(self.database_files())
        if not self._database or self._database[0] != stamp:
            self._database = stamp, self.read_database()
        return self._database[1]

    def needs_refresh(self, options: Options, valid_seconds: float = 0, *, of_all: bool = True) -> bool:
        """Once in a job, and again after a repository has changed.

        A caller that needs the lists `of_all` repositories also tries again after one could not be reached.
        """
        if last := self._refreshes.get(self.repository_flags(options)):
            return last[0] != stamp_of(self.repository_files) or (of_all and bool(last[1].failure))
        return not valid_seconds or self.age_of_lists() >= valid_seconds

    def refresh(self, options: Options, valid_seconds: float = 0, *, of_all: bool = True) -> Refresh:
        if not self.needs_refresh(options, valid_seconds, of_all=of_all):
            return Refresh({})
        stamp, outcome = stamp_of(self.repository_files), self.fetch_lists(options)
        self._refreshes[self.repository_flags(options)] = stamp, outcome
        return outcome

    def forget_refresh(self) -> None:
        self._refreshes.clear()

    def ordered(self, versions: Iterable[str]) -> list[str]:
        return sorted(versions, key=functools.cmp_to_key(self.ordering.compare))

    def newest(self, versions: Iterable[str]) -> str:
        return max(versions, key=functools.cmp_to_key(self.ordering.compare), default="")

    def preferred(self, priorities: dict[str, int]) -> str:
        """The newest of the versions that have the highest priority."""
        highest = max(priorities.values(), default=0)
        return self.newest(version for version, priority in priorities.items() if priority == highest)

    def age_of_lists(self) -> float:
        """In seconds."""
        return math.inf

    def lacks_lists(self) -> bool:
        """Whether it would answer from no lists at all, unless it is told to refresh."""
        return False

    def meant_by(self, name: str, packages: Collection[str]) -> list[str]:
        """Those of `packages` that a removal of `name` is for, each as the package manager should be given it."""
        return [package] if (package := self.normalize(name)) in packages else []

    def is_held(self, name: str) -> bool:
        return name in self.database.held

    def is_busy(self) -> bool:
        """Whether another program is changing packages, so that the database may be inconsistent."""
        return False

    def wait(self) -> None:
        """Let another program finish, so that its changes are neither acted on half-way nor reported as ours."""
        give_up = time.monotonic() + LOCK_SECONDS
        while self.is_busy():
            if time.monotonic() > give_up:
                raise TronaError(f"Another program has kept the packages locked for {LOCK_SECONDS // 60} minutes.")
            time.sleep(LOCK_POLL_SECONDS)

    def repository_flags(self, options: Options) -> tuple[str, ...]:
        """The flags that choose which repositories are read."""
        return ()

    def successors(self, name: str, version: str = "") -> list[str]:
        """The installed packages that have made a package obsolete: this version of it, or any."""
        return []

    @abc.abstractmethod
    def normalize(self, name: str) -> str:
        """A name as the database has it: with an architecture only if that is a foreign one."""

    @abc.abstractmethod
    def database_files(self) -> list[str]: ...

    @abc.abstractmethod
    def read_database(self) -> Database: ...

    @abc.abstractmethod
    def providers(self, name: str) -> list[str]:
        """The installed packages that stand in for a name."""

    @abc.abstractmethod
    def fetch_lists(self, options: Options) -> Refresh: ...

    @abc.abstractmethod
    def available(self, name: str, options: Options) -> dict[str, int]:
        """Every version in the lists, with its priority. The highest is preferred."""

    @abc.abstractmethod
    def candidates(self, names: Sequence[str], options: Options) -> dict[str, str]:
        """The version that an install would choose, for each name that has one."""

    @abc.abstractmethod
    def inspect(self, file: Path) -> Target: ...

    @abc.abstractmethod
    def simulate(self, transaction: Transaction) -> dict[str, str]:
        """The version that each affected package would have."""

    @abc.abstractmethod
    def commit(self, transaction: Transaction) -> None: ...

    @abc.abstractmethod
    def set_hold(self, names: Sequence[str], hold: bool) -> None: ...


def statuses_of(patterns: Iterable[str]) -> Iterator[os.stat_result]:
    for path in (path for pattern in patterns for path in sorted(glob.glob(pattern))):
        with contextlib.suppress(FileNotFoundError):  # a running dpkg removes its journal's files at any moment
            yield os.stat(path)


def stamp_of(patterns: Iterable[str]) -> object:
    return [(s.st_ino, s.st_size, s.st_mtime_ns) for s in statuses_of(patterns) if s.st_size]


def changes_between(before: dict[str, str], after: dict[str, str]) -> Changes:
    pairs = {name: {"old": before.get(name, ""), "new": after.get(name, "")} for name in sorted(before | after)}
    return {name: pair for name, pair in pairs.items() if pair["old"] != pair["new"]}
