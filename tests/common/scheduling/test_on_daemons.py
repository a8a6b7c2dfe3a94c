"""A schedule on real daemons: through restarts, reloads and lost processes, and changed at run time."""

import contextlib
import os
import signal
import sqlite3

import pytest
from fleet import run, wait_until
from trona.common.jobs.processes import ProcessId
from trona.common.local.caller import Caller
from trona.common.records import encode

SAVED_BY_SALT = """
schedule:
  __mine_interval: {enabled: true, function: mine.update, jid_include: true, maxrunning: 2, minutes: 60,
    name: __mine_interval, return_job: false, run_on_start: true}
  __update_grains: {args: [{}, grains_refresh], function: event.fire, minutes: 60, run: true, splay: null}
  a: {args: [date], enabled: true, function: cmd.run, hours: 1, jid_include: true, maxrunning: 1, name: a,
    run: true, splay: null}
  b: {cron: 0 3 * * *, enabled: false, function: test.ping, name: b, splay: {end: 5, start: 1}}
  c: {fun: test.ping, range: {end: 6pm, start: 8am}, when: ['Monday 5:00pm'], return_job: nocache}
  enabled: true
"""


def status(minion, name):
    return Caller("minion", str(minion.folder)).call("schedule")["entries"][name]["status"]


def wait_for_more(minion, name, counter, more=1):
    before = status(minion, name)[counter]
    wait_until(lambda: status(minion, name)[counter] >= before + more, what=f"more {counter} of {name}")


def test_a_schedule_runs_without_a_master_and_keeps_its_times(fleet):
    schedule = {
        "daily": {"function": "test.echo", "args": ["today"], "days": 1, "metadata": {"team": "ops"}},
        "quiet": {"function": "test.ping", "seconds": 0.2, "return_job": False},
    }
    minion = fleet.add_minion("m", schedule=schedule).start()
    wait_until(lambda: status(minion, "daily")["last_outcome"] == "ok")
    first = status(minion, "daily")
    minion.reload(schedule=schedule | {"new": {"function": "test.ping", "days": 1}})
    wait_until(lambda: status(minion, "new")["last_outcome"] == "ok")
    for how in (signal.SIGTERM, signal.SIGKILL):
        wait_for_more(minion.restart(how), "quiet", "runs")
        assert status(minion, "daily") == first

    fleet.master.start()
    wait_until(lambda: len(fleet.client.master.call("jobs")) == 2)
    assert {job["Schedule"] for job in fleet.runner("jobs.list_jobs").values()} == {"daily", "new"}
    result = fleet.client.lookup(first["last_jid"]).results["m"]
    assert (result["return"], result["metadata"]) == ("today", {"team": "ops"})


def test_maxrunning_holds_whatever_becomes_of_the_daemon_the_proc_file_or_the_job(fleet, tmp_path):
    marks = tmp_path / "marks"
    command = f"exec 9> {tmp_path}/lock; (flock -n 9 && echo alone || echo overlap) >> {marks}; sleep 600"
    entry = {"function": "cmd.shell", "args": [command], "seconds": 0.2, "jid_include": False}
    other = {"function": "cmd.shell", "args": ["true"], "seconds": 0.2}
    minion = fleet.start("m", schedule={"slow": entry, "other": other}).minions["m"]
    wait_until(marks.exists)
    jid = status(minion, "slow")["last_jid"]
    proc_file = minion.proc / jid
    for damage in (lambda: proc_file.write_bytes(b"\xc1 damaged"), proc_file.unlink):
        damage()
        wait_for_more(minion, "slow", "skips", 2)
        wait_for_more(minion.restart(signal.SIGKILL), "slow", "skips", 2)
        wait_for_more(minion, "other", "runs")
    assert status(minion, "slow")["runs"] == 1
    assert f"'slow' is running as {jid}" in status(minion, "slow")["last_skip_reason"]

    os.kill(fleet.client.cmd("m", "saltutil.find_job", [jid], timeout=30)["m"]["pid"], signal.SIGKILL)
    wait_until(lambda: fleet.client.master.call("jobs", {"schedule": ["slow"], "outcome": ["failed"]}))
    assert "cut short" in fleet.client.lookup(jid).results["m"]["return"]
    wait_until(lambda: len(marks.read_text().split()) == 2)
    assert marks.read_text().split() == ["alone", "alone"]
    assert fleet.runner("jobs.list_jobs", "schedule=slow", "outcome=skipped")


