"""What the master's parts know of other masters. On SQLite there are none."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from ...common.database import Database

# Loads its place from the store that it is given, and writes only through that. It may be cancelled and run again.
Duty = Callable[[Database], Awaitable[None]]


class Alone:
    name = ""
    is_shared = False

    def __init__(self, store: Database) -> None:
        self.store = store
        self.settled_store = store  # refuses writes just after an outage, until everybody has been given more time
        self.absent = {""}  # masters that hold no session, whatever the rows say; a lone one has no name

    def services(self) -> list[Coroutine[Any, Any, None]]:
        return []

    async def lead(self, duty: Duty) -> None:
        """Do this whenever this master is the leader."""
        await duty(self.store)

    def check_in_touch(self) -> None:
        """Raises StorageError if the store has stopped answering."""

    def tell(self, kind: str, *values: Any) -> None:
        """A note for the other masters, which may be lost."""
