"""The master's copy of one git repository, kept current by the `git` program."""

import asyncio
import contextlib
import hashlib
import logging
import os
import signal
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from ...common.disk import make_private_folder
from ...common.errors import TronaError
from ...common.tasks import Fresh, in_background_thread
from .remotes import Remote, without_passwords

log = logging.getLogger(__name__)

_FETCH_SECONDS = 600
_WAIT_SECONDS = 5
_REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


class Mirror:
    def __init__(self, remote: Remote, cache_path: Path) -> None:
        self.path = cache_path / "gitfs" / hashlib.sha256(os.fsencode(remote.url)).hexdigest()[:32]
        self.refs: dict[str, str] = {}  # object ids, by the name of a branch or tag
        self.fetch = Fresh(self._fetch).get  # gives what went wrong, if anything
        self.fetching_since: float | None = None
        self.last_tried: float | None = None
        self._remote = remote
        self._fault = ""
        self._has_copy = False

    def require_copy(self) -> None:
        if not self._has_copy:
            reason = self._fault or f"The first fetch of {without_passwords(self._remote.url)} has not ended."
            raise TronaError(
                f"The master serves no files until it has a copy of each of its gitfs_remotes. {reason} "
                "Run `trona-run fileserver.update`, or remove that remote."
            )

    async def catch_up(self) -> None:
        """Fetch a local repository, or one that is not here yet. A fetch is waited for only in its first seconds."""
        if self._remote.is_local or self.last_tried is None or not self.path.exists():
            began = self.fetching_since or asyncio.get_running_loop().time()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(began + _WAIT_SECONDS):
                    await self.fetch()

    async def _fetch(self) -> str:
        loop, fault = asyncio.get_running_loop(), ""
        self.fetching_since = loop.time()
        try:
            await self._update()
        except TronaError as error:
            fault = without_passwords(f"Cannot fetch {self._remote.url}: {error}")
            if fault != self._fault:
                log.error("%s %s is served.", fault, "What was last fetched" if self._has_copy else "No file")
        finally:
            self.fetching_since, self.last_tried = None, loop.time()
        self._fault = fault
        return fault

    async def _update(self) -> None:
        if self.last_tried is None or not (self.path / "HEAD").exists():
            make_private_folder(self.path)
            await self._git("init", "--quiet", "--bare", "--template=")
            await self._read_refs()
            self._has_copy = bool(self.refs)
        # The master has a user of its own, and git would refuse the operator's repository for having another owner.
        local = ["--upload-pack=git -c safe.directory='*' upload-pack"] if self._remote.is_local else []
        await self._git("fetch", "--quiet", "--prune", "--no-tags", *local, "--", self._remote.url, *_REFSPECS)
        await self._read_refs()
        self._has_copy = True

    async def _read_refs(self) -> None:
        # Branches come last, so that one wins over a tag of the same name.
        listing = await self._git("for-each-ref", "--sort=-refname", "--format=%(refname:lstrip=2) %(objectname)")
        self.refs = dict(line.split(" ") for line in listing.split("\n") if line)

    def _start_git(self, *arguments: str) -> Popen[bytes]:
        """Not as asyncio's subprocess: a loop that ends while one starts waits for it for ever."""
        argv = ["git", f"--git-dir={self.path}", "-c", "gc.autoDetach=false", *arguments]
        env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        try:
            return Popen(argv, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=env, start_new_session=True)
        except OSError as error:
            raise TronaError(f"git does not start: {error.strerror}. Install it.") from None

    async def _git(self, *arguments: str) -> str:
        git = self._start_git(*arguments)
        try:
            output, errors = await asyncio.wait_for(in_background_thread(git.communicate), _FETCH_SECONDS)
        except TimeoutError:
            raise TronaError(f"git was ended after {_FETCH_SECONDS} s.") from None
        finally:
            if git.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(git.pid, signal.SIGTERM)  # not SIGKILL, which would leave git's lock files
        if git.returncode:
            raise TronaError(" ".join(errors.decode(errors="replace").split()).rstrip(".") + ".")
        return os.fsdecode(output)
