"""One job of a step: starting it, following it, and judging its targets' outcomes."""

import dataclasses
from typing import Any, Literal

from ...common.errors import EXIT_NO_MATCH, EXIT_OK, DeniedError, NoMatchError
from ...common.jobs.model import RULED_PREFIX
from ...common.jobs.outcomes import WholeResult, exit_code
from ...common.output.states import has_reports
from ...common.secrets import secrets_in
from ..client import PublishedJob
from .context import OrchestrationContext

_SILENT = ("unreachable", "unknown")
_NOT_SHOWN = "Its return is not shown, since it may hold a secret."
_TOO_OLD = "Not run: a minion of 0.1.0 cannot keep a secret out of the history. Upgrade it."
_MOST_NAMED = 20
_LONGEST_REASON = 2000


@dataclasses.dataclass(kw_only=True)
class Targeting:
    """The arguments that salt.state and salt.function share."""

    tgt: str | list[str]
    tgt_type: str = "glob"
    batch: str | None = None
    batch_wait: float = 0
    subset: int | Literal[""] | None = None  # the check sees a blank one, and refuses it
    timeout: float | None = None
    expect_minions: bool = True
    allow_fail: int = 0
    fail_minions: list[str] | None = None
    ret: str | list[str] | None = None
    ret_config: str = ""
    ret_kwargs: dict[str, Any] | None = None
    export: dict[Any, Any] | None = None

    @property
    def may_fail(self) -> set[str]:
        return {name.strip() for names in self.fail_minions or () for name in names.split(",")}


@dataclasses.dataclass
class Finished:
    targeting: Targeting
    jid: str = ""
    results: dict[str, WholeResult] = dataclasses.field(default_factory=dict)  # without those that declined

    @property
    def returns(self) -> dict[str, Any]:
        """Of the targets that have succeeded."""
        return {minion: result["return"] for minion, result in self.results.items() if result["outcome"] == "ok"}

    @property
    def exit_code(self) -> int:
        asked = self.targeting
        if not self.results:
            return EXIT_NO_MATCH if asked.expect_minions else EXIT_OK
        excused = ("ok",) if asked.expect_minions else ("ok", *_SILENT)
        outcomes = [result["outcome"] for minion, result in self.results.items() if minion not in asked.may_fail]
        counted = [outcome for outcome in outcomes if outcome not in excused]
        return exit_code(counted) if len(counted) > max(asked.allow_fail, 0) else EXIT_OK

    @property
    def has_succeeded(self) -> bool:
        return self.exit_code == EXIT_OK

    def comment(self, what_happened: str) -> str:
        if not self.results:
            return f"No minion matches the {self.targeting.tgt_type} target '{self.targeting.tgt}'."
        good, allowed = self.returns, " (allowed)" * self.has_succeeded
        lines = [f"{what_happened} on {some_of(list(good)) or 'no minion'}. Job {self.jid}."]
        bad = [result for minion, result in self.results.items() if minion not in good]
        lines += [f"{result['id']}: {result['outcome']}{allowed}: {_reason(result)}" for result in bad[:_MOST_NAMED]]
        lines += [f"And {len(bad) - _MOST_NAMED} more."] if len(bad) > _MOST_NAMED else []
        return "\n".join(lines)


def run_job(
    context: OrchestrationContext,
    targeting: Targeting,
    fun: str,
    arg: list[Any],
    kwarg: dict[str, Any],
    *,
    conceal: bool = False,
    words: bool = False,
) -> Finished:
    step, finished = context.step.state.id, Finished(targeting)
    try:
        job = _publish(context, targeting, fun, arg, kwarg, conceal, words)
    except NoMatchError:
        pass
    except DeniedError as denial:
        context.journal.note("exit", step, denial.exit_code)
        raise
    else:
        context.journal.note("job", job.jid, step)
        context.tell(f"{fun} on {some_of(job.targets)}: job {job.jid}")
        finished = Finished(targeting, job.jid, _follow(context, job, conceal))
        context.journal.note("job", job.jid, None)
    context.journal.note("exit", step, finished.exit_code)
    return finished


def some_of(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(sorted(names)[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _publish(
    context: OrchestrationContext,
    asked: Targeting,
    fun: str,
    arg: list[Any],
    kwarg: dict[str, Any],
    conceal: bool,
    words: bool,
) -> PublishedJob:
    step, failhard = context.step, context.step.controls.failhard
    stops_early = asked.batch is not None and (context.options["failhard"] if failhard is None else failhard)
    inherited = context.job.metadata if context.job and isinstance(context.job.metadata, dict) else {}
    context.secrets.add(*secrets_in(kwarg))
    return context.client.publish(
        asked.tgt,
        fun,
        arg,
        kwarg,
        asked.tgt_type,
        asked.timeout,
        metadata=inherited | {"orchestration": context.jid, "sls": step.state.sls, "step": step.state.id},
        ret=asked.ret or None,
        ret_config=asked.ret_config,
        ret_kwargs=asked.ret_kwargs,
        batch=asked.batch,
        batch_wait=asked.batch_wait,
        max_fail=max(asked.allow_fail, 0) + len(asked.may_fail) if stops_early else None,
        subset=asked.subset or None,
        words=words,
        secrets=[text for text in context.secrets.texts if _mentions([arg, kwarg], text)],
        conceal=conceal or step.state.is_hidden,
    )


def _mentions(value: Any, text: str) -> bool:
    if isinstance(value, dict | list):
        return any(_mentions(member, text) for member in (value.values() if isinstance(value, dict) else value))
    return text in str(value)


def _follow(context: OrchestrationContext, job: PublishedJob, conceal: bool) -> dict[str, WholeResult]:
    step, results = context.step.state.id, {}
    job.on_progress = lambda minion, lines: context.tell_lines(f"{step}: {minion}", lines)
    for count, result in enumerate(job.results(), 1):
        if result["outcome"] == "ok" and result["return"] is False:  # Salt's rule for a step
            result["outcome"] = "failed"
        if conceal and result["outcome"] == "failed":
            result["return"] = _TOO_OLD if RULED_PREFIX in str(result["return"]) else _NOT_SHOWN
        if result["outcome"] != "declined":
            results[result["id"]] = result
        context.tell(f"{result['id']}: {result['outcome']} ({count} of {len(job.targets)})")
    return dict(sorted(results.items()))


def _reason(result: WholeResult) -> str:
    if has_reports(value := result["return"]):
        failed = (report for report in value.values() if report["result"] is False)
        value = [f"{report.get('__id__')}: {report['comment']}" for report in failed]
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
    return text[:_LONGEST_REASON].replace("\n", "\n    ")
