"""A minion's pillar, rendered now for an operator. Faults are shown in full, and nothing is stored."""

from typing import Any

from ...common.codec import unpack
from ...common.data.nested import MISSING, lookup
from ...common.errors import TronaError
from ..context import RunnerContext


def show_pillar(context: RunnerContext, minion: str = "*", pillarenv: str | None = None, **grains: Any) -> Any:
    """The pillar that a minion would get. KEY=VALUE arguments try out other grains.

    trona-run pillar.show_pillar web1 role=db
    """
    request = {"minion": minion, "pillarenv": pillarenv or grains.pop("saltenv", None), "grains": grains}
    return context.shown(unpack(context.daemon.call("show_pillar", request)["data"]))


def explain(context: RunnerContext, minion: str, key: str, pillarenv: str | None = None, delimiter: str = ":") -> Any:
    """A value, and each file that set it, in the order that they were merged: the last one wins.

    trona-run pillar.explain web1 nginx:port
    """
    rendered = context.daemon.call("show_pillar", {"minion": minion, "pillarenv": pillarenv})
    layers = [(source, lookup(data, key, delimiter=delimiter)) for source, data in unpack(rendered["layers"])]
    set_by = [{"source": source, "value": context.shown(value)} for source, value in layers if value is not MISSING]
    if not set_by:
        raise TronaError(f"Nothing in the pillar of {minion} sets '{key}'.")
    return {"value": context.shown(lookup(unpack(rendered["data"]), key, None, delimiter)), "set_by": set_by}
