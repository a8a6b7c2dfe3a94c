"""The life of either daemon: options, config, the state folder's lock, signals and systemd."""

import argparse
import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import time
import typing
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from .. import VERSION
from ..commandline import Parser
from ..config.loading import json_schema, load
from ..config.model import DaemonConfig, LogLevel
from ..disk import FolderBusyError, is_disk_full, locked_folder, make_private_folder
from ..errors import EXIT_OK, TronaError
from . import logs
from .run_as import become_configured_user

log = logging.getLogger(__name__)
C = TypeVar("C", bound=DaemonConfig)
C_contra = TypeVar("C_contra", bound=DaemonConfig, contravariant=True)

_FULL_DISK_RETRY_SECONDS = 0.5
_CANCEL_AGAIN_SECONDS = 3
_START_GRACE_SECONDS = 2


class Daemon(Protocol[C_contra]):
    def services(self) -> list[Coroutine[Any, Any, None]]:
        """Loops that run until they are cancelled. A fault in one stops the daemon."""

    async def reload(self, config: C_contra) -> None: ...


@logs.logging_the_fatal()
def run_daemon(
    kind: type[C],
    description: str,
    open_daemon: Callable[[C], AbstractAsyncContextManager[Daemon[C]]],
    diagnose: Callable[[str], int] | None = None,
) -> int:
    signal.signal(signal.SIGHUP, lambda *_: None)  # until the loop takes it; SIG_IGN would pass to jobs
    options = _parse_options(kind.role, description, can_diagnose=bool(diagnose))
    if diagnose and options.diagnose:
        return diagnose(options.config_dir)
    if options.config_schema:
        print(msgspec.json.format(msgspec.json.encode(json_schema(kind))).decode())
        return EXIT_OK
    if options.check_config:
        from ..config.report import report
        from .preflight import check_start

        return report(kind, options.config_dir, options.instance, check_start)
    config, notes = load(kind, options.config_dir, for_daemon=True, instance=options.instance)
    become_configured_user(config)
    logs.start_logging(
        options.log_level or config.log_level, config.rooted(config.log_file) if config.log_file else None
    )
    for note in notes:
        log.warning("%s", note)
    with _starting_again_if_full(config.state_path), locked_folder(make_private_folder(config.state_path), patience=1):
        make_private_folder(config.cache_path)
        asyncio.run(_Life(config, options.log_level).run(open_daemon))
    log.info("Stopped.")
    return EXIT_OK


@contextlib.contextmanager
def _starting_again_if_full(state_path: Path) -> Iterator[None]:
    """A daemon whose files exist starts on a full disk. One that has yet to make them waits for room."""
    environment = dict(os.environ)
    try:
        yield
    except (TronaError, OSError) as fault:
        if isinstance(fault, FolderBusyError) or not is_disk_full(state_path):
            raise
        log.error("The disk that holds %s is full. Waiting for room: %s", state_path, fault)
        while is_disk_full(state_path):
            time.sleep(_FULL_DISK_RETRY_SECONDS)
        os.execve(sys.executable, sys.orig_argv, environment)


def _parse_options(role: str, description: str, *, can_diagnose: bool) -> argparse.Namespace:
    parser = Parser(f"trona-{role}", description)
    levels = typing.get_args(LogLevel)
    parser.add_argument("-l", "--log-level", choices=levels, metavar="LEVEL", help="debug, info, warning, error...")
    parser.add_argument("--check-config", action="store_true", help="say what the config's keys do here, and exit")
    parser.add_argument("--config-schema", action="store_true", help="print the config's JSON Schema and exit")
    if can_diagnose:
        parser.add_argument("--diagnose", action="store_true", help="say why it is not connected, and exit")
    parser.set_defaults(instance="")
    if role == "proxy":
        parser.add_argument("--proxyid", dest="instance", default="", metavar="ID", help="the proxy's id")
    return parser.parse()


async def _cancel_if_stopped(stop_asked: asyncio.Event, starting: asyncio.Task[Any] | None) -> None:
    """A start can wait for ever, as for a database that is down."""
    await stop_asked.wait()
    await asyncio.sleep(_START_GRACE_SECONDS)
    if starting:
        starting.cancel()


class _Life(Generic[C]):
    def __init__(self, config: C, fixed_log_level: str | None) -> None:
        self._config = config
        self._fixed_log_level = fixed_log_level
        self._reload_asked = asyncio.Event()
        # Taken out of the environment, so that no job can speak for the daemon.
        self._systemd_address = os.environ.pop("NOTIFY_SOCKET", "")
        self._watchdog_seconds = int(os.environ.pop("WATCHDOG_USEC", "0")) / 1e6
        os.environ.pop("WATCHDOG_PID", None)

    async def run(self, open_daemon: Callable[[C], AbstractAsyncContextManager[Daemon[C]]]) -> None:
        loop, stop_asked = asyncio.get_running_loop(), asyncio.Event()
        loop.add_signal_handler(signal.SIGTERM, stop_asked.set)
        loop.add_signal_handler(signal.SIGINT, stop_asked.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload_asked.set)
        giving_up = asyncio.create_task(_cancel_if_stopped(stop_asked, asyncio.current_task()))
        with contextlib.suppress(asyncio.CancelledError):
            async with open_daemon(self._config) as daemon:
                giving_up.cancel()
                await self._serve(daemon, stop_asked)

    async def _serve(self, daemon: Daemon[C], stop_asked: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            services = [*daemon.services(), self._reload_on_demand(daemon), self._feed_watchdog()]
            tasks = [group.create_task(service) for service in services]
            log.info("trona-%s %s has started.", self._config.role, VERSION)
            self._tell_systemd("READY=1")
            await stop_asked.wait()
            self._tell_systemd("STOPPING=1")
            running = set(tasks)
            while running:  # on Python 3.11, asyncio.wait_for can swallow a cancellation, and psycopg uses it
                for task in running:
                    task.cancel()
                _, running = await asyncio.wait(running, timeout=_CANCEL_AGAIN_SECONDS)

    async def _reload_on_demand(self, daemon: Daemon[C]) -> None:
        while await self._reload_asked.wait():
            self._reload_asked.clear()
            try:
                config = await asyncio.to_thread(self._read_config)
                await daemon.reload(config)
            except (TronaError, OSError) as error:
                log.error("The config was not reloaded, and the old one stays in force:\n%s", error)
            else:
                logs.set_level(self._fixed_log_level or config.log_level)
                log.info("Reloaded the config.")

    def _read_config(self) -> C:
        config, notes = load(
            type(self._config), self._config.config_dir, for_daemon=True, instance=self._config.instance
        )
        fixed = {name: getattr(self._config, name) for name in config.fixed_at_start}
        notes += [f"A new '{name}' needs a restart." for name in fixed if getattr(config, name) != fixed[name]]
        for note in notes:
            log.warning("%s", note)
        return msgspec.structs.replace(config, **fixed)

    async def _feed_watchdog(self) -> None:
        while self._watchdog_seconds:
            self._tell_systemd("WATCHDOG=1")
            await asyncio.sleep(self._watchdog_seconds / 3)

    def _tell_systemd(self, state: str) -> None:
        if address := self._systemd_address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
