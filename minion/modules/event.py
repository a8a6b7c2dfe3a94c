"""Put events in the master's log."""

import os
from collections.abc import Mapping
from typing import Any

from ...common import limits
from ...common.codec import pack_for_daemon
from ...common.data.spelling import as_arguments
from ...common.errors import UsageError
from ..context import MinionContext


def send(
    context: MinionContext,
    /,
    tag: str,
    data: Any = None,
    *,
    with_env: bool | list[str] = False,
    with_grains: bool | list[str] = False,
    **more: Any,
) -> bool:
    """Send an event, and wait until the master has stored it. The master adds this minion's id.

    KEY=VALUE arguments are added to `data`. with_grains adds all grains, or those listed, as `grains`.
    with_env does so for environment variables, as `environ`.

    trona-call event.send myco/deploy/done '{version: "1.4"}' app=shop
    """
    if more.pop("with_pillar", False):
        raise UsageError("event.send: with_pillar is not supported, since events are kept in the history.")
    data = {} if data is None else data
    if with_env:
        more["environ"] = _chosen(os.environ, with_env)
    if with_grains:
        more["grains"] = _chosen(context.grains, with_grains)
    if more and not isinstance(data, dict):
        raise UsageError("event.send: KEY=VALUE arguments can be added only to data that is a map.")
    packed = pack_for_daemon(
        context.secrets.mask(as_arguments(data | more if more else data)), limits.EVENT_BYTES, "The event's data"
    )
    event = {"tag": context.secrets.mask(tag), "data": packed, "token": os.urandom(12).hex()}
    cause = context.job and context.job.cause
    context.ask_master("SendEvent", event | {"depth": cause.depth if cause else 0})
    return True


def fire_master(context: MinionContext, data: Any, tag: str) -> bool:
    """event.send, with Salt's older order of arguments."""
    return send(context, tag, data)


def _chosen(values: Mapping[str, Any], choice: bool | list[str]) -> dict[str, Any]:
    return {name: values.get(name) for name in (values if isinstance(choice, bool) else choice)}
