"""The example shop's servers on this host."""

from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from trona.common.functions.context import Context


def address(context: Context, role: str) -> str:
    """Where the database, the application or the balancer listens."""
    return Path(context.options["cachedir"], "shop", role, "address").read_text()


def visit(context: Context, times: int = 2) -> list[str]:
    """Pages fetched through this host's load balancer."""
    url, opener = f"http://{address(context, 'balancer')}/", build_opener(ProxyHandler({}))
    return [opener.open(url, timeout=10).read().decode() for _ in range(times)]
