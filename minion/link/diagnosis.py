"""trona-minion --diagnose: whether this minion is connected and, if it is not, why."""

import asyncio
import socket
import time

import msgspec

from ...common.config.loading import load
from ...common.errors import EXIT_OK, ConfigError, UnavailableError, UsageError
from ...common.local.caller import Caller, DaemonAwayError
from ...common.output.text import printable
from ...common.records import from_plain
from ..config import MinionConfig
from ..grains.assembly import minion_id
from .link import LinkStatus
from .probing import Finding, probe

_DAEMON_SECONDS = 7.0  # over its own wait for a ping
_RECONNECT_SECONDS = 8.0  # over the daemon's longest wait between attempts
_POLL_SECONDS = 0.2


def diagnose(config_dir: str) -> int:
    """The daemon is asked first. The master to which it is connected is left alone."""
    daemon = _ask_daemon(config_dir)
    try:
        config = load(MinionConfig, config_dir, for_daemon=True).config
        config = msgspec.structs.replace(config, id=minion_id(config, keep=False))
    except ConfigError as fault:
        _show(Finding("config", str(fault), "Correct it. The daemon does not start or reload until then."))
        return _conclude(daemon, ConfigError.exit_code)
    _show(Finding("config", f"The config in {config_dir} is valid. This minion is {config.id}."))
    if isinstance(daemon, LinkStatus) and (in_use := daemon.masters or [daemon.master]) != config.master_addresses:
        text = f"The daemon still uses the master {' or '.join(f'{host} port {port}' for host, port in in_use)}."
        _show(Finding("reload", text, "To use the config's: systemctl reload trona-minion"))
    if not _is_connected(daemon) or len(config.master_addresses) > 1:
        daemon = _show_masters(config, daemon)
    return _conclude(daemon, UnavailableError.exit_code)


def _show_masters(config: MinionConfig, daemon: LinkStatus | Finding) -> LinkStatus | Finding:
    """Gives the daemon's latest word."""
    masters = config.master_addresses
    probed = asyncio.run(probe(config, [each for each in masters if each != _master_in_use(daemon)]))
    if isinstance(daemon, LinkStatus):  # it may have connected meanwhile, and would then pass for its own clone
        has_hope = any(not findings[-1].remedy for findings in probed.values())
        daemon = _await_daemon(config.config_dir, _RECONNECT_SECONDS if has_hope else 0)
    for number, master in enumerate(masters, 1):
        if len(masters) > 1:
            print("Master {} of {}, {} port {}:".format(number, len(masters), *master))
        if master in probed and master != _master_in_use(daemon):
            _show(*probed[master])
        elif len(masters) > 1:
            _show(Finding("session", "The daemon uses this one."))
    return daemon


_NOT_RUNNING = Finding("daemon", "It is not running with this config folder.", "Start it: systemctl start trona-minion")
_STUCK = Finding("daemon", "It is running, but does not answer.", "Restart it: systemctl restart trona-minion")


def _ask_daemon(config_dir: str) -> LinkStatus | Finding:
    socket.setdefaulttimeout(_DAEMON_SECONDS)
    try:
        return from_plain(Caller(MinionConfig.role, config_dir).call("link"), LinkStatus)
    except DaemonAwayError:
        return _NOT_RUNNING
    except (TimeoutError, UsageError):
        return _STUCK
    finally:
        socket.setdefaulttimeout(None)


def _await_daemon(config_dir: str, seconds: float) -> LinkStatus | Finding:
    give_up = time.monotonic() + seconds
    while not _is_connected(daemon := _ask_daemon(config_dir)) and time.monotonic() < give_up:
        time.sleep(_POLL_SECONDS)
    return daemon


def _is_connected(daemon: LinkStatus | Finding) -> bool:
    return isinstance(daemon, LinkStatus) and daemon.is_connected


def _master_in_use(daemon: LinkStatus | Finding) -> tuple[str, int] | None:
    return daemon.master if isinstance(daemon, LinkStatus) and daemon.is_connected else None


def _conclude(daemon: LinkStatus | Finding, code_if_not: int) -> int:
    if isinstance(daemon, Finding):
        _show(daemon)
    elif daemon.is_connected:
        _show(Finding("daemon", "It is running, and the master at {} port {} answers it.".format(*daemon.master)))
        print("Connected.")
        return EXIT_OK
    else:
        remedy = "It keeps trying, and connects by itself once the faults above are mended. Its log has more."
        _show(Finding("daemon", f"It is running, and not connected. {daemon.trouble}".strip(), remedy))
    print("Not connected.")
    return code_if_not


def _show(*findings: Finding) -> None:
    for step, text, remedy in findings:
        head = f"{'FAULT' if remedy else 'ok':<6}{step:<12}"
        print(head + printable(f"{text}\n{remedy}".strip()).replace("\n", "\n" + " " * len(head)), flush=True)
