"""A master that is not root, and how commands know it from another user who holds its socket."""

import asyncio
import multiprocessing
import os
import pwd
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from trona.common.config.loading import load
from trona.common.errors import DeniedError
from trona.common.jobs.model import ArgumentRule, Job
from trona.common.local.address import socket_address
from trona.common.local.caller import Caller, DaemonAwayError
from trona.common.service.run_as import become_configured_user
from trona.master.access.judge import Judge, RefusalError
from trona.master.access.policy import Account, Policy
from trona.master.config import MasterConfig
from users import Running, as_user, needs_root


@pytest.fixture
def folder():
    """A config folder that other users can reach."""
    with tempfile.TemporaryDirectory() as parent:
        os.chmod(parent, 0o755)
        (folder := Path(parent, "trona")).mkdir()
        yield folder


@needs_root
def test_root_gives_new_folders_to_the_configured_user_and_becomes_it(folder):
    (folder / "master").write_text("{user: daemon, root_dir: .}")
    config, account = load(MasterConfig, str(folder)).config, pwd.getpwnam("daemon")

    def start():
        become_configured_user(config)
        for path in (config.state_path, config.cache_path, config.pki_path):
            (path / "mine").touch()
        return os.getresuid(), os.getresgid(), 0 in os.getgroups()

    assert as_user(None, start) == ((account.pw_uid,) * 3, (account.pw_gid,) * 3, False)


@needs_root
@pytest.mark.parametrize(
    ("settings", "owner", "group", "mode", "is_trusted"),
    [
        ("user: daemon", "root", "root", 0o755, True),
        ("user: games", "root", "root", 0o755, False),
        ("", "root", "daemon", 0o755, False),
        ("", "root", "daemon", 0o750, True),
        ("", "daemon", "root", 0o700, True),
        ("", "root", "root", 0o700, False),
    ],
)
def test_a_command_speaks_only_to_the_configs_user(folder, settings, owner, group, mode, is_trusted):
    (folder / "master").write_text(settings)
    shutil.chown(folder, owner, group)
    folder.chmod(mode)
    is_listening = multiprocessing.Event()

    def listen():
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(socket_address("master", str(folder)))
            listener.listen()
            is_listening.set()
            with listener.accept()[0] as connection:
                return connection.recv(100)

    listener = Running("daemon", listen)
    assert is_listening.wait(30)
    with pytest.raises(DaemonAwayError if is_trusted else DeniedError):
        as_user("nobody", lambda: Caller("master", str(folder)).call("keys"))
    assert bool(listener.result()) == is_trusted


def test_a_call_without_a_rule_is_denied_whatever_is_granted():
    rights = Policy({"ann": [".*", "@runner", "@wheel"]}, {}).rights_of(Account("ann"))
    with pytest.raises(RefusalError, match="only root"):
        asyncio.run(Judge(MasterConfig(), None, None, None).call(rights, 1000, "a new call", None))


def test_a_minion_that_ignores_argument_rules_cannot_run_the_job(shared):
    job = Job(jid="2" * 20, fun="test.echo", argument_rules=[[ArgumentRule(args=["a"])]])
    assert "is not available" in shared.client.cmd("web1", job.for_sending().fun, ["b"])["web1"]
