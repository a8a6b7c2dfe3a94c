"""The door of the operator socket: who is calling, how much of the master they may hold, and the verdict."""

import asyncio
import contextlib
import grp
import os
import pwd
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from ...common import limits
from ...common.database import Database
from ...common.errors import TronaError, UnavailableError
from ...common.jobs.model import Result
from ...common.local.server import Gate, View, is_owner, unchanged
from ...common.targeting.target import Target
from ...common.tasks import Tasks
from ..config import MasterConfig
from ..content import Content
from ..fleet import Fleet
from ..network.quota import RateLimit
from ..requests import Publish
from ..store import history
from .denials import Denials
from .judge import ArgumentRules, Judge, RefusalError
from .policy import Account, Policy, Rights

_CONNECTIONS_A_USER = 32
_CONNECTIONS_IN_ALL = 256
_REQUEST_BYTES = 2 * limits.MIB
_ACCOUNT_SECONDS = 10


class Access(Gate):
    """Root and the master's user are bound by the blacklist alone, and by none of the quotas."""

    def __init__(self, config: MasterConfig, store: Database, fleet: Fleet, content: Content) -> None:
        super().__init__(config.role)
        self._store = store
        self._policy = Policy(config.publisher_acl, config.publisher_acl_blacklist)
        self._judge = Judge(config, store, fleet, content)
        self._denials = Denials(store)
        self._open: dict[int, set[socket.socket]] = {}
        self._judged_with: dict[socket.socket, Rights] = {}
        self._accounts: dict[int, asyncio.Future[Account]] = {}
        self._accounts_expire = 0.0
        self._last_denied_jid = ""
        self._reports = RateLimit(per_second=5, burst=200)  # each costs a read, and a minion can make them up
        self._tasks = Tasks()

    async def configure(self, config: MasterConfig) -> None:
        """Hangs up on those whose rights have changed. A client resumes as after a restart, and is judged anew."""
        self._policy = Policy(config.publisher_acl, config.publisher_acl_blacklist)
        self._judge.config = config
        self._accounts.clear()
        for uid in list(self._open):
            rights = await self._rights(uid)
            for connection in self._open.get(uid, ()):
                if self._judged_with.get(connection, rights) != rights:
                    with contextlib.suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)

    @contextlib.asynccontextmanager
    async def admitted(self, uid: int, connection: socket.socket) -> AsyncIterator[int]:
        if is_owner(uid):
            yield limits.MESSAGE_BYTES
            return
        with self._counted(uid, connection):
            rights = self._judged_with[connection] = await self._rights(uid)
            if not rights.grants:  # before a byte is read, so such a user can hold nothing open
                raise self._denials.record(rights.user, "", "publisher_acl grants this user nothing. Use sudo.")
            yield _REQUEST_BYTES

    async def judge(self, name: str, request: Any, uid: int) -> View:
        if is_owner(uid):
            return unchanged
        rights = await self._rights(uid)
        with self._recording(rights.user, name):
            return await self._judge.call(rights, uid, name, request)

    async def permit(self, request: Publish, uid: int) -> Callable[[Target], ArgumentRules] | None:
        """What judges the job's targets, or None if any will do."""
        if self._policy.has_blacklist:
            await self._check_blacklist(request, uid)
        if is_owner(uid):
            return None
        # Neither can be checked: one is a claim, and the other could be that of another user's job.
        request.sudo_user, request.token = None, f"{uid}/{request.token}"
        request.secrets = []  # or a user could keep any command out of the history
        rights = await self._rights(uid)
        with self._recording(rights.user, "publish"):
            judge_targets = await self._judge.job(rights, request)
        return self._recording(rights.user, "publish")(judge_targets)

    def arguments_denied(self, minion: str, result: Result) -> None:
        """A job's targets all say the same, so one record will do."""
        if result.jid != self._last_denied_jid and self._reports.allows():
            self._last_denied_jid = result.jid
            self._tasks.start(self._record_arguments(minion, result))

    async def _record_arguments(self, minion: str, result: Result) -> None:
        with contextlib.suppress(TronaError):
            for _, header in await self._store.read(history.headers, result.jid):
                job = header["job"]
                refused = "arguments" if job.get("argument_rules") else job.get("needs_listed_name") and "name"
                if refused and not job.get("local") and minion in header["targets"]:
                    reason = f"{minion} refused the {refused} of {job['fun']} in job {result.jid}."
                    self._denials.record(job["user"], "publish", reason)

    async def _check_blacklist(self, request: Publish, uid: int) -> None:
        account = await self._account(uid)
        if is_owner(uid) and request.sudo_user:
            account = Account(f"sudo_{request.sudo_user}")  # Salt's name for root by way of sudo
        if self._policy.bars(account):
            raise self._denials.record(account.name, "publish", "publisher_acl_blacklist names this user.")
        if self._policy.rights_of(account).is_barred(request.fun):
            raise self._denials.record(account.name, "publish", f"publisher_acl_blacklist names {request.fun}.")

    @contextlib.contextmanager
    def _recording(self, user: str, call: str) -> Iterator[None]:
        try:
            yield
        except RefusalError as refusal:
            raise self._denials.record(user, call, str(refusal)) from None

    @contextlib.contextmanager
    def _counted(self, uid: int, connection: socket.socket) -> Iterator[None]:
        held = self._open.get(uid, set())
        if len(held) >= _CONNECTIONS_A_USER or sum(map(len, self._open.values())) >= _CONNECTIONS_IN_ALL:
            raise UnavailableError(
                f"The master takes {_CONNECTIONS_A_USER} calls at once from a user, and {_CONNECTIONS_IN_ALL} from all "
                "but root. Try again when some have ended."
            )
        self._open.setdefault(uid, held).add(connection)
        try:
            yield
        finally:
            self._judged_with.pop(connection, None)
            held.remove(connection)
            if not held:
                del self._open[uid]

    async def _rights(self, uid: int) -> Rights:
        account = await self._account(uid)
        return self._policy.rights_of(account)  # the policy as it is after that wait

    async def _account(self, uid: int) -> Account:
        if time.monotonic() > self._accounts_expire:
            self._accounts, self._accounts_expire = {}, time.monotonic() + _ACCOUNT_SECONDS
        if uid not in self._accounts:  # on a thread, since the answer may come from a directory server
            self._accounts[uid] = asyncio.get_running_loop().run_in_executor(None, _look_up, uid)
        return await asyncio.shield(self._accounts[uid])


def _look_up(uid: int) -> Account:
    """Groups are the account's and not the process's, so that leaving a group does not wait for a new login."""
    try:
        entry = pwd.getpwuid(uid)
    except KeyError:
        return Account(str(uid))
    groups = set()
    for gid in os.getgrouplist(entry.pw_name, entry.pw_gid):
        with contextlib.suppress(KeyError):
            groups.add(grp.getgrgid(gid).gr_name)
    return Account(entry.pw_name, frozenset(groups))
