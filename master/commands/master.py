"""trona-master"""

from ...common.commandline import command
from ...common.service.daemon import run_daemon
from ..config import MasterConfig
from ..daemon import open_master


@command
def main() -> int:
    return run_daemon(MasterConfig, "Run the master, in the foreground.", open_master)
