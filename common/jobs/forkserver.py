"""The warm process that jobs are forked from. It is started by exec, so it holds no key and no socket of the daemon's.

The daemon sends one end of a socket pair for each worker that it wants. The worker says who it is, reads
one task, and sends each value that the task yields. After one of the `REPEATED` tasks, it reads another.
The server reports every exit, and ends with the daemon.

It also ends once an upgrade has replaced its files, or a worker would import new modules among old ones. The daemon
then starts another.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
import socket
import sys
import traceback
from typing import Any, NoReturn

from ..codec import pack, unpack
from ..functions.exiting import finish_up
from ..local.address import LENGTH_BYTES, framed
from ..records import encode
from .processes import JOB_VARIABLE, ProcessId, boot_id


def main() -> None:
    control, tasks = socket.socket(fileno=int(sys.argv[1])), importlib.import_module(sys.argv[2])
    installed = _installed_at()
    tasks.warm_up()
    boot_id()
    gc.collect()
    gc.freeze()  # or a worker's first collection would copy every page
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    readable = select.poll()  # select() takes no descriptor past 1023, and a busy master's are
    readable.register(control, select.POLLIN)
    readable.register(woken, select.POLLIN)
    with contextlib.suppress(ConnectionError):
        while True:
            if woken in dict(readable.poll()):
                os.read(woken, 4096)
                _report_exits(control)
                continue
            request, descriptors, _, _ = socket.recv_fds(control, 1, 1)
            if not request or _installed_at() not in (installed, None):
                return
            for descriptor in descriptors:
                with contextlib.suppress(BlockingIOError):  # out of processes: the daemon sees the socket close
                    if os.fork() == 0:
                        _become_worker(descriptor, [control.detach(), woken, wake], vars(tasks))
                os.close(descriptor)


def _installed_at() -> int | None:
    """None while pip has taken the old files away, when no new server could start."""
    try:
        return os.stat(__file__).st_mtime_ns
    except OSError:
        return None


def _report_exits(control: socket.socket) -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            control.send(pack([ended[0], os.waitstatus_to_exitcode(ended[1])]))


def _become_worker(descriptor: int, inherited: list[int], tasks: dict[str, Any]) -> NoReturn:
    status = 1
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for other in inherited:
            os.close(other)
        os.setsid()
        os.set_inheritable(descriptor, False)
        _work(socket.socket(fileno=descriptor), tasks)
        finish_up()
        status = 0
    except BaseException:  # noqa: BLE001 - a worker must never return into the server's loop
        traceback.print_exc()
    finally:
        os._exit(status)


def _work(daemon: socket.socket, tasks: dict[str, Any]) -> None:
    os.register_at_fork(after_in_child=daemon.close)  # the daemon takes the socket's end for the worker's
    identity = ProcessId.of(os.getpid())
    os.environ[JOB_VARIABLE] = identity.mark
    with contextlib.suppress(ConnectionError):
        daemon.sendall(framed(encode(identity)))
    while request := _next_request(daemon):
        name, *args = unpack(request)
        for value in tasks[name](*args):
            with contextlib.suppress(ConnectionError):  # a job outlives the daemon
                daemon.sendall(framed(pack(value)))
        if name not in tasks.get("REPEATED", ()):
            return


def _next_request(daemon: socket.socket) -> bytes | None:
    with contextlib.suppress(ConnectionError), open(daemon.fileno(), "rb", closefd=False) as requests:
        size = int.from_bytes(requests.read(LENGTH_BYTES))
        if len(request := requests.read(size)) == size:
            return request
    return None


if __name__ == "__main__":
    main()
