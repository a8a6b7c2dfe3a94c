"""trona-minion"""

import sys

from ...common.commandline import command


@command
def main() -> int:
    # The daemon never speaks TLS, and without this asyncio would load the system's OpenSSL: megabytes on every host.
    sys.modules.setdefault("ssl", None)  # type: ignore[arg-type]
    from ...common.service.daemon import run_daemon
    from ..config import MinionConfig
    from ..daemon import open_minion

    return run_daemon(MinionConfig, "Run the minion, in the foreground.", open_minion, _diagnose)


def _diagnose(config_dir: str) -> int:
    from ..link.diagnosis import diagnose

    return diagnose(config_dir)
