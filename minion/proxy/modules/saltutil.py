"""The proxy's own data."""

from ...transfers import extensions
from ..context import ProxyContext


def sync_all(
    context: ProxyContext, saltenv: str | list[str] | None = None, refresh: bool = True
) -> dict[str, list[str]]:
    """Bring _proxy, and all that a minion syncs, from the file roots. Gives what is new or changed."""
    synced = extensions.sync(context, [*extensions.KINDS, "proxy"], saltenv, refresh=refresh)
    return {"proxymodules" if kind == "proxy" else kind: names for kind, names in synced.items()}
