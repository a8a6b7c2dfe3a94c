"""Each minion's pillar as the tree stands now.

Renders are kept in memory only, and reused while all that they read is unchanged.
"""

import asyncio
import contextlib
import logging
import shlex
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, NamedTuple

from ...common.channel.noise import sha256
from ...common.clock import uptime
from ...common.codec import pack, pack_spelled
from ...common.data.grain_names import NAME_GRAINS
from ...common.errors import TronaError
from ...common.jobs.workers import Workers
from ...common.pillar.context import EVERY_GRAIN
from ...common.tasks import Fresh
from ...common.trees.roots import list_pillar
from ...common.trees.top import TOP_FILE
from ...common.trees.tree import unknown_environment
from ...common.trees.walking import Listing
from ..config import MasterConfig
from ..fleet import Fleet
from .pinning import Pinning
from .pool import RenderPool
from .rendering import Render

log = logging.getLogger(__name__)

_RETRY_SECONDS = 60  # after which a target tries a failed render again, since an outside source may be back


class _Kept(NamedTuple):
    render: Render
    grains: bytes  # those that it read


class Pillars:
    def __init__(self, config: MasterConfig, fleet: Fleet, pinning: Pinning, workers: Workers) -> None:
        self._fleet = fleet
        self._pinning = pinning
        self._pool = RenderPool(workers)
        self._listings = Fresh(partial(asyncio.to_thread, self._list_trees))
        self._renders: dict[str, dict[str | None, Fresh[Render]]] = {}  # a minion has one at a time
        self._kept: dict[str, dict[str | None, _Kept]] = {}
        self._tried: dict[str, float] = {}  # when `render_missing` last did
        self._config = config
        self._top_file_mark = config.state_path / "had_pillar"  # a host may boot without the pillar's mount
        self._had_top_file = self._top_file_mark.exists()

    def configure(self, config: MasterConfig) -> None:
        self._config = config
        self._kept = {}
        self._had_top_file = False
        with contextlib.suppress(OSError):
            self._top_file_mark.unlink()

    def forget(self, minion: str) -> None:
        self._renders.pop(minion, None)
        self._kept.pop(minion, None)
        self._tried.pop(minion, None)

    def rendered_elsewhere(self, minion: str, digest: bytes) -> None:
        """The minion has asked another master. The next pillar target renders it here again, if it differs."""
        if sha256(self._fleet.pillars.grains.packed(minion) or b"") != digest:
            self._forget_last_render(minion)

    def forget_all_but(self, minions: Collection[str]) -> None:
        for minion in self._fleet.ids - set(minions):
            self._forget_last_render(minion)

    def _forget_last_render(self, minion: str) -> None:
        self._fleet.pillars.grains.remove(minion)
        self._tried.pop(minion, None)

    async def for_minion(self, minion: str, pillarenv: str | None, *, is_default: bool) -> Render:
        render = await self.current(minion, pillarenv)
        if render.fault:
            raise TronaError(_failure(minion, render))
        if is_default and minion in self._fleet.ids:
            self._fleet.pillars.grains.set(minion, render.data)
        return render

    async def current(self, minion: str, pillarenv: str | None) -> Render:
        pillarenv = pillarenv or self._config.pillarenv
        if pillarenv is not None and pillarenv not in self._config.pillar_roots:
            raise unknown_environment(pillarenv, self._config.pillar_roots)
        renders = self._renders.setdefault(minion, {}) if minion in self._fleet.ids else {}
        return await renders.setdefault(pillarenv, Fresh(partial(self._checked, minion, pillarenv))).get()

    async def explained(self, minion: str, pillarenv: str | None, grains: dict[str, Any]) -> Render:
        """For an operator, who may also try out other grains."""
        trusted = await self._pinning.trusted(minion)
        async with self._pool.turns:
            return await self._render(
                minion, trusted.grains | grains, pillarenv or self._config.pillarenv, explain=True
            )

    async def render_missing(self, minions: Iterable[str]) -> None:
        """Before matching on pillar: the master has no last render of a minion that has not asked since it started."""

        async def attempt(minion: str) -> None:
            with contextlib.suppress(TronaError):
                await self.for_minion(minion, None, is_default=True)
            self._tried[minion] = uptime()

        rendered = self._fleet.pillars.grains
        long_ago = uptime() - _RETRY_SECONDS
        due = [each for each in minions if each not in rendered and self._tried.get(each, long_ago) <= long_ago]
        await asyncio.gather(*map(attempt, due))

    async def _checked(self, minion: str, pillarenv: str | None) -> Render:
        listings, kept = await self._listings.get(), self._kept.setdefault(minion, {})
        if not self._has_top_file(listings) and not self._config.ext_pillar:
            return Render(data=pack({}))
        last = kept.get(pillarenv)
        trusted = await self._pinning.trusted(minion) if last and _files_hold(last.render, listings) else None
        if last and trusted and last.grains == _grains_read(last.render, trusted.grains):
            render = last.render
        else:
            del trusted  # a whole fleet may be waiting for its turn, and unpacked grains are large
            async with self._pool.turns:
                trusted = await self._pinning.trusted(minion)
                render = await self._render(minion, trusted.grains, pillarenv, explain=False)
            kept[pillarenv] = _Kept(render, _grains_read(render, trusted.grains))
            if render.fault and not (last and last.render.fault == render.fault):
                log.error("%s: %s", minion, _failure(minion, render))
        matched = trusted.grains if EVERY_GRAIN in render.grains_matched else render.grains_matched
        names_read = NAME_GRAINS if EVERY_GRAIN in render.grains_read else NAME_GRAINS.intersection(render.grains_read)
        self._pinning.pin(minion, [*matched, *names_read], trusted.grains)
        self._pinning.check(minion, trusted, render.grains_read)
        return render

    def _has_top_file(self, listings: dict[str, Listing]) -> bool:
        """One that vanishes, as with a lost mount, must not pass for an empty pillar."""
        if any(TOP_FILE in listing.files for listing in listings.values()):
            if not self._had_top_file:
                with contextlib.suppress(OSError):
                    self._top_file_mark.touch()
            self._had_top_file = True
        elif self._had_top_file:
            raise TronaError(
                f"The pillar's {TOP_FILE} has gone. Put it back, or reload the master if there is to be no pillar."
            )
        return self._had_top_file

    async def _render(self, minion: str, grains: dict[str, Any], pillarenv: str | None, *, explain: bool) -> Render:
        arguments = (self._config.for_workers(), minion, pack_spelled(grains), pillarenv, explain)
        return await self._pool.render(*arguments, seconds=self._config.pillar_timeout)

    def _list_trees(self) -> dict[str, Listing]:
        return {saltenv: list_pillar(self._config, saltenv) for saltenv in self._config.pillar_roots}


def _failure(minion: str, render: Render) -> str:
    """Minions and the log get only the name of what failed, since the fault may quote secrets."""
    if not render.failed_source:  # the worker's own end
        return f"The pillar does not render. {render.fault}"
    return (
        f"The pillar does not render: {render.failed_source} has a fault. "
        f"See it on the master with: trona-run pillar.show_pillar {shlex.quote(minion)}"
    )


def _files_hold(render: Render, listings: dict[str, Listing]) -> bool:
    return render.reads is not None and all(
        saltenv in listings and read.still_hold_in(listings[saltenv]) for saltenv, read in render.reads.items()
    )


def _grains_read(render: Render, grains: dict[str, Any]) -> bytes:
    """A target matches a grain's name in any case."""
    names = {name.lower() for name in render.grains_read}
    return pack_spelled(
        {name: grains[name] for name in sorted(grains) if name.lower() in names or EVERY_GRAIN in names}
    )
