"""Searching the history, and dropping its oldest part."""

import fnmatch
import random
import time

import pytest
from fleet import wait_until
from hypothesis import given, settings
from hypothesis import strategies as st
from trona.common.codec import pack
from trona.common.jobs.jid import jid_of
from trona.common.jobs.model import Job, Result
from trona.master.requests import ListJobs
from trona.master.store import events, history, jobs, retention, search, tally, targets

MINIONS = ["web1", "web2", "db1", "it's"]
DAY = 86400


def publish(db, outcomes, value="", **fields):
    """`outcomes` is by minion. None leaves that one running."""
    draft = Job(**{"jid": jid_of(0), "fun": "test.ping"} | fields)
    job = jobs.publish(db, draft, str(random.random()), jobs.Plan(list(outcomes), [], {}, time.time()), sealed=None)
    for minion, outcome in outcomes.items():
        targets.taken(db, job.id, minion)
        if outcome:
            targets.finished(db, job.id, minion, Result(jid=job.job.jid, outcome=outcome, value=pack(value)))
    return job


def record(db, minion, tick, outcome="ok", **fields):
    job = Job(**{"jid": jid_of(tick | 1), "fun": "test.ping", "tgt": minion, "local": True} | fields)
    jobs.record_local(db, minion, job, Result(jid=job.jid, outcome=outcome, value=pack(minion)), oldest=0)
    return job


def names(db, **query):
    return [found["name"] for found in search.search(db, ListJobs(**query))]


def paged(db, **query):
    found = []
    while page := names(db, **query, before=found[-1] if found else None):
        found += page
    return found


@pytest.fixture(scope="module")
def mixed(new_engine):
    """A store, and its jobs from the newest down, each with its outcomes by minion."""
    chance, kept = random.Random(1), []
    with new_engine() as engine, engine.writing() as db:
        for _ in range(150):
            fields = {"fun": chance.choice(["cmd.run", "cmd.shell", "test.ping"]), "user": chance.choice(["al", "bo"])}
            outcomes = {minion: chance.choice(["ok", "failed", "skipped"]) for minion in chance.sample(MINIONS, 2)}
            if chance.random() < 0.5:
                outcomes |= {chance.choice(MINIONS): None}
                job = publish(db, outcomes, tgt=chance.choice(["*", "web[12]", "db1"]), **fields).job
            else:
                minion, outcome = outcomes.popitem()
                tick, outcomes = time.time_ns() // 1000 - 2, {minion: outcome}
                job = record(db, minion, tick, outcome, schedule=chance.choice([None, "tidy"]), **fields)
            kept.insert(0, (job, outcomes))
        yield db, kept


def some(*values):
    return st.lists(st.sampled_from(values), max_size=2)


@settings(max_examples=120)
@given(
    st.fixed_dictionaries(
        {"limit": st.sampled_from([3, 20, 1000])},
        optional={
            "function": some("cmd.*", "test.ping", "*l", "none"),
            "target": some("web[12]", "*", "d?1"),
            "user": some("al", "[!a]*"),
            "schedule": some("tidy", "*"),
            "minion": some("web*", "*1", "it's", "*", "x*"),
            "outcome": some("ok", "failed", "skipped", "cancelled"),
        },
    ),
    st.fixed_dictionaries(
        {name: st.sampled_from([0, 10**4]) for name in ("_RECENT_JOBS", "_FEW_TARGETS", "_FEW_MINIONS", "_FEW_VALUES")}
    ),
)
def test_every_way_of_searching_pages_through_the_jobs_that_pass(mixed, query, thresholds):
    def passes(key, text):
        globs = query.get(key)
        return not globs or (text and any(text == glob or fnmatch.fnmatchcase(text, glob) for glob in globs))

    db, kept = mixed
    expected = [
        job.jid
        for job, outcomes in kept
        if all(map(passes, ("function", "target", "user", "schedule"), (job.fun, job.tgt, job.user, job.schedule)))
        and any(passes("minion", minion) and passes("outcome", outcome) for minion, outcome in outcomes.items())
    ]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in thresholds.items():
            patch.setattr(search, name, value)
        assert paged(db, **query) == expected


