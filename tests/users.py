"""Commands and calls made by other users of this host. They are forks of the test, which has done the imports,
because those users may be unable to read the interpreter's files."""

import functools
import importlib
import multiprocessing
import os
import pkgutil
import pwd
import sys
import tempfile

import pytest
import trona.common
import trona.master
from fleet import Ran
from trona.common.functions.context import Context
from trona.common.functions.registry import Registry

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing user needs root")
_fork = multiprocessing.get_context("fork")


@functools.cache
def _import_everything():
    for package in (trona.common, trona.master):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.startswith(("trona.common.pillar.sources.", "trona.common.returners.builtin.")):
                importlib.import_module(module.name)
    for name in ("difflib", "_strptime", "encodings.idna", "trona.minion.grains.core", "rich.live", "rich.progress"):
        importlib.import_module(name)
    Registry("trona.master.runners", [], Context()).all()


class Running:
    """A function that runs as a user, or a bare uid. With None it runs as the test does."""

    def __init__(self, user, function):
        _import_everything()
        self._answers, answer = _fork.Pipe(duplex=False)
        self._process = _fork.Process(target=self._run, args=(user, function, answer), daemon=True)
        self._process.start()
        answer.close()

    @staticmethod
    def _run(user, function, answer):
        if user is not None:
            uid, gid = (user, user) if isinstance(user, int) else pwd.getpwnam(user)[2:4]
            os.setgroups([])
            os.setgid(gid)
            os.setuid(uid)
        try:
            answer.send(function())
        except Exception as error:  # noqa: BLE001 - raised again by `result`
            answer.send(error)

    def result(self):
        assert self._answers.poll(60)
        value = self._answers.recv()
        self._process.join()
        if isinstance(value, Exception):
            raise value
        return value


def as_user(user, function):
    return Running(user, function).result()


def command_as(user, fleet, name, *arguments, check):
    """Run `trona`, or `trona-NAME` for another name. `check` is the exit code that it must have."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:

        def main():
            sys.argv = [name, "-c", str(fleet.master.folder), *map(str, arguments)]
            sys.stdout, sys.stderr = out, errors
            code = importlib.import_module(f"trona.master.commands.{name}").main()
            errors.flush()
            return code

        code = as_user(user, main)
        out.seek(0), errors.seek(0)
        ran = Ran(arguments, code, out.read(), errors.read())
    assert code == check, f"exit {code}:\n{ran.stdout}\n{ran.stderr}"
    return ran
