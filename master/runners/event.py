"""Put events in the log from the master's side."""

import os
from typing import Any

from ...common.data.spelling import as_arguments
from ...common.limits import MASTER_RESTART_SECONDS
from ..context import RunnerContext


def send(context: RunnerContext, tag: str, data: dict[str, Any] | None = None) -> bool:
    """Send an event with this data, and wait until it is stored.

    trona-run event.send myco/deploy/done '{version: "1.4"}'
    """
    event = context.secrets.mask({"tag": tag, "data": as_arguments(data or {})})
    event |= {"token": os.urandom(12).hex(), "cause": context.client.cause}
    context.daemon.call("fire_event", event, patience=MASTER_RESTART_SECONDS)
    return True
