"""The benchmark command, on Trona alone: Salt takes minutes to install."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from container import cached
from fleet import wait_until, write_tree

ROOT = Path(__file__).parent.parent
BRIEFLY = ["--only", "trona", "--minions", "2", "--rounds", "1"]
shares_an_install = pytest.mark.xdist_group("bench")


@pytest.fixture(scope="module")
def bench():
    """The command keeps its environment between runs. It starts from nothing when the way to make one changes."""
    recipe = [sys.version, *((ROOT / name).read_text() for name in ("setup.cfg", "bench/installations.py"))]
    env = os.environ | {"XDG_CACHE_HOME": str(cached("bench", recipe, lambda folder: None))}

    @contextlib.contextmanager
    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-m", "bench", *arguments], cwd=ROOT, env=env, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()

    return start


@shares_an_install
def test_jobs_prints_a_figure_in_every_row(bench):
    with bench(*BRIEFLY) as process:
        table, progress = process.communicate()
    assert process.returncode == 0, progress
    rows = [line for line in table.splitlines() if line.startswith("|")][2:]
    assert len(rows) == 12
    assert all(re.search(r"2 minions +\| +[\d.,]+ (ms|MB|s) \|", row) for row in rows), table


@shares_an_install
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_process_and_no_file(bench, how):
    with bench(*BRIEFLY) as process:
        assert any(line.startswith("trona: ") for line in process.stderr)
        started = psutil.Process(process.pid).children(recursive=True)
        master = next(child for child in started if child.name() == "trona-master")
        folder = Path(master.cmdline()[-1]).parent
        process.send_signal(how)
        assert process.wait() == 130
    assert not folder.exists()
    for child in started:
        with contextlib.suppress(psutil.NoSuchProcess):
            assert child.status() == psutil.STATUS_ZOMBIE


def test_an_environment_without_salt_is_named(bench, tmp_path):
    with bench("--only", "salt", "--salt-env", tmp_path) as process:
        _, errors = process.communicate()
    assert process.returncode == 1
    assert errors.startswith(f"{tmp_path} has no working Salt")


def test_a_master_with_more_sessions_than_select_takes_still_renders_pillars(fleet):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 5000:
        pytest.skip("needs more open files")
    fleet.start()
    argv = [sys.executable, "-m", "bench.swarm", fleet.folder / "swarm", str(fleet.port), "0", "1050"]
    with subprocess.Popen(argv, cwd=ROOT, env=fleet.env) as swarm:
        try:
            wait_until(lambda: len(fleet.online()) == 1050, 90)
            write_tree(fleet.pillar, {"top.sls": "base: {'*': [a]}", "a.sls": "name: {{ grains.id }}"})
            answers = fleet.client.cmd("role:db", "saltutil.refresh_pillar", tgt_type="grain", timeout=60)
            assert list(answers.values()) == [True] * 263
            assert fleet.client.preview("name:db1.example.test", "pillar") == ["db1.example.test"]
        finally:
            swarm.kill()
