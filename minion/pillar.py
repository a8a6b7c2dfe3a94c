"""The daemon's copy of the last pillar: for matching, masking, and the schedule, beacons and mine that it may set.

It is in memory only. The schedule, the beacons and the blackout alone are kept on disk, for a restart with no master.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from ..common.codec import pack, pack_spelled, unpack
from ..common.data.nested import merge
from ..common.data.spelling import plain
from ..common.disk import write_whole
from ..common.errors import TronaError
from ..common.jobs.model import Result
from ..common.messages import GetPillar
from ..common.scheduling.entry import SHARED_KEYS
from ..common.secrets import Secrets
from ..common.tasks import Fresh
from .config import MinionConfig
from .jobs.holds import HoldFiles, blackouts_in

log = logging.getLogger(__name__)

MINE_ENTRY = "__mine"
_RETRY_SECONDS = 60


class LivePillar:
    def __init__(
        self, config: MinionConfig, ask: Callable[[GetPillar], Awaitable[Any]], on_change: Callable[[], Awaitable[None]]
    ) -> None:
        self.config = config
        self.packed: bytes | None = None
        self.packed_secrets = pack([])
        self.blackouts = HoldFiles(config.state_path).blackouts()
        self.caught_up = asyncio.Event()  # the first refresh of this session has ended
        self._ask = ask
        self._on_change = on_change
        self._wanted = asyncio.Event()
        self._fetches = Fresh(self._fetch)
        self._schedule_path = config.state_path / "pillar_schedule"
        self._schedule: dict[str, Any] = {}
        self._mine_functions: Any = None
        with contextlib.suppress(OSError, TronaError):
            self._schedule = unpack(self._schedule_path.read_bytes())
        self._beacons_path = config.state_path / "pillar_beacons"
        self._beacons: dict[str, Any] = {}
        with contextlib.suppress(OSError, TronaError):
            self._beacons = unpack(self._beacons_path.read_bytes())

    @property
    def values(self) -> dict[Any, Any]:
        return dict(unpack(self.packed)) if self.packed else {}

    @property
    def mine_functions(self) -> list[Any]:
        return [source for source in (self.config.mine_functions, self._mine_functions) if source]

    def whole_schedule(self) -> dict[str, Any]:
        """The config's entries, the pillar's over them, and the mine's."""
        schedule = merge(self.config.schedule, self._schedule)
        if self.mine_functions and self.config.mine_enabled:
            timing = {"minutes": self.config.mine_interval, "run_on_start": True, "maxrunning": 2}
            schedule[MINE_ENTRY] = {"function": "mine.update", "return_job": self.config.mine_return_job, **timing}
        return schedule

    def whole_beacons(self) -> dict[str, Any]:
        """A beacon in the pillar replaces the config's of that name."""
        return self.config.beacons | self._beacons

    def masked(self, packed: bytes) -> bytes:
        secrets = Secrets(unpack(self.packed_secrets))
        has_any = any(text.encode(errors="surrogateescape") in packed for text in secrets.texts)
        return pack(secrets.mask(unpack(packed))) if has_any else packed

    def masked_text(self, text: str) -> str:
        return str(unpack(self.masked(pack(text))))

    async def fetch(self) -> Any:
        return await self._fetches.get()

    async def without_secrets(self, result: Result) -> Result:
        """A job from the pillar's schedule may have been skipped, or have run before the secrets were known."""
        if not (result.job and result.job.schedule in self._schedule):
            return result
        if self.packed is None:
            with contextlib.suppress(TronaError):
                await self.fetch()
        secrets, value = Secrets(unpack(self.packed_secrets)), self.masked(result.value)
        return msgspec.structs.replace(result, job=result.job.without(secrets), value=value)

    def session_opens(self) -> None:
        self.caught_up = asyncio.Event()
        self.refresh_soon()

    def refresh_soon(self) -> None:
        self._wanted.set()

    async def refresh_on_demand(self) -> None:
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            caught_up = self.caught_up
            try:
                if self.config.file_client == "local":
                    self._take_blackout({})
                else:
                    await self.fetch()
            except TronaError as fault:
                log.warning("The pillar was not refreshed: %s", fault)
                asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._retry)
            caught_up.set()

    def _retry(self) -> None:
        if self.packed is None:
            self._wanted.set()

    async def _fetch(self) -> Any:
        answer = await self._ask(
            GetPillar(pillarenv=self.config.default_pillarenv, is_default=True, takes_spellings=True)
        )
        self.packed_secrets = answer["secrets"]
        if answer["data"] != self.packed:
            self.packed = answer["data"]
            await self._take_settings(self.values)
        return answer

    def _take_blackout(self, pillar: dict[Any, Any]) -> None:
        before, self.blackouts = self.blackouts, blackouts_in(pillar, "pillar")
        if bool(before) != bool(self.blackouts):
            log.warning("The pillar has %s a blackout.", "lifted" if before else "set")
        try:
            HoldFiles(self.config.state_path).keep_blackouts(self.blackouts)
        except (OSError, TronaError) as error:
            log.error("The pillar's blackout is not saved, so trona-call and a restart do not see it: %s", error)

    def _take_beacons(self, beacons: Any) -> bool:
        """Whether they have changed."""
        if not isinstance(beacons, dict):
            log.error("The pillar's `beacons` is not a map of beacons, and is left out.")
            beacons = {}
        before, self._beacons = self._beacons, {str(name): config for name, config in beacons.items()}
        if self._beacons != before:
            try:
                write_whole(self._beacons_path, pack(self._beacons))
            except OSError as error:
                log.error("The pillar's beacons are not saved: %s", error)
        return self._beacons != before

    async def _take_settings(self, pillar: dict[Any, Any]) -> None:
        self._take_blackout(pillar)
        has_new_beacons = self._take_beacons(plain(pillar.get("beacons") or {}))
        schedule = pillar.get("schedule") or {}
        if not isinstance(schedule, dict):
            log.error("The pillar's `schedule` is not a map of entries, and is left out.")
            schedule = {}
        for name in [
            name for name, entry in schedule.items() if name not in SHARED_KEYS and not isinstance(entry, dict)
        ]:
            log.error("The pillar's schedule entry '%s' is not a map, and is left out.", name)
            del schedule[name]
        schedule = {str(name): entry for name, entry in schedule.items()}
        has_new_schedule = pack_spelled(schedule) != pack_spelled(self._schedule)
        if not (has_new_beacons or has_new_schedule) and pillar.get("mine_functions") == self._mine_functions:
            return
        if has_new_schedule:
            try:
                write_whole(self._schedule_path, pack_spelled(schedule))
            except OSError as error:
                log.error("The pillar's schedule is not saved: %s", error)
        self._schedule, self._mine_functions = schedule, pillar.get("mine_functions")
        await self._on_change()
