"""What the operator must keep equal on every master. Each is asked for digests, which reach no table."""

import asyncio
import contextlib
import hashlib
import json
import math
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ...common.clock import uptime
from ...common.database import StorageError
from ...common.errors import TronaError
from ...common.tasks import Fresh, Tasks
from ...common.trees.roots import list_files, list_pillar
from ...common.trees.tree import digest_of
from ...common.trees.walking import Found, Listing
from ..config import MasterConfig
from ..files.server import FileServer
from .notes import Notes

_SETTINGS = (
    "schedule",
    "reactor",
    "publisher_acl",
    "publisher_acl_blacklist",
    "nodegroups",
    "event_return",
    "auto_accept",
)
_ANSWER_SECONDS = 20.0
_REUSE_SECONDS = 60


class Digests(NamedTuple):
    of: dict[str, str]  # by what a person calls the thing
    failing_returners: list[str]  # of events, which only the leader ships


Answers = dict[str, Digests | None]  # by each master's name


class Comparer:
    def __init__(self, notes: Notes, files: FileServer, failing_returners: Callable[[], list[str]]) -> None:
        self._notes = notes
        self._files = files
        self._failing_returners = failing_returners
        self._known: dict[str, tuple[object, str]] = {}  # by path, its stamp and digest
        self._last: Answers = {}
        self._asked_at = -math.inf
        self._tasks = Tasks()
        notes.answerers["digests"] = Fresh(self._own_digests).get

    async def ask(self) -> Answers:
        self._asked_at = uptime()
        answers = await self._notes.ask_all("digests", seconds=_ANSWER_SECONDS)
        self._last = {master.name: answer and Digests(*answer) for master, answer in answers}
        return self._last

    def recent(self) -> Answers:
        """For scrapes, which must neither wait for the trees nor have them walked each time."""
        if uptime() > self._asked_at + _REUSE_SECONDS:
            self._tasks.start(self._ask_quietly())
        return self._last

    async def _ask_quietly(self) -> None:
        with contextlib.suppress(StorageError):
            await self.ask()

    async def _own_digests(self) -> Digests:
        config, git = self._files.config, self._files.git
        commits = {saltenv: [commit.id for commit in git.commits(saltenv)] for saltenv in git.environments()}
        return Digests(await asyncio.to_thread(self._digests, config, commits), self._failing_returners())

    def _digests(self, config: MasterConfig, commits: dict[str, list[str]]) -> dict[str, str]:
        """Reads only the files that have changed since the last time."""
        before, self._known = self._known, {}

        def tree(list_tree: Callable[[MasterConfig, str], Listing], saltenv: str) -> dict[str, str] | str:
            try:
                files = list_tree(config, saltenv).files.items()
            except (TronaError, OSError):
                return "unreadable"
            return {name: self._content(it, before) for name, it in files if ".git" not in PurePosixPath(name).parts}

        parts: dict[str, Any] = {f"setting {name}": repr(_in_order(getattr(config, name))) for name in _SETTINGS}
        for saltenv in {*config.file_roots, *commits}:
            parts[f"file tree of '{saltenv}'"] = tree(list_files, saltenv), commits.get(saltenv)
        for saltenv in config.pillar_roots:
            parts[f"pillar tree of '{saltenv}'"] = tree(list_pillar, saltenv)
        return {name: hashlib.sha256(json.dumps(it, sort_keys=True).encode()).hexdigest() for name, it in parts.items()}

    def _content(self, found: Found, before: dict[str, tuple[object, str]]) -> str:
        stamp, digest = before.get(found.path, (None, ""))
        try:
            digest = digest if stamp == found.stamp else digest_of(found.path)
        except OSError:
            return "unreadable"
        self._known[found.path] = found.stamp if found.was_settled else None, digest
        return digest


def _in_order(value: Any) -> Any:
    """The order of a mapping's keys is no difference. They may be of mixed types."""
    if isinstance(value, dict):
        return sorted((repr(key), _in_order(item)) for key, item in value.items())
    return [_in_order(item) for item in value] if isinstance(value, list) else value
