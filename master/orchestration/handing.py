"""Finding the values that a step exports, and handing them to those that consume them."""

from typing import Any

from ...common.data.nested import MISSING, lookup
from ...common.errors import TronaError
from ...common.secrets import MASK, is_secret_key, secrets_in
from ...common.states import slots
from ...common.states.plan import Done
from .context import OrchestrationContext
from .jobs import Targeting, run_job
from .values import RETURN, Source, exports_of


def exports_secret_return(context: OrchestrationContext) -> bool:
    sources = exports_of(context.step.state)
    return any(is_secret_key(name) and source.from_ == RETURN for name, source in sources.items())


def known_values(context: OrchestrationContext) -> dict[str, Any]:
    """The literals, and all that has been exported so far. Their secrets are masked from here on."""
    sources = {name: source for step in context.catalog.states for name, source in exports_of(step).items()}
    values = {name: source.value for name, source in sources.items() if _is_literal(source)}
    values |= context.journal.read("value")
    context.secrets.add(*secrets_in(values))
    return values


def export(context: OrchestrationContext, done: Done, returns: dict[str, Any]) -> Done:
    """`returns` has the hosts on which the step has succeeded. A value that cannot be found fails the step."""
    sources = exports_of(context.step.state)
    if not done.succeeded or not sources:
        return done
    for name, source in sources.items():
        try:
            context.journal.note("value", name, _find(context, name, source, returns))
        except TronaError as fault:
            return Done(f"{done.comment}\nIt cannot export '{name}': {fault}", done.changes, succeeded=False)
    values = known_values(context)
    shown = (f"{name} = {MASK if is_secret_key(name) else _short(context, values[name])}" for name in sources)
    return done._replace(comment=f"{done.comment}\nExported: {', '.join(shown)}")


def unknown_exports(context: OrchestrationContext) -> str:
    """For a dry run."""
    return named([name for name, source in exports_of(context.step.state).items() if not _is_literal(source)])


def named(names: list[str]) -> str:
    return f"the value{'s' * (len(names) > 1)} {', '.join(names)}." if names else ""


def _is_literal(source: Source) -> bool:
    """A slot has no value before its step's turn."""
    return not (source.from_ or any(slots.texts_in(source.value)))


def _short(context: OrchestrationContext, value: Any) -> str:
    return f"{context.secrets.mask(value)!r:.200}"


def _find(context: OrchestrationContext, name: str, source: Source, returns: dict[str, Any]) -> Any:
    if not source.from_:
        return source.value
    if returns and source.from_ != RETURN:
        hosts = Targeting(tgt=sorted(returns), tgt_type="list")
        job = run_job(context, hosts, source.from_, source.arg, source.kwarg, conceal=is_secret_key(name))
        if not job.has_succeeded:
            raise TronaError(job.comment(f"{source.from_} ran"))
        returns = job.returns
    by_host = {host: _part(host, returns[host], str(source.path)) for host in sorted(returns)}
    if source.each:
        return by_host
    if not by_host:
        raise TronaError("the step has succeeded on no host.")
    first, value = next(iter(by_host.items()))
    if others := [host for host in by_host if by_host[host] != value]:
        raise TronaError(f"{first} and {others[0]} give different values. Add `each: true` for a map by host.")
    return value


def _part(host: str, value: Any, path: str) -> Any:
    if (part := lookup(value, path) if path else value) is MISSING:
        raise TronaError(f"what {host} returned has nothing at '{path}'.")
    if MASK in repr(part):
        raise TronaError(
            f"{host} gave it masked. For a secret from the pillar, use pillar.get with `kwarg: {{unmask: true}}`. "
            "A secret is also lost if a daemon restarts while it is on its way."
        )
    return part
