"""Minions' keys, for reactions, where these are `wheel.key.*`. At a terminal, use trona-key."""

import fnmatch

from ..context import RunnerContext


def accept(
    context: RunnerContext,
    match: str | list[str],
    *,
    include_rejected: bool = False,
    include_denied: bool = False,
    finger: str | None = None,
) -> list[str]:
    """Accept the pending keys whose id matches a glob, and give their ids. With `finger`, only that key."""
    states = {"pending": True, "rejected": include_rejected, "denied": include_denied}
    return _change(context, "accept", match, finger, states)


def reject(
    context: RunnerContext,
    match: str | list[str],
    *,
    include_accepted: bool = False,
    include_denied: bool = False,
    finger: str | None = None,
) -> list[str]:
    """Reject the pending keys whose id matches a glob, and give their ids."""
    states = {"pending": True, "accepted": include_accepted, "denied": include_denied}
    return _change(context, "reject", match, finger, states)


def delete(context: RunnerContext, match: str | list[str], *, finger: str | None = None) -> list[str]:
    """Delete every key whose id matches a glob, and give their ids."""
    return _change(context, "delete", match, finger, dict.fromkeys(("pending", "accepted", "rejected", "denied"), True))


def _change(
    context: RunnerContext, action: str, match: str | list[str], finger: str | None, states: dict[str, bool]
) -> list[str]:
    globs = [match] if isinstance(match, str) else match
    chosen = [
        (minion, key)
        for minion, state, key, its_finger in context.daemon.call("keys")["minions"]
        if states.get(state) and finger in (None, its_finger) and any(fnmatch.fnmatchcase(minion, g) for g in globs)
    ]
    return list(context.daemon.call("change_keys", {"action": action, "keys": chosen, "cause": context.client.cause}))
