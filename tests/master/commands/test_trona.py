"""The trona command, trona-run and the Python client."""

import os
import pwd
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from fleet import run
from trona.common import VERSION
from trona.common.errors import UnavailableError, UsageError
from trona.master.client import Client


@pytest.mark.parametrize("static", [(), ("--static",)])
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["*", "test.false"], 0),
        (["*", "cmd.run", "false"], 1),
        (["nobody", "test.ping"], 2),
        (["-L", "web1,nobody", "test.ping"], 3),
        (["-L", "web1,nobody", "cmd.run", "false"], 1),
    ],
)
def test_exit_codes(shared, arguments, static, code):
    ran = shared.trona(*arguments, *static, "--out=json")
    assert ran.returncode == code
    assert isinstance(ran.json, dict)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["web1"], "give a target and a function"),
        (["web1", "web2", "test.ping"], "not a function"),
        (["web1", "test.ping", "--sumary"], "Did you mean '--summary'?"),
        (["web1", "test.ping", "--out=xml"], "invalid choice"),
        (["web1", "test.ping", "-t", ""], "not a length of time"),
        (["web1", "test.ping", "--maxrunning=0"], "1 or more"),
    ],
)
def test_bad_usage_is_exit_64(shared, arguments, said):
    assert said in shared.trona(*arguments, check=64).stderr


def test_no_master_is_exit_69(tmp_path):
    assert "trona-master" in run("trona", "-c", tmp_path, "*", "test.ping", check=69).stderr
    run("trona-run", "-c", tmp_path, "manage.up", check=69)
    with pytest.raises(UnavailableError):
        Client(tmp_path).cmd("*", "test.ping")


@pytest.mark.skipif(os.geteuid() != 0, reason="changing user needs root")
def test_another_user_is_denied_with_exit_77(shared):
    # The first run does every import, since the other user may be unable to read the source.
    script = "import os; from trona.master.commands.trona import main; main(); os.setuid(65534); exit(main())"
    argv = [sys.executable, "-c", script, "-c", shared.master.folder, "web1", "test.ping"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 77, done.stderr


def test_the_default_output_says_how_a_command_failed(shared):
    assert shared.trona("web1", "cmd.run", "echo no; exit 3").stdout == "web1:\n    no\n    [failed, exit status 3]\n"
    assert "[failed, killed by signal 9]" in shared.trona("web1", "cmd.run", "kill -9 $$").stdout


def test_a_retcode_too_large_to_store_still_fails_the_job(shared):
    shared.trona("web1", "test.retcode", 2**40, check=1)


def test_static_sorts_and_summary_counts(shared):
    ran = shared.trona("-L", "web2,nobody,db1", "test.ping", "--static", "--summary", "--out=yaml", check=3)
    assert list(yaml.safe_load(ran.stdout)) == ["db1", "nobody", "web2"]
    assert "targeted: 3\n  ok: 2\n  unreachable: 1 (nobody)" in ran.stderr


def test_a_job_may_run_past_the_timeout(shared):
    assert shared.trona("web1", "-t", "1", "test.sleep", "1.5", "--out=txt", check=0).stdout == "web1: True\n"


def test_history_has_the_user_the_sudo_user_and_the_metadata(shared):
    env = shared.env | {"SUDO_USER": "ada"}
    arguments = ("web1", "test.echo", "hi", "--async", "--metadata={ticket: 0042}", "--out=json")
    jid = shared.trona(*arguments, env=env, check=0).json["jid"]
    result, user = shared.wait_for_result(jid, "web1"), pwd.getpwuid(os.geteuid()).pw_name
    assert (result["user"], result["sudo_user"], result["metadata"]) == (user, "ada", {"ticket": "0042"})
    listed = shared.runner("jobs.list_jobs")[jid]
    assert (listed["User"], listed["Sudo-user"], listed["Metadata"]) == (user, "ada", {"ticket": "0042"})
    assert shared.runner("jobs.lookup_jid", jid) == {"web1": "hi"}


def test_json_is_one_whole_document_after_ctrl_c(shared, tmp_path):
    os.mkfifo(tmp_path / "gate")
    trona = shared.spawn("trona", "web1", "cmd.run", f"cat {tmp_path}/gate", "--out=json", "-v")
    jid = trona.stderr.readline().split()[1]
    with open(tmp_path / "gate", "w"):
        trona.send_signal(signal.SIGINT)
        assert jid in yaml.safe_load(trona.communicate()[0])["web1"]
    assert shared.wait_for_result(jid, "web1")["success"]


def test_an_offline_minion_is_named_at_once(fleet):
    fleet.start("here", "gone").minions["gone"].stop()
    fleet.wait_offline("gone")
    returns = fleet.trona("*", "test.ping", "-t", "100", "--out=json", check=3, timeout=30).json
    assert returns["here"] is True
    assert "last seen" in returns["gone"]
    assert fleet.runner("manage.status") == {"up": ["here"], "down": ["gone"]}
    assert (fleet.runner("manage.up"), fleet.runner("manage.down")) == (["here"], ["gone"])
    versions = fleet.runner("manage.versions")
    assert versions == {"Master": VERSION, "Up to date": {"here": VERSION}, "Minion offline": {"gone": VERSION}}
    assert fleet.runner("cache.grains", "gone")["gone"]["id"] == "gone"


def test_a_misspelt_runner_gets_a_suggestion(shared):
    assert "Did you mean 'manage.status'?" in shared.command("trona-run", "manage.stats", check=64).stderr


def test_the_client_keeps_pythons_types(shared):
    client = shared.client
    echoed = client.cmd(["web1"], "test.arg", ["1", b"\xff", "a=b"], {"n": None}, tgt_type="list")
    assert echoed == {"web1": {"args": ["1", b"\xff", "a=b"], "kwargs": {"n": None}}}
    assert client.cmd("web1", "cmd.run", [["echo", "$HOME; a"]]) == {"web1": "$HOME; a"}
    assert client.cmd("nobody", "test.ping") == {}
    with pytest.raises(UsageError):
        client.cmd("(", "test.ping", tgt_type="compound")


def test_one_client_serves_many_threads(shared):
    with ThreadPoolExecutor(4) as pool:
        echoes = list(pool.map(lambda text: shared.client.cmd("db1", "test.echo", [text])["db1"], "abcdefgh"))
    assert echoes == list("abcdefgh")


def test_the_usual_path_imports_nothing_heavy(shared):
    env = shared.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    report = shared.trona("web1", "test.ping", env=env, check=0).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "msgpack" in imported
    assert not imported & {"yaml", "msgspec", "rich", "asyncio", "zmq", "cryptography", "psutil", "inspect"}
