"""Waiting for events. The log is read from where the orchestration began, so none can slip by between steps."""

import contextlib
import signal
import time
from collections.abc import Generator, Iterator
from typing import Any

from ...common.limits import MASTER_RESTART_SECONDS
from ...common.states.controls import listed
from ...common.states.ordering import with_requisites
from ...common.states.plan import Done
from .context import OrchestrationContext
from .jobs import some_of


class _TimeIsUpError(Exception):
    pass


def wait(context: OrchestrationContext, tag: str, ids: list[str], key: str, seconds: float) -> Done:
    awaited, spent = list(ids), _spent_events(context)
    seen: list[str] = []
    used: list[int] = []
    context.tell(f"waiting up to {seconds:g} s for {tag} from {some_of(awaited)}")
    with contextlib.suppress(_TimeIsUpError), contextlib.closing(_events(context, tag, seconds)) as events:
        while awaited:
            event = next(events)
            for name in () if event["number"] in spent else _names_in(event["data"], key):
                if name in awaited:
                    awaited.remove(name)
                    seen.append(name)
                    used.append(event["number"])
    changes = {"minions_seen": seen} if seen else {}
    if awaited:
        return Done(f"No event {tag} came within {seconds:g} s for {key} {some_of(awaited)}.", changes, succeeded=False)
    context.journal.note("events", context.step.state.tag, used)
    return Done("All events were seen.", changes)


def _events(context: OrchestrationContext, tag: str, seconds: float) -> Generator[dict[str, Any], None, None]:
    """Those that the log holds already are read whole, however short the time."""
    after = context.first_event
    for event in context.client.events(tag, after, follow=False, patience=MASTER_RESTART_SECONDS):
        after = event["number"]
        yield event
    give_up = time.monotonic() + seconds
    with contextlib.closing(context.client.events(tag, after, patience=MASTER_RESTART_SECONDS)) as stream:
        while True:
            with _time_limit(give_up - time.monotonic()):
                event = next(stream)
            yield event


def _spent_events(context: OrchestrationContext) -> set[int]:
    """An event that has ended an earlier wait does not end this one too: a second reboot needs a second start."""
    catalog, used = context.catalog, context.journal.read("events")
    required = with_requisites([context.step.state], catalog.before)
    earlier = (step for step in catalog.states if step in required or not step.args.get("parallel"))
    return {number for step in earlier for number in used.get(step.tag, ())}


def _names_in(data: dict[str, Any], key: str) -> list[str]:
    """The master's own fields come first, so a minion cannot answer for another's id."""
    inner = data.get("data")
    value = data.get(key, inner.get(key) if isinstance(inner, dict) else None)
    return [str(member) for member in listed(value)]


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise _TimeIsUpError

    if seconds <= 0:
        expire()
    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 10**8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
