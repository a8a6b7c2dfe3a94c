"""Beacons on a real minion, as the master's log shows them."""

import contextlib
import os
import signal
import subprocess

import psutil
import pytest
from fleet import Fleet, run, wait_until, write_tree
from peers import FakeMinion
from trona.common.codec import pack
from trona.common.errors import UsageError

pytestmark = pytest.mark.xdist_group("beacons")


class Site:
    def __init__(self, fleet):
        self.fleet, self.minion = fleet, fleet.minions["m"]

    def call(self, function, *args, **kwargs):
        return self.fleet.client.cmd("m", function, args, kwargs)["m"]

    def add(self, name, module, **settings):
        answer = self.call("beacons.add", name, [{"beacon_module": module}, {"interval": 0.05}, settings])
        assert answer["result"], answer

    def events(self, name):
        return list(self.fleet.client.events(f"salt/beacon/m/{name}/*", after=0, follow=False))

    def wait_for(self, name, count):
        wait_until(lambda: len(self.events(name)) >= count, what=f"{count} events of {name}")
        return [event["data"] for event in self.events(name)]

    def status(self, name):
        return self.call("beacons.status").get(name, {})

    def troubles(self):
        return self.fleet.command("trona-run", "manage.health").stdout


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("beacons"))) as fleet:
        yield Site(fleet.start("m"))


@pytest.fixture
def site(running):
    yield running
    for name in running.call("beacons.status"):
        running.call("beacons.delete", name)


def test_an_edit_is_an_event_in_salts_shape(site, tmp_path):
    (path := tmp_path / "conf").touch()
    site.add("shape", "inotify", files={str(path): {}})
    path.write_text("new")
    data = site.wait_for("shape", 1)[0]
    assert data == {"id": "m", "path": str(path), "change": "IN_MODIFY", "_stamp": data["_stamp"]}
    assert site.events("shape")[0]["tag"] == f"salt/beacon/m/shape/{path}"


def test_a_state_runs_changes_are_dropped_and_the_next_edit_is_seen_however_late_they_are_read(site, tmp_path):
    path = tmp_path / "conf"
    site.add("runs", "inotify", files={str(path): {"mask": ["modify", "delete"]}}, disable_during_state_run=True)
    os.kill(pid := site.status("runs")["pid"], signal.SIGSTOP)
    site.call("state.single", "file.managed", str(path), contents="managed")
    path.unlink()
    site.call("state.single", "file.managed", str(path), contents="managed", concurrent=True)
    site.call("state.single", "cmd.run", f"echo more >> {path}; kill -9 ${{TRONA_JOB%.*}}")
    path.write_text("by hand")
    os.kill(pid, signal.SIGCONT)
    assert [data["change"] for data in site.wait_for("runs", 2)] == ["IN_DELETE", "IN_MODIFY"]


def test_the_master_takes_the_id_from_the_session(site):
    with FakeMinion(site.fleet.port, "other").join() as other:
        for _ in range(2):
            other.call("BeaconEvent", name="said", tag="x", data=pack({"id": "m"}), token="same", dropped=3)
        with pytest.raises(UsageError, match="must be a map"):
            other.call("BeaconEvent", name="said", tag="x", data=pack(["m"]), token="list")
    [event] = site.fleet.client.events("salt/beacon/*/said/*", after=0, follow=False)
    assert (event["tag"], event["data"]["id"], event["data"]["dropped"]) == ("salt/beacon/other/said/x", "other", 3)


def test_a_dry_run_disables_nothing(site, tmp_path):
    site.add("dry", "inotify", files={str(tmp_path): {"mask": "create"}}, disable_during_state_run=True)
    site.call("state.single", "cmd.run", "true", onlyif=f"touch {tmp_path}/made", test=True)
    assert site.wait_for("dry", 1)[0]["path"] == f"{tmp_path}/made"


@contextlib.contextmanager
def process_named(name, folder):
    os.symlink("/bin/sleep", program := folder / name)
    with subprocess.Popen([program, "600"]) as process:
        try:
            yield
        finally:
            process.kill()
            program.unlink()


def test_a_process_is_reported_once_when_it_comes_and_once_when_it_goes(site, tmp_path):
    site.add("procs", "ps", processes={"trona-t-once": "running"})
    with process_named("trona-t-once", tmp_path):
        site.wait_for("procs", 1)
    seen = [(data["trona-t-once"], data["state"]) for data in site.wait_for("procs", 2)]
    assert seen == [("Running", "crossed"), ("Stopped", "cleared")]


@pytest.mark.parametrize(
    ("module", "key", "low", "high"),
    [
        ("memusage", "memusage", {"percent": "0%"}, {"percent": 100}),
        ("diskusage", "mount", {"/": "0%"}, {"/": "100%"}),
        ("load", "15m", {"averages": {"1m": [9000, 9001]}}, {"averages": {"1m": [0, 9001]}}),
    ],
)
def test_a_threshold_crosses_and_clears(site, module, key, low, high):
    site.add(module, module, **low)
    site.call("beacons.modify", module, [high])
    crossed, cleared = site.wait_for(module, 2)
    assert (crossed["state"], cleared["state"], key in crossed) == ("crossed", "cleared", True)


