"""What a package manager has to offer, and what is remembered of its answers."""

import abc
import contextlib
import dataclasses
import functools
import glob
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from .versions import Ordering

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
    leftovers: dict[str, str] = dataclasses.field(default_factory=dict)  # removed, but for their config files
    held: set[str] = dataclasses.field(default_factory=set)


class Backend(abc.ABC):
    ordering: Ordering
    suffix: str  # of a package file
    not_held: str  # Salt's word for it in `changes`
    repository_files: tuple[str, ...]  # globs
    keeps_leftovers = False  # a removed package's config files stay until it is purged
    fetches_missing_lists = False  # by itself, unless it is offline

    def __init__(self, architecture: str) -> None:
        self.architecture = architecture
        self._database: tuple[object, Database] | None = None
        self._refreshed_for: object = None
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

    def needs_refresh(self, valid_seconds: float = 0) -> bool:
        """Once in a job, and again after a repository has changed."""
        if self._refreshed_for is not None:
            return self._refreshed_for != stamp_of(self.repository_files)
        return not valid_seconds or self.age_of_lists() >= valid_seconds

    def refresh(self, valid_seconds: float = 0) -> dict[str, bool | None]:
        if not self.needs_refresh(valid_seconds):
            return {}
        stamp, fetched = stamp_of(self.repository_files), self.fetch_lists()
        self._refreshed_for = stamp
        return fetched

    def forget_refresh(self) -> None:
        self._refreshed_for = None

    def newest(self, versions: Iterable[str]) -> str:
        return max(versions, key=functools.cmp_to_key(self.ordering.compare), default="")

    def age_of_lists(self) -> float:
        """In seconds."""
        return math.inf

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
    def fetch_lists(self) -> dict[str, bool | None]:
        """By repository: True if it had news, None if it had none, False if it could not be read."""

    @abc.abstractmethod
    def available(self, name: str, options: Options) -> list[str]:
        """Every version in the lists."""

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


def stamp_of(patterns: Iterable[str]) -> object:
    files = [path for pattern in patterns for path in sorted(glob.glob(pattern)) if os.path.exists(path)]
    return [(s.st_ino, s.st_size, s.st_mtime_ns) for s in map(os.stat, files) if s.st_size]


def changes_between(before: dict[str, str], after: dict[str, str]) -> Changes:
    pairs = {name: {"old": before.get(name, ""), "new": after.get(name, "")} for name in sorted(before | after)}
    return {name: pair for name, pair in pairs.items() if pair["old"] != pair["new"]}
