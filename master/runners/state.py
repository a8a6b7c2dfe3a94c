"""The event log, under the name that it has in Salt."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

from ...common.output.formats import to_json
from ..client import EventStream
from ..context import RunnerContext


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
