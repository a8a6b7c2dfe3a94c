"""No lost result and no double run, whatever stops, pauses or comes back."""

import contextlib
import glob
import json
import shutil
import signal
import socket
import subprocess
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from fleet import Fleet, wait_until
from marks import Marked, outcome
from peers import FakeMaster, FakeMinion, Relay, connect, result_of, wait_for_hang_up
from trona.common.channel.endpoint import REQUESTS_IN_FLIGHT
from trona.common.clock import uptime
from trona.common.codec import pack
from trona.common.local.address import framed, socket_address

# The slow faults begin with the module, and its last tests see how they ended.
pytestmark = [pytest.mark.xdist_group("delivery"), pytest.mark.usefixtures("slow")]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """The master is never stopped. Each test brings its own minions."""
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("delivery"))) as fleet:
        yield fleet.start()


@pytest.fixture(scope="module")
def slow(running):
    with contextlib.closing(Relay(running.port)) as relay, connect(running.port) as idle:
        running.add_minion("cut-off", master_port=relay.port)
        running.start("cut-off", "lost")
        job = Marked(running.folder / "slow", gated=True)
        waiting = running.spawn("trona", "lost", "cmd.run", job.command, "--out=jsonl")
        job.wait_started(running)
        running.minions["lost"].kill()
        relay.silence()
        began = time.time()
        with FakeMinion(running.port, "mute").join():
            yield SimpleNamespace(relay=relay, began=began, job=job, waiting=waiting, idle=idle)


def need_namespaces(*options):
    if subprocess.run(["unshare", *options, "true"], capture_output=True).returncode:
        pytest.skip("needs root, to make namespaces")


def seeing(files):
    """A prefix for a command that alone sees these files in place of the host's."""
    need_namespaces("--mount")
    binds = "".join(f"mount --bind {ours} {theirs} && " for theirs, ours in files.items())
    return ["unshare", "--mount", "sh", "-c", binds + 'exec "$@"', "sh"]


def check_deadline_after_a_pause(fleet, name, folder):
    minion, late, timely = fleet.minions[name], Marked(folder / "late"), Marked(folder / "timely")
    minion.process.send_signal(signal.SIGSTOP)
    result = fleet.trona(name, "-t", "0.2", "cmd.run", late.command, "--out=jsonl", check=3).lines[name]
    assert result["outcome"] == "unknown"
    jid = timely.publish(fleet, name)
    minion.process.send_signal(signal.SIGCONT)
    assert outcome(fleet, result["jid"], name) == "unreachable"
    assert outcome(fleet, jid, name) == "ok"
    assert (late.runs, timely.runs) == (0, 1)


def test_a_paused_minion_does_not_take_a_late_job_from_its_buffers(running, tmp_path):
    check_deadline_after_a_pause(running.start("paused"), "paused", tmp_path)


