"""Orchestration and the event log, under the names that they have in Salt."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

from ...common.output.formats import to_json
from ..client import EventStream
from ..context import RunnerContext


def orchestrate(
    context: RunnerContext,
    mods: list[str],
    saltenv: str = "base",
    test: bool = False,
    exclude: str | list[Any] | None = None,
    pillar: dict[str, Any] | None = None,
    failhard: bool = False,
    pillarenv: str | None = None,
) -> Any:
    """Run the steps in these SLS, which apply states and call functions across hosts. All are checked first.

    trona-run state.orchestrate shop.deploy pillar='{version: 7}' test=True
    """
    from ..orchestration.running import Request, run

    return run(context, Request(mods, saltenv, test, exclude, pillar, failhard, pillarenv))


def orchestrate_show_sls(
    context: RunnerContext,
    mods: list[str],
    saltenv: str = "base",
    test: bool = False,
    pillar: dict[str, Any] | None = None,
    pillarenv: str | None = None,
) -> Any:
    """Render and check an orchestration, and show its steps by id. Nothing runs."""
    from ..orchestration.running import Request, show

    return show(context, Request(mods, saltenv, test, pillar=pillar, pillarenv=pillarenv))


orch = sls = orchestrate
orch_show_sls = orchestrate_show_sls


def event(
    context: RunnerContext,
    tagmatch: str = "*",
    count: int = -1,
    *,
    after: int | None = None,
    follow: bool = True,
    quiet: bool = False,
    pretty: bool = False,
) -> Iterator[Any]:
    """Print events as they happen: the tag, a tab, and the data as JSON with the event's `_number`.

    count: stop after this many.
    after: start after this number, so 0 is the whole log. Default: from now.
    follow: with False, stop at the end of the log.

    trona-run state.event 'salt/job/*/ret/*' after=1200 --out=jsonl
    """
    stream = context.client.events(tagmatch, after, follow=follow)
    has_warned = _warn_of_gap(stream)
    for found in itertools.islice(stream, None if count < 0 else count):
        has_warned = has_warned or _warn_of_gap(stream)
        if not quiet:
            yield found if context.prints_data else _line(found, pretty)


def _warn_of_gap(stream: EventStream) -> bool:
    if stream.has_gap:
        print("Some of the events asked for are older than the history, and are gone.", file=sys.stderr)
    return stream.has_gap


def _line(found: dict[str, Any], pretty: bool) -> str:
    return f"{found['tag']}\t{to_json(found['data'] | {'_number': found['number']}, 4 if pretty else None)}"
