"""Following the event log. A follower is a number: it reads from the store when it is ready for more."""

from collections.abc import AsyncGenerator

from ..common.database import Database
from .store import events

_PAGE_EVENTS = 500


async def follow(
    store: Database, after: int, wanted: events.Filter, *, wait: bool
) -> AsyncGenerator[events.Page, None]:
    while True:
        committed = store.next_commit()
        page = await store.read(events.page_after, after, wanted, _PAGE_EVENTS)
        after = page.scanned_to
        if page.events:
            yield page
        if not page.has_more:
            if not wait:
                return
            await committed.wait()
