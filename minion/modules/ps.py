"""Processes and the resources that they use, as psutil reports them."""

import contextlib
import re
import time
from datetime import datetime
from signal import NSIG
from typing import Any

import psutil

from ...common.errors import TronaError
from ..host.processes import Process, compile_pattern, other_processes, read_processes
from ..host.root import HOST


def get_pid_list() -> list[int]:
    """The pid of every process."""
    return psutil.pids()


def pgrep(
    pattern: str, user: str | None = None, full: bool = False, pattern_is_regex: bool = False
) -> list[int] | None:
    """The pids of the processes whose name holds `pattern`, or None. `full` searches whole command lines.

    trona '*' ps.pgrep nginx user=www-data
    """
    found = _search(pattern if pattern_is_regex else re.escape(pattern), user, full)
    return [process.handle.pid for process in found] or None


def pkill(pattern: str, user: str | None = None, signal: int = 15, full: bool = False) -> dict[str, list[int]] | None:
    """Signal the processes that ps.pgrep finds. Gives their pids, or None.

    trona '*' ps.pkill nginx signal=1
    """
    if not pattern and user is None:
        raise TronaError("An empty pattern matches every process on the host. Give a name, or a user.")
    found = [process.handle for process in _search(re.escape(pattern), user, full)]
    killed = _send(signal, found)
    return {"killed": killed} if killed else None


def kill_pid(pid: int, signal: int = 15) -> bool:
    """Signal one process. False if there is no such process.

    trona 'web1' ps.kill_pid 2000 signal=9
    """
    process = _process(pid)
    return process is not None and bool(_send(signal, [process]))


def proc_info(pid: int, attrs: list[str] | None = None) -> dict[str, Any]:
    """What is known of one process, or only the attributes of psutil.Process named in `attrs`.

    trona 'web1' ps.proc_info 2322 attrs='[name, cmdline]'
    """
    try:
        if process := _process(pid):
            return {name: _plain(value) for name, value in process.as_dict(attrs).items()}
    except ValueError as error:
        raise TronaError(f"ps.proc_info: {error}. Leave out attrs to see them all.") from None
    except psutil.NoSuchProcess:
        pass
    raise TronaError(f"No process has pid {pid}. Find one with ps.pgrep.")


def psaux(name: str) -> list[Any]:
    """The lines of `ps aux` that match a regular expression, as [name, lines, count].

    trona '*' ps.psaux 'www-data.+apache2'
    """
    pattern = compile_pattern(name)
    table = HOST.output("ps", "auxww")
    if not table:
        raise TronaError("ps.psaux needs the 'ps' program on the minion. Install procps, or use ps.pgrep.")
    lines = [line for line in table.splitlines() if pattern.search(line) and "ps.psaux" not in line]
    return [name, lines, f"{len(lines)} occurrence(s)."]


def status(status: str) -> list[dict[str, Any]]:
    """The pid and name of each process in a state, such as running, sleeping, stopped or zombie.

    trona '*' ps.status zombie
    """
    everyone = (process.info for process in psutil.process_iter(["pid", "name", "status"]))
    return [{"pid": each["pid"], "name": each["name"]} for each in everyone if each["status"] == status]


def top(num_processes: int = 5, interval: float = 3) -> list[dict[str, Any]]:
    """The processes that use the most processor time over `interval` seconds.

    trona '*' ps.top 10 interval=1
    """
    _check_interval(interval)
    before = _time_spent()
    time.sleep(interval)
    busy = {pid: seconds - before.get(pid, 0) for pid, seconds in _time_spent().items()}
    busiest: list[dict[str, Any]] = []
    for process in sorted(read_processes(), key=lambda each: -busy.get(each.handle.pid, 0)):
        if len(busiest) >= num_processes:
            break
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            busiest.append(_describe(process))
    return busiest


def cpu_percent(interval: float = 0.1, per_cpu: bool = False) -> float | list[float]:
    """How busy the processors are over `interval` seconds, together or each.

    trona '*' ps.cpu_percent 1 per_cpu=True
    """
    _check_interval(interval)
    return psutil.cpu_percent(interval, percpu=True) if per_cpu else psutil.cpu_percent(interval)


def cpu_times(per_cpu: bool = False) -> dict[str, float] | list[dict[str, float]]:
    """The seconds that the processors have spent in each mode, together or each.

    trona '*' ps.cpu_times per_cpu=True
    """
    if per_cpu:
        return [times._asdict() for times in psutil.cpu_times(percpu=True)]
    return psutil.cpu_times()._asdict()


def num_cpus() -> int | None:
    """The number of logical processors."""
    return psutil.cpu_count()


