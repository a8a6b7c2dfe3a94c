"""The built-in beacons that take readings. Each fires when its condition begins, and when it ends."""

import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from .report import Event, Memory
from .settings import Load, WatchedService

_PERCENT_MARGIN = 2.0
_LOAD_MARGIN = 0.1  # of the bound
_CALM_SECONDS = 60


def has_turned(memory: Memory, subject: str, *, is_beyond: bool, is_well_within: bool) -> bool:
    """Noise around a threshold is one crossing: to clear, a value must come well back, or stay back for a while."""
    if is_beyond:
        is_new, memory[subject] = subject not in memory, None
        return is_new
    if subject not in memory:
        return False
    calm_since = memory[subject] = memory[subject] or time.time()
    if is_well_within or abs(time.time() - calm_since) >= _CALM_SECONDS:
        del memory[subject]
        return True
    return False


def _state(is_crossed: bool) -> Event:
    return {"state": "crossed" if is_crossed else "cleared"}


def _usage(memory: Memory, subject: str, percent: float, limit: float, data: Event) -> Iterator[Event]:
    if has_turned(memory, subject, is_beyond=percent >= limit, is_well_within=percent < limit - _PERCENT_MARGIN):
        yield data | {"threshold": limit} | _state(subject in memory)


def memusage(limit: float, memory: Memory, context: Context) -> Iterator[Event]:
    import psutil

    percent = psutil.virtual_memory().percent
    return _usage(memory, "memory", percent, limit, {"memusage": percent})


def diskusage(limits: dict[re.Pattern[str], float], memory: Memory, context: Context) -> Iterator[Event]:
    """Of several patterns that match a mount point, the last counts. One that cannot be read fails the beacon last.

    The mounts are read side by side, so that a dead one keeps no other's alarm from going out.
    """
    from concurrent.futures import ThreadPoolExecutor, as_completed

    import psutil

    mounts = [partition.mountpoint for partition in psutil.disk_partitions(all=True)]
    chosen = {mount: limit for pattern, limit in limits.items() for mount in mounts if pattern.fullmatch(mount)}
    if not chosen:
        raise TronaError(f"Nothing is mounted at {' or '.join(pattern.pattern for pattern in limits)}.")
    faults = []
    with ThreadPoolExecutor(len(chosen)) as pool:
        readings = {pool.submit(psutil.disk_usage, mount): mount for mount in chosen}
        for reading in as_completed(readings):
            mount = readings[reading]
            try:
                percent = reading.result().percent
            except (PermissionError, FileNotFoundError):  # another user's FUSE mount, or one that has just gone
                continue
            except OSError as error:
                faults.append(f"{mount} cannot be read: {error.strerror}.")
            else:
                yield from _usage(memory, mount, percent, chosen[mount], {"diskusage": percent, "mount": mount})
    if faults:
        raise TronaError(" ".join(faults))


def load(options: Load, memory: Memory, context: Context) -> Iterator[Event]:
    averages = dict(zip(("1m", "5m", "15m"), os.getloadavg(), strict=True))
    bounded = [(averages[period], *bounds) for period, bounds in options.averages.items()]
    is_beyond = any(not low <= value <= high for value, low, high in bounded)
    is_well_within = all(low * (1 + _LOAD_MARGIN) <= value <= high * (1 - _LOAD_MARGIN) for value, low, high in bounded)
    is_heard, memory["has read"] = options.emitatstartup or "has read" in memory, True
    if has_turned(memory, "load", is_beyond=is_beyond, is_well_within=is_well_within) and is_heard:
        yield averages | _state(is_beyond)


def ps(alarms: dict[str, str], memory: Memory, context: Context) -> Iterator[Event]:
    import psutil

    processes = (process.info for process in psutil.process_iter(["name", "status"]))
    names = {process["name"] for process in processes if process["status"] != psutil.STATUS_ZOMBIE}
    for name, alarm in alarms.items():
        found = "running" if name in names else "stopped"
        if has_turned(memory, name, is_beyond=found == alarm, is_well_within=True):
            yield {name: found.title(), "process": name} | _state(found == alarm)


def service(services: dict[str, WatchedService], memory: Memory, context: Context) -> Iterator[Event]:
    for name, options in services.items():
        is_running = bool(context.call("service.status", name))
        reported, differs_since = memory.get(name, (None if options.emitatstartup else is_running, None))
        differs_since = None if is_running == reported else differs_since or time.time()
        if differs_since is None or abs(time.time() - differs_since) < options.delay:
            memory[name] = (reported, differs_since)
            continue
        memory[name] = (is_running, None)
        status = {"running": is_running}
        if options.uncleanshutdown and not is_running:
            status["uncleanshutdown"] = os.path.exists(options.uncleanshutdown)
        if options.is_running_state in (None, is_running):
            yield _state(not is_running) | {name: status, "service_name": name, "tag": name}


READERS: dict[str, Callable[[Any, Memory, Context], Iterator[Event]]] = {
    reader.__name__: reader for reader in (diskusage, load, memusage, ps, service)
}
