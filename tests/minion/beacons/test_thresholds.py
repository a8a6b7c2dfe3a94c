"""Noise around a threshold, and the service beacon on a real systemd."""

import json
import threading
import time

import psutil
import pytest
from container import FIRST_RUN_SECONDS
from fleet import BIN, wait_until
from trona.minion.beacons.settings import parse
from trona.minion.beacons.thresholds import _usage, diskusage
from trona.minion.config import MinionConfig


def states(memory, *percents):
    return [event["state"] for percent in percents for event in _usage(memory, "/", percent, 90, {})]


def test_noise_is_one_crossing():
    assert states({}, 50, 90, 89.9, 90.1, 88.5, 91, 87, 89.9) == ["crossed", "cleared"]


def test_a_value_that_stays_just_under_clears_in_the_end(monkeypatch):
    memory, later = {}, time.time() + 120
    assert states(memory, 91, 89.9) == ["crossed"]
    monkeypatch.setattr(time, "time", lambda: later)
    assert states(memory, 89.9) == ["cleared"]


def test_a_mount_that_hangs_holds_up_no_others_alarm(monkeypatch):
    back, usage = threading.Event(), psutil.disk_usage
    monkeypatch.setattr(psutil, "disk_usage", lambda mount: (mount == "/" or back.wait(30)) and usage(mount))
    events = diskusage(parse("diskusage", [{"/proc": 0}, {"/": 0}], MinionConfig()).options, {}, None)
    assert next(events)["mount"] == "/"
    back.set()
    assert [event["mount"] for event in events] == ["/proc"]


def test_a_key_that_comes_twice_loses_nothing():
    twice = [{"services": {"a": {}}}, {"services": {"b": {}}}]
    assert list(parse("service", twice, MinionConfig()).options) == ["a", "b"]


@pytest.mark.xdist_group("machine")
@pytest.mark.timeout(FIRST_RUN_SECONDS)
def test_a_service_is_reported_when_it_stops_and_when_it_is_back(machine):
    services = {"beacon-watched": {"uncleanshutdown": "/etc/passwd"}, "beacon-patient": {"delay": 600}}
    beacons = {"service": [{"services": services}, {"interval": 0.1}]}
    configs = {"master": {"interface": "127.0.0.1", "auto_accept": True}}
    configs["minion"] = {"master": "127.0.0.1", "id": "m", "beacons": beacons}
    machine.write("/etc/systemd/system/beacon-watched.service", "[Service]\nExecStart=sleep infinity\n")
    machine.run("systemctl start beacon-watched")
    python = "env PYTHONPYCACHEPREFIX=/var/cache/python"
    for role, config in configs.items():
        machine.write(f"/srv/beacons/{role}", json.dumps(config | {"root_dir": "/srv/beacons"}))
        machine.run(f"systemd-run --unit beacon-{role} {python} {BIN}/trona-{role} -c /srv/beacons")

    def events(count):
        script = """from trona.master.client import Client; import json
print(json.dumps(list(Client("/srv/beacons").events("salt/beacon/*", 0, follow=False))))"""
        found = json.loads(machine.run(f"{python} {BIN}/python -", input=script, check=None).stdout or "[]")
        return found if len(found) >= count else None

    try:
        for count, action in enumerate(("stop", "start"), 1):
            wait_until(lambda count=count: events(count), 60)
            machine.run(f"systemctl {action} beacon-watched")
        seen = wait_until(lambda: events(3))
    finally:
        machine.run("systemctl stop beacon-minion beacon-master beacon-watched")
    assert {event["tag"] for event in seen} == {"salt/beacon/m/service/beacon-watched"}
    assert [(event["data"]["state"], event["data"]["beacon-watched"]) for event in seen] == [
        ("cleared", {"running": True}),
        ("crossed", {"running": False, "uncleanshutdown": True}),
        ("cleared", {"running": True}),
    ]
