"""Beacons on a real minion, as the master's log shows them."""

import contextlib
import os
import signal

import pytest
from fleet import Fleet, wait_until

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