def test_no_process_waits_through_a_long_interval(site):
    site.add("slow", "memusage", percent=0, interval=600)
    site.wait_for("slow", 1)
    wait_until(lambda: site.status("slow") == {"state": "running", "waiting": 0})


OWN = """
    import os, re, subprocess
    import salt.utils.beacons

    def validate(config):
        return "folder" in salt.utils.beacons.list_to_dict(config), "It needs a folder."

    def beacon(config):
        folder = salt.utils.beacons.list_to_dict(config)["folder"]
        names = set(os.listdir(folder))
        new, __context__["names"] = names - __context__.get("names", set()), names
        if "hang" in names:
            subprocess.Popen(["sleep", "601"])
            re.match("(a*)*b", "a" * 99)
        if "crash" in names:
            os.kill(os.getpid(), 9)
        if "raise" in names:
            raise ValueError(__pillar__["db_password"])
        return [{"tag": name, "id": "other", "said": __salt__["test.echo"](name)} for name in new]

    def close(config):
        open(salt.utils.beacons.list_to_dict(config)["folder"] + ".closed", "w").close()
"""


@pytest.fixture
def own(site, tmp_path):
    """A folder for the user's beacon `own`, which reports each new name in it."""
    write_tree(site.fleet.files, {"_beacons/own.py": OWN})
    write_tree(site.fleet.pillar, {"top.sls": "base: {'*': [p]}", "p.sls": "db_password: hunter22"})
    site.call("saltutil.sync_beacons")
    site.call("saltutil.refresh_pillar")
    (folder := tmp_path / "own").mkdir()
    return folder


def test_a_users_beacon_cannot_forge_its_id_or_tell_a_secret(site, own):
    assert "own" in site.call("beacons.list_available")
    assert "It needs a folder." in site.call("beacons.add", "own", [{"interval": 1}])
    site.add("mine", "own", folder=str(own))
    (own / "a\nhunter22").touch()
    [data] = site.wait_for("mine", 1)
    assert (data["id"], data["said"]) == ("m", "a\n**********")
    assert site.events("mine")[0]["tag"] == "salt/beacon/m/mine/a?**********"
    assert "master's own" in site.call("event.send", "salt/beacon/m/mine/x")
    site.call("beacons.delete", "mine")
    wait_until(own.with_suffix(".closed").exists)


def test_a_users_beacon_drops_what_a_state_run_made(site, own):
    site.add("quiet", "own", folder=str(own), disable_during_state_run=True)
    site.call("state.single", "cmd.run", f"touch {own}/state")

    def touch_and_look():
        (own / f"hand{len(os.listdir(own))}").touch()
        return site.events("quiet")

    assert all(event["data"]["said"].startswith("hand") for event in wait_until(touch_and_look))


def test_syncing_restarts_a_users_beacon_with_the_new_code(site, own):
    site.add("synced", "own", folder=str(own))
    write_tree(site.fleet.files, {"_beacons/own.py": "def beacon(config): return [{'version': 2}]"})
    assert site.call("saltutil.sync_beacons") == ["beacons.own"]
    assert site.wait_for("synced", 1)[0]["version"] == 2


def test_beacons_that_hang_crash_or_raise_are_reported_and_retried_and_disturb_nothing(site, own):
    faults = {"hang": "no answer in 2 s", "crash": "killed by signal 9", "raise": "ValueError: **********"}
    for name in (*faults, "sound"):
        (own / name).mkdir()
        site.add(name, "own", folder=str(own / name), beacon_timeout=2 if name == "hang" else 60)
        (own / name / name).touch()
    for name, fault in faults.items():
        wait_until(lambda: fault in site.status(name).get("fault", ""))  # noqa: B023
    site.wait_for("sound", 1)
    wait_until(lambda: "'hang' hangs" in (shown := site.troubles()) and "'crash' is failing" in shown)
    assert "'crash' has failed, and is tried again in 2 s" in site.minion.log
    assert "hunter22" not in site.minion.log
    for name in faults:
        (own / name / name).rename(own / name / "mended")
    for name in faults:
        assert site.wait_for(name, 1)[0]["said"] == "mended"
    assert not [process for process in site.fleet.processes() if process.cmdline() == ["sleep", "601"]]


