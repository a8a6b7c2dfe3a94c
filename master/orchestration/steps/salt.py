"""The steps of an orchestration."""

import dataclasses
import fnmatch
import re
from typing import Any, Literal

from ....common.errors import TronaError
from ....common.functions.function import takes_fields_of
from ....common.output.states import has_reports
from ....common.secrets import MASK, is_secret_key
from ....common.states import plan as plans
from ....common.states.controls import listed
from ....common.states.plan import Done, Plan
from ....common.targeting.target import Target
from ...jobs.batching import Batches, Rollout
from .. import handing, waiting
from ..context import MASTER_NAME, OrchestrationContext
from ..jobs import Finished, Targeting, run_job, some_of
from ..values import RETURN

_LACKS = "ssh roster fail_function orchestration_jid"
_KEYWORD = re.compile(r"[A-Za-z_][\w.-]*=", re.ASCII)


@dataclasses.dataclass(kw_only=True)
class _StateStep(Targeting):
    name: str
    sls: list[str] | None = None
    highstate: bool = False
    top: str | None = None
    test: bool | None = None  # False overrides a minion's own `test` setting
    pillar: dict[Any, Any] | None = None
    pillarenv: str | None = None
    exclude: str | list[Any] | None = None
    queue: bool = False
    concurrent: bool = False
    consume: list[str] | None = None


@dataclasses.dataclass(kw_only=True)
class _FunctionStep(Targeting):
    name: str
    arg: str | list[Any] | None = None
    kwarg: dict[str, Any] | None = None


def _check_targeting(context: OrchestrationContext, given: dict[str, Any]) -> None:
    Target(given["tgt"], given.get("tgt_type", "glob"), context.files.nodegroups())
    for key in ("batch", "subset"):
        if given.get(key, key) in (None, ""):
            raise TronaError(f"{key} is blank, and the step would run on every target at once. Leave it out for that.")
    if "batch" in given:
        Rollout.of(Batches(sizes=given["batch"]), 1, 0, 0)
    elif given.get("batch_wait"):
        raise TronaError("batch_wait needs a batch.")
    for key in ("subset", "timeout"):
        if given.get(key) is not None and given[key] <= 0:
            raise TronaError(f"{key} must be more than 0.")


def _check_state(context: OrchestrationContext, given: dict[str, Any]) -> None:
    _check_targeting(context, given)
    if sum(bool(given.get(key)) for key in ("sls", "highstate", "top")) != 1:
        raise TronaError("give one of sls, highstate and top.")
    for name, source in (given.get("export") or {}).items():
        if is_secret_key(name) and isinstance(source, dict) and source.get("from") == RETURN:
            raise TronaError(f"the history keeps a state run's return. Take the secret '{name}' from a function.")


def _check_function(context: OrchestrationContext, given: dict[str, Any]) -> None:
    _check_targeting(context, given)
    if "." not in given["name"]:
        raise TronaError(f"'{given['name']}' is not a function. Add one, as in `- name: cmd.run`.")


@plans.state(lacks=_LACKS, check=_check_state)
@takes_fields_of(_StateStep)
def state(context: OrchestrationContext, step: _StateStep) -> Plan:
    """Apply SLS, or the highstate, to the target. It has changes if a state on some minion has."""
    values = handing.known_values(context)
    consumed = {name: values[name] for name in step.consume or () if name in values}
    if missing := handing.named([name for name in step.consume or () if name not in values]):
        lack = Done(f"A step has not run, and so has not exported {missing}", succeeded=False)
        return Plan(f"States would run on {_previewed(context, step)}.", action=lambda: lack, unknown=missing)

    def apply() -> Done:
        job = _apply(context, step, consumed, is_dry=bool(step.test))
        if step.test:  # nothing has changed, so onchanges must see nothing
            done = Done(_state_comment(job, "would change"), {}, job.has_succeeded)
        else:
            done = Done(_state_comment(job, "changed") + _dry_by_config(job), _state_changes(job), job.has_succeeded)
        by_id = {host: {report["__id__"]: report for report in _reports(run)} for host, run in job.returns.items()}
        return handing.export(context, done, by_id)

    def rehearse() -> Done:
        job = _apply(context, step, consumed, is_dry=True)
        changes = {} if step.test else _state_changes(job)
        return Done(_state_comment(job, "would change"), changes, job.has_succeeded and (None if changes else True))

    return Plan("", action=apply, rehearsal=rehearse, unknown=handing.unknown_exports(context))


def _apply(context: OrchestrationContext, step: _StateStep, consumed: dict[str, Any], *, is_dry: bool) -> Finished:
    options = {
        "pillar": (step.pillar or {}) | consumed,
        "saltenv": context.step.controls.saltenv,
        "pillarenv": step.pillarenv,
        "exclude": step.exclude,
        "queue": step.queue,
        "concurrent": step.concurrent,
    }
    fun = "state.highstate" if step.highstate else "state.top" if step.top else "state.sls"
    mods = [name.strip() for names in step.sls or () for name in names.split(",")]
    arg = [] if step.highstate else [step.top or mods]
    given = {key: value for key, value in options.items() if value}
    return run_job(context, step, fun, arg, given | ({"test": is_dry} if is_dry or step.test is False else {}))


def _reports(run: Any) -> list[dict[str, Any]]:
    return [report for report in run.values() if "__id__" in report] if has_reports(run) else []


def _state_changes(job: Finished) -> dict[str, Any]:
    runs = {minion: result["return"] for minion, result in job.results.items()}
    changed = {m: run for m, run in runs.items() if any(r["changes"] or r["result"] is None for r in _reports(run))}
    return {"out": "highstate", "ret": changed} if changed else {}


