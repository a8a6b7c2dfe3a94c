"""What must happen once however many masters there are, and go on when the leader is lost."""

import contextlib
import os
import signal
import time

import pytest
from cluster import Cluster
from fleet import wait_until, write_tree
from servers import Postgres
from trona.common.jobs.jid import jid_of, next_tick
from trona.common.jobs.model import Job
from trona.common.records import encode

pytestmark = pytest.mark.xdist_group("duties")

RUNNERS = """
    import os, time

    def note(path, text="x", until=None):
        with open(path, "a") as file:
            file.write(f"{text}\\n")
        while until and not os.path.exists(until):
            time.sleep(0.02)
        return True
"""
RETURNER = """
    def event_return(events):
        with open({path!r}, "a") as file:
            file.writelines(event["tag"] + "\\n" for event in events)
"""


def lines(path):
    return path.read_text().split() if path.exists() else []


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("duties")


@pytest.fixture(scope="module")
def pair(home):
    reaction = f"note: {{runner.mark.note: [{{path: {home}/reacted}}, {{text: '{{{{ tag }}}}'}}]}}"
    returner = RETURNER.format(path=f"{home}/shipped")
    slow = f"note: {{runner.mark.note: [{{path: {home}/slow}}, {{until: {home}/go}}]}}"
    write_tree(home, {"slow.sls": slow})
    write_tree(home, {"runners/mark.py": RUNNERS, "returners/tags.py": returner, "note.sls": reaction})
    settings = {
        "timeout": 30,
        "runner_dirs": [f"{home}/runners"],
        "returner_dirs": [f"{home}/returners"],
        "event_return": "tags",
        "event_return_whitelist": ["*probe/*"],
        "reactor": [{"*probe/*": f"{home}/note.sls"}, {"*slow": f"{home}/slow.sls"}],
        "schedule": {
            "boot": {"function": "mark.note", "args": [f"{home}/boot"], "days": 1, "run_on_start": True},
            "tick": {"function": "mark.note", "args": [f"{home}/tick"], "seconds": 2, "maxrunning": 9},
        },
    }
    with (
        contextlib.closing(Postgres()) as postgres,
        contextlib.closing(Cluster(home, postgres.start(), **settings)) as cluster,
    ):
        for site in cluster.start().sites:
            site.start(f"on-{site.folder.name}")
        cluster.wait_online("on-a", "on-b")
        yield cluster


def roles(pair):
    leader = pair.leader()
    return leader, next(site for site in pair.sites if site is not leader)


def status(site, name):
    return site.client.master.call("schedule")["entries"][name]["status"]


def probe(site, home, name):
    site.client.cmd(f"on-{site.folder.name}", "event.send", [f"probe/{name}"])
    for file in ("reacted", "shipped"):
        wait_until(lambda file=file: any(tag.endswith(f"probe/{name}") for tag in lines(home / file)), what=file)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
def test_schedule_reactions_and_shipping_are_taken_over_and_not_repeated(pair, home, how):
    leader, other = roles(pair)
    probe(other, home, f"before-{how}")
    wait_until(lambda: lines(home / "boot"))
    [(latest,)] = pair.query("SELECT max(number) FROM events WHERE tag LIKE '%probe/%'")
    wait_until(lambda: pair.query(f"SELECT 1 FROM counters WHERE name = 'shipped to tags' AND value >= {latest}"))
    leader.master.process.send_signal(how)
    try:
        probe(other, home, f"during-{how}")
        ticks = len(lines(home / "tick"))
        wait_until(lambda: len(lines(home / "tick")) > ticks, 60)
        assert f":{leader.port} has been silent" in other.command("trona-run", "manage.health", check=1).stdout
    finally:
        leader.master.process.send_signal(signal.SIGCONT) if how == signal.SIGSTOP else leader.master.restart(how)
    pair.wait_online("on-a", "on-b")
    probe(leader, home, f"after-{how}")
    assert pair.leader() is other
    for file in ("reacted", "shipped"):
        assert len(lines(home / file)) == len(set(lines(home / file)))
    assert lines(home / "boot") == ["x"]
    ticks, tally = len(lines(home / "tick")), status(other, "tick")
    due_times = (time.time() - (home / "note.sls").stat().st_mtime) / 2 + 1
    assert ticks <= tally["runs"] <= due_times - tally["skips"]


def test_runners_that_outlive_their_leader_count_for_maxrunning_and_are_not_repeated(pair, home, tmp_path):
    leader, other = roles(pair)
    arguments = f"job_args=[{tmp_path}/ran, x, {tmp_path}/go]"
    other.runner("schedule.add", "slow", "function=mark.note", arguments, "seconds=1")
    wait_until(lambda: lines(tmp_path / "ran"))
    assert "maxrunning is 1" in other.command("trona-run", "schedule.run_job", "slow").stdout
    other.client.cmd("on-a", "event.send", ["slow"])
    wait_until(lambda: lines(home / "slow"))
    leader.master.kill()
    wait_until(lambda: pair.leader() is other)
    skips = status(other, "slow")["skips"]
    wait_until(lambda: status(other, "slow")["skips"] > skips)
    leader.master.start()
    leader.runner("schedule.disable_job", "slow")
    assert not status(other, "slow")["enabled"]
    wait_until(lambda: other.runner("jobs.list_jobs", "user=Reactor", "outcome=unknown"))
    (tmp_path / "go").touch()
    (home / "go").touch()
    wait_until(lambda: status(other, "slow")["last_outcome"] == "ok")
    assert lines(tmp_path / "ran") == lines(home / "slow") == ["x"]


def test_a_claimed_run_whose_master_has_gone_is_reported(pair):
    job = encode(Job(jid=(jid := jid_of(next_tick(0, local=True))), fun="mark.note", schedule="boot", local=True))
    pair.query(f"INSERT INTO schedule_claims VALUES ('{jid}', 'gone', '\\x{job.hex()}') RETURNING 1")
    wait_until(lambda: not pair.query(f"SELECT 1 FROM schedule_claims WHERE jid = '{jid}'"))
    assert pair.sites[0].client.lookup(jid).results[".master"]["outcome"] == "unknown"


def test_a_queued_copy_outlives_the_master_that_took_it(pair, tmp_path):
    a, b = pair.sites
    (tmp_path / "source").write_bytes(content := os.urandom(2_500_000))
    b.minions["on-b"].stop()
    a.wait_offline("on-b")
    a.command("trona-cp", "--queue=5m", "--async", "on-b", tmp_path / "source", tmp_path / "copy", check=0)
    a.master.kill()
    b.start("on-b")
    wait_until((tmp_path / "copy").exists)
    assert (tmp_path / "copy").read_bytes() == content
    a.master.start()
    pair.query("UPDATE uploads SET expires = 0 RETURNING 1")
    wait_until(lambda: not pair.query("SELECT 1 FROM uploads"), what="the new leader's clean-up")
