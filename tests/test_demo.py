import os
import select
import signal
import subprocess
import sys

import psutil
import pytest
from distribution import documented_commands
from fleet import BIN, run, wait_until

ON_A_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class DemoOnTerminal:
    def __init__(self, folder):
        self.terminal, inner = os.openpty()
        env = os.environ | {"TMPDIR": str(folder), "SHELL": "/bin/sh", "NO_COLOR": "1"}
        self.process = subprocess.Popen([sys.executable, "-c", ON_A_TERMINAL, BIN / "trona-demo"], stdin=inner, env=env)
        os.close(inner)
        self._unread = b""

    def read_to_prompt(self):
        def has_prompt():
            if select.select([self.terminal], [], [], 0)[0]:
                self._unread += os.read(self.terminal, 65536)
            return b"trona-demo$ " in self._unread

        wait_until(has_prompt, 60)
        shown, _, self._unread = self._unread.partition(b"trona-demo$ ")
        return shown.decode()

    def type(self, keys):
        os.write(self.terminal, keys.encode())


@pytest.fixture
def demo(tmp_path):
    """At its first prompt. The test ends it, and it must then leave no process and no file."""
    demo = DemoOnTerminal(tmp_path)
    try:
        demo.read_to_prompt()
        started = psutil.Process(demo.process.pid).children()
        yield demo
        demo.process.wait(30)
    finally:
        demo.process.terminate()
        os.close(demo.terminal)
    assert not [process for process in started if process.is_running()]
    assert not list(tmp_path.iterdir())


def test_the_demos_shell_reaches_the_fleet_and_outlasts_ctrl_c(demo):
    demo.type("\x03")
    demo.read_to_prompt()
    for line in documented_commands("Trona")[1].splitlines():
        demo.type(f"{line}; echo status=$?\n")
        shown = demo.read_to_prompt()
        assert "status=0" in shown
        assert "web1" in shown
    demo.type("exit\n")
    assert demo.process.wait(30) == 0


def test_the_demo_cleans_up_when_its_terminal_hangs_up(demo):
    demo.process.send_signal(signal.SIGHUP)
    assert demo.process.wait(30) == 130


def test_demo_runs_jobs_on_three_minions_and_keeps_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shown = run("trona-demo", check=0).stdout
    assert all(f"{name}:\n    True" in shown for name in ("web1", "web2", "db1"))
    assert shown.count("hello from Linux") == 2
    assert shown.count("Succeeded: 3 (changed=3)") == 3
    assert not list(tmp_path.iterdir())


def test_a_fleet_answers(shared):
    assert shared.trona("*", "test.ping", "--out=json", check=0).json == dict.fromkeys(shared.minions, True)
