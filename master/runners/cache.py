"""What the master holds about minions. They need not be online."""

from typing import Any

from ...common.codec import unpack
from ..context import RunnerContext


def grains(context: RunnerContext, tgt: str = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """The grains that each matching minion last sent.

    trona-run cache.grains 'web*'
    """
    minions = context.client.master.call("minions", {"tgt": tgt, "tgt_type": tgt_type, "with_grains": True})
    return {minion: unpack(known["grains"]) if known["grains"] else {} for minion, known in minions.items()}


def pillar(context: RunnerContext, tgt: str = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """The pillar that each matching minion last got."""
    last = context.daemon.call("last_pillars", {"tgt": tgt, "tgt_type": tgt_type})
    return {minion: unpack(packed) if packed else {} for minion, packed in last.items()}


def mine(context: RunnerContext, tgt: str = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """What each matching minion has published in the mine."""
    found: dict[str, Any] = {minion: {} for minion in context.client.preview(tgt, tgt_type)}
    for name, minion, _, packed in context.daemon.call("mine", {"tgt": tgt, "tgt_type": tgt_type}):
        found.setdefault(minion, {})[name] = unpack(packed)
    return found
