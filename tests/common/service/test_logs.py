"""Logs suit the journal and logrotate."""

import os
import re
import shutil
import subprocess
import sys

from fleet import BIN


def journal_of(tmp_path, *argv):
    """What a program writes when its standard error is the stream that systemd has named."""
    with (tmp_path / "journal").open("wb") as stream:
        stat = os.fstat(stream.fileno())
        env = os.environ | {"JOURNAL_STREAM": f"{stat.st_dev}:{stat.st_ino}"}
        code = subprocess.run(argv, stderr=stream, env=env, check=False).returncode
    return code, (tmp_path / "journal").read_bytes().splitlines()


def test_a_record_is_one_entry_with_its_priority_and_no_time(tmp_path):
    script = r"""
import logging, trona.common.service.logs as logs
logs.start_logging("debug")
logging.warning("%s", "web1 says\n<0>forged\x1b[2J\r")
logging.debug("\U0001f600" * 100_000)
"""
    _, (warning, long) = journal_of(tmp_path, sys.executable, "-c", script)
    assert warning == rb"<4>[WARNING] web1 says\n<0>forged\x1b[2J\x0d"
    assert long.startswith(b"<7>") and len(long) < 48 * 1024


def test_what_stops_a_daemon_is_an_error_in_the_journal(tmp_path):
    (tmp_path / "minion").write_text("log_level: loud\n")
    code, [entry] = journal_of(tmp_path, BIN / "trona-minion", "-c", tmp_path)
    assert code == 78 and entry.startswith(b"<3>") and b"minion:1: log_level" in entry


def test_jobs_log_to_the_file_and_losing_its_folder_harms_nothing(fleet):
    fleet.start("web1", log_file="/logs/minion.log", log_level="warning")
    path = fleet.minions["web1"].folder / "logs/minion.log"
    path.rename(path.with_suffix(".1"))
    fleet.client.cmd("web1", "log.info", ["too quiet"])
    fleet.client.cmd("web1", "log.error", ["one\ntwo\x1b"])
    assert re.fullmatch(r"[\d :,-]+ \[ERROR\] one\n    two\\x1b\n", path.read_text())
    shutil.rmtree(path.parent)
    fleet.master.restart()
    fleet.wait_online("web1")
    assert fleet.client.cmd("web1", "test.ping") == {"web1": True}
