#!/usr/bin/env python3
"""Set up .venv if it is missing or out of date, then run a task in it.

python3 run.py demo           start a throw-away fleet and run jobs on it
python3 run.py test [ARG...]  run the tests; arguments go to pytest
python3 run.py lint           run ruff, mypy and import-linter
python3 run.py bench [NAME]   run a benchmark from bench/
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / "bin"
TYPECHECK = VENV / "typecheck"  # mypy and import-linter need the packages under a folder named trona


def set_up(requirement):
    stamp, wanted = VENV / f"installed{requirement}", f"{ROOT}\n{(ROOT / 'setup.cfg').read_text()}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing Trona into {VENV}", file=sys.stderr)
    if not (BIN / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    install = [BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*install, "--editable", requirement], cwd=ROOT, check=True)
    stamp.write_text(wanted)


def lint():
    TYPECHECK.mkdir(exist_ok=True)
    (TYPECHECK / "trona").unlink(missing_ok=True)
    (TYPECHECK / "trona").symlink_to(ROOT)
    env = {**os.environ, "PYTHONPATH": str(TYPECHECK)}
    checks = (["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"])
    return max(subprocess.run(check, env=env).returncode for check in checks)


def main(task="", *arguments):
    commands = {
        "demo": ["trona-demo"],
        "test": ["pytest", "--numprocesses", "auto", "--dist", "loadgroup"],
        "bench": ["python", "-m", "bench"],
    }
    if task not in (*commands, "lint"):
        return __doc__
    if sys.version_info < (3, 11) or sys.platform != "linux":
        return "Trona needs Linux, and Python 3.11 or newer."
    try:
        set_up("." if task == "demo" else ".[dev]")
    except subprocess.CalledProcessError:
        return "The set-up failed; the cause is above."
    os.chdir(ROOT)
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    if task == "lint":
        return lint()
    return os.execv(BIN / commands[task][0], [str(BIN / commands[task][0]), *commands[task][1:], *arguments])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
