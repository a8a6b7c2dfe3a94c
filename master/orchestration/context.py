"""What an orchestration's templates and steps are given."""

import copy
import functools
import importlib
import time
from collections.abc import Iterator
from pathlib import Path
from socket import socket
from typing import Any

from ...common.codec import pack_spelled, unpack
from ...common.commandline import warn
from ...common.data.nested import merge
from ...common.errors import DeniedError, TronaError
from ...common.functions.context import Context
from ...common.functions.function import Function
from ...common.functions.registry import Registry
from ...common.jobs.model import Job
from ...common.limits import MASTER_RESTART_SECONDS
from ...common.local.caller import Caller, NotRunningError
from ...common.pillar.context import PillarContext
from ...common.secrets import secrets_in
from ...common.states.binding import Bound
from ...common.states.catalog import Catalog
from ...common.trees.served import ServedTrees
from ..config import MasterConfig
from ..context import RunnerContext
from .journal import Journal

MASTER_NAME = "master"
_FILE_CALLS = {"ListEnvironments": "environments", "GetManifest": "manifest", "ReadBlobs": "read_files"}
_RETRY_SECONDS = 0.05


class OrchestrationContext(Context):
    """All that it asks of the master goes through the operator socket, so it can do only what its caller may."""

    package = PillarContext.package  # `salt[...]` has the execution functions, which act on the master's host
    catalog: Catalog

    def __init__(
        self, runner: RunnerContext, job: Job, pillar: dict[str, Any], pillarenv: str | None, scratch: Path
    ) -> None:
        super().__init__(job)
        self.runner = runner
        self.jid = job.jid
        self.journal = Journal()
        self.first_event = 0  # the place in the event log where it began
        self.client = copy.copy(runner.client)
        self.daemon = self.client.master = _PatientCaller("master", runner.daemon.config_dir)
        self.secrets = runner.secrets
        self.secrets.add(*secrets_in(pillar))
        self.options = self.config.options() | {"id": MASTER_NAME, "test": False}
        self._pillar_override = pillar
        self._pillarenv = pillarenv
        self._scratch = scratch

    @functools.cached_property
    def config(self) -> MasterConfig:
        return MasterConfig(config_dir=self.daemon.config_dir) if self.runner.is_config_hidden else self.runner.config

    @property
    def module_dirs(self) -> list[Path]:
        return self.config.folders(self.config.module_dirs)

    @functools.cached_property
    def functions(self) -> Registry:
        return _WithRunners(self.package, self.module_dirs, self, self.config.function_refusal, kind="modules")

    @functools.cached_property
    def grains(self) -> dict[str, Any]:
        """Those of the master's host, with the `grains` and the `id` of its config."""
        core = importlib.import_module("..grains.core", self.package)  # by name, as the execution functions are
        grains = core.collect() | core.resolve_names()
        own_id = str(self.config.extra.get("id") or f"{grains['fqdn']}_master")
        custom = self.options.get("grains")
        return dict(grains | (custom if isinstance(custom, dict) else {}) | {"id": own_id})

    @functools.cached_property
    def pillar(self) -> dict[Any, Any]:
        """What the top file gives to the master's id, under the caller's `pillar=`."""
        request = {"minion": self.grains["id"], "pillarenv": self._pillarenv, "grains": self.grains}
        try:
            own = unpack(self.daemon.call("show_pillar", request, patience=MASTER_RESTART_SECONDS)["data"])
        except DeniedError:
            warn("The pillar has only what pillar= gives, since you may not run pillar.show_pillar.")
            return self._pillar_override
        except TronaError as fault:
            raise TronaError(f"The pillar of the master, {request['minion']}, does not render: {fault}") from None
        self.secrets.add(*secrets_in(own))
        return merge(own, self._pillar_override)

    @property
    def pillar_override(self) -> dict[Any, Any]:
        return self._pillar_override

    @functools.cached_property
    def files(self) -> ServedTrees:
        return ServedTrees(self._scratch, self._ask_for_files)

    @property
    def code_id(self) -> str | None:
        return self.files.code_id

    @property
    def step(self) -> Bound:
        assert self.state
        return self.state

    def ask_master(self, name: str, body: dict[str, Any]) -> Any:
        if name == "SendEvent":
            return self.call_runner("event.send", [body["tag"], unpack(body["data"])], {}, is_kept=True)[0]
        return self.daemon.call("mine", body) if name == "MineGet" else super().ask_master(name, body)

    def tell(self, line: str, *, step: str = "") -> None:
        """A line of live progress."""
        self.tell_lines(step or self.step.state.id, [(True, line)])

    def tell_lines(self, source: str, lines: list[tuple[bool, str]]) -> None:
        if self.runner.on_progress and not (self.state and self.state.state.is_hidden):
            mask = self.secrets.mask
            self.runner.on_progress(mask(source), [(is_news, mask(line)) for is_news, line in lines])

    def call_runner(self, name: str, arg: list[Any], kwarg: dict[str, Any], *, is_kept: bool) -> tuple[Any, bool]:
        """Its value, and whether it has succeeded. A value that the history will keep has no pillar in it."""
        inner = self.runner_context(self.job if is_kept else None)
        value = inner.run(name, arg, kwarg, words=False)
        value = unpack(pack_spelled(list(value) if isinstance(value, Iterator) else value))
        self.secrets.add(*secrets_in(value))
        return value, not inner.retcode

    def runner_context(self, job: Job | None = None) -> RunnerContext:
        inner = RunnerContext(self.daemon.config_dir, job, None if self.runner.is_config_hidden else self.config)
        inner.client, inner.daemon, inner.secrets = self.client, self.daemon, self.secrets
        inner.on_progress, inner.prints_data, inner.is_step = self.runner.on_progress, True, True
        return inner

    def _ask_for_files(self, name: str, bodies: list[dict[str, Any]]) -> Iterator[Any]:
        return (self.daemon.call(_FILE_CALLS[name], body, patience=MASTER_RESTART_SECONDS) for body in bodies)


