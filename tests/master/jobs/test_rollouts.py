"""Batches, limits on failures, cancelling and live output, on real minions."""

import contextlib
import re
import signal
import time

import pytest
from fleet import Fleet, wait_until, write_tree
from hypothesis import given
from hypothesis import strategies as st
from trona.common.jobs.model import Work
from trona.master.jobs.batching import Rollout, Standing
from trona.master.jobs.harmless import is_harmless

NAMES = ["m1", "m2", "m3", "m4", "m5"]
pytestmark = pytest.mark.xdist_group("rollouts")


@pytest.fixture(scope="module")
def five(each_store, tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("five"), timeout=30)) as fleet:
        for name in NAMES:
            fleet.add_minion(name).env = fleet.env | {"WHO": name}
        yield fleet.start(*NAMES)


class Gates:
    """A command that notes its start, and ends with the status that the test later gives it."""

    def __init__(self, folder):
        self.folder = folder
        self.command = f"cd {folder}; echo $WHO >> started; until [ -s $WHO ]; do sleep 0.02; done; exit $(cat $WHO)"

    def started(self):
        path = self.folder / "started"
        return sorted(path.read_text().split()) if path.exists() else []

    def expect(self, *names):
        wait_until(lambda: len(self.started()) >= len(names))
        assert self.started() == list(names)

    def end(self, *names, status=0):
        for name in names:
            (self.folder / name).write_text(str(status))


@pytest.fixture
def gates(tmp_path):
    yield (gates := Gates(tmp_path))
    gates.end(*NAMES)


def outcomes(job):
    return {result["id"]: result["outcome"] for result in job.results()}


def waiting(fleet, job):
    return [name for name, state in fleet.client.lookup(job.jid).states.items() if state == "waiting"]


def test_a_batch_slides_and_outlasts_its_client_and_the_master(five, gates):
    jid = five.trona("*", "-b", "40%", "--async", "--out=json", "cmd.run", gates.command, check=0).json["jid"]
    gates.expect("m1", "m2")
    gates.end("m2", status=3)
    gates.expect("m1", "m2", "m3")
    assert "has not reached" in five.runner("jobs.lookup_jid", jid)["m4"]
    five.master.kill()
    gates.end("m1", "m3", "m4", "m5")
    five.master.start()
    attached = five.command("trona-run", "jobs.attach", jid, "--out=jsonl", check=1).lines
    assert [name for name in NAMES if attached[name]["outcome"] != "ok"] == ["m2"]
    assert gates.started() == NAMES
    five.wait_online(*NAMES)


def test_a_step_ends_wholly_before_the_next_and_failures_stop_the_rest(five, gates):
    job = five.client.publish("*", "cmd.run", [gates.command], batch="1,2,100%", max_fail=1)
    gates.expect("m1")
    gates.end("m1", status=1)
    gates.expect("m1", "m2", "m3")
    gates.end("m2")
    five.wait_for_result(job.jid, "m2")
    five.client.cmd("m1", "cmd.run", ["true"])
    assert waiting(five, job) == ["m4", "m5"]
    gates.end("m3", status=1)
    assert outcomes(job) == {"m1": "failed", "m2": "ok", "m3": "failed", "m4": "skipped", "m5": "skipped"}
    assert "2 failed, with 1 allowed" in five.client.lookup(job.jid).results["m5"]["return"]
    [stopped] = five.client.events(f"salt/job/{job.jid}/stopped", after=0, follow=False)
    assert stopped["data"]["skipped"] == 2


def test_failhard_reports_every_target(five):
    ran = five.trona("*", "-b", "1", "--failhard", "--summary", "cmd.run", "[ $WHO != m2 ]", check=1)
    assert "failed: 1 (m2)\n  skipped: 3 (m3, m4, m5)" in ran.stdout


def test_batch_wait_parts_the_targets(five):
    ran = five.trona("m[12]", "-b", "1", "--batch-wait", "0.5", "--out=jsonl", "cmd.run", "true", check=0).lines
    assert ran["m2"]["started"] - ran["m1"]["started"] - ran["m1"]["duration"] >= 0.5


def test_an_offline_target_takes_no_place_and_is_no_failure(five, gates):
    five.minions["m1"].stop()
    five.wait_offline("m1")
    try:
        ran = five.trona("*", "-b", "1", "--failhard", "--out=jsonl", "test.ping", check=3).lines
        assert [name for name in NAMES if ran[name]["outcome"] != "ok"] == ["m1"]
        chosen = [set(five.client.cmd("*", "test.ping", subset=2)) for _ in range(20)]
        assert {len(names) for names in chosen} == {2}
        assert set().union(*chosen) == set(NAMES[1:])
        held = five.client.publish("m[12]", "cmd.run", ["true"], batch=1, queue=60)
        cancelled = five.client.publish("m1", "cmd.run", [gates.command], queue=60)
        assert five.runner("jobs.cancel", cancelled.jid) == {"m1": "cancelled"}
        five.wait_for_result(held.jid, "m2")
    finally:
        five.start("m1")
    assert outcomes(held) == {"m1": "ok", "m2": "ok"}
    assert not gates.started()


