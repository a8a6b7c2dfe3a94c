#!/usr/bin/env python3
"""Set up .venv if it is missing or out of date, then run a task in it.

python3 run.py demo                 start a throw-away fleet and run jobs on it
python3 run.py test [ARG...]        run the tests; arguments go to pytest
python3 run.py lint                 run ruff, mypy and import-linter
python3 run.py reference            write docs/reference.md from the docstrings
python3 run.py bench [NAME]         run a benchmark from bench/
python3 run.py bundle [PACKAGE...]  build an installer that brings its own Python; needs micromamba, and no .venv

TRONA_VENV names another folder than .venv, such as one for each version of Python.
"""

# This file keeps to syntax that Python 2.7 can read, so that it can say that it is too old.
import os
import runpy
import subprocess
import sys
from os.path import exists, join

ROOT = os.path.dirname(os.path.realpath(__file__))
VENV = os.path.abspath(os.environ.get("TRONA_VENV") or join(ROOT, ".venv"))
BIN = join(VENV, "bin")
TYPECHECK = join(ROOT, ".venv", "typecheck")  # mypy and import-linter need the packages under a folder named trona


def read(path):
    with open(path) as file:
        return file.read()


def set_up(requirement):
    stamp, wanted = join(VENV, "installed" + requirement), ROOT + "\n" + read(join(ROOT, "setup.cfg"))
    if exists(stamp) and read(stamp) == wanted:
        return
    sys.stderr.write("Installing Trona into %s\n" % VENV)
    if not exists(join(BIN, "pip")):
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    install = [join(BIN, "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run(install + ["--editable", requirement], cwd=ROOT, check=True)
    with open(stamp, "w") as file:
        file.write(wanted)


def lint():
    os.makedirs(TYPECHECK, exist_ok=True)
    link = join(TYPECHECK, "trona")
    if os.path.lexists(link):
        os.unlink(link)
    os.symlink(ROOT, link)
    env = dict(os.environ, PYTHONPATH=TYPECHECK)
    checks = (["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"])
    return max(subprocess.run(check, env=env).returncode for check in checks)


def main(task="", *arguments):
    commands = {
        "demo": ["trona-demo"],
        "test": ["pytest", "--numprocesses", "auto", "--dist", "loadgroup"],
        "reference": ["python", "docs/make_reference.py"],
        "bench": ["python", "-m", "bench"],
    }
    if task == "bundle":
        return os.execv("/bin/sh", ["sh", join(ROOT, "bundle", "build.sh")] + list(arguments))
    if task != "lint" and task not in commands:
        return __doc__
    runpy.run_path(join(ROOT, "common", "__init__.py"))  # exits on an unsupported platform or Python
    try:
        set_up("." if task == "demo" else ".[dev]")
    except subprocess.CalledProcessError:
        return "The set-up failed; the cause is above."
    os.chdir(ROOT)
    os.environ["PATH"] = BIN + os.pathsep + os.environ["PATH"]
    if task == "lint":
        return lint()
    program = join(BIN, commands[task][0])
    return os.execv(program, [program] + commands[task][1:] + list(arguments))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
