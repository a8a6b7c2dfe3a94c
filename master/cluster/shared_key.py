"""The identity key that the masters share. The store names it by fingerprint, and each master follows that.

A minion that has moved to a key never trusts an earlier one. So the next key is only staged until every master has it.
"""

import asyncio
import contextlib
import logging
from typing import Any

from ...common.database import Connection, StorageError
from ...common.errors import TronaError
from ...common.jobs.processes import user_name
from ...common.local.server import Calls
from ...common.records import Record
from ..keys.enrolment import Enrolment
from ..keys.trust_calls import TrustCalls
from ..requests import RetireMasterKeys
from ..store import rotation
from .membership import BEAT_SECONDS, Membership
from .notes import Notes

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 5.0


class SharedKey:
    def __init__(self, membership: Membership, notes: Notes, enrolment: Enrolment) -> None:
        self._store = membership.store
        self._notes = notes
        self._enrolment = enrolment
        self._keyring = enrolment.keyring
        self._trust = TrustCalls(self._store, self._keyring)
        self._changing = asyncio.Lock()
        notes.answerers["keys"] = self._own_keys
        self.table: Calls = {
            "rotate_master_key": (Record, self._rotate),
            "retire_master_keys": (RetireMasterKeys, self._retire),
        }

    async def follow(self) -> None:
        """Ends the daemon if the others have moved to a key that it lacks, as they may while it is paused."""
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            with contextlib.suppress(StorageError):
                await self._take_up()

    async def _take_up(self) -> None:
        async with self._changing:
            finger = await self._store.read(rotation.shared_finger)
            if not finger or finger == self._keyring.finger:
                return
            self._keyring.take_up(finger)
        log.info("The masters' key is now %s.", finger)
        await self._enrolment.announce_key()

    async def _own_keys(self) -> tuple[str, str | None]:
        """Once it has answered, this master can show the staged key to a minion, and open what is sealed with it."""
        with contextlib.suppress(TronaError):  # a copy is half done
            await self._enrolment.reload_keys()
        return self._keyring.finger, self._keyring.staged

    async def _rotate(self, request: Record, uid: int) -> dict[str, Any]:
        keyring = self._keyring
        await self._take_up()
        await self._enrolment.reload_keys()
        if not (staged := keyring.staged):
            await self._trust.change_files(keyring.stage)
            return await self._trust.describe_keys(request, uid)
        if lacking := await self._masters_without(staged):
            raise TronaError(
                f"Nothing has changed, since the next key is not known to be on {', '.join(lacking)}. "
                "Copy this master's pki_dir there, and run this again."
            )

        def commit(db: Connection) -> None:
            rotation.set_shared_finger(db, staged)
            rotation.rotated(db, keyring.sealer, staged, user_name(uid))

        await self._store.write(commit)
        await self._take_up()
        return await self._trust.describe_keys(request, uid)

    async def _retire(self, request: RetireMasterKeys, uid: int) -> dict[str, Any]:
        await self._take_up()
        answers = await self._notes.ask_all("keys", seconds=_ANSWER_SECONDS)
        if behind := [master.label for master, keys in answers if not keys or keys[0] != self._keyring.finger]:
            raise TronaError(f"Nothing was retired, since {', '.join(behind)} may still use a former key. Try again.")
        return await self._trust.retire(request, uid)

    async def _masters_without(self, finger: str) -> list[str]:
        answers = await self._notes.ask_all("keys", seconds=_ANSWER_SECONDS)
        return [master.label for master, keys in answers if finger not in (keys or ())]
