"""Which returners get a result, in what order, and what happens when one fails."""

import contextlib
import json
import signal
import subprocess

import psutil
import pytest
from fleet import BIN, Fleet, run, wait_until
from trona.common.returners import backlog

pytestmark = pytest.mark.xdist_group("returner delivery")

RECORD = """
import json, os
def returner(ret):
    print("chatter")
    if os.path.exists(__opts__["config_dir"] + "/NAME.down"):
        raise ConnectionError("it is down")
    with open(__opts__["config_dir"] + "/calls", "a") as calls:
        print(json.dumps(["NAME", ret]), file=calls)
"""
HANG = """
import subprocess
def returner(ret):
    subprocess.run(["sleep", "617"])
"""
RETURNERS = {
    **{name: RECORD.replace("NAME", name) for name in ("a", "b", "c", "flaky", "scheduled", "always")},
    "raises": "def returner(ret):\n    raise ValueError('no\\udcff')",
    "exits": "import sys\ndef returner(ret):\n    sys.exit(3)",
    "crashes": "import os\ndef returner(ret):\n    os.kill(os.getpid(), 9)",
    "mutates": "def returner(ret):\n    ret.clear()",
    "broken": "def returner(ret)",
    "empty": "",
    "hangs": HANG,
}


@pytest.fixture(scope="module")
def returner_dirs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("returners")
    for name, source in RETURNERS.items():
        (folder / f"{name}.py").write_text(source)
    return [str(folder)]


@pytest.fixture(scope="module")
def running(tmp_path_factory, returner_dirs):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("fleet"), returner_dirs=returner_dirs)) as fleet:
        settings = {
            "return": "always, a",
            "schedule_returner": ["scheduled", "b"],
            "rawfile_json.filename": "plain.jsonl",
            "audit": {"rawfile_json": {"filename": "audit.jsonl"}},
        }
        yield fleet.start("web1", returner_dirs=returner_dirs, returner_timeout=600, log_file="/minion.log", **settings)


def calls(daemon, **fields):
    """The returners that got a matching result, in order, each with what it got."""
    lines = (daemon.folder / "calls").read_text().split("\n")[:-1] if (daemon.folder / "calls").exists() else []
    return [(name, ret) for name, ret in map(json.loads, lines) if fields.items() <= ret.items()]


def called_through(daemon, last, **fields):
    wait_until(lambda: last in dict(calls(daemon, **fields)), what=f"the returner {last}")
    return calls(daemon, **fields)


def returner_errors(fleet, jid):
    return wait_until(lambda: fleet.wait_for_result(jid, "web1")["returner_errors"])


def sleepers(fleet):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process for process in fleet.processes() if process.cmdline() == ["sleep", "617"]]
    return sleepers(fleet)


def test_a_jobs_own_returners_come_first_and_each_is_called_once_with_salts_fields(running):
    ran = running.trona("web1", "test.echo", "hi", "--return", "c, a,c", "--return=b", "--out=jsonl", check=0)
    got = called_through(running.minions["web1"], "always", jid=(jid := ran.json["jid"]))
    assert [name for name, _ in got] == ["c", "a", "b", "always"]
    salts = {"id": "web1", "jid": jid, "fun": "test.echo", "fun_args": ["hi"], "return": "hi", "retcode": 0}
    assert (salts | {"success": True}).items() <= got[0][1].items()


def test_a_schedules_returners_come_before_the_configured_ones_with_no_master_involved(running):
    minion = running.minions["web1"]
    entry = {"function": "test.ping", "hours": 9, "run_on_start": True, "returner": ["c,b", "c"], "return_job": False}
    minion.reload(schedule={"quiet": entry})
    assert [name for name, _ in called_through(minion, "a", schedule="quiet")] == ["c", "b", "scheduled", "always", "a"]


def test_the_masters_schedule_has_returners_too(running):
    entry = {"function": "manage.present", "hours": 9, "run_on_start": True, "returner": "b,nope"}
    running.master.reload(schedule={"who": entry}, schedule_returner="a,b")
    [(first, ret), _] = called_through(running.master, "a", schedule="who")
    assert (first, ret["id"], ret["return"]) == ("b", ".master", ["web1"])
    wait_until(lambda: running.runner("jobs.list_jobs", "schedule=who"))
    wait_until(lambda: "nope" in running.client.lookup(ret["jid"]).results[".master"]["returner_errors"])


