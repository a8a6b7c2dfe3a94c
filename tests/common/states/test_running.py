import contextlib
import os
import subprocess

import pytest
from fleet import BIN, Fleet, run, wait_until, write_tree

MIXED = "same: test.nop\nnew: test.succeed_with_changes\nbad: test.fail_without_changes"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("states"))) as fleet:
        write_tree(fleet.files, {"mixed.sls": MIXED})
        pillar = {"top.sls": "base: {'*': [db]}", "db.sls": "db: {password: hunter2, token: swordfish}"}
        write_tree(fleet.pillar, pillar)
        yield fleet.start("web1")


def test_default_output_shows_news_and_the_history_shows_the_same(served):
    ran = served.trona("-v", "web1", "state.apply", "mixed", check=1)
    assert "ID: new" in ran.stdout and "ID: bad" in ran.stdout and "ID: same" not in ran.stdout
    assert "Succeeded: 2 (changed=1)\nFailed:    1" in ran.stdout
    jid = ran.stderr.split()[1]
    assert served.command("trona-run", "jobs.lookup_jid", jid).stdout == ran.stdout

    def counts(*flags):
        shown = served.command("trona-run", *flags, "jobs.lookup_jid", jid).stdout
        return shown.count(" ID: "), shown.count(" - Function: ")

    assert counts("--state-verbose=True") == (3, 0)
    assert [counts(f"--state-output={mode}") for mode in ("terse", "mixed", "changes")] == [(0, 3), (1, 2), (2, 1)]
    assert counts("--state-output=terse", "--state-verbose=False") == (0, 2)


def test_profile_gives_stages_files_and_states(served):
    stages, files, states = served.trona("--profile", "web1", "state.apply", "mixed").stdout.split("Time by ")[1:]
    assert "render" in stages and "mixed.sls" in files and "same (test.nop)" in states


def test_secrets_are_masked_and_no_report_is_lost_to_it(served):
    sls = "say: {cmd.run: [names: ['echo {{ pillar.db.password }}', 'echo {{ pillar.db.token }}'], fire_event: true]}"
    write_tree(served.files, {"say.sls": sls})
    ran = served.trona("--out=json", "web1", "state.apply", "say", check=0)
    assert [report["changes"]["stdout"] for report in ran.json["web1"].values()] == ["**********"] * 2
    assert "hunter2" not in ran.stdout and "swordfish" not in ran.stdout


@pytest.mark.parametrize("is_local", [False, True])
def test_progress_streams_while_the_lock_keeps_other_runs_waiting(served, tmp_path, is_local):
    os.mkfifo(gate := tmp_path / "gate")
    sls = f"""
        early: {{cmd.run: [name: echo unspeakable, no_log: true]}}
        held: {{cmd.run: [name: cat {gate}, timeout: 60]}}
        """
    write_tree(served.files, {f"slow{is_local}.sls": sls})
    minion = served.minions["web1"]
    command = ["trona-call", "-c", minion.folder] if is_local else ["trona", "-c", served.master.folder, "web1"]
    argv = [BIN / command[0], *command[1:], "state.apply", f"slow{is_local}"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=served.env) as first:
        try:
            line = first.stderr.readline()
            refused = run(*command, "state.single", "test.nop", "x", check=1, env=served.env)
            queued = served.client.publish("web1", "state.single", ["test.nop", "x"], {"queue": True}, follow=False)
            wait_until(lambda: served.client.lookup(queued.jid).states["web1"] == "running")
        finally:
            gate.write_text("")
        shown = line + "".join(first.communicate())
    assert "cmd.run - Result: Changed" in line and "unspeakable" not in shown
    assert "Pass queue=True" in refused.stdout and first.returncode == 0
    assert served.wait_for_result(queued.jid, "web1")["success"]


def test_a_run_brings_the_trees_own_modules_with_or_without_a_master(served, node):
    tree = {
        "_grains/rack.py": "def rack():\n    return {'rack': 'r7'}",
        "_modules/own.py": "def word():\n    return 'in'",
        "_states/own.py": "def said(name):\n    return dict(name=name, result=True, changes={}, comment=name)",
        "it.sls": "it: {own.said: [name: {{ salt['own.word']() }} {{ grains.rack }}]}",
    }
    write_tree(served.files, tree)
    write_tree(node.files, tree)
    [report] = served.client.cmd("web1", "state.apply", ["it"])["web1"].values()
    assert report["comment"] == node.apply(tree["it.sls"])["it"]["comment"] == "in r7"
