"""What the master holds about minions. They need not be online.

With fallback=True, each minion of which it holds nothing is asked first.
"""

from collections.abc import Callable
from typing import Any

from ...common.codec import unpack
from ..context import RunnerContext


def grains(context: RunnerContext, tgt: str = "*", tgt_type: str = "glob", fallback: bool = False) -> Any:
    """The grains that each matching minion last sent.

    trona-run cache.grains 'web*'
    """

    def read() -> dict[str, Any]:
        minions = context.daemon.call("minions", {"tgt": tgt, "tgt_type": tgt_type, "with_grains": True})
        return {minion: unpack(known["grains"]) if known["grains"] else {} for minion, known in minions.items()}

    return context.as_result(_filled(context, read, "saltutil.refresh_grains") if fallback else read())


def pillar(context: RunnerContext, tgt: str = "*", tgt_type: str = "glob", fallback: bool = False) -> Any:
    """The pillar that each matching minion last got."""

    def read() -> dict[str, Any]:
        last = context.daemon.call("last_pillars", {"tgt": tgt, "tgt_type": tgt_type})
        return {minion: unpack(packed) if packed else {} for minion, packed in last.items()}

    return context.shown(_filled(context, read, "saltutil.refresh_pillar") if fallback else read())


def mine(context: RunnerContext, tgt: str = "*", tgt_type: str = "glob", fallback: bool = False) -> dict[str, Any]:
    """What each matching minion has published in the mine."""

    def read() -> dict[str, Any]:
        found: dict[str, Any] = {minion: {} for minion in context.client.preview(tgt, tgt_type)}
        for name, minion, _, packed in context.daemon.call("mine", {"tgt": tgt, "tgt_type": tgt_type}):
            found.setdefault(minion, {})[name] = unpack(packed)
        return found

    return _filled(context, read, "mine.update") if fallback else read()


def _filled(context: RunnerContext, read: Callable[[], dict[str, Any]], refresh: str) -> dict[str, Any]:
    """Read again once the minions that have nothing have run `refresh`. One that could not fails the runner."""
    held = read()
    if not (missing := [minion for minion, value in held.items() if not value]):
        return held
    results = context.client.cmd_iter(missing, refresh, tgt_type="list")
    reasons = {result["id"]: result["return"] for result in results if result["outcome"] != "ok"}
    if reasons:
        context.fail()
    return read() | reasons