def test_a_bad_beacon_in_the_pillar_leaves_the_others_running(site, tmp_path):
    good = f"[{{beacon_module: inotify}}, {{files: {{{tmp_path}/passwd: {{mask: [create]}}}}}}]"
    pillar = f"beacons: {{good: {good}, memusage: [{{percent: lots}}], odd: 3}}"
    write_tree(site.fleet.pillar, {"top.sls": "base: {'*': [p]}", "p.sls": pillar})
    site.call("saltutil.refresh_pillar")
    wait_until(lambda: site.status("good")["state"] == "running")
    (tmp_path / "passwd").touch()
    site.wait_for("good", 1)
    assert site.call("beacons.list")["good"][1]["files"][f"{tmp_path}/passwd"] == {"mask": ["create"]}
    assert "'memusage' does not run: percent: 'lots' is not a percentage" in site.minion.log
    assert site.status("odd")["state"] == "invalid"


def test_the_states_converge(site):
    def changes(function, **arguments):
        [report] = site.call("state.single", f"beacon.{function}", "kept", **arguments).values()
        assert report["result"] is not False, report
        return report["changes"].get("kept")

    settings = {"beacon_module": "memusage", "percent": "100%"}
    assert [changes("present", test=test, **settings) for test in (True, False, False)] == ["added", "added", None]
    assert [changes("disabled"), changes("present", interval=5, **settings)] == ["disabled", "modified"]
    assert [changes("enabled"), changes("enabled"), changes("absent"), changes("absent")] == [
        *("enabled", None, "deleted", None)
    ]


def test_a_crossing_in_the_masters_absence_arrives_once_and_edits_last(fleet, tmp_path):
    configured = {"ps": [{"processes": {"trona-t-away": "running"}}, {"interval": 0.05}], "memusage": {"percent": 100}}
    site = Site(fleet.start("m", beacons=configured))
    site.call("beacons.disable_beacon", "memusage")
    site.add("added", "load", averages={"1m": [0, 9000]})
    fleet.master.stop()

    def status():
        return site.minion.call("--out=json", "beacons.status").json["local"]

    with process_named("trona-t-away", tmp_path):
        wait_until(lambda: status()["ps"]["waiting"])
        site.minion.restart(signal.SIGKILL)
        states = {"ps": "running", "memusage": "disabled", "added": "running"}
        wait_until(lambda: {name: shown["state"] for name, shown in status().items()} == states)
        fleet.start()
        site.wait_for("ps", 1)
    assert [data["state"] for data in site.wait_for("ps", 2)] == ["crossed", "cleared"]
    site.call("beacons.disable")
    site.minion.restart()
    assert {shown["state"] for shown in status().values()} == {"disabled"}


def test_the_backlog_is_bounded_and_a_looping_beacon_ends_with_the_daemon(fleet, tmp_path):
    flood = """
        def beacon(config):
            while __context__:
                pass
            __context__["done"] = True
            return [{"n": n} for n in range(1005)]
    """
    write_tree(tmp_path, {"own/flood.py": flood})
    fleet.master.configure(max_event_rate=1000)
    minion = fleet.add_minion("m", beacons={"flood": [{"interval": 0.01}]}, beacons_dirs=[str(tmp_path / "own")])
    minion.start().wait_for_log("Its oldest are dropped")
    worker = psutil.Process(minion.call("--out=json", "beacons.status").json["local"]["flood"]["pid"])
    minion.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    minion.configure(beacons={})
    events = Site(fleet.start("m")).wait_for("flood", 1000)
    assert [data["n"] for data in events] == list(range(5, 1005))


def test_a_minion_without_beacons_imports_none_of_their_code(fleet):
    fleet.env["PYTHONPROFILEIMPORTTIME"] = "1"
    fleet.start("m").client.cmd("m", "saltutil.refresh_pillar")
    assert "trona.minion.lazy_beacons" in (log := fleet.minions["m"].log)
    assert "trona.minion.beacons" not in log


@pytest.mark.parametrize(
    ("beacon", "fault"),
    [
        ("inotify: [{files: {etc: {}}}]", "'etc' is not an absolute path"),
        ("inotify: [{files: {/etc: {mask: [changed]}}}]", "/etc: 'changed' is not supported"),
        ("inotify: [{files: {/etc: {recurze: true}}}]", "Did you mean 'recurse'?"),
        ("inotify: [{files: {/etc: {exclude: [{'(': {regex: true}}]}}}]", "not a regular expression"),
        ("memusage: [{interval: soon}, {percent: 1}]", "expected a number"),
        ("memusage: []", "needs percent"),
        ("diskusage: [{/: 190%}]", "not a percentage"),
        ("load: [{averages: {1m: [2, 1]}}]", "the lower bound comes first"),
        ("ps: running", "expected a list of maps"),
        ("memusge: []", "Did you mean 'memusage'?"),
        ("wtmp: []", "Trona lacks Salt's 'wtmp' beacon"),
    ],
)
def test_a_bad_config_is_named_by_file_and_line(tmp_path, beacon, fault):
    (tmp_path / "minion").write_text(f"master: m\nroot_dir: .\nbeacons:\n  {beacon}\n")
    said = run("trona-minion", "-c", tmp_path, "--check-config", check=78).stderr
    assert f"{tmp_path}/minion:4: beacons:" in said
    assert fault in said
