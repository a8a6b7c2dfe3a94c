"""The event log: its tags, its followers, and what a minion may add."""

import contextlib
import itertools
import json
import signal

import psutil
import pytest
from fleet import Fleet, wait_until
from trona.common.limits import MIB

pytestmark = pytest.mark.xdist_group("events")

MODULE = """
def many(tag, count, size=0):
    for index in range(count):
        __salt__["event.send"](tag, {"index": index, "padding": "x" * size})

def awkward(kind):
    deep = []
    for _ in range(200):
        deep = [deep]
    data = {"wide": [0] * 300_000, "keyed": {(1, 2): 3}, "large": "x" * 2**20, "deep": deep}
    return __salt__["event.send"]("myco/awkward", data[kind])
"""


def start(fleet):
    (fleet.folder / "emit.py").write_text(MODULE)
    return fleet.start("web1", module_dirs=[str(fleet.folder)], grains={"role": "web"})


@pytest.fixture(scope="module")
def running(each_store, tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("fleet"))) as fleet:
        yield start(fleet)


def logged(fleet, tag="*"):
    return list(fleet.client.events(tag, 0, follow=False))


def emit(fleet, *arguments):
    assert fleet.client.cmd("web1", "emit.many", arguments) == {"web1": None}


def test_a_minions_life_is_logged_under_salts_tags(fleet):
    fleet.master.configure(auto_accept=False)
    fleet.master.start()
    minion = fleet.add_minion("web1").start()
    wait_until(lambda: logged(fleet))
    fleet.key("-y", "-a", "web1", check=0)
    fleet.wait_online("web1")
    [result] = fleet.client.cmd_iter("web*", "test.echo", ["hi"])
    minion.stop()
    wait_until(lambda: len(logged(fleet)) >= 7)

    expected = [
        ("salt/auth", {"id": "web1", "act": "pend", "result": False}),
        ("salt/key", {"id": "web1", "act": "accept", "user": result["user"]}),
        ("salt/minion/web1/start", {"id": "web1"}),
        ("salt/presence/change", {"new": ["web1"], "lost": []}),
        (f"salt/job/{result['jid']}/new", {"fun": "test.echo", "arg": ["hi"], "tgt": "web*", "minions": ["web1"]}),
        (f"salt/job/{result['jid']}/ret/web1", result),
        ("salt/presence/change", {"new": [], "lost": ["web1"]}),
    ]
    for number, (event, (tag, data)) in enumerate(zip(logged(fleet), expected, strict=True), 1):
        assert (event["number"], event["tag"]) == (number, tag)
        assert data.items() <= event["data"].items()
        assert event["data"]["_stamp"].startswith("20")
    jid = fleet.client.cmd_async("web1", "test.ping")
    assert logged(fleet, f"salt/job/{jid}/ret/web1")[0]["data"]["outcome"] == "unreachable"


def test_an_event_is_stamped_with_the_senders_real_id(running):
    words = ["{id: db1, _stamp: never}", "context=shop", "with_grains=role", "with_env=SHELL"]
    running.minions["web1"].call("event.send", "myco/stamped", *words, check=0)
    [event] = logged(running, "myco/stamped")
    assert (event["data"]["id"], event["data"]["_stamp"][:2]) == ("web1", "20")
    added = {"context": "shop", "grains": {"role": "web"}, "environ": {"SHELL": "/bin/sh"}}
    assert event["data"]["data"] == {"id": "db1", "_stamp": "never", **added}


def test_the_masters_tags_and_malformed_ones_are_refused(running):
    masters = ["salt/auth", "salt/key", "salt/job/1/ret/web1", "salt/minion/web1/start", "salt/presence/change"]
    for tags, fault in (([*masters, "1" * 20], "the master's own"), (["", "a\nb", "\udcff", "x" * 1001], "printable")):
        for tag in tags:
            [result] = running.client.cmd_iter("web1", "event.send", [tag, "forged"])
            assert (result["outcome"], fault in result["return"]) == ("failed", True)
    assert not [event for event in logged(running) if event["data"].get("data") == "forged"]
    assert running.client.cmd("web1", "event.fire_master", [{}, "salt/jobless"]) == {"web1": True}


