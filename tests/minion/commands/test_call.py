"""trona-call."""

from fleet import run, wait_until


def test_local_needs_no_config_and_no_daemon(tmp_path):
    (tmp_path / "minion").write_text(f"root_dir: {tmp_path}\n")
    assert run("trona-call", "-c", tmp_path, "--local", "test.echo", "3.10", check=0).stdout == "local:\n    3.10\n"
    assert "--local" in run("trona-call", "-c", tmp_path, "test.ping", check=78).stderr


def test_a_bad_config_is_exit_78(tmp_path):
    (tmp_path / "minion").write_text("master_port: soon\n")
    assert "minion:1" in run("trona-call", "-c", tmp_path, "--local", "test.ping", check=78).stderr


def test_the_retcode_passes_through_on_request(shared):
    call = shared.minions["web1"].call
    assert "exit status 7" in call("--local", "cmd.run", "exit 7", check=1).stdout
    call("--local", "--retcode-passthrough", "cmd.run", "exit 7", check=7)
    call("--local", "--retcode-passthrough", "test.retcode", "256", check=1)


def test_only_a_call_without_local_enters_the_history(shared):
    call = shared.minions["web1"].call
    unrecorded = call("--local", "--out=jsonl", "test.echo", "no", check=0).lines["web1"]["jid"]
    recorded = call("--out=jsonl", "test.echo", "yes", check=0).lines["web1"]["jid"]
    wait_until(lambda: recorded in shared.runner("jobs.list_jobs"))
    assert shared.runner("jobs.lookup_jid", recorded) == {"web1": "yes"}
    assert unrecorded not in shared.runner("jobs.list_jobs")


def test_a_call_can_be_seen_and_cancelled_from_the_master(shared):
    call = shared.spawn("trona-call", "-c", shared.minions["web2"].folder, "test.sleep", "300")
    [job] = wait_until(lambda: shared.client.cmd("web2", "saltutil.is_running", ["test.sleep"])["web2"])
    shared.trona("web2", "saltutil.term_job", job["jid"], check=0)
    assert "[cancelled]" in call.communicate()[0]
    assert call.returncode == 1