class _PatientCaller(Caller):
    """Waits for a master that is restarting. Nothing has been sent by then, so that is safe for any call."""

    def _connect(self) -> socket:
        give_up = time.monotonic() + MASTER_RESTART_SECONDS
        while True:
            try:
                return super()._connect()
            except NotRunningError:
                if time.monotonic() >= give_up:
                    raise
                time.sleep(_RETRY_SECONDS)


class _WithRunners(Registry):
    def module(self, name: str) -> dict[str, Function]:
        if name != "saltutil":
            return super().module(name)
        return {each.name: each for each in (Function("saltutil.runner", _runner), Function("saltutil.cmd", _cmd))}


def _runner(
    context: OrchestrationContext,
    name: str,
    arg: list[Any] | None = None,
    kwarg: dict[str, Any] | None = None,
    **more: Any,
) -> Any:
    value, has_succeeded = context.call_runner(name, arg or [], (kwarg or {}) | more, is_kept=False)
    if not has_succeeded:
        context.fail()
    return value


def _cmd(
    context: OrchestrationContext,
    tgt: str | list[str],
    fun: str,
    arg: list[Any] | None = None,
    timeout: float | None = None,
    tgt_type: str = "glob",
    kwarg: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Each target's `ret`, `retcode` and `jid`. One that could not say is an error, and never passes for no match."""
    returns = {}
    for result in context.client.cmd_iter(tgt, fun, arg or [], kwarg, tgt_type, timeout):
        if result["outcome"] in ("ok", "failed"):
            returns[result["id"]] = {"ret": result["return"], "retcode": result["retcode"], "jid": result["jid"]}
        elif result["outcome"] != "declined":
            raise TronaError(f"{fun} on {result['id']}: {result['outcome']}: {result['return']}")
    if any(each["retcode"] for each in returns.values()):
        context.fail()
    return dict(sorted(returns.items()))
