"""A pillar render, in a worker, and the record that it hands back."""

from typing import Any

from ...common import limits
from ...common.codec import pack_spelled, pack_within
from ...common.errors import TronaError
from ...common.records import Record
from ...common.secrets import secrets_in
from ...common.service import logs
from ...common.trees.walking import Listing, hidden_by
from ..config import MasterConfig


class TreeReads(Record):
    stamps: dict[str, tuple[int, int, int, int] | None]
    names: list[str] | None = None  # all of them, if a glob was matched

    def still_hold_in(self, listing: Listing) -> bool:
        files = listing.files
        if listing.unserved and (self.names is not None or any(hidden_by(listing.unserved, n) for n in self.stamps)):
            return False
        if self.names is not None and files.keys() != set(self.names):
            return False
        return all(stamp == (files[name].stamp if name in files else None) for name, stamp in self.stamps.items())


class Render(Record):
    data: bytes = b""  # packed, with its spellings
    secrets: list[str] = []
    layers: bytes = b""  # packed, if they were asked for
    failed_source: str = ""
    fault: str = ""
    grains_read: list[str] = []
    grains_matched: list[str] = []
    reads: dict[str, TreeReads] | None = None  # by environment; None if the render cannot be repeated
    is_pure: bool = False  # only templates and built-in functions ran, so it left nothing behind in its process


def render(config: MasterConfig, minion: str, grains: dict[str, Any], pillarenv: str | None, explain: bool) -> Render:
    from ...common.pillar.compiler import Compiler, PillarError
    from ...common.pillar.context import PillarContext
    from ..files.cached import CachedTrees

    context = PillarContext(config, minion, grains)
    if config.gitfs_remotes:
        context.served = CachedTrees(context.daemon, config.cache_path)
    compiler, done = Compiler(context, pillarenv), Render()
    logs.mask_with(context.secrets.mask)
    try:
        done.data = pack_within(compiler.compile(), limits.PILLAR_BYTES, "The pillar", pack_spelled)
        # A template may have met other minions' secrets too, and those must not travel.
        held = {text for text in context.secrets.texts if text.encode(errors="surrogateescape") in done.data}
        done.secrets = sorted({*held, *secrets_in(context.compiled)})
        done.layers = pack_within(compiler.layers, limits.RESULT_BYTES, "The pillar", pack_spelled) if explain else b""
    except TronaError as fault:
        done.failed_source = fault.source if isinstance(fault, PillarError) else "the merged pillar"
        done.fault = context.secrets.mask(str(fault))
    done.grains_read, done.grains_matched = sorted(context.watched_grains.read), sorted(context.grains_matched)
    done.is_pure = context.is_repeatable and not (done.fault or context.functions.has_loaded_users_code)
    if done.is_pure and all(tree.is_settled for tree in compiler.trees.values()):
        done.reads = {
            saltenv: TreeReads(stamps=tree.stamps, names=list(tree.files) if tree.was_listed else None)
            for saltenv, tree in compiler.trees.items()
        }
    return done
