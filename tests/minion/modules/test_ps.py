import os
import shutil
import signal
import subprocess
import uuid

import msgpack
import psutil
import pytest
from trona.common.errors import TronaError
from trona.minion.modules import ps

NO_SUCH_PID = 2**22 + 1  # above the kernel's limit


@pytest.fixture
def start(monkeypatch):
    """Starts shells, and hides every other process, so that no fault in matching can signal a stranger."""
    children = []

    def start_shell(script="read x"):
        command = ["sh", "-c", f"echo; {script}", uuid.uuid4().hex]
        children.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        children[-1].stdout.readline()
        return children[-1]

    everyone = psutil.process_iter
    monkeypatch.setattr(
        psutil,
        "process_iter",
        lambda attrs: (each for each in everyone(attrs) if each.pid in [child.pid for child in children]),
    )
    yield start_shell
    for child in children:
        child.kill()
        child.communicate()


def test_pgrep_matches_names_command_lines_and_users(start):
    child = start()
    mark = child.args[-1]
    assert ps.pgrep("sh", user=psutil.Process().username()) == ps.pgrep(mark, full=True) == [child.pid]
    assert ps.pgrep("^s.$", pattern_is_regex=True) == [child.pid]
    assert ps.pgrep("^s.$") is ps.pgrep(mark) is ps.pgrep("sh", user="no-such-user") is None


def test_pgrep_does_not_find_its_own_process():
    assert os.getpid() not in (ps.pgrep(psutil.Process().name()) or [])


def test_signals_reach_only_the_chosen_process(start):
    first, second = start(), start()
    assert ps.pkill(first.args[-1], full=True) == {"killed": [first.pid]}
    assert (first.wait(), second.poll()) == (-signal.SIGTERM, None)
    assert ps.pkill(first.args[-1], full=True) is None
    assert ps.kill_pid(second.pid, signal=9)
    assert second.wait() == -signal.SIGKILL
    assert ps.kill_pid(NO_SUCH_PID, signal=0) is False


def test_top_puts_the_busiest_first(start):
    start()
    busy = start("while :; do :; done")
    [first] = ps.top(1, interval=0.2)
    assert (first["pid"], first["cmd"]) == (busy.pid, busy.args)
    assert first["mem"]["rss"] > 0
    assert {"pid": busy.pid, "name": "sh"} in ps.status("running")


@pytest.mark.skipif(not shutil.which("ps"), reason="needs the ps program")
def test_psaux_gives_matching_lines_and_their_count(start):
    child = start()
    name, [line], count = ps.psaux(child.args[-1])
    assert (name, line.split()[1], count) == (child.args[-1], str(child.pid), "1 occurrence(s).")


def test_results_are_plain_data(start):
    child = start()
    results = [ps.proc_info(child.pid), ps.cpu_times(True), ps.virtual_memory(), ps.disk_partition_usage()]
    results += [ps.swap_memory(), ps.network_io_counters("lo"), ps.disk_io_counters(), ps.cpu_percent(0, True)]
    assert msgpack.unpackb(msgpack.packb(results, strict_types=True)) == results
    assert ps.proc_info(child.pid, ["ppid"]) == {"ppid": os.getpid()}
    assert ps.network_io_counters("no-such") is ps.disk_io_counters("no-such") is False
    assert int(ps.boot_time("%s")) == pytest.approx(ps.boot_time(), abs=1)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (ps.pkill, {"pattern": "", "signal": 0}, "matches every process"),
        (ps.pkill, {"pattern": "sh", "signal": 999}, "not a signal"),
        (ps.kill_pid, {"pid": 0, "signal": 0}, "not a pid"),
        (ps.proc_info, {"pid": NO_SUCH_PID}, "No process has pid"),
        (ps.proc_info, {"pid": os.getpid(), "attrs": ["colour"]}, "colour"),
        (ps.disk_usage, {"path": "/no/such/path"}, "No such file"),
        (ps.top, {"interval": -1}, "out of range"),
    ],
)
def test_bad_arguments_are_named(start, function, arguments, message):
    with pytest.raises(TronaError, match=message):
        function(**arguments)
