"""A minion with a list of masters moves between them, and loses and repeats nothing."""

import contextlib
import signal
import time

import pytest
from cluster import Cluster
from fleet import Fleet, run, wait_until, write_tree

pytestmark = pytest.mark.xdist_group("failover")


@pytest.fixture(scope="module")
def three(tmp_path_factory, postgres):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("three"), postgres, 3, timeout=30)) as cluster:
        yield cluster


@pytest.fixture
def trio(three):
    yield three.start()
    for site in three.sites:
        site.master.process.send_signal(signal.SIGCONT)
        for minion in site.minions.values():
            minion.stop()
        site.minions.clear()


def listing(*sites):
    return {"master": [f"127.0.0.1:{site.port}" for site in sites], "random_master": False}


def wait_at(minion, site, seconds=30):
    minion.wait_for_log(f"Connected to the master at 127.0.0.1 port {site.port}.", seconds=seconds)


def diagnose(minion):
    return run("trona-minion", "-c", minion.folder, "--diagnose", env=minion.env)


def test_a_state_run_outlives_its_master_and_the_move_passes_a_paused_one(trio, tmp_path):
    a, b, c = trio.sites
    sls = f"""
        gate:
          cmd.run: [name: "echo x >> {tmp_path}/ran; until [ -e {tmp_path}/go ]; do sleep 0.02; done"]
        {tmp_path}/copy:
          file.managed: [source: salt://late.txt]
    """
    write_tree(trio.files, {"moving.sls": sls, "late.txt": "fetched after the move"})
    salt_keys = {"master_type": "failover", "master_alive_interval": 30}
    minion = c.start("mover", **listing(a, b, c), **salt_keys).minions["mover"]
    jid = c.client.cmd_async("mover", "state.apply", ["moving"])
    wait_until((tmp_path / "ran").exists)
    b.master.process.send_signal(signal.SIGSTOP)
    a.master.kill()
    began = time.monotonic()
    (tmp_path / "go").touch()
    wait_at(minion, c)
    assert time.monotonic() - began < 9  # a handshake alone may take 10 s to fail
    assert c.wait_for_result(jid, "mover")["outcome"] == "ok"
    assert (tmp_path / "copy").read_text() == "fetched after the move" and (tmp_path / "ran").read_text() == "x\n"


def test_masters_with_another_key_or_store_are_named_and_passed_over(trio, tmp_path):
    a, b, _ = trio.sites
    with (
        contextlib.closing(Fleet(tmp_path / "stranger")) as stranger,
        contextlib.closing(Fleet(tmp_path / "twin", pki_dir="keys")) as twin,
    ):
        (twin.master.folder / "keys").symlink_to(a.master.pki)
        minion = b.start("choosy", **listing(a, stranger.start(), twin.start(), b)).minions["choosy"]
        a.master.kill()
        wait_at(minion, b)
        assert f"port {stranger.port}: its key has changed" in minion.log
        assert f"port {twin.port}: it does not share a store" in minion.log
        assert not twin.online() and b.client.cmd("choosy", "test.ping") == {"choosy": True}
        report = diagnose(minion)
        faults = [line[6:18].strip() for line in report.stdout.splitlines() if line.startswith("FAULT")]
        assert (report.returncode, faults) == (0, ["port", "master key", "store"]), report.stdout
        minion.reload(master=f"127.0.0.1:{twin.port}")
        twin.wait_online("choosy")


def test_a_silent_masters_minions_move_or_go_offline(trio):
    a, b, _ = trio.sites
    write_tree(trio.files, {"asked.txt": "from the next master"})
    minion = b.start("leaver", **listing(a, b)).minions["leaver"]
    a.start("stayer")
    b.wait_online("stayer")
    running = b.client.publish("stayer", "cmd.run", ["sleep 3"])
    wait_until(lambda: b.client.lookup(running.jid).states == {"stayer": "running"})
    a.master.process.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    fetched = minion.call("--out=json", "cp.get_file_str", "salt://asked.txt", check=0)
    assert fetched.json == {"local": "from the next master"} and time.monotonic() - began < 35
    assert "it has gone silent" in minion.log
    assert b.online() == {"leaver"} and "offline" in b.client.cmd("stayer", "test.ping")["stayer"]
    a.master.process.send_signal(signal.SIGCONT)
    assert b.wait_for_result(running.jid, "stayer")["outcome"] == "ok"
    trio.wait_online("leaver", "stayer")
    assert a.client.cmd("leaver", "test.ping") == {"leaver": True}


def test_results_events_and_schedules_made_between_two_masters_arrive_once(trio, tmp_path):
    a, b, c = trio.sites
    watched = tmp_path / "watched"
    watched.mkdir()
    beacons = {"inotify": [{"files": {str(watched): {"mask": ["create"]}}}]}
    minion = c.start("between", **listing(a, b), beacons=beacons).minions["between"]
    b.master.stop()
    a.master.kill()
    (watched / "new").touch()
    entry = {"function": "cmd.run", "args": [f"echo x >> {tmp_path}/ran"], "seconds": 3600, "run_on_start": True}
    minion.reload(schedule={"hourly": entry})
    wait_until(lambda: any((minion.state / "spool").iterdir()))
    b.master.start()

    def tags():
        return [event["tag"].split("/")[1] for event in c.client.events("salt/[bj]*/between*", 0, follow=False)]

    wait_until(lambda: len(tags()) > 1 and not any((minion.state / "spool").iterdir()))
    assert sorted(tags()) == ["beacon", "job"] and (tmp_path / "ran").read_text() == "x\n"
