"""What must happen once however many masters there are, and go on when the leader is lost."""

import contextlib
import os
import signal
import time
from collections import Counter

import pytest
from cluster import Cluster
from fleet import wait_until, write_tree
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
    import contextlib, os, time

    def event_return(events):
        with contextlib.suppress(FileNotFoundError):
            os.rename("{home}/hold", "{home}/held")
            while os.path.exists("{home}/held"):
                time.sleep(0.02)
        with open("{home}/shipped", "a") as file:
            file.writelines(event["tag"] + "\\n" for event in events)
"""
DISK_FULL = "RAISE disk_full"


def lines(path):
    return path.read_text().split() if path.exists() else []


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("duties")


@pytest.fixture(scope="module")
def pair(home, postgres):
    reaction = f"note: {{runner.mark.note: [{{path: {home}/reacted}}, {{text: '{{{{ tag }}}}'}}]}}"
    returner = RETURNER.format(home=home)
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
    with contextlib.closing(Cluster(home, postgres, **settings)) as cluster:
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


def wait_for_shipping(pair):
    [(latest,)] = pair.query("SELECT max(number) FROM events WHERE tag LIKE '%probe/%'")
    wait_until(lambda: pair.query(f"SELECT 1 FROM counters WHERE name = 'shipped to tags' AND value >= {latest or 0}"))


@contextlib.contextmanager
def in_mid_batch(pair, site, home, name):
    """The leader's returner has been given this probe, and goes on only after the block."""
    wait_for_shipping(pair)
    (home / "hold").touch()
    site.client.cmd(f"on-{site.folder.name}", "event.send", [f"probe/{name}"])
    wait_until((home / "held").exists)
    try:
        yield
    finally:
        (home / "held").unlink()


def repeats(path):
    return [tag.partition("probe/")[2] for tag, count in Counter(lines(path)).items() for _ in range(count - 1)]


def test_a_leader_that_misses_a_beat_and_leads_on_repeats_no_batch(pair, home):
    leader, other = roles(pair)
    counts = {text: leader.master.log.count(text) for text in ("no longer leads", "This master leads")}
    with in_mid_batch(pair, other, home, "held"):
        with pair.before_commit("UPDATE ON masters", DISK_FULL):
            leader.master.wait_for_log("no longer leads", counts["no longer leads"] + 1)
        leader.master.wait_for_log("This master leads", counts["This master leads"] + 1)
        other.client.cmd(f"on-{other.folder.name}", "event.send", ["probe/behind"])
        wait_until(lambda: any(tag.endswith("probe/behind") for tag in lines(home / "reacted")))
    probe(other, home, "after")
    assert [tag.partition("probe/")[2] for tag in lines(home / "shipped")][-3:] == ["held", "behind", "after"]
    assert not repeats(home / "shipped")


def test_a_run_on_start_whose_claim_fails_is_still_owed(pair, tmp_path):
    _, other = roles(pair)
    pair.query("CREATE SEQUENCE refusals; GRANT ALL ON refusals TO PUBLIC")
    refuse = f"IF position('owed' IN NEW.job) > 0 THEN PERFORM nextval('refusals'); {DISK_FULL}; END IF"
    with pair.before_commit("INSERT ON schedule_claims", refuse):
        arguments = ["function=mark.note", f"job_args=[{tmp_path}/ran]", "days=1", "run_on_start=True"]
        other.runner("schedule.add", "owed", *arguments)
        wait_until(lambda: pair.query("SELECT 1 FROM refusals WHERE last_value > 2"))
    wait_until(lambda: status(other, "owed")["last_outcome"] == "ok")
    assert lines(tmp_path / "ran") == ["x"] and not pair.query("SELECT 1 FROM schedule_owed")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
def test_every_duty_is_taken_over_and_only_the_open_batch_is_repeated(pair, home, tmp_path, how):
    leader, other = roles(pair)
    wait_until(lambda: lines(home / "boot"))
    names = [f"r{how}-1", f"r{how}-2"]
    gated = f"echo x >> {tmp_path}/ran; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    rollout = other.start(*names).client.publish(f"r{how}-?", "cmd.run", [gated], batch=1)
    wait_until((tmp_path / "ran").exists)
    repeated, deposals = repeats(home / "shipped"), leader.master.log.count("no longer leads")
    with in_mid_batch(pair, other, home, f"held-{how}"):
        leader.master.process.send_signal(how)
        try:
            (tmp_path / "go").touch()
            probe(other, home, f"during-{how}")
            assert [result["outcome"] for result in rollout.results()] == ["ok", "ok"]
            ticks = len(lines(home / "tick"))
            wait_until(lambda: len(lines(home / "tick")) > ticks, 60)
            health = other.command("trona-run", "manage.health", check=1, timeout=15)
            assert f":{leader.port} has been silent" in health.stdout
        finally:
            leader.master.process.send_signal(signal.SIGCONT) if how == signal.SIGSTOP else leader.master.restart(how)
    if how == signal.SIGSTOP:
        leader.master.wait_for_log("no longer leads", deposals + 1)
    pair.wait_online("on-a", "on-b")
    probe(leader, home, f"after-{how}")
    assert pair.leader() is other and lines(tmp_path / "ran") == ["x", "x"]
    assert not repeats(home / "reacted")
    assert repeats(home / "shipped") in (repeated, [*repeated, f"held-{how}"])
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
