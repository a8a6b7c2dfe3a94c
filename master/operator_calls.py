"""All that an operator can ask of the master, on its Unix socket."""

import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any

from ..common.codec import check_nesting, pack
from ..common.database import Database
from ..common.errors import DeniedError, UsageError
from ..common.jobs.model import REACTOR_USER
from ..common.jobs.processes import user_name
from ..common.local.server import Calls, is_owner
from ..common.records import Record, to_plain
from ..common.targeting.target import Target
from .access.gate import Access
from .config import MASTER_ID
from .content import Content
from .events.log import follow
from .events.rules import check_form, check_is_free
from .fleet import Fleet
from .jobs.choosing import UnconfirmedError
from .jobs.dispatch import Dispatcher
from .keys.enrolment import Enrolment
from .keys.trust_calls import TrustCalls
from .requests import (
    Cancel,
    ChangeKeys,
    FireEvent,
    FollowEvents,
    ListJobs,
    ListMinions,
    NoteOrchestration,
    Publish,
    Selection,
    Watch,
)
from .store import events, history, keys, orchestrations, search


class OperatorCalls:
    def __init__(
        self,
        store: Database,
        fleet: Fleet,
        dispatcher: Dispatcher,
        enrolment: Enrolment,
        content: Content,
        access: Access,
    ) -> None:
        self._access = access
        self._content = content
        self._store = store
        self._fleet = fleet
        self._dispatcher = dispatcher
        self._enrolment = enrolment
        self.table: Calls = {
            "publish": (Publish, self._publish),
            "watch": (Watch, self._watch),
            "cancel": (Cancel, self._cancel),
            "orchestration": (NoteOrchestration, self._note_orchestration),
            "fire_event": (FireEvent, self._fire_event),
            "events": (FollowEvents, self._follow_events),
            "preview": (Selection, self._preview),
            "minions": (ListMinions, self._list_minions),
            "jobs": (ListJobs, self._list_jobs),
            "runner_dirs": (Record, self._runner_dirs),
            "reactor": (Record, self._reactor_map),
            "keys": (Record, self._list_keys),
            "change_keys": (ChangeKeys, self._change_keys),
            **TrustCalls(store, enrolment.keyring, enrolment.announce_key).table,
            **content.for_operators,
        }

    async def _publish(self, request: Publish, uid: int) -> AsyncIterator[Any]:
        """The job and its targets, and then pages of results for as long as the caller listens."""
        try:
            permit = await self._access.permit(request, uid)
            published = await self._dispatcher.publish(request, _acting_user(request, uid), permit)
        except UnconfirmedError as question:
            yield {"confirm": question.hosts}
            return
        offline = [minion for minion in published.targets if not self._fleet.is_online(minion)]
        yield {"job": to_plain(published.job), "targets": published.targets, "offline": offline}
        if request.follow:
            async with contextlib.aclosing(self._dispatcher.watchers.results(published.id, 0, follow=True)) as pages:
                async for page in pages:
                    yield page

    async def _watch(self, request: Watch, uid: int) -> AsyncIterator[Any]:
        for job, header in await self._store.read(history.headers, request.jid):
            if request.output:
                await self._dispatcher.follow(job)
            yield header
            reveals = is_owner(uid) or header["job"].get("user") == user_name(uid)
            async with contextlib.aclosing(
                self._dispatcher.watchers.results(job, request.after, follow=request.follow, reveals=reveals)
            ) as pages:
                async for page in pages:
                    yield page

    async def _cancel(self, request: Cancel, uid: int) -> dict[str, str | None]:
        """Each target's outcome, or None if it has not confirmed in time."""
        give_up = time.monotonic() + request.timeout
        outcomes: dict[str, str | None] = {}
        for job, _ in await self._store.read(history.headers, request.jid):
            await self._dispatcher.cancel(job, user_name(uid))
            outcomes |= await self._dispatcher.watchers.final_outcomes(job, give_up - time.monotonic())
        return outcomes

    async def _note_orchestration(self, request: NoteOrchestration, uid: int) -> int:
        return await self._store.write(orchestrations.note, request, _acting_user(request, uid))

    async def _fire_event(self, request: FireEvent, uid: int) -> None:
        """A reaction trusts an event that no minion sent, so a user of publisher_acl may send only a step's result."""
        tag, data, user = request.tag, request.data, _acting_user(request, uid)
        if not is_owner(uid) and not (tag.startswith("salt/state_result/master/") and data.keys() == {"ret"}):
            raise DeniedError("Only root and the master's user may send events from the master.")
        check_is_free(tag)
        check_form(tag, request.token, pack(data))
        check_nesting(data, "The event's data")
        depth = request.cause.depth if request.cause else None
        await self._store.write(events.append_once, tag, data, f"{MASTER_ID}/{user}/{request.token}", depth)

    async def _follow_events(self, request: FollowEvents, uid: int) -> AsyncIterator[Any]:
        dropped, latest = await self._store.read(events.extent)
        if request.after is not None and request.after > latest:
            raise UsageError(f"There is no event {request.after}: the latest is {latest}.")
        after = latest if request.after is None else request.after
        yield {"after": after, "has_gap": 0 < after < dropped}
        wanted = events.Filter([request.tag])
        async for page in follow(self._store, after, wanted, wait=request.follow, known_gone_to=dropped):
            yield page

    async def _preview(self, request: Selection, uid: int) -> list[str]:
        nodegroups = self._dispatcher.config.nodegroup_expressions
        return sorted(await self._content.select(Target(request.tgt, request.tgt_type, nodegroups, request.delimiter)))

    async def _list_minions(self, request: ListMinions, uid: int) -> dict[str, Any]:
        return {minion: self._describe(minion, request.with_grains) for minion in await self._preview(request, uid)}

    def _describe(self, minion: str, with_grains: bool) -> dict[str, Any]:
        contact, online = self._fleet.contacts.get(minion), self._fleet.is_online(minion)
        return {
            "online": online,
            "last_seen": time.time() if online else contact and contact.last_seen,
            "address": contact and contact.address,
            "version": contact and contact.version,
            "grains": self._fleet.grains.packed(minion) if with_grains else None,
        }

    async def _list_jobs(self, request: ListJobs, uid: int) -> list[dict[str, Any]]:
        return await self._store.read(search.search, request)

    async def _runner_dirs(self, request: Record, uid: int) -> list[str]:
        config = self._dispatcher.config
        return [str(folder) for folder in config.folders(config.runner_dirs)]

    async def _reactor_map(self, request: Record, uid: int) -> list[dict[str, list[str]]]:
        return [{pattern: files} for pattern, files in self._dispatcher.config.reactions]

    async def _list_keys(self, request: Record, uid: int) -> dict[str, Any]:
        await self._enrolment.take_seeds()
        return {
            "master": self._enrolment.keyring.finger,
            "minions": await self._store.read(keys.listing),
            "grains": self._content.pinning.waiting(),
        }

    async def _change_keys(self, request: ChangeKeys, uid: int) -> list[str]:
        return await self._enrolment.change_keys(request.action, request.keys, _acting_user(request, uid))


def _acting_user(request: NoteOrchestration | Publish | ChangeKeys | FireEvent, uid: int) -> str:
    """A reaction's runner acts for the reactor. Only the master's own user may claim to be one."""
    if not is_owner(uid):
        request.cause = None
    return REACTOR_USER if request.cause else user_name(uid)
