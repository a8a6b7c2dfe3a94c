"""Colour, progress and Ctrl-C, on a real terminal."""

import contextlib
import fcntl
import os
import re
import select
import subprocess
import termios

from fleet import BIN, wait_until

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


class Terminal:
    def __init__(self, fleet, *arguments, **env):
        self.keyboard, screen = os.openpty()
        self.seen = ""
        self.process = subprocess.Popen(
            [BIN / "trona", "-c", fleet.master.folder, *arguments],
            **dict.fromkeys(("stdin", "stdout", "stderr"), screen),
            env={"TERM": "xterm", "COLUMNS": "100", **env},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(screen)

    def read(self):
        with contextlib.suppress(OSError):  # how a terminal reports that its last user has gone
            while select.select([self.keyboard], [], [], 0)[0]:
                self.seen += os.read(self.keyboard, 65536).decode()
        return self.seen

    def expect(self, text):
        wait_until(lambda: text in self.read(), what=repr(text))

    def finish(self):
        wait_until(lambda: self.read() and self.process.poll() is not None)
        self.read()
        os.close(self.keyboard)
        return self.process.returncode

    def lines(self):
        """What is left on the screen, after each line's last erasure."""
        kept = [line.rpartition("\x1b[2K")[2] for line in re.sub(r"\r\n.{0,8}\x1b\[1A", "", self.seen).split("\r\n")]
        return [text for line in kept if (text := re.sub(r"\x1b\[[?\d;]*\w|\r", "", line))]


def test_colour_marks_the_outcome_unless_it_is_turned_off(shared):
    for arguments, env, expected in [
        (["test.ping"], {}, "\x1b[36mweb1:"),
        (["cmd.run", "false"], {}, "\x1b[31mweb1:"),
        (["test.ping", "--no-color"], {}, "web1:\r\n"),
        (["test.ping"], {"NO_COLOR": "1"}, "web1:\r\n"),
    ]:
        terminal = Terminal(shared, "web1", *arguments, **env)
        terminal.finish()
        assert expected in terminal.seen


def test_results_appear_as_they_come_under_a_progress_line_that_leaves_no_trace(fleet, tmp_path):
    for name in ("first", "second"):
        minion = fleet.add_minion(name)
        minion.env = minion.env | {"GATE": f"{tmp_path}/{name}.gate"}
    fleet.start("first", "second")
    terminal = Terminal(fleet, "*", "cmd.run", "until [ -e $GATE ]; do sleep 0.02; done; echo out")
    terminal.expect("0/2 done")
    (tmp_path / "first.gate").touch()
    terminal.expect("1/2 done  waiting for second")
    assert "first:" in terminal.lines()
    (tmp_path / "second.gate").touch()
    assert terminal.finish() == 0
    assert terminal.lines() == ["first:", "    out", "second:", "    out"]


def test_ctrl_c_detaches_prints_the_jid_and_leaves_the_job_running(shared, tmp_path):
    terminal = Terminal(shared, "web1", "cmd.run", f"until [ -e {tmp_path}/gate ]; do sleep 0.02; done; echo out")
    terminal.expect("waiting for web1")
    os.write(terminal.keyboard, b"\x03")
    assert terminal.finish() == 130
    assert terminal.seen.rfind(SHOW_CURSOR) > terminal.seen.rfind(HIDE_CURSOR)
    jid = re.search(r"jobs.lookup_jid (\d{20})", terminal.seen)[1]
    (tmp_path / "gate").touch()
    assert shared.wait_for_result(jid, "web1")["return"] == "out"


def test_a_change_to_many_hosts_is_confirmed_first(fleet, tmp_path):
    fleet.master.configure(confirm_over=1)
    fleet.start("a", "b")
    note = ["cmd.run", f"echo x >> {tmp_path}/ran"]
    for answer, exit_code in ((b"\n", 1), (b"\x03", 1), (b"y\n", 0)):
        terminal = Terminal(fleet, "*", *note)
        terminal.expect("cmd.run can change 2 hosts at once")
        assert not (tmp_path / "ran").exists()
        os.write(terminal.keyboard, answer)
        assert terminal.finish() == exit_code
    dry_run = ["state.single", "test.nop", "name=x", "test=True"]
    for arguments in (["-y", *note], ["-b", "1", *note], ["test.ping"], dry_run):
        assert Terminal(fleet, "*", *arguments).finish() == 0
    fleet.trona("*", *note, check=0)
    assert (tmp_path / "ran").read_text() == "x\n" * 8
