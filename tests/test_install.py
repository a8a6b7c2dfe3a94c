"""Installing outside the checkout."""

import os
import platform
import shutil
import subprocess
import sys
import zipfile

import pytest
from container import FIRST_RUN_SECONDS, output_of
from distribution import ROOT, copy_source, dependency_wheels
from fleet import BIN

pytestmark = pytest.mark.timeout(FIRST_RUN_SECONDS)


def pip(*arguments, python=sys.executable):
    offline = ["--no-index", "--find-links", dependency_wheels(platform.python_version())]
    output_of(sys.executable, "-m", "pip", "--python", python, *arguments, *offline)


def demo_installed_from(requirement, folder):
    output_of(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    pip("install", "--no-compile", requirement, python=folder / "venv/bin/python")
    return output_of(folder / "venv/bin/trona-demo", cwd=folder, env={"PATH": os.defpath})


def test_a_wheel_holds_all_the_source_and_runs_the_demo(tmp_path):
    source = copy_source(tmp_path / "source")
    wanted = {
        f"trona/{path.relative_to(source)}"
        for package in ("common", "examples", "master", "minion")
        for path in (source / package).rglob("*")
        if path.is_file()
    }
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted
    assert demo_installed_from(wheel, tmp_path).count("hello from Linux") == 2


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_git_url_installs_and_runs_the_demo(tmp_path):
    source = copy_source(tmp_path / "source")
    shutil.copy(ROOT / ".gitignore", source)
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        output_of(*git, *arguments)
    assert demo_installed_from(f"git+{source.as_uri()}", tmp_path).count("hello from Linux") == 2


def run_pretending(pretence, script, *arguments):
    start = "import runpy, sys, types; sys.modules['setuptools'] = types.SimpleNamespace(setup=None); sys.argv.pop(0)"
    start += f"; {pretence}; runpy.run_path(sys.argv[0], run_name='__main__')"
    return subprocess.run([sys.executable, "-c", start, script, *arguments], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("pretence", "said"),
    [
        ("sys.version_info, sys.version = (3, 9, 2), '3.9.2 (default)'", "this is linux with Python 3.9.2."),
        ("sys.platform = 'darwin'", "this is darwin with Python"),
    ],
)
def test_an_unsupported_python_or_platform_is_named_in_one_line(pretence, said):
    for script in (ROOT / "run.py", ROOT / "setup.py", *BIN.glob("trona*")):
        refused = run_pretending(pretence, script, "demo")
        [line] = refused.stderr.splitlines()
        assert refused.returncode == 1
        assert line.startswith("Trona needs Linux and Python 3.11 or newer") and said in line