def test_a_stale_proc_file_and_a_reused_pid_hold_no_slot(fleet, tmp_path):
    entry = {"function": "cmd.run", "args": [f"touch {tmp_path}/began; sleep 600"], "seconds": 0.2}
    minion = fleet.add_minion("m", schedule={"slow": entry}).start()
    wait_until((tmp_path / "began").exists)
    [stale] = minion.proc.iterdir()
    minion.kill()
    wait_until(lambda: not fleet.kill())
    ours = ProcessId.of(os.getpid())
    with contextlib.closing(sqlite3.connect(minion.state / "ledger.sqlite")) as ledger, ledger:
        reused = ProcessId(pid=ours.pid, start_ticks=ours.start_ticks - 1, boot=ours.boot)
        assert ledger.execute("UPDATE jobs SET process = ? WHERE jid = ?", (encode(reused), stale.name)).rowcount
    minion.start()
    wait_until(lambda: status(minion, "slow")["runs"] == 2)
    assert not stale.exists()


def test_changes_at_run_time_take_salts_spellings_and_last(fleet):
    minion = fleet.start("m", schedule={"old": {"function": "test.ping", "cron": "@yearly"}}).minions["m"]

    def schedule(words, *more, check=0):
        return fleet.trona("m", "--out=json", *f"schedule.{words}".split(), *more, check=check).json["m"]

    schedule("add job1 function=test.echo seconds=3600 persist=True maxrunning=2", "job_args=['a b']")
    wait_until(lambda: status(minion, "job1")["last_outcome"] == "ok")
    assert "exists already" in schedule("add job1 function=test.ping seconds=1", check=1)
    assert "'job2' is refused" in schedule("add job2 function=test.pnig seconds=1", check=1)
    assert "no run ahead" in schedule("add job2 function=test.ping once=2001-01-01T00:00:00")["comment"]
    schedule("delete job2 persist=True")
    schedule("delete old test=True")
    schedule("modify name=job1 when=2100-01-01T17:00 timezone=Asia/Tokyo job_args=[]", "job_kwargs={text: c}")
    assert schedule("show_next_fire_time job1")["next_fire_time"] == "2100-01-01T17:00:00+09:00"
    assert schedule("show_next_fire_time job1 time_fmt=%Y")["next_fire_time"] == "2100"
    schedule("disable_job job1")
    assert "force=True" in schedule("run_job job1", check=1)
    jid = schedule("run_job job1 force=True")["jid"]
    wait_until(lambda: status(minion, "job1")["last_outcome"] == "ok" and not list(minion.proc.iterdir()))
    assert list(schedule("list show_disabled=False return_yaml=False")) == ["old"]
    schedule("delete old")
    schedule("disable")

    minion.stop()
    assert "only while its daemon runs" in minion.call("schedule.list", check=1).stdout
    fleet.start("m")
    assert fleet.wait_for_result(jid, "m")["return"] == "c"
    assert schedule("is_enabled") is False
    schedule("enable")
    assert schedule("is_enabled name=job1") is False
    schedule("enable_job job1")
    assert [(name, entry["runs"], entry["enabled"]) for name, entry in schedule("list").items()] == [("job1", 2, True)]
    assert "Did you mean 'job1'" in schedule("run_job job", check=1)
    assert "There is no schedule entry" in schedule("disable_job name=", check=1)
    assert schedule("is_enabled") is True


def test_the_masters_schedule_lasts_through_its_restart(fleet):
    fleet.start()
    fleet.runner("schedule.add", "who", "function=manage.present", "days=1")
    wait_until(lambda: fleet.client.master.call("jobs", {"schedule": ["who"], "outcome": ["ok"]}))
    before = fleet.runner("schedule.list")
    fleet.master.restart()
    assert fleet.runner("schedule.list") == before
    assert fleet.runner("jobs.exit_success", before["who"]["last_jid"]) == {".master": True}


def test_a_schedule_that_salt_saved_is_read(fleet):
    minion = fleet.add_minion("m")
    (minion.folder / "minion.d").mkdir()
    (minion.folder / "minion.d/_schedule.conf").write_text(SAVED_BY_SALT)
    listed = minion.start().call("--out=json", "schedule.list", check=0).json["local"]
    assert {name: entry["enabled"] for name, entry in listed.items()} == {"a": True, "b": False, "c": True}


@pytest.mark.parametrize(("role", "function"), [("minion", "test.echo"), ("master", "jobs.lookup_jid")])
def test_bad_entries_are_refused_by_name(tmp_path, role, function):
    entries = f"typo: {{function: no.such, hours: 1}}\n  bare: {{function: {function}, hours: 1}}\n  odd: 5"
    (tmp_path / role).write_text(f"root_dir: .\nmaster: 127.0.0.1\nschedule:\n  {entries}\n")
    complaints = run(f"trona-{role}", "-c", tmp_path, "--check-config", check=78).stderr
    for line, name in enumerate(["typo", "bare", "odd"], 4):
        assert any(f"{role}:{line}:" in text and name in text for text in complaints.splitlines()), complaints
