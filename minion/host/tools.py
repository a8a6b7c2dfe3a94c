"""Running the system's own tools, whose output is read by a program."""

import os

from ...common.errors import TronaError
from .commands import Finished, run
from .root import SYSTEM_FOLDERS

_SHOWN_LINES = 20


def ask(*argv: str, **variables: str) -> Finished:
    """In English, with no input, and with the PATH and umask that packages' scripts expect."""
    path = os.pathsep.join(dict.fromkeys([*os.get_exec_path(), *SYSTEM_FOLDERS]))
    return run(argv, env={**os.environ, "PATH": path, "LC_ALL": "C", **variables}, cwd="/", umask=0o022)


def checked(what: str, finished: Finished) -> str:
    """The output of a tool that has to succeed."""
    if finished.retcode:
        raise failure(what, finished)
    return finished.stdout


def failure(what: str, finished: Finished) -> TronaError:
    lines = [*finished.stdout.splitlines()[-_SHOWN_LINES:], *finished.stderr.splitlines()[-_SHOWN_LINES:]]
    return TronaError("\n".join([f"{what} failed with exit status {finished.retcode}:", *filter(str.strip, lines)]))


def output_of(*argv: str) -> str:
    return checked(argv[0], ask(*argv))