def _dry_by_config(job: Finished) -> str:
    dry = [minion for minion, run in job.returns.items() if any(report["result"] is None for report in _reports(run))]
    return f"\nOn {some_of(dry)} that was only a dry run, by the minion's `test` setting." if dry else ""


def _state_comment(job: Finished, verb: str) -> str:
    changed = some_of(list(_state_changes(job).get("ret", ())))
    return job.comment("States succeeded") + (f"\nThey {verb} {changed or 'nothing'}." if job.results else "")


@plans.state(lacks=_LACKS, moot="queue concurrent", check=_check_function)
@takes_fields_of(_FunctionStep)
def function(context: OrchestrationContext, step: _FunctionStep) -> Plan:
    """Call the function `name` on the target. What the minions return is its changes."""
    written = context.step.state.args  # there, `ON` is still the word that a function may want
    arg = step.arg.split() if isinstance(step.arg, str) else listed(written.get("arg")) if step.arg else []
    kwarg = {str(key): value for key, value in written["kwarg"].items()} if step.kwarg else {}
    conceal = handing.exports_secret_return(context) or bool(kwarg.get("unmask"))

    def call() -> Done:
        job = run_job(context, step, step.name, arg, kwarg, conceal=conceal, words=_names_arguments(context, arg))
        returns = dict.fromkeys(job.returns, MASK) if conceal else job.returns
        done = Done(job.comment(f"{step.name} succeeded"), {"ret": returns} if returns else {}, job.has_succeeded)
        return handing.export(context, done, job.returns)

    def rehearse() -> Done:
        if not (matches := context.client.preview(step.tgt, step.tgt_type)):
            nothing = Finished(step)
            context.journal.note("exit", context.step.state.id, nothing.exit_code)
            return Done(nothing.comment(""), {}, nothing.has_succeeded)
        return Done(f"{step.name} would run on {some_of(matches)}.", {"would_run": step.name}, None)

    return Plan("", action=call, rehearsal=rehearse, unknown=handing.unknown_exports(context))


def _names_arguments(context: OrchestrationContext, arg: list[Any]) -> bool:
    """Salt reads `KEY=VALUE` in `arg` as on a command line. Here the SLS must spell out the key, so data cannot."""
    if any(isinstance(word, dict | list | None) for word in arg):
        return False
    if not (keys := [keyword[0] for word in arg if (keyword := _KEYWORD.match(str(word)))]):
        return False
    step = context.step.state
    source = context.files.get(step.saltenv).read(step.origin.file) or b""
    return all(key.encode() in source for key in keys)


def _previewed(context: OrchestrationContext, step: Targeting) -> str:
    return some_of(context.client.preview(step.tgt, step.tgt_type)) or "no minion, as things stand"


def _check_runner(context: OrchestrationContext, given: dict[str, Any]) -> None:
    named = {key: value for key, value in given.items() if key not in ("name", "arg", "kwarg", "export")}
    runner = context.runner_context().functions.get(given["name"])
    runner.bind(given.get("arg") or [], (given.get("kwarg") or {}) | named)


@plans.state(check=_check_runner)
def runner(
    context: OrchestrationContext,
    /,
    name: str,
    arg: list[Any] | None = None,
    kwarg: dict[str, Any] | None = None,
    export: dict[Any, Any] | None = None,
    **named: Any,
) -> Plan:
    """Call the runner `name`. Any other argument is the runner's, and what it returns is the step's changes."""
    given = (kwarg or {}) | named
    signature = context.runner_context().functions.get(name).signature
    if "saltenv" in signature.named and signature.named["saltenv"] not in signature.positional[: len(arg or [])]:
        given = {"saltenv": context.saltenv} | given  # so a nested orchestration comes from the same environment

    def call() -> Done:
        value, succeeded = context.call_runner(name, arg or [], given, is_kept=True)
        changes = {"return": MASK if handing.exports_secret_return(context) else value}
        done = Done(f"The runner {name} has {'run' if succeeded else 'failed'}.", changes, succeeded)
        return handing.export(context, done, {MASTER_NAME: value})

    return Plan(f"The runner {name} would run.", {"would_run": name}, call, unknown=handing.unknown_exports(context))


def wheel(
    context: OrchestrationContext,
    name: Literal["key.accept", "key.reject", "key.delete"],
    match: list[str],
    include_accepted: bool = False,
    include_rejected: bool = False,
    include_denied: bool = False,
) -> Plan:
    """Accept or reject the pending keys, or delete the keys, whose ids match these globs.

    Each `include_` lets the first two act on those keys as well.
    """
    action = name.removeprefix("key.")
    is_open = {"pending": True, "denied": include_denied}
    is_open |= {"rejected": include_rejected} if action == "accept" else {"accepted": include_accepted}
    keys = [
        (minion, key)
        for minion, standing, key, _ in context.daemon.call("keys")["minions"]
        if (action == "delete" or is_open.get(standing)) and any(fnmatch.fnmatchcase(minion, glob) for glob in match)
    ]
    if not keys:
        return Plan(f"There is no key to {action}.")

    def change() -> Done:
        changed = context.daemon.call("change_keys", {"action": action, "keys": keys, "cause": context.client.cause})
        return Done(f"{name} has run.", {action: changed} if changed else {})

    return Plan(f"{name} would run.", {action: [minion for minion, _ in keys]}, change)


@plans.state(lacks="node")
def wait_for_event(
    context: OrchestrationContext, name: str, id_list: list[str], event_id: str = "id", timeout: float = 300
) -> Plan:
    """Wait until each of `id_list` has been the `event_id` of an event whose tag matches the glob `name`."""
    return Plan(
        f"It would wait for {name} from {some_of(id_list)}.",
        {"would_wait_for": id_list},
        lambda: waiting.wait(context, name, id_list, event_id, timeout),
    )