@pytest.mark.parametrize("offset", ["-400d", "+400d"])
def test_a_minions_wrong_clocks_do_not_move_the_deadline(running, tmp_path, offset):
    need_namespaces("--time")
    if not (libraries := glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")):
        pytest.skip("needs libfaketime")
    wall_clock = ["env", f"LD_PRELOAD={libraries[0]}", f"FAKETIME={offset}", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    boot_clock = ["unshare", "--time", f"--boottime={10**7 if offset[0] == '+' else -int(uptime() / 2)}"]
    running.add_minion(name := f"clock{offset}").start(prefix=[*boot_clock, *wall_clock])
    running.wait_online(name)
    [ping] = running.client.cmd_iter(name, "test.ping")
    assert round((ping["started"] - time.time()) / 86400) == int(offset[:-1])
    check_deadline_after_a_pause(running, name, tmp_path)


@pytest.fixture
def own_master(fleet):
    """Gives each new session of a real minion, `m`, with a master that the test plays."""
    key = X25519PrivateKey.generate()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fleet.add_minion("m", master_port=listener.getsockname()[1]).start()
        yield lambda: FakeMaster(listener, key).welcome()


def test_a_minion_whose_clocks_stood_still_does_not_take_a_late_job(own_master, tmp_path):
    job = Marked(tmp_path / "job")
    with own_master() as master:
        master.call("Ping")
        master.run("2" * 20, "cmd.run", job.command)
        master.clock = lambda: uptime() + 3600  # as a virtual machine sees it, after an hour's pause
        assert master.expect("Deliver")["result"]["outcome"] == "unreachable"
    assert job.runs == 0


def test_a_job_is_taken_while_every_request_slot_waits_for_the_master(fleet, own_master):
    with own_master() as master:
        master.call("Ping")
        bodies = [{"tag": "slow", "data": pack(1), "token": str(n)} for n in range(4)]
        ask = pack(["ask_master", {"name": "SendEvent", "bodies": bodies}])
        with contextlib.ExitStack() as stack:
            for _ in range(REQUESTS_IN_FLIGHT):
                caller = stack.enter_context(socket.socket(socket.AF_UNIX))
                caller.connect(socket_address("minion", str(fleet.minions["m"].folder.resolve())))
                caller.sendall(framed(ask))
            wait_until(lambda: master.call("Ping") and len(master.unread) >= REQUESTS_IN_FLIGHT)
            master.run("2" * 20, "test.sleep", 0)
            master.expect("Taken")


def test_a_job_sent_again_and_again_runs_once(fleet, own_master, tmp_path):
    job, jid, minion = Marked(tmp_path / "job", gated=True), "2" * 20, fleet.minions["m"]
    with own_master() as master:
        for _ in range(20):
            master.run(jid, "cmd.run", job.command)
        master.expect("Taken")
        job.wait_started(fleet)
        minion.restart(signal.SIGKILL)
    with own_master() as master:
        master.run(jid, "cmd.run", job.command)
        master.expect("Taken")
        job.release()
        assert master.expect("Deliver")["result"]["value"] == pack("done")
        wait_until(lambda: not any((minion.state / "spool").iterdir()))
        master.run(jid, "cmd.run", job.command)  # as a master does that was restored from a backup
        assert master.expect("Answer")["result"]["outcome"] == "unknown"
    assert job.runs == 1


def test_a_job_and_its_result_survive_restarts_of_the_client_the_master_and_the_minion(fleet, tmp_path):
    job = Marked(tmp_path / "job", gated=True)
    client = fleet.start("m").spawn("trona", "m", "cmd.run", job.command)
    jid = job.wait_started(fleet)
    client.kill()
    client.communicate()
    patient = fleet.spawn("trona", "m", "cmd.run", (second := Marked(tmp_path / "2", gated=True)).command, "--out=json")
    second.wait_started(fleet)
    for how in (signal.SIGTERM, signal.SIGKILL):
        fleet.master.restart(how)
        fleet.minions["m"].restart(how)
    job.release()
    second.release()
    assert (json.loads(patient.communicate()[0]), patient.returncode) == ({"m": "done"}, 0)
    assert fleet.wait_for_result(jid, "m")["return"] == "done"
    assert (job.runs, second.runs) == (1, 1)


def test_a_result_survives_both_daemons_being_killed_as_the_job_ends(fleet, tmp_path):
    minion, job = fleet.start("m").minions["m"], Marked(tmp_path / "job")
    pids = f"{minion.process.pid} {fleet.master.process.pid}"
    jid = fleet.client.cmd_async("m", "cmd.run", [f"{job.command}; kill -KILL {pids}"], timeout=60)
    wait_until((minion.state / "spool" / jid).exists)
    fleet.kill()
    minion.process.wait()
    fleet.master.process.wait()
    assert fleet.start("m").wait_for_result(jid, "m")["return"] == "done"
    assert job.runs == 1
    wait_until(lambda: not any((minion.state / "spool").iterdir()))


@pytest.mark.parametrize("cause", ["Its process died", "The host rebooted"])
def test_a_job_that_is_cut_short_is_reported_and_not_run_again(running, tmp_path, cause):
    (boot := tmp_path / "boot_id").write_text(str(uuid.uuid4()))
    prefix = seeing({"/proc/sys/kernel/random/boot_id": boot}) if "rebooted" in cause else ()
    name, job = cause.split()[-1], Marked(tmp_path / "job", gated=True)
    minion = running.start(name).minions[name]
    jid = job.publish(running, name)
    job.wait_started(running)
    for process in [daemon := psutil.Process(minion.process.pid), *daemon.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    minion.process.wait()
    shutil.rmtree(minion.proc)
    minion.start(prefix=prefix)
    result = running.wait_for_result(jid, name)
    assert (result["outcome"], job.runs) == ("failed", 1)
    assert result["return"].startswith(cause)
    assert "not run again" in result["return"]


def test_a_queued_job_waits_for_its_minion_but_not_past_its_time_or_its_key(fleet, tmp_path):
    fleet.start("away", "deleted", "changed", grains={"role": "web"})
    for minion in fleet.minions.values():
        minion.stop()
    fleet.wait_offline(*fleet.minions)
    held, brief = Marked(tmp_path / "held"), Marked(tmp_path / "brief")
    ran = fleet.trona("-G", "role:web", "--queue", "2h", "--async", "cmd.run", held.command, "--out=json", check=0)
    assert "Held for: away, changed, deleted" in ran.stderr
    assert "offline" in fleet.trona("away", "--queue", "0.1", "cmd.run", brief.command, check=3).stdout
    fleet.key("-y", "-d", "deleted", check=0)
    fleet.minions["changed"].configure(grains={"role": "db"})
    fleet.master.restart(signal.SIGKILL)
    fleet.start(*fleet.minions)
    outcomes = {name: outcome(fleet, ran.json["jid"], name) for name in fleet.minions}
    assert outcomes == {"away": "ok", "deleted": "cancelled", "changed": "declined"}
    fleet.trona("*", "cmd.run", "true", check=0)
    assert (held.runs, brief.runs) == (1, 0)


def test_a_minion_that_lost_its_state_folder_does_not_run_a_job_again(running, tmp_path):
    minion = running.start("wiped").minions["wiped"]
    sent, queued = Marked(tmp_path / "sent", gated=True), Marked(tmp_path / "queued")
    first = sent.publish(running, "wiped")
    sent.wait_started(running)
    minion.kill()
    running.wait_offline("wiped")
    shutil.rmtree(minion.state)
    second = queued.publish(running, "wiped", queue=600)
    minion.start()
    assert "lost its state folder" in running.wait_for_result(first, "wiped")["return"]
    assert (outcome(running, first, "wiped"), outcome(running, second, "wiped")) == ("unknown", "ok")
    assert (sent.runs, queued.runs) == (1, 1)
    sent.release()


def test_a_result_corrects_unknown_even_after_the_key_was_deleted_and_accepted_again(running):
    with FakeMinion(running.port, "readmitted").join() as before:
        jid = running.client.cmd_async("readmitted", "test.ping")
        running.key("-y", "-d", "readmitted", check=0)
    assert outcome(running, jid, "readmitted") == "unknown"
    with FakeMinion(running.port, "readmitted", before.key).join() as minion:
        minion.call("Deliver", result=result_of(jid, True))
        assert minion.unread == []
    assert outcome(running, jid, "readmitted") == "ok"


def test_the_masters_name_is_resolved_again_and_each_address_is_tried(fleet, tmp_path):
    hosts, switch = tmp_path / "hosts", tmp_path / "nsswitch.conf"
    hosts.write_text("")
    switch.write_text("passwd: files\nhosts: files\n")
    (multi := tmp_path / "host.conf").write_text("multi on\n")
    files = {"/etc/hosts": hosts, "/etc/nsswitch.conf": switch, "/etc/host.conf": multi}
    minion = fleet.add_minion("m", master="master.test")
    minion.start(prefix=seeing({theirs: ours for theirs, ours in files.items() if Path(theirs).exists()}))
    minion.wait_for_log("does not resolve")
    hosts.write_text("127.0.0.1 master.test\n")
    fleet.start().wait_online("m")
    fleet.master.stop()
    hosts.write_text("127.0.0.1 master.test\n127.0.0.2 master.test\n")
    fleet.master.configure(interface="127.0.0.2")
    fleet.start().wait_online("m")
    minion.wait_for_log("Connected to the master at 127.0.0.2")


def test_unknown_is_corrected_when_the_minion_returns(running, slow):
    result = json.loads(slow.waiting.communicate()[0])
    assert (result["outcome"], slow.waiting.returncode) == ("unknown", 3)
    assert f"contact was lost while it ran. Ask again later with: trona-run jobs.lookup_jid {result['jid']}" in str(
        result
    )
    running.start("lost")
    wait_until(lambda: running.client.lookup(result["jid"]).states == {"lost": "running"})
    slow.job.release()
    assert outcome(running, result["jid"], "lost") == "ok"
    assert (running.runner("jobs.lookup_jid", result["jid"]), slow.job.runs) == ({"lost": "done"}, 1)


def test_a_connection_that_never_shakes_hands_is_closed(slow):
    wait_for_hang_up(slow.idle)


def test_both_ends_notice_a_silent_link_within_30_seconds(running, slow):
    wait_until(lambda: len(slow.relay.connected_at) > 1, 45)
    assert slow.relay.connected_at[1] - slow.began < 30
    changes = running.client.events("salt/presence/change", after=0)
    assert next(event for event in changes if event["data"]["lost"] == ["mute"])["time"] - slow.began < 30
    running.minions["cut-off"].wait_for_log("Connected to the master", count=2)
    assert running.client.cmd("cut-off", "test.ping", timeout=30) == {"cut-off": True}
