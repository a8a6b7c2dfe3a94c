"""The cmd functions' options, and the end of a job's whole process tree."""

import os
import pwd

import psutil
import pytest
from fleet import wait_until


def result_of(fleet, fun, *words):
    return next(fleet.client.cmd_iter("web1", fun, words, words=True))


@pytest.mark.parametrize(
    ("words", "retcode", "expected"),
    [
        (["cmd.run", "echo a; echo b >&2; exit 3"], 3, "a\nb"),
        (["cmd.run_stdout", "echo a; echo b >&2"], 0, "a"),
        (["cmd.shell", "echo a | tr a b"], 0, "b"),
        (["cmd.retcode", "exit 3"], 3, 3),
        (["cmd.retcode", "exit 3", "ignore_retcode=True"], 0, 3),
        (["cmd.retcode", "exit 3", "success_retcodes=[2, 3]"], 0, 0),
        (["cmd.retcode", "exit 4", "success_retcodes=2,3"], 4, 4),
        (["cmd.run", "pwd", "cwd=/usr"], 0, "/usr"),
        (["cmd.run", "echo $A $B $C", "env={A: 0042, B: no, C: 'x; y'}"], 0, "0042 no x; y"),
        (["cmd.run", "cat", r"stdin=a\nb"], 0, "a\nb"),
        (["cmd.run", "wc -c", "stdin=" + "x" * 1_000_000], 0, "1000000"),
        (["cmd.run", "cat"], 0, ""),
        (["cmd.run", "umask", "umask=027"], 0, "0027"),
        (["cmd.run", "echo $HOME | cat", "python_shell=False"], 0, "$HOME | cat"),
        (["test.cross_test", "cmd.run", "['echo a | cat']"], 0, "a | cat"),
        (["test.cross_test", "cmd.shell", "['echo a | cat']"], 0, "a"),
        (["cmd.run", "echo a", "timeout=1e9"], 0, "a"),
        (["cmd.run", "sleep 60", "timeout=0.1", "ignore_retcode=True"], 1, "Timed out after 0.1 seconds."),
        (["cmd.run", "nosuch", "python_shell=False"], 1, "Cannot run 'nosuch': No such file or directory."),
        (["cmd.run", "id", "runas=no-such-user"], 1, "There is no user 'no-such-user' on this host."),
    ],
    ids=lambda value: str(value)[:60],
)
def test_options(shared, words, retcode, expected):
    result = result_of(shared, *words)
    assert (result["retcode"], result["return"]) == (retcode, expected)
    assert result["outcome"] == ("failed" if retcode else "ok")


def test_run_all_keeps_the_streams_apart(shared):
    report = result_of(shared, "cmd.run_all", "echo $$; echo b >&2; exit 2")["return"]
    assert report == {"pid": report["pid"], "retcode": 2, "stdout": str(report["pid"]), "stderr": "b"}


@pytest.mark.skipif(os.geteuid() != 0, reason="runas needs root")
def test_runas_has_the_users_identity_and_none_of_the_minions_environment(shared):
    shown = result_of(shared, "cmd.run", "echo $(id -u) $(id -G) $USER $TRONA_TEST_FLEET", "runas=nobody")["return"]
    nobody = pwd.getpwnam("nobody")
    assert shown == f"{nobody.pw_uid} {nobody.pw_gid} nobody"


ESCAPERS = ("{} &", "setsid {} &", "( ( setsid {} >/dev/null 2>&1 & ) & ) ;", "( env -i {} & ) ;", "env -i setsid {} &")


def family(folder):
    """A command whose descendants each leave in their own way, and write down their pid."""
    sleeper = f"/bin/sh -c 'echo $$ >> {folder}/pids; exec /bin/sleep 300'"
    return " ".join(way.format(sleeper) for way in ESCAPERS) + " wait"


def pids_in(folder):
    return (folder / "pids").read_text().split() if (folder / "pids").exists() else []


def survivors(folder):
    def lives(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(pids_in(folder)) == len(ESCAPERS)
    return list(filter(lives, map(int, pids_in(folder))))


def test_a_timeout_ends_the_whole_tree_even_if_it_ignores_sigterm(shared, tmp_path):
    result = result_of(shared, "cmd.run_all", f"trap '' TERM; echo begun; {family(tmp_path)}", "timeout=1.5")
    assert result["outcome"] == "failed"
    assert result["return"]["stdout"] == "begun\nTimed out after 1.5 seconds."
    assert result["return"]["timed_out"]
    assert not survivors(tmp_path)


@pytest.mark.parametrize(("fun", "signal_name"), [("term_job", "SIGTERM"), ("kill_job", "SIGKILL")])
def test_stopping_a_job_ends_the_whole_tree(shared, tmp_path, fun, signal_name):
    jid = shared.client.cmd_async("web1", "cmd.run", [family(tmp_path)])
    wait_until(lambda: len(pids_in(tmp_path)) == len(ESCAPERS))
    assert f"sent to job {jid}" in shared.trona("web1", f"saltutil.{fun}", jid, check=0).stdout
    assert not survivors(tmp_path)
    result = shared.wait_for_result(jid, "web1")
    assert result["outcome"] == "cancelled"
    assert signal_name in result["return"]


def test_stopping_trona_call_ends_the_whole_tree(shared, tmp_path):
    call = shared.spawn("trona-call", "-c", shared.minions["web1"].folder, "--local", "cmd.run", family(tmp_path))
    wait_until(lambda: len(pids_in(tmp_path)) == len(ESCAPERS))
    call.terminate()
    assert call.communicate() == ("", "")
    assert not survivors(tmp_path)
