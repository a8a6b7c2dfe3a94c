import os
import subprocess
import time
import uuid
from types import SimpleNamespace

import msgpack
import psutil
import pytest
from trona.common.errors import TronaError
from trona.minion.host.root import Root
from trona.minion.modules import status


def test_every_result_is_plain_data():
    everything = status.all_status()
    assert msgpack.unpackb(msgpack.packb(everything)) == everything
    assert everything["meminfo"]["MemTotal"] == {"value": str(psutil.virtual_memory().total // 1024), "unit": "kB"}
    assert list(everything["loadavg"]) == ["1-min", "5-min", "15-min"]


def test_kernel_counters_are_named(tmp_path, monkeypatch):
    (tmp_path / "proc/net").mkdir(parents=True)
    (tmp_path / "proc/stat").write_text("cpu 1 2 3 4 5 6 7 8 9 10\nintr 5 2 3\nctxt 99\n")
    (tmp_path / "proc/diskstats").write_text("8 1 sda1 1 2 3 4 5 6 7 8 9 10 11 12 13\n")
    (tmp_path / "proc/net/dev").write_text("Inter-|\n face |\n eth0:" + " ".join(map(str, range(16))))
    (tmp_path / "proc/net/netstat").write_text("TcpExt: A B\nTcpExt: 1 2\n")
    monkeypatch.setattr(status, "HOST", Root(str(tmp_path)))
    cpu, disk, network = status.cpustats(), status.diskstats()["sda1"], status.netdev()["eth0"]
    assert (cpu["cpu"]["idle"], cpu["intr"], cpu["ctxt"]) == (4, {"total": 5, "irqs": [2, 3]}, 99)
    assert (disk["major"], disk["sectors_written"], disk["weighted_ms_spent_in_io"]) == (8, 7, 11)
    assert (network["rx_bytes"], network["tx_bytes"], network["tx_carrier"]) == (0, 8, 14)
    assert status.netstats() == {"TcpExt": {"A": 1, "B": 2}}


def test_uptime_is_split_into_days_and_time(monkeypatch):
    monkeypatch.setattr(time, "clock_gettime", lambda _: 2 * 86400 + 3 * 3600 + 4 * 60.1)
    uptime = status.uptime()
    assert (uptime["days"], uptime["time"]) == (2, "3:4")
    assert uptime["since_t"] + uptime["seconds"] == pytest.approx(int(status.time_("%s")), abs=2)


def test_diskusage_selects_by_path_and_by_type(tmp_path):
    assert status.diskusage(str(tmp_path), str(tmp_path / "missing")).keys() == {str(tmp_path)}
    assert status.diskusage("pro?")["/proc"] == {"available": 0, "total": 0}


def test_a_process_is_found_by_its_command_line():
    mark = uuid.uuid4().hex
    with subprocess.Popen(["sh", "-c", "echo; read x", mark], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert status.pid(f"read . {mark}$") == str(child.pid)
        assert status.procs()[str(child.pid)]["cmd"] == f"sh -c echo; read x {mark}"
    assert status.pid(mark) == ""
    with pytest.raises(TronaError, match="not a regular expression"):
        status.pid("(")


def test_w_shows_what_runs_on_a_terminal(monkeypatch):
    controller, terminal = os.openpty()
    tty = os.ttyname(terminal).removeprefix("/dev/")
    psutil._psposix.get_terminal_map.cache_clear()  # a job has a new process, but this one may predate the terminal
    monkeypatch.setattr(psutil, "users", lambda: [SimpleNamespace(name="ann", terminal=tty, started=0)])
    with subprocess.Popen(["sh", "-c", "echo; read x"], preexec_fn=lambda: os.login_tty(terminal)):
        os.read(controller, 1)
        try:
            [session] = status.w()
        finally:
            os.write(controller, b"\n")
    os.close(controller)
    os.close(terminal)
    assert (session["user"], session["tty"], session["what"]) == ("ann", tty, "sh -c echo; read x")
