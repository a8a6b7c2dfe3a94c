"""Git repositories as environments: each branch and tag is one, and the remote's `base` branch is `base`."""

import asyncio
from pathlib import Path

from ...common.errors import TronaError
from ...common.tasks import Tasks
from .commits import Commit
from .mirror import Mirror
from .remotes import Remote

_CHECK_SECONDS = 1


class GitFs:
    def __init__(self, cache_path: Path) -> None:
        self._cache_path = cache_path
        self._remotes: list[Remote] = []
        self._mirrors: dict[str, Mirror] = {}

    def configure(self, remotes: list[Remote]) -> None:
        self._remotes = remotes
        self._mirrors = {each.url: self._mirrors.get(each.url) or Mirror(each, self._cache_path) for each in remotes}

    async def catch_up(self) -> None:
        await asyncio.gather(*(mirror.catch_up() for mirror in self._mirrors.values()))

    async def update(self) -> None:
        faults = await asyncio.gather(*(mirror.fetch() for mirror in self._mirrors.values()))
        if any(faults):
            raise TronaError("\n".join(filter(None, faults)))

    def require_copies(self) -> None:
        """An unseen repository may add to any environment, and a job would take its files for deleted."""
        for mirror in self._mirrors.values():
            mirror.require_copy()

    def environments(self) -> list[str]:
        names = {"base" if ref == each.base else ref for each in self._remotes for ref in self._mirrors[each.url].refs}
        return sorted(name for name in names if self.commits(name))

    def commits(self, saltenv: str) -> list[Commit]:
        """In the order of the remotes."""
        return [
            Commit(self._mirrors[remote.url].path, commit_id, remote)
            for remote in self._remotes
            if (commit_id := self._mirrors[remote.url].refs.get(remote.base if saltenv == "base" else saltenv))
        ]

    async def fetch_regularly(self) -> None:
        fetches, loop = Tasks(), asyncio.get_running_loop()
        try:
            while True:
                for remote in self._remotes:
                    mirror = self._mirrors[remote.url]
                    is_due = mirror.last_tried is None or loop.time() > mirror.last_tried + remote.update_interval
                    if is_due and mirror.fetching_since is None:
                        fetches.start(mirror.fetch())
                await asyncio.sleep(_CHECK_SECONDS)
        finally:
            fetches.cancel()
