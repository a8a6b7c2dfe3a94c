"""Running the system's own tools, whose output is read by a program."""

import os
from typing import Any

from ...common.errors import TronaError
from ...common.states.plan import NotYetError, Plan
from .commands import Finished, run
from .root import HOST, SYSTEM_FOLDERS

_SHOWN_LINES = 20


def require(program: str) -> None:
    if not HOST.which(program):
        raise NotYetError(f"The program {program} is missing. Install its package.")


def ask(*argv: str, stdin: str | None = None, **variables: str) -> Finished:
    """In English, with no input but `stdin`, and with the PATH and umask that packages' scripts expect."""
    require(argv[0])
    path = os.pathsep.join(dict.fromkeys([*os.get_exec_path(), *SYSTEM_FOLDERS]))
    return run(argv, env={**os.environ, "PATH": path, "LC_ALL": "C", **variables}, cwd="/", umask=0o022, stdin=stdin)


def checked(what: str, finished: Finished) -> str:
    """The output of a tool that has to succeed."""
    if finished.retcode:
        raise failure(what, finished)
    return finished.stdout


def failure(what: str, finished: Finished) -> TronaError:
    lines = [*finished.stdout.splitlines()[-_SHOWN_LINES:], *finished.stderr.splitlines()[-_SHOWN_LINES:]]
    return TronaError("\n".join([f"{what} failed with exit status {finished.retcode}:", *filter(str.strip, lines)]))


def output_of(*argv: str, stdin: str | None = None) -> str:
    return checked(argv[0], ask(*argv, stdin=stdin))


def flags(values: dict[str, object]) -> list[str]:
    """True gives a flag alone; None and False leave it out."""
    given = {flag: value for flag, value in values.items() if value is not None and value is not False}
    return [flag if value is True else f"{flag}={value}" for flag, value in given.items()]


def command_step(changes: dict[str, Any], *argv: str, stdin: str | None = None) -> Plan:
    """A plan that one command carries out. It has no comment, since it is a part for `combined`."""

    def act() -> None:
        output_of(*argv, stdin=stdin)

    return Plan("", changes, act)
