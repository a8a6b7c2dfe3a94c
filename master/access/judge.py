"""What a user of `publisher_acl` may ask, and may see of the answer. A call with no rule here is denied."""

import fnmatch
import re
from collections.abc import Awaitable, Callable, Set
from typing import Any

from ...common import limits
from ...common.codec import unpack
from ...common.database import Database
from ...common.errors import TronaError
from ...common.jobs.model import ArgumentRule
from ...common.local.server import View, unchanged
from ...common.targeting.population import OneHost
from ...common.targeting.target import Target
from ..config import MasterConfig
from ..content import Content
from ..files.upload_names import is_upload, upload_prefix
from ..fleet import Fleet
from ..network.quota import RateLimit
from ..requests import ChangeKeys, DropUploads, ListJobs, ListMinions, Publish, Selection, Upload
from ..store import events, history
from .policy import EVERY_MINION, JOB, RETURNER, RUNNER, WHEEL, Grant, Rights

_FUNCTION = re.compile(r"[\w-]{1,100}\.\w{1,100}")
_DAY = 86400
_UPLOAD_BYTES_A_DAY = 1024 * limits.MIB
_LONGEST_UPLOAD_HOLD = 7 * _DAY

# A runner runs as its caller, so the master sees only its calls. Any of the runners that make a call grants it.
_PILLAR = ("pillar.show_pillar", "pillar.explain")
_FILES = ("fileserver.file_list", "fileserver.dir_list")
_ORCHESTRATE = ("state.orchestrate", "state.orch", "state.sls")
_READS_SLS = (*_ORCHESTRATE, "state.orchestrate_show_sls", "state.orch_show_sls")
_KEY_CHANGES = ("key.accept", "key.reject", "key.delete")
_READ_THE_SCHEDULE = ("list", "is_enabled", "show_next_fire_time", "modify", "enable_job", "disable_job")
_GRANTED_BY = {
    "environments": (RUNNER, "fileserver.envs", *_FILES, *_READS_SLS),
    "manifest": (RUNNER, *_FILES, *_READS_SLS),
    "orchestration": (RUNNER, *_ORCHESTRATE),
    "fire_event": (RUNNER, *_ORCHESTRATE),
    "update_files": (RUNNER, "fileserver.update"),
    "show_pillar": (RUNNER, *_PILLAR),
    "last_pillars": (RUNNER, "cache.pillar"),
    "mine": (RUNNER, "mine.get", "cache.mine"),
    "schedule": (RUNNER, *(f"schedule.{name}" for name in _READ_THE_SCHEDULE)),
    "run_scheduled": (RUNNER, "schedule.run_job"),
    "reactor": (RUNNER, "reactor.list"),
    "health": (RUNNER, "manage.health"),
    "masters": (RUNNER, "manage.masters"),
    "keys": (WHEEL, "key.list_all", "key.list", "key.finger", *_KEY_CHANGES),
    "make_token": (WHEEL, "key.token"),
    "tokens": (WHEEL, "key.token"),
    "revoke_token": (WHEEL, "key.token"),
    "master_keys": (WHEEL, "key.finger"),
    "grain_changes": (WHEEL, "key.approve_grains"),
    "approve_grains": (WHEEL, "key.approve_grains"),
}
_READS_A_JOB = ("jobs.lookup_jid", "jobs.print_job", "jobs.exit_success", "jobs.attach")
_LISTS_MINIONS = ("manage.present", "manage.versions", "cache.grains", "cache.mine")

ArgumentRules = list[list[ArgumentRule]]


class RefusalError(Exception):
    """Its text is the reason."""


