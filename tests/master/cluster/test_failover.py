"""A minion with a list of masters moves between them, and loses and repeats nothing."""

import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from cluster import Cluster
from fleet import Fleet, run, wait_until, write_tree

pytestmark = pytest.mark.xdist_group("failover")


@pytest.fixture(scope="module")
def three(tmp_path_factory, postgres):
    """The third master reaches the database through `way`."""
    folder = tmp_path_factory.mktemp("three")
    write_tree(folder, {"look.sls": "look: {runner.manage.present: []}"})
    reactor = [{"*react": f"{folder}/look.sls"}]
    with contextlib.closing(Cluster(folder, postgres, 3, timeout=30, reactor=reactor)) as cluster:
        cluster.divert(cluster.sites[2])
        yield cluster


@pytest.fixture
def trio(three):
    yield three.start()
    tidy(three)


def tidy(three):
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


@pytest.fixture(scope="class")
def silence(three):
    a, b, _ = three.start().sites
    assert three.leader() is a
    write_tree(three.files, {"asked.txt": "from the next master"})
    leaver = b.start("leaver", **listing(a, b)).minions["leaver"]
    a.start("stayer")
    b.wait_online("stayer")
    running = b.client.publish("stayer", "cmd.run", [f"until [ -e {a.folder}/go ]; do sleep 0.1; done"])
    wait_until(lambda: b.client.lookup(running.jid).states == {"stayer": "running"})
    with (
        three.before_commit("UPDATE ON reactor_runners", "PERFORM pg_advisory_xact_lock(1)"),
        three.postgres.psycopg.connect(three.postgres.url(three.database)) as blocker,
    ):
        blocker.execute("SELECT pg_advisory_xact_lock(1)")
        b.client.cmd_async("leaver", "event.send", ["react"])
        wait_until(lambda: three.query("SELECT 1 FROM pg_locks WHERE objid = 1 AND NOT granted"))
        a.master.process.send_signal(signal.SIGSTOP)  # as it commits the turn of a reaction's runner
    began = time.monotonic()
    (a.folder / "go").touch()

    def fetch():
        return leaver.call("--out=json", "cp.get_file_str", "salt://asked.txt").json, time.monotonic() - began

    with ThreadPoolExecutor() as pool:
        yield SimpleNamespace(fetch=pool.submit(fetch), running=running)
        tidy(three)


class TestWhileTheLeaderIsSilent:
    """These share one pause, since a minion takes 25 s to notice it. They come first, while the first master leads."""

    def test_a_master_that_is_cut_off_lets_its_minions_go_and_admits_no_revoked_key(self, three, silence):
        _, b, c = three.sites
        revoked, mover = c.start("revoked").minions["revoked"], c.start("mover", **listing(c, b)).minions["mover"]
        c.start("on-c")
        b.wait_online("revoked", "mover")
        three.way.is_open.clear()
        try:
            b.key("-r", "revoked", "--include-accepted", "-y", check=0)
            late = b.add_minion("late", **listing(c, b)).start()
            late.wait_for_log(f"port {c.port}: it is slow to admit")
            b.wait_online("late")
            wait_at(mover, b)
            revoked.wait_for_log("No link")
            assert "nothing was run" in c.trona("mover", "test.ping", check=69).stderr
        finally:
            three.way.is_open.set()
        revoked.wait_for_log("rejected this minion's key")
        assert revoked.log.count("Connected") == 1
        wait_until(lambda: c.trona("-L", "mover,on-c", "test.ping").returncode == 0)
        c.key("-d", "mover", "-y", check=0)

    def test_its_minions_move_or_go_offline_and_it_starts_no_stale_runner(self, three, silence):
        a, b, _ = three.sites
        fetched, seconds = silence.fetch.result()
        assert fetched == {"local": "from the next master"} and seconds < 35
        assert "it has gone silent" in b.minions["leaver"].log
        assert b.online() & {"leaver", "stayer"} == {"leaver"}
        assert "offline" in b.client.cmd("stayer", "test.ping")["stayer"]
        [runner] = b.runner("jobs.list_jobs", "user=Reactor", "outcome=unknown")
        a.master.process.send_signal(signal.SIGCONT)
        assert b.wait_for_result(silence.running.jid, "stayer")["outcome"] == "ok"
        three.wait_online("leaver", "stayer")
        assert a.client.cmd("leaver", "test.ping") == {"leaver": True}
        wait_until(lambda: b.client.lookup(runner).results[".master"]["outcome"] != "unknown")
        assert b.client.lookup(runner).results[".master"]["outcome"] == "unreachable"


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
