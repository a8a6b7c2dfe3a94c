"""Imports are most of a command's time and of an idle minion's memory, so these name what each must do without."""

import subprocess
import sys

import pytest

CONFIG = {"yaml", "msgspec"}
FEATURES = {"jinja2", "psutil", "cronsim", "rich", "tempfile", "_hashlib", "ssl", "importlib.metadata"}
DAEMON = {"asyncio", "zmq", "cryptography", "sqlite3"}
TIMED = {"PYTHONPROFILEIMPORTTIME": "1"}


def imported(log):
    names = {line.rpartition("|")[2].strip() for line in log.splitlines() if line.startswith("import time:")}
    assert "msgpack" in names, log
    return names


@pytest.mark.parametrize(
    ("words", "also_without"),
    [
        (["trona", "*", "cmd.run", "true"], {"inspect", "json"}),
        (["trona-key", "-L"], {"inspect"}),
        (["trona-run", "manage.up"], set()),
        (["trona-run", "jobs.list_jobs"], set()),
    ],
)
def test_an_operators_command_reads_no_config_and_loads_no_daemon(shared, words, also_without):
    ran = shared.command(*words, env=shared.env | TIMED, check=0)
    assert not imported(ran.stderr) & (CONFIG | FEATURES | DAEMON | {"logging", "subprocess"} | also_without)


def test_a_local_ping_loads_no_feature(fleet):
    fleet.env |= TIMED
    ran = fleet.add_minion("web1").call("--local", "test.ping", check=0)
    assert not imported(ran.stderr) & (FEATURES | DAEMON)


def loaded_by(code):
    ran = subprocess.run([sys.executable, "-P", "-Ximporttime", "-c", code], capture_output=True, text=True, check=True)
    return imported(ran.stderr)


def test_the_fork_server_holds_no_feature():
    code = "import trona.common.jobs.forkserver, trona.minion.worker_tasks as tasks; tasks.warm_up()"
    assert not loaded_by(code) & (FEATURES | DAEMON | {"yaml", "argparse", "trona.common.states"})


def test_the_minions_daemon_holds_no_feature():
    code = "import asyncio, trona.common.service.daemon, trona.minion.daemon, trona.minion.link.dialling as dialling\n"
    code += "asyncio.run(dialling.addresses_of('127.0.0.1'))"
    unwanted = {"encodings.idna", "trona.common.states", "trona.common.rendering", "trona.minion.beacons"}
    assert not loaded_by(code) & (FEATURES - {"ssl"} | unwanted)  # its entry point keeps ssl from asyncio
