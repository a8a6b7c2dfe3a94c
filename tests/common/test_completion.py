"""Completion as an operator meets it: by pressing Tab in a real shell."""

import contextlib
import os
import pty
import select
import shutil
import signal
import subprocess

import pytest
from fleet import BIN, Fleet, run, wait_until

ODD_ID = "odd$(>ran)`>ran`'\"!;:=é"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], ""),
    "zsh": (["zsh", "-f", "-i"], "bindkey -e; autoload compinit; compinit -u -D;"),
}
pytestmark = pytest.mark.xdist_group("completion")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("completion"))) as fleet:
        fleet.add_minion("odd", id=ODD_ID).start(wait=False)
        fleet.start("web1").wait_online(ODD_ID)
        yield fleet


@pytest.fixture(scope="module", params=SHELLS)
def typing(request, running):
    """Gives the words that a command would get from these keys."""
    argv, setup = SHELLS[request.param]
    if not shutil.which(argv[0]):
        pytest.skip(f"needs {argv[0]}")
    ours, theirs = pty.openpty()
    env = {"PATH": f"{BIN}:{os.environ['PATH']}", "TRONA_CONFIG_DIR": str(running.master.folder)}
    env = os.environ | env | {"TERM": "dumb", "LC_ALL": "C.UTF-8", "HOME": str(running.folder)}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell = subprocess.Popen(["setsid", "--ctty", *argv], env=env, cwd=running.folder, **streams)
    screen = bytearray()

    def words_after(keys):
        def shown():
            while select.select([ours], [], [], 0)[0]:
                screen.extend(os.read(ours, 65536))
            return screen.partition(b"<<<")[2].rpartition(b">>>")[0]

        screen.clear()
        os.write(ours, f"{keys}\x01show \n".encode())
        return " ".join(wait_until(shown, what=screen).decode().split("\0")[1:-1])

    show = r"""show() { printf '<%s' '<<'; printf '%s\0' "$@"; printf '>%s' '>>'; }"""
    os.write(ours, f"""{setup} {show}; eval "$(trona --completion {request.param})"; PS1=RE''ADY\n""".encode())
    while b"READY" not in screen:
        screen.extend(os.read(ours, 65536))
    yield words_after
    shell.kill()
    shell.wait()
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("trona we\ttest.pi\t", "web1 test.ping"),
        ("trona -t 5 '*' cm\trun ls runa\troot", "-t 5 * cmd.run ls runas=root"),
        ("trona -L db1,w\t--prev\t--out=ya\t", "-L db1,web1 --preview-target --out=yaml"),
        ("trona -G we\t", "-G we"),
        ("trona -c nowhere we\t", "-c nowhere we"),
        ("trona-key --config-dir mas\t", "--config-dir master"),
        ("trona-key -d w\t", "-d web1"),
        ("trona-run mana\tstat\t", "manage.status"),
        ("trona-call state.highs\t", "state.highstate"),
        ("trona-master --check\t-l deb\t", "--check-config -l debug"),
    ],
)
def test_tab_completes(typing, keys, words):
    assert typing(keys).rstrip("/") == words


@pytest.mark.parametrize("start", ["od", "'od", '"od', r"odd\$"])
def test_an_id_stays_text(typing, running, start):
    assert typing(f"trona {start}\t") == ODD_ID
    assert not (running.folder / "ran").exists()


def test_a_master_that_is_away_or_hangs_gives_nothing(fleet):
    def offered():
        done = run("trona", "--complete", "bash", f"trona -c {fleet.master.folder} ", "", check=0, timeout=30)
        return done.stdout + done.stderr

    assert not offered()
    fleet.master.start().process.send_signal(signal.SIGSTOP)
    assert not offered()
