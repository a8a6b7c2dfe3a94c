"""A full disk refuses new work clearly, loses nothing, and needs no restart once there is room."""

import contextlib
import os
import signal
import subprocess

import pytest
from fleet import wait_until
from marks import Marked, outcome
from peers import FakeMinion, result_of
from trona.common.errors import UnavailableError


class Disk:
    """A small tmpfs over a daemon's state and cache folders."""

    def __init__(self, folder):
        self.folder = folder

    def fill(self):
        with contextlib.suppress(OSError), (self.folder / "filler").open("ab", buffering=0) as filler:
            for _ in range(1000):
                filler.write(bytes(1 << 16))
        assert os.statvfs(self.folder).f_bavail == 0

    def free(self):
        (self.folder / "filler").unlink()


@pytest.fixture
def disk_of(fleet):
    folders = []

    def mount(daemon):
        (folder := daemon.folder / "var").mkdir()
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], capture_output=True).returncode:
            pytest.skip("needs root, to mount a tmpfs")
        folders.append(folder)
        return Disk(folder)

    yield mount
    for folder in folders:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_minion_with_a_full_disk(fleet, disk_of, tmp_path):
    disk = disk_of(minion := fleet.add_minion("m"))
    running, refused = Marked(tmp_path / "running", gated=True), Marked(tmp_path / "refused")
    jid = running.publish(fleet.start("m"), "m")
    running.wait_started(fleet)
    disk.fill()
    said = fleet.trona("m", "cmd.run", refused.command, check=1).stdout
    assert f"Not started: No space left on device for {minion.proc}" in said
    running.release()
    assert fleet.wait_for_result(jid, "m")["return"] == "done"
    for how in (signal.SIGTERM, signal.SIGKILL):
        minion.stop(how)
        disk.fill()
        fleet.start("m").trona("m", "-t", "30", "test.ping", check=0)
    disk.free()
    fleet.trona("m", "cmd.run", "true", check=0)
    assert (running.runs, refused.runs) == (1, 0)


def test_a_result_larger_than_the_disk_arrives_and_its_process_ends(fleet, disk_of):
    disk_of(fleet.add_minion("m"))
    pid, *_ = output = fleet.start("m").client.cmd("m", "cmd.run", ["echo $TRONA_JOB; seq 1000000"])["m"].split()
    assert output[-1] == "1000000"
    wait_until(lambda: not os.path.exists(f"/proc/{pid.partition('.')[0]}"), what="the job's process to end")


def test_a_disk_that_is_full_of_results_empties_once_the_master_has_them(fleet, disk_of, tmp_path):
    disk, job = disk_of(minion := fleet.add_minion("m")), Marked(tmp_path / "job", gated=True)
    job.command += "; seq 300000"
    jid = job.publish(fleet.start("m"), "m")
    job.wait_started(fleet)
    fleet.master.stop()
    job.release()
    wait_until(lambda: (minion.state / "spool" / jid).exists() and not any(minion.proc.iterdir()))
    disk.fill()
    assert outcome(fleet.start(), jid, "m") == "ok"
    wait_until(lambda: not any((minion.state / "spool").iterdir()), what="the spool to empty")
    fleet.trona("m", "cmd.run", "true", check=0)


def test_a_master_with_a_full_disk(fleet, disk_of, tmp_path):
    fleet.master.configure(store="")
    disk, minion = disk_of(fleet.master), fleet.add_minion("m")
    running, refused = Marked(tmp_path / "running", gated=True), Marked(tmp_path / "refused")
    running.command += "; seq 100000"
    jid = running.publish(fleet.start("m"), "m")
    running.wait_started(fleet)
    disk.fill()
    said = fleet.trona("m", "cmd.run", refused.command, "--metadata", "x" * 100_000, check=69).stderr
    assert "store.sqlite: database or disk is full" in said
    running.release()
    minion.wait_for_log("A result is not delivered yet, and is kept")
    for how in (signal.SIGKILL, signal.SIGTERM):
        fleet.master.stop(how)
        disk.fill()
        assert fleet.start().client.lookup(jid).results == {}
    assert (minion.state / "spool" / jid).stat().st_size > 100_000
    disk.free()
    assert fleet.wait_for_result(jid, "m")["return"].endswith("\n100000")
    fleet.wait_online("m")
    fleet.trona("m", "cmd.run", "true", check=0)
    assert (running.runs, refused.runs) == (1, 0)


def test_the_master_confirms_nothing_unstored_and_asks_again_for_what_it_dropped(fleet, disk_of):
    fleet.master.configure(store="")
    disk = disk_of(fleet.master)
    with FakeMinion(fleet.start().port, "m").join() as minion:
        jid = fleet.client.cmd_async("m", "test.ping", timeout=600)
        minion.expect("Run")
        disk.fill()
        with pytest.raises(UnavailableError, match="disk is full"):
            minion.call("Deliver", result=result_of(jid, "x" * 60_000))
        minion.unread.clear()
        minion.notify("Answer", result=result_of(jid, "x" * 60_000))
        assert minion.expect("Run")["job"]["jid"] == jid
        disk.free()
        minion.notify("Answer", result=result_of(jid, True))
        assert outcome(fleet, jid, "m") == "ok"


def test_daemons_that_first_start_on_a_full_disk_wait_for_room(fleet, disk_of):
    disks = {daemon: disk_of(daemon) for daemon in (fleet.master, fleet.add_minion("m"))}
    for daemon, disk in disks.items():
        disk.fill()
        daemon.start(wait=False)
    for daemon, disk in disks.items():
        daemon.wait_for_log("is full. Waiting for room")
        disk.free()
    fleet.master.wait_for_log("has started")
    fleet.wait_online("m")
    fleet.trona("m", "cmd.run", "true", check=0)
