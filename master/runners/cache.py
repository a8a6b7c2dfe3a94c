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
