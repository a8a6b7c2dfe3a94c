"""The operator's calls about join tokens and the master's own keys. They need no running master."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from typing import Any

from ...common.channel.join_token import SECRET_BYTES, JoinToken
from ...common.database import Database
from ...common.errors import NoMatchError, TronaError
from ...common.jobs.processes import user_name
from ...common.local.server import Calls
from ...common.records import Record
from ..requests import MakeToken, RetireMasterKeys, RevokeToken
from ..store import rotation, tokens
from .keyring import Keyring

_MOST_NAMED = 10


class TrustCalls:
    def __init__(
        self, store: Database, keyring: Keyring, tell_minions: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self._store = store
        self._keyring = keyring
        self._tell_minions = tell_minions
        self._changing = asyncio.Lock()
        self.table: Calls = {
            "make_token": (MakeToken, self._make_token),
            "tokens": (Record, self._list_tokens),
            "revoke_token": (RevokeToken, self._revoke_token),
            "master_keys": (Record, self.describe_keys),
            "rotate_master_key": (Record, self._rotate),
            "retire_master_keys": (RetireMasterKeys, self.retire),
        }

    async def _make_token(self, request: MakeToken, uid: int) -> dict[str, Any]:
        secret, finger, expires = os.urandom(SECRET_BYTES), self._keyring.finger, time.time() + request.seconds
        token = tokens.Token(tokens.id_of(secret), request.ids, expires, request.uses, 0, finger, user_name(uid))
        await self._store.write(tokens.add, secret, token)
        return {"token": JoinToken(finger, secret).text(), **token._asdict()}

    async def _list_tokens(self, request: Record, uid: int) -> list[dict[str, Any]]:
        return [token._asdict() | {"state": token.state} for token in await self._store.read(tokens.listing)]

    async def _revoke_token(self, request: RevokeToken, uid: int) -> None:
        if not await self._store.write(tokens.revoke, request.id, user_name(uid)):
            raise NoMatchError("No join token has this id. List them with trona-key --list-tokens.")

    async def describe_keys(self, request: Record, uid: int) -> dict[str, Any]:
        current, former = self._keyring.finger, self._keyring.former
        behind = await self._store.read(rotation.minions_behind, current) if former else {}
        return {
            "current": current,
            "former": former,
            **({"staged": self._keyring.staged} if self._keyring.staged else {}),
            "minions_behind": [minion for minion, can_follow in behind.items() if can_follow],
            "minions_to_upgrade": [minion for minion, can_follow in behind.items() if not can_follow],
            "tokens_behind": await self._store.read(rotation.tokens_behind, current) if former else [],
        }

    async def _rotate(self, request: Record, uid: int) -> dict[str, Any]:
        keyring = self._keyring
        if await self._store.read(rotation.shared_finger):  # a running master has SharedKey answer instead
            raise TronaError("Several masters share this key. Start this one, so that it can ask the others.")
        async with self._changing:
            await self.change_files(keyring.write_next)
            if self._tell_minions:
                await self._tell_minions()
            await self._store.write(rotation.rotated, keyring.sealer, keyring.finger, user_name(uid))
            return await self.describe_keys(request, uid)

    async def retire(self, request: RetireMasterKeys, uid: int) -> dict[str, Any]:
        """Gives the keys as they were, and so who is now locked out."""
        keyring = self._keyring
        async with self._changing:
            before = await self.describe_keys(request, uid)
            if not request.force:
                _check_unneeded(before)
            if keyring.former:
                await self._store.write(rotation.retiring, keyring.sealer, keyring.finger, user_name(uid))
                await self.change_files(keyring.delete_former)
            return before

    async def change_files(self, change: Callable[[], None]) -> None:
        try:
            await asyncio.to_thread(change)
        except OSError as error:
            raise TronaError(f"Cannot change the master's keys: {error}. Check pki_dir, and try again.") from None
        finally:
            self._keyring.load()


def _check_unneeded(keys: dict[str, Any]) -> None:
    needy = [*keys["minions_behind"], *keys["minions_to_upgrade"], *(f"token {id}" for id in keys["tokens_behind"])]
    if needy:
        more = f" and {len(needy) - _MOST_NAMED} more" if len(needy) > _MOST_NAMED else ""
        raise TronaError(
            f"Nothing was retired, since this would lock out: {', '.join(needy[:_MOST_NAMED])}{more}. "
            "See why with trona-key --master-keys, or add --force."
        )
