"""trona-proxy"""

import sys

from ...common.commandline import command


@command
def main() -> int:
    sys.modules.setdefault("ssl", None)  # type: ignore[arg-type]  # saves memory, as in trona-minion
    from ...common.service.daemon import run_daemon
    from ..proxy.config import ProxyConfig
    from ..proxy.daemon import open_proxy

    return run_daemon(ProxyConfig, "Run a minion for a device that cannot run one, in the foreground.", open_proxy)
