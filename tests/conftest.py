import compileall
import contextlib
import gc
import os
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import hypothesis
import pytest
from fleet import Fleet
from keyrings import gpg
from states import Node, booted_machine
from templates import Site

pytest_plugins = ["servers"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as failed")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is collected lives as long as the run, so the garbage collector need not read it again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_xdist_auto_num_workers():
    """Many tests wait for a daemon's timer, so one worker more than cores keeps the cores busy."""
    return len(os.sched_getaffinity(0)) + 1


def pytest_itemcollected(item):
    if "machine" in item.fixturenames:
        item.add_marker("machine")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"No test may skip: {report.longrepr}"
    return report


@pytest.fixture
def fleet(tmp_path):
    """A fleet of the test's own, with nothing started yet."""
    with contextlib.closing(Fleet(tmp_path)) as fleet:
        yield fleet


@pytest.fixture
def site(tmp_path):
    """A place to render templates in this process."""
    return Site(tmp_path)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A running fleet of web1, web2 and db1, for tests that leave it as they found it."""
    nodegroups = {"webs": "web*", "mixed": "N@webs and not web2 or G@role:db"}
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("shared"), nodegroups=nodegroups)) as fleet:
        for name in ("web1", "web2", "db1"):
            fleet.add_minion(name, grains={"role": name[:-1]})
        yield fleet.start(*fleet.minions)


@pytest.fixture
def node(tmp_path):
    """A masterless minion, for states that stay inside the test's folder."""
    return Node(tmp_path / "node")


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """A masterless minion in one container, for states that change users, packages or services.

    Mark its tests with `xdist_group("machine")` and `timeout(FIRST_RUN_SECONDS)`, and give what they make unique names.
    """
    with booted_machine(tmp_path_factory.mktemp("machine")) as machine:
        yield machine


@pytest.fixture(scope="session")
def keyring():
    if not shutil.which("gpg"):
        pytest.skip("needs gpg")
    with tempfile.TemporaryDirectory() as folder:  # short, since the agent's socket is in it
        gpg(folder, "--passphrase", "", "--quick-generate-key", "test@example.test", "future-default")
        yield folder
        subprocess.run(["gpgconf", "--homedir", folder, "--kill", "gpg-agent"], check=True)


def pytest_sessionstart():
    # Under PYTHONDONTWRITEBYTECODE each command would compile Trona anew, which an installed one never does.
    for package in ("common", "master", "minion"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=2)
    # pip leaves the import hook of an editable install uncompiled, and every Python process loads it.
    compileall.compile_dir(sysconfig.get_path("purelib"), maxlevels=0, quiet=2)
    # A shell starts a background command with SIGINT ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