def test_a_target_that_is_slow_to_follow_a_restarted_master_keeps_its_turn_and_its_secrets(five, gates):
    state = ["cmd.run", f"name={gates.command}", "pillar={password: hunter22}"]
    job = five.client.publish("m[123]", "state.single", state, batch=1, timeout=4, queue=120, words=True)
    gates.expect("m1")
    five.master.kill()
    five.minions["m2"].kill()
    try:
        gates.end("m1", "m2", "m3")
        five.master.start()
        five.wait_for_result(job.jid, "m3")
        assert waiting(five, job) == ["m2"]
    finally:
        five.start("m2").wait_online(*NAMES)
    assert outcomes(job) == dict.fromkeys(NAMES[:3], "ok")


def test_a_target_may_be_offline_during_the_wait_before_its_turn(five, gates):
    job = five.client.publish("m[12]", "cmd.run", [gates.command], batch=1, batch_wait=600)
    gates.expect("m1")
    five.minions["m2"].stop()
    try:
        five.wait_offline("m2")
        gates.end("m1")
        five.wait_for_result(job.jid, "m1")
        assert five.client.cancel(job.jid) == {"m1": "ok", "m2": "skipped"}
    finally:
        five.start("m2")


def test_deleting_a_waiting_targets_key_is_no_failure(five, gates):
    job = five.client.publish("m[123]", "cmd.run", [gates.command], batch=1, max_fail=0)
    gates.expect("m1")
    five.key("-y", "-d", "m2", check=0)
    gates.end("m1", "m3")
    assert outcomes(job) == {"m1": "ok", "m2": "cancelled", "m3": "ok"}
    five.wait_online("m2")


def test_cancel_fails_if_a_target_can_no_longer_be_told(five, gates):
    jid = five.client.cmd_async("m2", "cmd.run", [gates.command])
    gates.expect("m2")
    five.key("-y", "-d", "m2", check=0)
    assert five.command("trona-run", "--out=json", "jobs.cancel", jid, check=1).json == {"m2": "unknown"}
    five.wait_online("m2")


def test_attach_does_not_stop_at_an_unknown_that_has_been_corrected(five, gates):
    five.minions["m1"].process.send_signal(signal.SIGSTOP)
    try:
        job = five.client.publish("m1", "cmd.run", ["true"], timeout=0.1)
        assert outcomes(job) == {"m1": "unknown"}
    finally:
        five.minions["m1"].process.send_signal(signal.SIGCONT)
    five.wait_for_result(job.jid, "m1")
    assert outcomes(five.client.attach(job.jid)) == {"m1": "unreachable"}


def test_a_job_that_waits_for_room_is_cancelled_at_once(five, gates):
    five.minions["m1"].reload(process_count_max=1)
    try:
        five.client.cmd_async("m1", "cmd.run", [gates.command])
        gates.expect("m1")
        jid = five.client.cmd_async("m1", "cmd.run", [gates.command], queue=3600)
        five.client.cmd("m1", "saltutil.running")
        assert five.runner("jobs.cancel", jid) == {"m1": "cancelled"}
    finally:
        five.minions["m1"].reload(process_count_max=-1)


def test_a_cancellation_that_races_the_start_leaves_nothing_running(five, gates):
    for milliseconds in range(0, 60, 6):
        jid = five.client.cmd_async("m[12]", "cmd.run", [gates.command])
        time.sleep(milliseconds / 1000)
        assert five.client.cancel(jid, timeout=30) == {"m1": "cancelled", "m2": "cancelled"}
    assert not [process for process in five.processes() if gates.command in " ".join(process.cmdline())]


@pytest.mark.parametrize("runner", ["jobs.cancel", "jobs.attach"])
def test_a_jid_that_the_master_lacks_is_explained(five, runner):
    assert "There is no job x." in five.command("trona-run", runner, "x", check=1).stderr
    assert "saltutil.term_job" in five.command("trona-run", runner, "20270101000000000001", check=1).stderr


def test_only_the_first_pillar_of_a_session_holds_a_job_up(fleet, tmp_path):
    gate = f"touch {tmp_path}/rendering; until [ -e {tmp_path}/open ]; do sleep 0.02; done"
    slow = f"{{% if grains.get('slow') %}}a: '{{{{ salt['cmd.shell']('{gate}') }}}}'{{% endif %}}"
    write_tree(fleet.pillar, {"top.sls": "base: {m1: [slow]}", "slow.sls": slow})
    fleet.start("m1").client.cmd("m1", "cmd.run", ["true"], timeout=60)
    fleet.client.cmd("m1", "grains.setval", ["slow", True], timeout=60)
    wait_until((tmp_path / "rendering").exists)
    jid = fleet.client.cmd_async("m1", "cmd.run", [f"touch {tmp_path}/open"], timeout=120)
    assert fleet.wait_for_result(jid, "m1", seconds=15)["outcome"] == "ok"