def virtual_memory() -> dict[str, float]:
    """The use of memory, in bytes."""
    return psutil.virtual_memory()._asdict()


def swap_memory() -> dict[str, float]:
    """The use of swap space, in bytes."""
    return psutil.swap_memory()._asdict()


def total_physical_memory() -> int:
    """The size of memory, in bytes."""
    return psutil.virtual_memory().total


def boot_time(time_format: str | None = None) -> int | str:
    """When the host started: in seconds since 1970, or as local time in a strftime format.

    trona '*' ps.boot_time '%F %T'
    """
    seconds = int(psutil.boot_time())
    return datetime.fromtimestamp(seconds).strftime(time_format) if time_format else seconds


def disk_partitions(all: bool = False) -> list[dict[str, Any]]:
    """The mounted devices. `all` adds file systems without a device.

    trona '*' ps.disk_partitions all=True
    """
    return [partition._asdict() for partition in psutil.disk_partitions(all)]


def disk_usage(path: str) -> dict[str, float]:
    """Total, used and free bytes on the file system that holds a path.

    trona '*' ps.disk_usage /home
    """
    try:
        return psutil.disk_usage(path)._asdict()
    except OSError as error:
        raise TronaError(f"Cannot measure '{path}': {error.strerror}. Check the path on the minion.") from None


def disk_partition_usage(all: bool = False) -> list[dict[str, Any]]:
    """ps.disk_partitions, with ps.disk_usage for each that can be measured.

    trona '*' ps.disk_partition_usage all=True
    """
    partitions = disk_partitions(all)
    for partition in partitions:
        with contextlib.suppress(TronaError):
            partition.update(disk_usage(partition["mountpoint"]))
    return partitions


def network_io_counters(interface: str | None = None) -> dict[str, int] | bool:
    """Traffic since boot on all interfaces, or on one. False if there is no such interface.

    trona '*' ps.network_io_counters eth0
    """
    counters = psutil.net_io_counters(pernic=True).get(interface) if interface else psutil.net_io_counters()
    return counters._asdict() if counters else False


def disk_io_counters(device: str | None = None) -> dict[str, int] | bool:
    """Reads and writes since boot on all disks, or on one. False if there is no such disk.

    trona '*' ps.disk_io_counters sda1
    """
    counters = psutil.disk_io_counters(perdisk=True).get(device) if device else psutil.disk_io_counters()
    return counters._asdict() if counters else False


def get_users() -> list[dict[str, Any]]:
    """The users who are logged in."""
    return [user._asdict() for user in psutil.users()]


def _search(expression: str, user: str | None, full: bool) -> list[Process]:
    pattern = compile_pattern(expression)
    return [
        process
        for process in other_processes()
        if user in (None, process.user) and pattern.search(" ".join(process.arguments) if full else process.name)
    ]


def _process(pid: int) -> psutil.Process | None:
    if pid < 1:  # to kill(2), these mean whole groups of processes
        raise TronaError(f"{pid} is not a pid. Give a number above 0, such as one from ps.pgrep.")
    try:
        return psutil.Process(pid)
    except psutil.NoSuchProcess:
        return None


def _send(signal: int, processes: list[psutil.Process]) -> list[int]:
    """Signal each process, even after a refusal, and give the pids of those that were still there."""
    if not 0 <= signal < NSIG:
        raise TronaError(f"{signal} is not a signal. Give a number from `kill -l`, such as 15 or 9.")
    reached, refused = [], []
    for process in processes:
        try:
            process.send_signal(signal)
            reached.append(process.pid)
        except psutil.AccessDenied:
            refused.append(process.pid)
        except psutil.NoSuchProcess:
            continue
    if refused:
        raise TronaError(
            f"The minion's user may not signal pids {refused} (signalled: {reached}). Run the minion as root."
        )
    return reached


def _time_spent() -> dict[int, float]:
    times = {process.pid: process.info["cpu_times"] for process in psutil.process_iter(["cpu_times"])}
    return {pid: spent.user + spent.system for pid, spent in times.items() if spent}


def _describe(process: Process) -> dict[str, Any]:
    return {
        "pid": process.handle.pid,
        "cmd": process.arguments or process.name,
        "user": process.user,
        "status": process.handle.status(),
        "create_time": process.handle.create_time(),
        "cpu": process.handle.cpu_times()._asdict(),
        "mem": process.handle.memory_info()._asdict(),
    }


def _check_interval(interval: float) -> None:
    if not 0 <= interval <= 86400:
        raise TronaError(f"The interval {interval} is out of range. Give from 0 to 86400 seconds.")


def _plain(value: Any) -> Any:
    """psutil's records as lists, which is how Salt sends them, and its enumerations as numbers."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, int) else value