def test_jobs_that_share_a_jid_are_each_listed_and_found(db):
    tick = int(time.time() - 60) * 10**6
    expected = {f"{record(db, f'm{number}', tick + number % 5 * 2).jid}@m{number}" for number in range(300)}
    found = paged(db, limit=7)
    assert (len(found), set(found)) == (300, expected)
    jid, _, minion = found[0].partition("@")
    assert [header["targets"] for _, header in history.headers(db, found[0])] == [{minion: "done"}]
    assert len(history.headers(db, jid)) == 60


def drop_all_due(db, monkeypatch, *, days_later, keep_seconds=0, keep_bytes=0):
    """Gives the number of steps."""
    later, steps = time.time() + days_later * DAY, 0
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        while retention.drop_some(db, keep_seconds, keep_bytes):
            steps += 1
    return steps


@pytest.mark.parametrize("limit", [{"keep_seconds": DAY}, {"keep_bytes": 1}])
def test_retention_spares_queued_and_running_jobs_and_works_in_steps(db, monkeypatch, limit):
    running = publish(db, {"web1": "ok", "web2": None})
    queued = jobs.publish(db, running.job, "queued", jobs.Plan([], ["db1"], {}, time.time() + 9 * DAY), sealed=None)
    for number in range(1200):
        record(db, "web1", time.time_ns() // 1000 - 10**6, schedule=f"entry{number % 9}")
        events.append(db, "myco/news", {})
    assert drop_all_due(db, monkeypatch, days_later=0, **limit) == 0
    assert drop_all_due(db, monkeypatch, days_later=2, **limit) >= 4
    assert names(db) == [queued.job.jid, running.job.jid]
    assert len(history.results_after(db, running.id, 0)[0]) == 1
    assert [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("kinds", "events")] == [1, 3]


def test_a_silent_minions_job_goes_by_age_and_not_by_size(db, monkeypatch):
    job = publish(db, {"web1": None})
    targets.name_outcome(db, job.id, "web1", "unknown", "contact was lost", final=False)
    drop_all_due(db, monkeypatch, days_later=2, keep_seconds=3 * DAY, keep_bytes=1)
    assert names(db) == [job.job.jid]
    drop_all_due(db, monkeypatch, days_later=4, keep_seconds=3 * DAY)
    assert names(db) == []


def test_retention_by_size_drops_the_oldest_and_shrinks_the_file(db, monkeypatch, each_store):
    jids = [publish(db, {"web1": "ok"}, value="x" * 100_000).job.jid for _ in range(100)]
    drop_all_due(db, monkeypatch, days_later=1, keep_bytes=3_000_000)
    kept = names(db)
    assert 25 <= len(kept) < 30 and kept == jids[::-1][: len(kept)]
    if each_store == "sqlite":
        assert (
            db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0] < 4.1e6
        )
    else:
        assert tally.total(db) == db.execute(f"SELECT sum({tally.WEIGHT}) FROM events").fetchone()[0]
    assert drop_all_due(db, monkeypatch, days_later=1, keep_bytes=3_000_000) == 0


def test_results_and_events_come_in_pages_of_bounded_size(db):
    job = publish(db, {f"m{number}": "ok" for number in range(12)}, value="x" * 2**20)
    first, has_more = history.results_after(db, job.id, 0)
    assert (len(first), has_more) == (4, True)
    assert [row[1] for row in history.results_after(db, job.id, first[-1][0])[0]] == ["m4", "m5", "m6", "m7"]
    page = events.page_after(db, 0, events.Filter(["*/ret/*"]), 100, 2 * 2**20)
    assert ([event[4] for event in page.events], list(page.jobs), page.has_more) == (["m0", "m1"], [job.id], True)
    assert events.page_after(db, page.scanned_to, events.Filter(), 1, 2**30).events[0][4] == "m2"