def test_faulty_returners_are_recorded_and_stop_nothing(running):
    minion, faulty = running.minions["web1"], "rawfile_jsn,raises,exits,crashes,broken,empty,../a"
    jid = running.client.cmd_async("web1", "test.echo", ["hi"], ret=f"{faulty},mutates,c")
    errors = returner_errors(running, jid)
    assert list(errors) == ["rawfile_jsn", "../a", "raises", "exits", "crashes", "broken", "empty"]
    assert errors["rawfile_jsn"] == "There is no returner 'rawfile_jsn'. Did you mean 'rawfile_json'?"
    for name, text in {"raises": "raises.py:2", "exits": "SystemExit", "crashes": "signal 9"}.items():
        assert text in errors[name]
    assert "broken.py:1" in errors["broken"]
    assert "'empty.returner' is not available" in errors["empty"]
    assert running.client.lookup(jid).results["web1"]["outcome"] == "ok"
    assert [name for name, _ in calls(minion, jid=jid)] == ["c", "always", "a"]
    assert f"Job {jid}: the returner raises failed" in (minion.folder / "minion.log").read_text()
    assert "signal 9" in json.dumps(running.runner("jobs.print_job", jid))


def test_the_operator_is_told_of_a_returner_that_failed(running):
    def is_told():  # under load, the returners may take longer than a result waits for them
        return "web1: the returner nope failed" in running.trona("web1", "test.ping", "--return=nope", check=0).stderr

    wait_until(is_told)


def test_a_slow_returner_does_not_hold_up_the_result(running):
    [result] = running.client.cmd_iter("web1", "test.ping", ret="hangs")
    assert result["outcome"] == "ok"
    [sleeper] = wait_until(lambda: sleepers(running))
    sleeper.kill()
    called_through(running.minions["web1"], "a", jid=result["jid"])


def test_a_returner_that_hangs_is_ended_and_the_next_job_does_not_wait_for_it(fleet, returner_dirs):
    fleet.start("web1", returner_dirs=returner_dirs, returner_timeout=2)
    jid = fleet.client.cmd_async("web1", "test.ping", ret="hangs,c")
    assert returner_errors(fleet, jid) == {"hangs": "It did not finish within returner_timeout (2 s)."}
    assert calls(fleet.minions["web1"], jid=jid)[0][1]["outcome"] == "ok"
    second = fleet.client.cmd_async("web1", "test.ping", ret="hangs")
    assert "waits in its backlog" in returner_errors(fleet, second)["hangs"]
    wait_until(lambda: not sleepers(fleet))


@pytest.mark.parametrize(
    ("fun", "arg", "retcode"), [("cmd.run", "exit 7", 7), ("cmd.run", "kill -9 $PPID", 1), ("no.such", "", 1)]
)
def test_a_job_that_fails_or_crashes_is_returned_as_failed(running, fun, arg, retcode):
    jid = running.client.cmd_async("web1", fun, [arg], ret="nope")
    [(_, ret), _] = called_through(running.minions["web1"], "a", jid=jid)
    assert (ret["outcome"], ret["success"], ret["retcode"]) == ("failed", False, retcode)
    assert list(returner_errors(running, jid)) == ["nope"]


def test_a_cancelled_job_is_returned(running):
    jid = running.client.cmd_async("web1", "cmd.run", ["sleep 600"])
    wait_until(lambda: running.client.cmd("web1", "saltutil.kill_job", [jid])["web1"])
    assert called_through(running.minions["web1"], "a", jid=jid)[0][1]["outcome"] == "cancelled"


def test_a_destination_that_was_down_gets_its_results_later_and_the_others_no_repeat(running):
    minion = running.minions["web1"]
    (minion.folder / "flaky.down").touch()
    jids = [running.client.cmd_async("web1", "test.ping", ret="flaky") for _ in range(3)]
    assert all("it is down" in returner_errors(running, jid)["flaky"] for jid in jids)
    (minion.folder / "flaky.down").unlink()
    minion.restart(signal.SIGKILL)
    for jid in jids:
        assert [name for name, _ in called_through(minion, "flaky", jid=jid)] == ["always", "a", "flaky"]
    wait_until(lambda: not list((minion.state / "returners/flaky").iterdir()))
    running.wait_online("web1")


