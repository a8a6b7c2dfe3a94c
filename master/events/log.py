"""Following the event log. A follower is a number: it reads from the store when it is ready for more."""

from collections.abc import AsyncGenerator

from ...common import limits
from ...common.database import Database
from ..store import events

_PAGE_EVENTS = 500
_PAGE_BYTES = 64 * limits.KIB  # a follower that stops reading holds one page


async def follow(
    store: Database, after: int, wanted: events.Filter, *, wait: bool, known_gone_to: int
) -> AsyncGenerator[events.Page, None]:
    """`known_gone_to` is what retention had dropped when the follower began, which is no news to it."""
    while True:
        committed = store.next_commit()
        page = await store.read(events.page_after, after, wanted, _PAGE_EVENTS, _PAGE_BYTES)
        after = page.scanned_to
        if page.gone_to <= known_gone_to:
            page = page._replace(gone_to=0)
        if page.events or page.gone_to:
            yield page
        if not page.has_more:
            if not wait:
                return
            await committed.wait()
