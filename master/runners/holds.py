"""What is held across the fleet."""

from typing import Any

from ..context import RunnerContext


def list_(
    context: RunnerContext, tgt: str = "*", tgt_type: str = "glob", timeout: float | None = None
) -> dict[str, dict[str, Any]]:
    """The holds and blackouts of each minion that has any. Those that could not say are under `unknown`."""
    held, unknown = {}, {}
    for result in context.client.cmd_iter(tgt, "state.list_holds", tgt_type=tgt_type, timeout=timeout):
        if result["success"] and result["return"]:
            held[result["id"]] = result["return"]
        elif result["outcome"] not in ("ok", "declined"):
            unknown[result["id"]] = result["return"]
    return {"held": dict(sorted(held.items())), "unknown": dict(sorted(unknown.items()))}