def test_return_config_and_return_kwargs_choose_the_settings_and_are_not_stored(running):
    minion = running.minions["web1"]
    for name, options in {
        "plain": [],
        "audit": ["--return_config", "audit"],
        "own": ["--return_config", "audit", "--return_kwargs", "{filename: own.jsonl, passwd: hunter2}"],
    }.items():
        jid = running.trona("web1", "test.ping", "--return=rawfile_json", "--out=jsonl", *options).json["jid"]
        called_through(minion, "a", jid=jid)
        stored = (minion.folder / f"{name}.jsonl").read_text()
        assert json.loads(stored)["jid"] == jid
    assert calls(minion, jid=jid)[0][1]["ret_kwargs"]["passwd"] == "hunter2"
    shown = [stored, running.runner("jobs.print_job", jid), *running.client.events(f"*{jid}*", 0, follow=False)]
    assert "hunter2" not in str(shown)
    assert "has no effect" not in minion.log


def test_a_mistake_in_return_kwargs_is_named_and_not_retried(running):
    for overrides, fault in (({"filenam": "x"}, "Did you mean 'filename'?"), ({"filename": []}, "must be text.")):
        jid = running.client.cmd_async("web1", "test.ping", ret="rawfile_json", ret_kwargs=overrides)
        assert returner_errors(running, jid)["rawfile_json"].endswith(fault)
        assert not (running.minions["web1"].state / "returners/rawfile_json" / jid).exists()
    for overrides in ("words", "{1: 2}"):
        assert "takes a map" in running.trona("web1", "test.ping", "--return_kwargs", overrides, check=64).stderr


def test_one_returners_key_in_return_kwargs_is_no_mistake_to_another(running, redis):
    overrides = {"unix_socket_path": redis.socket, "password": redis.password, "passwd": "for postgres"}
    words = ["--local", "--out=jsonl", "--return=redis", "--return_kwargs", json.dumps(overrides), "test.ping"]
    assert running.minions["web1"].call(*words).json["returner_errors"] == {}


def test_trona_call_runs_returners_and_records_their_faults(running):
    minion = running.minions["web1"]
    ran = minion.call("--return", "c,nope", "--out=jsonl", "test.ping", check=0)
    assert [name for name, _ in calls(minion, jid=ran.json["jid"])] == ["c", "always", "a"]
    assert "the returner nope failed" in ran.stderr
    wait_until(lambda: ran.json["jid"] in running.runner("jobs.list_jobs"))
    assert list(returner_errors(running, ran.json["jid"])) == ["nope"]


def test_stopping_trona_call_ends_a_returner_that_hangs(fleet, returner_dirs):
    minion = fleet.add_minion("web1", returner_dirs=returner_dirs, returner_timeout=600)
    argv = [BIN / "trona-call", "-c", minion.folder, "--local", "--return=hangs", "test.ping"]
    with subprocess.Popen(argv, env=fleet.env) as call:
        wait_until(lambda: sleepers(fleet))
        call.send_signal(signal.SIGTERM)
    wait_until(lambda: not fleet.processes())


def test_the_backlog_drops_its_oldest_results_past_either_bound(fleet, returner_dirs):
    minion = fleet.add_minion("web1", returner_dirs=returner_dirs)
    (folder := minion.state / "returners/raises").mkdir(parents=True)
    old = [f"2020{number:016}" for number in range(backlog.MOST_RESULTS)]
    for jid in old:
        (folder / jid).touch()
    ran = minion.call("--local", "--return=raises", "--out=jsonl", "test.ping", check=0)
    assert "its 1 oldest results are dropped" in ran.stderr
    assert sorted(path.name for path in folder.glob("[!.]*")) == [*old[1:], ran.json["jid"]]
    with (folder / old[-1]).open("wb") as sparse:
        sparse.truncate(backlog.MOST_BYTES)
    minion.call("--local", "--return=raises", "test.ping", check=0)
    assert len(list(folder.glob("[!.]*"))) == 2


def test_returner_settings_are_known_to_the_config(tmp_path):
    (tmp_path / "minion").write_text("master: m\nreturner: {postgres: {db: x}}\nsyslog: {tag: x}\nredis.db: 1\n")
    assert "setting" not in run("trona-minion", "-c", tmp_path, "--check-config", check=0).stderr
    (tmp_path / "master").write_text("event_return: redis, syslg\n")
    faults = run("trona-master", "-c", tmp_path, "--check-config", check=78).stderr
    assert "'redis' takes results, but not events" in faults
    assert "Did you mean 'syslog'?" in faults
