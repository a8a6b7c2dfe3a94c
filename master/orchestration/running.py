"""An orchestration from start to end, on the compiler and runner that hosts use."""

import contextlib
import dataclasses
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...common import limits
from ...common.codec import pack
from ...common.commandline import warn
from ...common.errors import EXIT_FAILED, TronaError, UsageError
from ...common.functions.registry import Registry
from ...common.jobs.jid import jid_of, next_tick, tick_of
from ...common.jobs.model import Job, Result
from ...common.jobs.outcomes import Outcome
from ...common.limits import MASTER_RESTART_SECONDS
from ...common.output.states import one_line
from ...common.records import to_plain
from ...common.secrets import secrets_in
from ...common.states.catalog import Catalog
from ...common.states.loading import Loaded
from ...common.states.model import CatalogError, Origin
from ...common.states.runner import Run
from ..context import RunnerContext
from .context import MASTER_NAME, OrchestrationContext
from .handing import known_values
from .values import ValueLinker

_MOST_KEPT_BYTES = limits.MIB  # a user of publisher_acl can send no more than twice that


@dataclasses.dataclass
class Request:
    mods: list[str]
    saltenv: str = "base"
    test: bool = False
    exclude: str | list[Any] | None = None
    pillar: dict[str, Any] | None = None
    failhard: bool = False
    pillarenv: str | None = None


def show(runner: RunnerContext, request: Request) -> Any:
    with _checked(runner, request) as context:
        return context.secrets.mask({MASTER_NAME: context.catalog.high_data()})


def run(runner: RunnerContext, request: Request) -> dict[str, Any]:
    """Salt's return. Raises CatalogError, with nothing run."""
    with _checked(runner, request) as context, _stopped_by_signals():
        history, reports = _History(context, request), dict[str, Any]()

        def on_report(tag: str, report: dict[str, Any]) -> None:
            reports[tag] = report
            context.tell(one_line(tag, report), step=report["__id__"])

        steps = Run(
            context, context.catalog, lambda: _steps(context), on_report, is_dry=request.test, failhard=request.failhard
        )
        history.start()
        try:
            steps.run()
        except KeyboardInterrupt:
            steps.interrupt()
            warn(_still_running(context))
            history.end("cancelled", _shaped(context, reports, EXIT_FAILED))
            raise
        code = _exit_code(context, reports)
        value = _shaped(context, reports, code)
        history.end("failed" if code else "ok", value)
        if code:
            runner.fail(code)
            runner.exit_code = code
        return value


@contextlib.contextmanager
def _checked(runner: RunnerContext, request: Request) -> Iterator[OrchestrationContext]:
    def load(loaded: Loaded) -> None:
        loaded.add_exclusions(request.exclude, Origin("exclude"))
        for name in request.mods:
            loaded.add_matching(request.saltenv, name)

    if not request.mods:
        raise UsageError("Name the SLS to orchestrate.")
    runner.daemon.call("environments")  # no master, or no right: say so at once, and not as a fault of the SLS
    outer = runner.job
    jid = outer.jid if outer and not runner.is_step else jid_of(next_tick(0, local=True))
    job = Job(jid=jid, fun="state.orchestrate", metadata=outer and outer.metadata)
    with tempfile.TemporaryDirectory(prefix="trona-orchestration-") as scratch:
        context = OrchestrationContext(runner, job, request.pillar or {}, request.pillarenv, Path(scratch))
        context.saltenv = request.saltenv
        context.options |= {"test": request.test, "failhard": request.failhard}
        with contextlib.closing(context.journal):
            context.catalog = Catalog(context, load, ValueLinker)
            context.secrets.add(*secrets_in([step.args | {"export": None} for step in context.catalog.states]))
            try:
                context.catalog.validate(_steps(context))
            except CatalogError as error:
                raise CatalogError(context.secrets.mask(error.faults)) from None
            known_values(context)  # the secrets among the literals
            yield context


def _steps(context: OrchestrationContext) -> Registry:
    return Registry(f"{__package__}.steps", [], context)


@contextlib.contextmanager
def _stopped_by_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl-C does, unless they are ignored, as under nohup."""
    stops = [stop for stop in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, signal.default_int_handler)
    try:
        yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _shaped(context: OrchestrationContext, reports: dict[str, Any], code: int) -> dict[str, Any]:
    known_values(context)  # the secrets that parallel steps have exported
    masked = context.secrets.mask(reports)
    return {"data": {MASTER_NAME: masked}, "outputter": "highstate", "retcode": code, "jid": context.jid}


def _exit_code(context: OrchestrationContext, reports: dict[str, Any]) -> int:
    """As `trona` would exit, if every step that has failed by itself has failed for one reason."""
    by_step = context.journal.read("exit")
    failed = [report for report in reports.values() if report["result"] is False]
    codes = {by_step.get(report["__id__"]) or EXIT_FAILED for report in failed if report.get("__state_ran__", True)}
    return codes.pop() if len(codes) == 1 else EXIT_FAILED * bool(failed)


def _still_running(context: OrchestrationContext) -> str:
    lines = [f"\nOrchestration {context.jid} is stopped: no further step will start."]
    for jid, step in context.journal.read("job").items():
        if step is not None:
            lines.append(f"Job {jid}, of the step '{step}', carries on.")
            lines.append(f"  To watch it: trona-run jobs.attach {jid}\n  To stop it:  trona-run jobs.cancel {jid}")
    return "\n".join(lines if lines[1:] else [*lines, "None of its jobs is running."])


class _History:
    def __init__(self, context: OrchestrationContext, request: Request) -> None:
        self._context = context
        options = {key: value for key, value in vars(request).items() if value and key != "mods"}
        job = Job(jid=context.jid, fun="", arg=[",".join(request.mods)], kwarg=options).masked()
        is_own_job = not context.runner.job or context.runner.is_step
        self._note: dict[str, Any] = {"jid": job.jid, "arg": job.arg, "kwarg": job.kwarg, "is_own_job": is_own_job}
        self._note["cause"] = context.client.cause  # so that a reaction to its events counts as part of the chain

    def start(self) -> None:
        context = self._context
        context.first_event = context.daemon.call("orchestration", self._note, patience=MASTER_RESTART_SECONDS)
        context.tell(f"orchestration {context.jid}", step=MASTER_NAME)

    def end(self, outcome: Outcome, value: dict[str, Any]) -> None:
        context = self._context
        jobs, started = list(context.journal.read("job")), tick_of(context.jid) / 1e6
        if len(packed := pack(value)) > _MOST_KEPT_BYTES:
            packed = pack({"comment": "The report is too large to keep. Each job has its own part.", "jobs": jobs})
        result = Result(
            jid=context.jid,
            outcome=outcome,
            value=packed,
            retcode=value["retcode"],
            started=started,
            duration=max(time.time() - started, 0),
            code_id=context.code_id,
        )
        note = self._note | {"result": to_plain(result), "jobs": jobs}
        try:
            if outcome == "cancelled":  # whoever pressed Ctrl-C will not wait for a master that is away
                context.runner.daemon.call("orchestration", note)
            else:
                context.daemon.call("orchestration", note, patience=MASTER_RESTART_SECONDS)
        except TronaError as fault:
            warn(f"The end of orchestration {context.jid} is not in the history: {fault}")