def test_a_page_of_corrected_unknowns_does_not_hide_the_results_behind_it(db, monkeypatch):
    monkeypatch.setattr(history, "_PAGE_ROWS", 1)
    job = publish(db, {"web1": None})
    targets.name_outcome(db, job.id, "web1", "unknown", "contact was lost", final=False)
    targets.finished(db, job.id, "web1", Result(jid=job.job.jid, outcome="ok", value=pack("back")))
    [(_, _, result, _)], _ = history.results_after(db, job.id, 0)
    assert b"back" in result


def test_a_minions_own_job_is_stored_whatever_its_names(db):
    chance = random.Random(1)
    noise = ["".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(255)) for _ in range(4)]
    for number, (fun, user, schedule) in enumerate([noise[1:], noise[1:], ("a\0b", "\udcff", "\0")]):
        job = record(db, noise[0], time.time_ns() // 1000 - 9 + 2 * number, fun=fun, user=user, schedule=schedule)
        assert names(db, function=[fun], user=[user], schedule=[schedule])[0] == job.jid
    assert db.execute("SELECT count(*) FROM kinds").fetchone() == (2,)


def test_the_runners_find_and_show_a_job_until_it_is_too_old(each_store, fleet):
    fleet.start("web1", "web2")
    ping = fleet.client.publish("web*", "test.ping")
    mixed = fleet.client.publish("*", "cmd.run", ["exit 3"], metadata={"ticket": 7})
    list(ping.results()), list(mixed.results())

    listed = fleet.runner("jobs.list_jobs", "search_function=cmd.*", "outcome=failed", "minion=web2", "start_time=1h")
    assert {jid: job["Outcomes"] for jid, job in listed.items()} == {mixed.jid: {"failed": 2}}
    assert list(fleet.runner("jobs.list_jobs", "limit=1", f"before={mixed.jid}", "search_target=web*")) == [ping.jid]
    assert list(fleet.runner("jobs.list_jobs", f"start_time={listed[mixed.jid]['StartTime']}")) == [mixed.jid]
    assert fleet.runner("jobs.list_jobs", "end_time=2001, Mar 16 19:00") == {}
    assert fleet.runner("jobs.lookup_jid", ping.jid) == {"web1": True, "web2": True}
    assert fleet.runner("jobs.exit_success", mixed.jid) == {"web1": False, "web2": False}
    printed = fleet.runner("jobs.print_job", mixed.jid)[mixed.jid]
    assert (printed["Metadata"], printed["Result"]["web1"]["retcode"]) == ({"ticket": 7}, 3)
    for word in ("limit=0", "before=soon", "start_time=teatime", "outcome=fine"):
        refusal = fleet.command("trona-run", "jobs.list_jobs", word, check=64)
        assert "malformed" not in refusal.stdout + refusal.stderr

    fleet.master.reload(keep_jobs_seconds=1)
    wait_until(lambda: not fleet.client.master.call("jobs"))
    for function in ("lookup_jid", "print_job", "exit_success"):
        refusal = fleet.command("trona-run", f"jobs.{function}", ping.jid, check=1)
        assert f"There is no job {ping.jid}" in refusal.stdout + refusal.stderr


def test_results_that_share_a_write_are_each_stored_once(db):
    job = publish(db, dict.fromkeys(MINIONS))
    arrived = [
        ("web1", "ok"),
        ("it's", "ok"),
        ("web1", "ok"),
        ("stranger", "ok"),
        ("db1", "failed"),
        ("web1", "failed"),
    ]
    results = [(minion, Result(jid=job.job.jid, outcome=outcome, value=pack(""))) for minion, outcome in arrived]
    targets.all_finished(db, [targets.Finished(job.id, *each) for each in results])
    outcomes = dict(db.execute("SELECT minion, outcome FROM targets"))
    assert outcomes == {"web1": "ok", "it's": "ok", "db1": "failed", "web2": None}
    stored = db.execute("SELECT minion FROM events WHERE minion IS NOT NULL ORDER BY number").fetchall()
    assert stored == [("web1",), ("it's",), ("db1",)]