def test_a_function_that_runs_others_is_not_taken_as_harmless():
    assert [is_harmless(Work(fun=fun)) for fun in ("test.ping", "test.cross_test")] == [True, False]


def test_ctrl_c_prints_the_command_that_cancels(five, gates):
    trona = five.spawn("trona", "*", "-b", "2", "--follow", "cmd.run", f"echo begun; {gates.command}")
    assert trona.stdout.readline().endswith(": begun\n")
    gates.expect("m1", "m2")
    trona.send_signal(signal.SIGINT)
    [jid] = re.findall(r"trona-run jobs.cancel (\d+)", trona.communicate()[1])
    assert five.runner("jobs.cancel", jid) == dict.fromkeys(NAMES, "skipped") | {"m1": "cancelled", "m2": "cancelled"}
    assert "Cancelled by" in five.client.lookup(jid).results["m1"]["return"]
    assert not [process for process in five.processes() if gates.command in " ".join(process.cmdline())]


def test_a_cancellation_reaches_a_minion_that_was_away(five, gates):
    job = five.client.publish("m1", "cmd.run", [gates.command])
    gates.expect("m1")
    five.minions["m1"].kill()
    assert "not confirmed" in five.command("trona-run", "jobs.cancel", job.jid, "timeout=0", check=1).stdout
    five.start("m1")
    assert five.wait_for_result(job.jid, "m1")["outcome"] == "cancelled"


def test_follow_prints_lines_as_they_come_and_only_once(five, gates):
    trona = five.spawn("trona", "m1", "--follow", "cmd.run", f"printf 'one\\033[2J\\n'; ({gates.command}); printf two")
    assert trona.stdout.readline() == "m1: one\\x1b[2J\n"
    gates.end("m1")
    assert trona.communicate()[0] == "m1: two\nm1: [ok]\n"


def test_output_too_fast_to_follow_is_in_the_result(five):
    ran = five.trona("m1", "--follow", "cmd.run", "seq 200000", check=0)
    assert "\n    1\n    2\n" in ran.stdout


def test_attach_shows_a_running_job_that_nobody_followed(five, gates):
    jid = five.client.cmd_async("m1", "cmd.run", [f"echo early; {gates.command}"])
    gates.expect("m1")
    attached = five.spawn("trona-run", "jobs.attach", jid)
    assert attached.stdout.readline() == "m1: early\n"
    gates.end("m1", status=4)
    assert (attached.communicate()[0], attached.returncode) == ("m1: [failed, exit status 4]\n", 1)


def test_a_followed_run_does_not_wait_for_an_absent_master(five, gates):
    commands = [gates.command, *(f"echo {number}" for number in range(60)), f"touch {gates.folder}/last"]
    write_tree(five.files, {"talkative.sls": "".join(f"'{command}': cmd.run\n" for command in commands)})
    job = five.client.publish("m1", "state.apply", ["talkative"], output=True)
    gates.expect("m1")
    five.master.kill()
    try:
        gates.end("m1")
        wait_until((gates.folder / "last").exists)
    finally:
        five.start().wait_online(*NAMES)
    assert outcomes(job) == {"m1": "ok"}


def test_a_followed_state_masks_secrets(five):
    arguments = ["state.single", "cmd.run", "name=echo is $WORD", "env={WORD: hunter22}", "pillar={password: hunter22}"]
    assert "m1: is **********\n" in five.trona("m1", "--follow", *arguments, check=0).stdout


@pytest.mark.parametrize(
    "options",
    [["-b", "0"], ["-b", "1,,2"], ["-b", "150%"], ["-b", "1", "--max-fail", "x"], ["--failhard"], ["--subset", "0"]],
)
def test_bad_options_run_nothing(five, gates, options):
    five.trona("*", *options, "cmd.run", gates.command, check=64)
    assert not gates.started()


def rollout(*sizes, most_failures=None):
    return Rollout(sizes=list(sizes), wait=0, most_failures=most_failures, timeout=5, offline_until=0)


def test_a_silent_target_keeps_its_place_unless_failures_are_allowed():
    lost = Standing(started=3, running=0, silent=1, resting=0, failed=0)
    assert "contact was lost" in rollout(1).reason_to_stop(lost)
    assert (rollout(2).reason_to_stop(lost), rollout(2).room(lost)) == (None, 1)
    assert (rollout(1, most_failures=1).reason_to_stop(lost), rollout(1, most_failures=1).room(lost)) == (None, 1)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.randoms())
def test_no_more_run_at_once_than_the_step_allows(sizes, random):
    step_of = [index for index, size in enumerate(sizes[:-1]) for _ in range(size)] + [len(sizes) - 1] * 40
    started, running = 0, []
    while started < 25:
        room = rollout(*sizes).room(Standing(started, len(running), 0, 0, 0))
        running, started = running + step_of[started : started + room], started + room
        assert len(set(running)) == 1
        assert len(running) <= sizes[running[0]]
        running.pop(random.randrange(len(running)))