class Judge:
    def __init__(self, config: MasterConfig, store: Database, fleet: Fleet, content: Content) -> None:
        self.config = config
        self._store = store
        self._fleet = fleet
        self._content = content
        self._uploaded: dict[int, RateLimit] = {}
        self._narrowing: dict[str, Callable[[Rights, Any], Awaitable[View]]] = {
            "preview": self._preview,
            "minions": self._minions,
            "jobs": self._jobs,
            "events": self._events,
        }

    async def call(self, rights: Rights, uid: int, name: str, request: Any) -> View:
        """Raises RefusalError."""
        if hasattr(request, "tgt"):
            self._check_target(rights, request)
        if name in self._narrowing:
            return await self._narrowing[name](rights, request)
        match name:
            case "publish" | "runner_dirs":  # a job is judged by `job`, as its target is resolved
                pass
            case "watch":
                await self._require_own_job(rights, request.jid, *_READS_A_JOB)
            case "cancel":
                await self._require_own_job(rights, request.jid, "jobs.cancel")
            case "upload" | "drop_uploads":
                self._check_upload(rights, uid, request)
            case "read_files":
                _require(rights, RUNNER, *_READS_SLS)
                if any(is_upload(name) for name, _, _ in request.parts):
                    raise RefusalError("an upload is only for the targets of its job.")
            case "change_keys":
                self._check_key_change(rights, request)
            case "edit_schedule":
                suffix = "_job" if request.name and request.action in ("enable", "disable") else ""
                _require(rights, RUNNER, f"schedule.{request.action}{suffix}")
            case _ if name in _GRANTED_BY:
                _require(rights, *_GRANTED_BY[name])
            case _:
                raise RefusalError(f"only root and the master's own user may make the call '{name}'. Use sudo.")
        return unchanged

    async def job(self, rights: Rights, request: Publish) -> Callable[[Target], ArgumentRules]:
        """Judges all but the targets. What it gives judges those, and must be called in one step with their choice."""
        if not (grants := rights.granting(JOB, request.fun) if _FUNCTION.fullmatch(request.fun) else []):
            raise RefusalError(f"publisher_acl does not grant the function {request.fun}.")
        for returner in request.ret:
            _require(rights, RETURNER, returner)
        if request.ret_kwargs or (request.ret_config and not request.ret):
            raise RefusalError("a returner's options can name any file or address, so they are for root. Use sudo.")
        scopes = await self._scopes(grants)
        return lambda target: self._argument_rules(request, target, grants, scopes)

    def _argument_rules(
        self, request: Publish, target: Target, grants: list[Grant], scopes: dict[str, Target]
    ) -> ArgumentRules:
        members = {text: scope.select(self._fleet) for text, scope in scopes.items()}
        is_one_id = request.tgt_type == "glob" and not set(request.tgt) & set("*?[")
        named = {str(request.tgt)} if is_one_id else set(target.named_ids)
        # An id that is not enrolled is judged as a host without grains, so a denial does not say whether it is.
        covering = {
            frozenset(text for text, scope in scopes.items() if scope.select(OneHost(stranger, {})))
            for stranger in named - self._fleet.ids
        }
        covering |= {
            frozenset(text for text in scopes if minion in members[text]) for minion in target.select(self._fleet)
        }
        if not all(covering) or not (covering or EVERY_MINION in scopes):
            raise RefusalError(
                f"publisher_acl grants {request.fun} only on {', '.join(map(repr, scopes))}, and the target "
                f"'{request.tgt!s:.200}' selects another minion, or none."
            )
        choices = [[grant.arguments for grant in grants if grant.scope in texts] for texts in covering]
        return [[rule for rule in rules if rule] for rules in choices if None not in rules]

    async def _scopes(self, grants: list[Grant]) -> dict[str, Target]:
        scopes = {grant.scope: Target(grant.scope, "compound", self.config.nodegroup_expressions) for grant in grants}
        for scope in scopes.values():
            await self._content.prepare_for(scope)
        return scopes

    def _check_target(self, rights: Rights, request: Any) -> None:
        """Whether a pattern matches would spell out a secret. A nodegroup's patterns are not the caller's own."""
        opaque = dict.fromkeys(self.config.nodegroups, EVERY_MINION)
        target = Target(request.tgt, request.tgt_type, opaque, getattr(request, "delimiter", ":"))
        if target.reads_pillar and not rights.may(RUNNER, *_PILLAR, "cache.pillar"):
            raise RefusalError("a target on the pillar needs '@pillar' in publisher_acl.")

    async def _in_reach(self, rights: Rights) -> Set[str]:
        scopes = await self._scopes([grant for grant in rights.grants if grant.kind == JOB])
        return {minion for scope in scopes.values() for minion in scope.select(self._fleet)}

    async def _preview(self, rights: Rights, request: Selection) -> View:
        if rights.may(RUNNER, *_LISTS_MINIONS):
            return unchanged
        reach = await self._in_reach(rights)
        return lambda minions: [minion for minion in minions if minion in reach]

    async def _minions(self, rights: Rights, request: ListMinions) -> View:
        if request.with_grains:
            _require(rights, RUNNER, "cache.grains")
        if rights.may(RUNNER, *_LISTS_MINIONS):
            return unchanged
        reach = await self._in_reach(rights)
        return lambda known: {minion: known[minion] for minion in known if minion in reach}

    async def _jobs(self, rights: Rights, request: ListJobs) -> View:
        if rights.may(RUNNER, "jobs.list_jobs"):
            return unchanged
        if request.user and not any(fnmatch.fnmatchcase(rights.user, glob) for glob in request.user):
            raise RefusalError("other users' jobs need '@jobs' in publisher_acl.")
        request.user = [rights.user]
        return lambda found: [entry for entry in found if _is_own(rights, entry["job"])]

    async def _events(self, rights: Rights, request: object) -> View:
        def of_own_jobs(page: Any) -> Any:
            if not isinstance(page, events.Page):
                return page
            jobs = {job: spec for job, spec in page.jobs.items() if _is_own(rights, unpack(spec))}
            return page._replace(events=[event for event in page.events if event[3] in jobs], jobs=jobs)

        return unchanged if rights.may(RUNNER, "state.event") else of_own_jobs

    async def _require_own_job(self, rights: Rights, jid: str, *unless_granted: str) -> None:
        if rights.may(RUNNER, *unless_granted):
            return
        try:
            jobs = [header["job"] for _, header in await self._store.read(history.headers, jid)]
        except TronaError as fault:
            if type(fault) is not TronaError:  # the store has failed, which says nothing of the job
                raise
            jobs = []
        if not jobs or not all(_is_own(rights, job) for job in jobs):
            raise RefusalError(f"you have no job {jid:.100}. Other users' jobs need '@jobs' in publisher_acl.")

    def _check_key_change(self, rights: Rights, request: ChangeKeys) -> None:
        _require(rights, WHEEL, f"key.{request.action}")
        displaces = any(self._fleet.keys.get(minion, key) != key for minion, key in request.keys)
        if request.action == "accept" and displaces:
            _require(rights, WHEEL, "key.delete")

    def _check_upload(self, rights: Rights, uid: int, request: Upload | DropUploads) -> None:
        if rights.is_barred("cp.recv") or not rights.may(JOB, "cp.recv"):
            raise RefusalError("trona-cp needs the function cp.recv, which publisher_acl does not grant.")
        names = [request.name] if isinstance(request, Upload) else request.names
        if not all(name.startswith(upload_prefix(uid)) for name in names):
            raise RefusalError("that upload's name is not one of yours.")
        if isinstance(request, Upload):
            allowance = self._uploaded.setdefault(uid, RateLimit(_UPLOAD_BYTES_A_DAY / _DAY, _UPLOAD_BYTES_A_DAY))
            if request.held > _LONGEST_UPLOAD_HOLD or not allowance.allows(max(len(request.data), 4 * limits.KIB)):
                raise RefusalError(
                    f"trona-cp may send {limits.in_mib(_UPLOAD_BYTES_A_DAY)} a day, and queue it for "
                    f"{_LONGEST_UPLOAD_HOLD // _DAY} days. For more, use sudo."
                )


def _require(rights: Rights, kind: str, *names: str) -> None:
    if not rights.may(kind, *names):
        raise RefusalError(f"this needs {names[0]} under '@{kind}' in publisher_acl.")


def _is_own(rights: Rights, job: dict[str, Any]) -> bool:
    """A minion's own job has whatever user the minion says."""
    return job.get("user") == rights.user and not job.get("local")
