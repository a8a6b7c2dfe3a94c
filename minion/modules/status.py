"""The host's load, memory, disks and processes, as the kernel counts them."""

import os
import time
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from operator import itemgetter
from typing import Any

import psutil

from ..host.mounts import read_mounts
from ..host.processes import compile_pattern, other_processes, read_processes
from ..host.root import HOST

_CPU_COLUMNS = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
_DISK_COLUMNS = (
    *("reads_issued", "reads_merged", "sectors_read", "ms_spent_reading"),
    *("writes_completed", "writes_merged", "sectors_written", "ms_spent_writing"),
    *("io_in_progress", "ms_spent_in_io", "weighted_ms_spent_in_io"),
)
_NETWORK_COLUMNS = (
    *("rx_bytes", "rx_packets", "rx_errs", "rx_drop", "rx_fifo", "rx_frame", "rx_compressed", "rx_multicast"),
    *("tx_bytes", "tx_packets", "tx_errs", "tx_drop", "tx_fifo", "tx_colls", "tx_carrier", "tx_compressed"),
)


def uptime() -> dict[str, Any]:
    """How long the host has been up, since when (UTC), and how many users are logged in."""
    seconds = int(time.clock_gettime(time.CLOCK_BOOTTIME))
    since = time.time() - seconds
    return {
        "seconds": seconds,
        "days": seconds // 86400,
        "time": f"{seconds // 3600 % 24}:{seconds // 60 % 60}",
        "since_t": int(since),
        "since_iso": datetime.fromtimestamp(since, UTC).replace(tzinfo=None).isoformat(),
        "users": len(psutil.users()),
    }


def loadavg() -> dict[str, float]:
    """The load averages over 1, 5 and 15 minutes."""
    return dict(zip(("1-min", "5-min", "15-min"), os.getloadavg(), strict=True))


def meminfo() -> dict[str, dict[str, str]]:
    """Each line of /proc/meminfo, as a value and its unit."""
    return {
        name: dict(zip(("value", "unit"), size.split(), strict=False)) for name, size in HOST.fields("/proc/meminfo")
    }


def cpuinfo() -> dict[str, Any]:
    """The last processor in /proc/cpuinfo."""
    return {name: value.split() if name == "flags" else value for name, value in HOST.fields("/proc/cpuinfo")}


def cpustats() -> dict[str, Any]:
    """Processor time in clock ticks, and the counts of interrupts and context switches since boot."""
    stats: dict[str, Any] = {}
    for name, first, *rest in HOST.rows("/proc/stat"):
        if name == "cpu":
            stats[name] = _counters(_CPU_COLUMNS, [first, *rest])
        elif each := {"intr": "irqs", "softirq": "softirqs"}.get(name):
            stats[name] = {"total": int(first), each: [int(count) for count in rest]}
        else:
            stats[name] = int(first)
    return stats


def vmstats() -> dict[str, int]:
    """The virtual memory counters in /proc/vmstat."""
    return {name: int(count) for name, count in HOST.rows("/proc/vmstat")}


def diskstats() -> dict[str, dict[str, Any]]:
    """Reads and writes since boot, by block device."""
    return {
        name: {"major": int(major), "minor": int(minor), "device": name, **_counters(_DISK_COLUMNS, counts)}
        for major, minor, name, *counts in HOST.rows("/proc/diskstats")
    }


def diskusage(*args: str) -> dict[str, dict[str, int | None]]:
    """Total and available bytes of the given paths and types of file system; of every mount by default.

    trona '*' status.diskusage / /tmp 'ext?'
    """
    kinds = [word for word in args if not word.startswith("/")] if args else ["*"]
    paths = [word for word in args if word.startswith("/")]
    paths += [path for path, mount in read_mounts().items() if any(fnmatchcase(mount.kind, k) for k in kinds)]
    return {path: _space(path) for path in paths if os.path.exists(path)}


def netdev() -> dict[str, dict[str, Any]]:
    """Traffic and errors since boot, by network interface."""
    return {
        name: {"iface": name, **_counters(_NETWORK_COLUMNS, counts.split())}
        for name, counts in HOST.fields("/proc/net/dev")
    }


def netstats() -> dict[str, dict[str, int]]:
    """The extended TCP and IP counters in /proc/net/netstat."""
    lines = HOST.fields("/proc/net/netstat")
    return {
        protocol: _counters(tuple(names.split()), counts.split())
        for (protocol, names), (_, counts) in zip(lines[::2], lines[1::2], strict=True)
    }


def nproc() -> int:
    """The number of processors that the minion may use."""
    return len(os.sched_getaffinity(0))


def procs() -> dict[str, dict[str, str]]:
    """The user and command line of each process, by pid."""
    return {str(each.handle.pid): {"user": each.user, "cmd": each.command} for each in read_processes()}


def pid(sig: str) -> str:
    """The pids, one a line, of the processes whose command line matches a regular expression.

    trona '*' status.pid 'nginx: (master|worker)'
    """
    pattern = compile_pattern(sig)
    return "\n".join(str(each.handle.pid) for each in other_processes() if pattern.search(each.command))


def time_(format: str = "%A, %d. %B %Y %I:%M%p") -> str:
    """The host's local time, in a strftime format.

    trona '*' status.time '%s'
    """
    return datetime.now().strftime(format)


def version() -> str:
    """The kernel's version and how it was built."""
    return HOST.read("/proc/version")


def w() -> list[dict[str, str]]:
    """Who is logged in on a terminal, since when, and what they are running."""
    return [
        {"user": user.name, "tty": user.terminal, "login": time.strftime("%H:%M", time.localtime(user.started))}
        | _activity(f"/dev/{user.terminal}")
        for user in psutil.users()
        if user.terminal and os.path.exists(f"/dev/{user.terminal}")
    ]


def all_status() -> dict[str, Any]:
    """The results of the other status functions, by name."""
    parts = (cpuinfo, cpustats, diskstats, diskusage, loadavg, meminfo, netdev, netstats, uptime, vmstats, w)
    return {part.__name__: part() for part in parts}


def _space(path: str) -> dict[str, int | None]:
    try:
        size = os.statvfs(path)
    except OSError:
        return {"available": None, "total": None}
    return {"available": size.f_bavail * size.f_frsize, "total": size.f_blocks * size.f_frsize}


def _counters(names: tuple[str, ...], counts: list[str]) -> dict[str, int]:
    # Newer kernels add columns at the end.
    return dict(zip(names, map(int, counts), strict=False))


def _activity(terminal: str) -> dict[str, str]:
    """Time since the last key press, the newest process, and the processor time of it and of them all."""
    everyone = [each.info for each in psutil.process_iter(["terminal", "create_time", "cpu_times", "cmdline"])]
    attached = sorted((each for each in everyone if each["terminal"] == terminal), key=itemgetter("create_time"))
    spent = [each["cpu_times"].user + each["cpu_times"].system for each in attached]
    return {
        "idle": f"{max(0, time.time() - os.path.getatime(terminal)):.2f}s",
        "jcpu": f"{sum(spent):.2f}s",
        "pcpu": f"{sum(spent[-1:]):.2f}s",
        "what": " ".join(attached[-1]["cmdline"] or []) if attached else "-",
    }
