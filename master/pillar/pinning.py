"""Holding each minion to the grains that it first showed, so that one that is taken over cannot pose as another.

Only the id is authenticated. Custom grains are pinned as a set at the first connection, name grains once
DNS has answered, and any other grain when a pillar top file or an `allow_tgt` first looks at it.

A proxy needs its pillar before it can read its device. Until it has, only the custom grains of its first connection
count. The device's are then pinned, once, as a minion's are.
"""

import asyncio
import contextlib
import fnmatch
import shlex
import time
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec

from ...common.codec import pack, pack_spelled, unpack
from ...common.data.grain_names import NAME_GRAINS, PROXY_TYPE, is_core_grain
from ...common.data.nested import MISSING
from ...common.database import Database
from ...common.errors import DeniedError
from ...common.jobs.workers import WorkerError, Workers
from ...common.pillar.context import EVERY_GRAIN
from ..config import MasterConfig
from ..fleet import Fleet
from ..store import pins as pin_store
from ..store.pins import Pins
from . import approvals

_COMPILES_AT_ONCE = 4
_MOST_STATE_JOBS = 20  # of a minion's latest


class Trusted(NamedTuple):
    grains: dict[str, Any]  # the minion's own, but with the pinned value wherever there is one
    changed: set[str]


class Pinning:
    def __init__(self, config: MasterConfig, store: Database, fleet: Fleet, workers: Workers) -> None:
        self.config = config
        self._store = store
        self._fleet = fleet
        self._workers = workers
        self._slots = asyncio.Semaphore(_COMPILES_AT_ONCE)
        self._steps: dict[str, dict[int, list[approvals.Step]]] = {}  # by minion and state job
        self._pins: dict[str, Pins] = {}
        self._saving: dict[str, object] = {}  # by minion, the latest write that has not ended
        self._pinned_for_all: set[str] = set()

    async def load(self) -> None:
        self._pins = await self._store.read(pin_store.all_pins)

    def adopt(self, minion: str, pins: Pins | None) -> None:
        """What the store holds, which another master may have written."""
        if pins and minion not in self._saving:
            self._pins[minion] = pins

    def forget(self, minion: str) -> None:
        self._pins.pop(minion, None)
        self._steps.pop(minion, None)

    def waiting(self) -> dict[str, list[str]]:
        """The minions whose pillar was refused, with the grains that still differ."""
        refused = {minion: pins.refused for minion, pins in self._pins.items() if pins.refused}
        still = {minion: sorted(set(names) & self._compare(minion).changed) for minion, names in refused.items()}
        return {minion: names for minion, names in sorted(still.items()) if names and not self.config.auto_accept}

    def grains_arrived(self, minion: str, *, names_resolved: bool) -> None:
        if minion not in self._pins or self.config.auto_accept:
            self._repin(minion)
        elif _awaits_device(pins := self._pins[minion]) and (live := self._live(minion)).get(PROXY_TYPE):
            shown = {name: _packed(value) for name, value in live.items() if not is_core_grain(name)}
            self._save(minion, values=shown | pins.values | {PROXY_TYPE: shown[PROXY_TYPE]}, refused=[])
        if names_resolved and (names := (NAME_GRAINS | self._pinned_for_all) - self._pins[minion].values.keys()):
            self.pin(minion, names, self._live(minion))

    def pin_for_all(self, names: Iterable[str]) -> None:
        """Pin these core grains on every minion, and on those to come. Name grains wait for DNS anyway."""
        if new := set(filter(is_core_grain, names)) - self._pinned_for_all - NAME_GRAINS:
            self._pinned_for_all |= new
            for minion in [minion for minion, pins in self._pins.items() if new - pins.values.keys()]:
                self.pin(minion, new, self._live(minion))

    def pin(self, minion: str, names: Iterable[str], grains: dict[str, Any]) -> None:
        """Pin those of these core grains that are not pinned yet, at their value in `grains`."""
        pins = self._pins.get(minion)
        if pins and (_awaits_device(pins) or self._predate_device(minion, grains)):
            return
        if pins and (new := [name for name in names if is_core_grain(name) and name not in pins.values]):
            self._save(minion, values=pins.values | {name: _packed(grains.get(name, MISSING)) for name in new})

    def _predate_device(self, minion: str, grains: dict[str, Any]) -> bool:
        """Whether these are of a render that began just before the device's arrived. A minion cannot feign that."""
        if grains.get(PROXY_TYPE, MISSING) is not None or not (live := self._live(minion).get(PROXY_TYPE)):
            return False
        return _packed(live) == self._pins[minion].values.get(PROXY_TYPE)

    async def trusted(self, minion: str) -> Trusted:
        if not (trusted := self._compare(minion)).changed:
            return trusted
        if self.config.auto_accept:
            self._repin(minion)
        else:
            await self._take_approvals(minion, trusted.changed)
        return self._compare(minion)

    def check(self, minion: str, trusted: Trusted, read: Collection[str]) -> None:
        """Refuse a pillar that has read a grain which has changed."""
        folded = {name.lower() for name in read}
        if refused := sorted(name for name in trusted.changed if {name.lower(), EVERY_GRAIN} & folded):
            if minion in self._pins:
                self._save(minion, refused=refused)
            raise DeniedError(
                f"The pillar is refused: it reads the grain {', '.join(map(repr, refused[:10]))}, which has changed "
                f"or appeared since it was pinned. If that is right, run on the master: "
                f"trona-key --approve-grains {shlex.quote(minion)}"
            )

    def changes(self, patterns: list[str]) -> dict[str, dict[str, Any]]:
        """For each minion that a glob matches, the old and new packed value of each grain that differs."""
        found = {}
        for minion in sorted({minion for pattern in patterns for minion in fnmatch.filter(self._pins, pattern)}):
            live, pinned = self._live(minion), self._pins[minion].values
            names = sorted(self._compare(minion).changed)
            found[minion] = {name: (pinned.get(name, b""), _packed(live.get(name, MISSING))) for name in names}
        return found

    async def approve(self, approved: dict[str, dict[str, bytes]]) -> None:
        """Pin the values that the operator has seen, whatever the minion has sent since."""
        for minion, values in approved.items():
            if pins := self._pins.get(minion):
                later = dict.fromkeys(values, int(time.time() * 1e6))
                self._save(minion, values=pins.values | values, approved_by=pins.approved_by | later, refused=[])
                await self._store.write(pin_store.save, minion, self._pins[minion])

    async def _take_approvals(self, minion: str, changed: set[str]) -> None:
        functions = (*approvals.FUNCTIONS, *approvals.STATE_FUNCTIONS)
        jobs = await self._store.read(pin_store.operators_jobs, minion, functions, self._pins[minion].since)
        steps = await self._grains_states(minion, [job for job in jobs if job[1]["fun"] in approvals.STATE_FUNCTIONS])
        live = self._live(minion)
        for name in changed if jobs and minion in self._pins else ():
            pins, now = self._pins[minion], _packed(live.get(name, MISSING))
            # A state job may change a grain again after it has asked for its pillar.
            later = [job for job in jobs if job[0] + (job[0] in steps) > pins.approved_by.get(name, 0)]
            pinned = unpack(pins.values[name]) if pins.values.get(name) else MISSING
            named = approvals.values_named(name, pinned, later, steps)
            if by := [job for job, value in named if _packed(value) == now]:
                self._save(minion, values=pins.values | {name: now}, approved_by=pins.approved_by | {name: by[-1]})

    async def _grains_states(self, minion: str, jobs: list[tuple[int, Any]]) -> dict[int, list[approvals.Step]]:
        """Each job is compiled once."""
        known, steps = self._steps.get(minion, {}), {}
        for job_id, job in jobs[-_MOST_STATE_JOBS:]:
            if job_id in known:
                steps[job_id] = known[job_id]
            elif pins := self._pins.get(minion):
                known_now = pack_spelled([self._compare(minion).grains, list(pins.values), job])
                request = (self.config.for_workers(), known_now)
                with contextlib.suppress(WorkerError, OSError):
                    async with self._slots:
                        found = self._workers.call("find_grains_states", *request, seconds=self.config.pillar_timeout)
                        steps[job_id] = unpack(await found)
        if minion in self._pins:
            self._steps[minion] = steps
        return steps

    def _compare(self, minion: str) -> Trusted:
        live, pins = self._live(minion), self._pins.get(minion)
        if pins is None:
            return Trusted(live | {"id": minion}, set())
        if _awaits_device(pins):
            live = {name: value for name, value in live.items() if not is_core_grain(name)}
        held = {name for name in live if not is_core_grain(name)} | pins.values.keys()
        changed = {name for name in held - {"id"} if _packed(live.get(name, MISSING)) != pins.values.get(name, b"")}
        grains = {name: value for name, value in live.items() if name not in changed}
        grains |= {name: unpack(pins.values[name]) for name in changed if pins.values.get(name)}
        return Trusted(grains | {"id": minion}, changed)

    def _repin(self, minion: str) -> None:
        live, before = self._live(minion), self._pins.setdefault(minion, Pins())
        names = [name for name in live if not is_core_grain(name)] + list(filter(is_core_grain, before.values))
        values = {name: _packed(live.get(name, MISSING)) for name in names}
        if values != before.values or not before.since:
            self._save(minion, values=values, since=time.time(), refused=[])

    def _live(self, minion: str) -> dict[str, Any]:
        return self._fleet.grains.of(minion)

    def _save(self, minion: str, **fields: Any) -> None:
        if (pins := msgspec.structs.replace(self._pins[minion], **fields)) != self._pins[minion]:
            self._pins[minion] = pins
            self._saving[minion] = saved = self._store.write_unhurried(pin_store.save, minion, pins)
            saved.add_done_callback(lambda _: self._saving.get(minion) is saved and self._saving.pop(minion))


def _awaits_device(pins: Pins) -> bool:
    """Only from the first connection. An approval of this one grain must not let the minion choose all the others."""
    return pins.values.get(PROXY_TYPE) == pack(None) and PROXY_TYPE not in pins.approved_by


def _packed(value: Any) -> bytes:
    return b"" if value is MISSING else pack_spelled(_sorted(value))


def _sorted(value: Any) -> Any:
    """The order of a map's keys is no change."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=repr)}
    return [_sorted(member) for member in value] if isinstance(value, list) else value
