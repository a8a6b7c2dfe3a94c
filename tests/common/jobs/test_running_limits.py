"""Proc files, maxrunning and process_count_max."""

from fleet import wait_until, write_tree


def hold(fleet, minion, gate):
    """Start a job that runs until the file `gate` exists."""
    jid = fleet.client.cmd_async(minion, "cmd.run", [f"until [ -e {gate} ]; do sleep 0.02; done"])
    wait_until(lambda: fleet.client.lookup(jid).states[minion] == "running")
    return jid


def test_a_proc_file_shows_a_job_while_it_runs(shared, tmp_path):
    jid = hold(shared, "db1", tmp_path / "gate")
    assert (shared.minions["db1"].proc / jid).exists()
    [running] = shared.client.cmd("db1", "saltutil.running")["db1"]
    assert (running["jid"], running["fun"]) == (jid, "cmd.run")
    assert shared.trona("db1", "saltutil.find_job", jid, "--out=json").json == {"db1": running}
    assert shared.runner("jobs.active")[jid]["Running"] == [{"db1": running["pid"]}]
    (tmp_path / "gate").touch()
    assert shared.wait_for_result(jid, "db1")["success"]
    assert not (shared.minions["db1"].proc / jid).exists()
    assert shared.client.cmd("db1", "saltutil.find_job", [jid]) == {"db1": {}}


def test_maxrunning_counts_by_function(shared, tmp_path):
    jid = hold(shared, "db1", tmp_path / "gate")
    results = shared.trona("-L", "db1,web1", "--maxrunning=1", "cmd.run", "true", "--out=jsonl", check=1).lines
    assert (results["db1"]["outcome"], results["web1"]["outcome"]) == ("skipped", "ok")
    assert jid in results["db1"]["return"]
    shared.trona("db1", "--maxrunning=2", "cmd.run", "true", check=0)
    shared.trona("db1", "--maxrunning=1", "cmd.shell", "true", check=0)
    (tmp_path / "gate").touch()
    shared.wait_for_result(jid, "db1")
    shared.trona("db1", "--maxrunning=1", "cmd.run", "true", check=0)


def test_maxrunning_holds_in_a_burst(shared, tmp_path):
    command = [f"until [ -e {tmp_path}/gate ]; do sleep 0.02; done"]
    jids = [shared.client.cmd_async("db1", "cmd.run", command, maxrunning=2) for _ in range(8)]
    wait_until(lambda: all(shared.client.lookup(jid).states["db1"] in ("running", "done") for jid in jids))
    (tmp_path / "gate").touch()
    assert sorted(shared.wait_for_result(jid, "db1")["outcome"] for jid in jids) == ["ok"] * 2 + ["skipped"] * 6


def test_a_full_host_makes_jobs_wait_until_their_deadline(fleet, tmp_path):
    fleet.start("m", process_count_max=1)
    jid = hold(fleet, "m", tmp_path / "gate")
    assert "process_count_max" in fleet.trona("m", "-t", "0.5", "cmd.run", "true", check=1).stdout
    fleet.trona("m", "test.ping", check=0)
    waiting = fleet.client.cmd_async("m", "cmd.run", ["echo ran"], timeout=60)
    fleet.trona("m", "saltutil.kill_job", jid, check=0)
    assert fleet.wait_for_result(waiting, "m")["return"] == "ran"


def test_only_a_target_that_ran_the_job_has_returned(fleet, tmp_path):
    fleet.start("busy", "done", "gone").minions["gone"].stop()
    fleet.wait_offline("gone")
    command = f"[ {{{{ grains.id }}}} = done ] || until [ -e {tmp_path}/gate ]; do sleep 0.02; done"
    write_tree(fleet.files, {"it.sls": f"it:\n  cmd.run:\n    - name: '{command}'"})
    jid = fleet.client.cmd_async("*", "state.apply", ["it"])
    wait_until(lambda: fleet.client.lookup(jid).states == {"busy": "running", "done": "done", "gone": "done"})
    active = fleet.command("trona-run", "jobs.active", "--out=json", check=0)
    (tmp_path / "gate").touch()
    assert active.json[jid]["Returned"] == ["done"]
    assert "could not say what they are running: gone." in active.stderr