def test_data_past_a_limit_is_refused_and_the_minion_stays_connected(running):
    starts = logged(running, "salt/minion/*")
    for kind, fault in {"wide": "100,000 items", "keyed": "cannot be sent", "large": "1 MiB", "deep": "nested"}.items():
        assert fault in running.client.cmd("web1", "emit.awkward", [kind])["web1"]
    assert logged(running, "salt/minion/*") == starts


def test_a_minion_past_its_rate_is_refused_until_it_slows_down(running):
    running.master.reload(max_event_rate=0.5)
    try:
        assert "max_event_rate" in running.client.cmd("web1", "emit.many", ["myco/flood", 100])["web1"]
        assert 5 <= len(logged(running, "myco/flood")) < 20
        wait_until(lambda: running.client.cmd("web1", "event.send", ["myco/calm"]) == {"web1": True})
    finally:
        running.master.reload(max_event_rate=500)


def test_state_event_filters_counts_and_resumes(running):
    emit(running, "myco/counted", 3)
    first, *rest = logged(running, "myco/counted")

    def state_event(*words, check=0):
        return running.command("trona-run", "state.event", "myco/count*", *words, check=check)

    tag, data = state_event("count=1", "after=0").stdout.split("\t")
    assert (tag, json.loads(data)) == ("myco/counted", first["data"] | {"_number": first["number"]})
    assert json.loads(state_event("1", "after=0", "pretty=True").stdout.split("\t")[1]) == json.loads(data)
    lines = state_event(f"after={first['number']}", "follow=False", "--out=json").stdout.splitlines()
    assert list(map(json.loads, lines)) == rest
    assert state_event("follow=False").stdout == state_event("1", "after=0", "quiet=True").stdout == ""
    assert "There is no event 999999" in state_event("after=999999", check=64).stderr
    assert "There is no event -1" in state_event("after=-1", check=64).stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_followers_miss_and_repeat_nothing_over_a_restart_of_the_master(running, how):
    tag = f"myco/{how.name}"
    stream = running.client.events(tag)
    with running.spawn("trona-run", "state.event", tag, "100", "after=0", "--out=jsonl") as command:
        emit(running, tag, 1)
        lines = [command.stdout.readline()]
        jid = running.client.cmd_async("web1", "emit.many", [tag, 99])
        seen = list(itertools.islice(stream, 10))
        running.master.restart(how)
        seen += itertools.islice(stream, 90)
        lines += command.stdout
    assert [event["data"]["data"]["index"] for event in seen] == [0, *range(99)]
    assert (command.returncode, list(map(json.loads, lines))) == (0, seen)
    assert running.wait_for_result(jid, "web1")["success"]
    assert logged(running, tag) == seen


def test_readers_that_stop_reading_cost_little_memory_and_lose_nothing(running):
    master = psutil.Process(running.master.process.pid)
    emit(running, "myco/bulk", 300, 50_000)
    whole = logged(running, "myco/bulk")
    before, descriptors = master.memory_info().rss, master.num_fds()
    stalled = [running.client.events("myco/bulk", 0) for _ in range(50)]
    emit(running, "myco/bulk", 100, 50_000)
    assert master.memory_info().rss - before < 30 * MIB  # 1,000 MB are waiting for them
    assert list(itertools.islice(stalled[0], 300)) == whole
    for stream in stalled:
        stream.close()
    wait_until(lambda: master.num_fds() < descriptors + 10)


def test_a_reader_is_told_when_retention_has_passed_it(fleet, web):
    web.status = 503
    fleet.master.configure(event_return="webhook", event_return_queue=2, **{"webhook.url": web.url})
    stalled = start(fleet).client.events("myco/*")
    emit(fleet, "myco/bulk", 40, 50_000)
    fleet.master.reload(keep_jobs_seconds=0.1)
    wait_until(lambda: not logged(fleet))
    fleet.master.reload(keep_jobs_seconds=0)
    emit(fleet, "myco/last", 1)
    assert not stalled.has_gap
    assert len(list(itertools.takewhile(lambda event: event["tag"] != "myco/last", stalled))) < 40
    assert stalled.has_gap
    assert "are gone" in fleet.command("trona-run", "state.event", "after=1", "follow=False", check=0).stderr
    web.status = 200
    fleet.master.stop()
    assert fleet.master.log.count("left the history before the returner webhook took them") == 1
