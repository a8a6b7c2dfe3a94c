"""Run commands."""

import dataclasses
from typing import Any

from ...common.errors import UsageError
from ...common.functions.function import takes_fields_of
from ..context import MinionContext
from ..host.shell_command import ShellCommand
from ..jobs.live_output import followable


@takes_fields_of(ShellCommand)
def run(context: MinionContext, command: ShellCommand) -> str:
    """Run a command, and give its output and error output together. A non-zero exit status fails the job.

    As a job's own function it uses a shell. Called from other code, it does only with python_shell=True.
    A list is always run as it stands, with no shell.

    cwd: the folder to run in. Default: the user's home.
    env: a map of variables to add. clean_env=True starts from none.
    runas, group: whom to run as, with that user's login environment.
    stdin: text for the command's input. \\n in it is a line break, unless stdin_raw_newlines=True.
    timeout: seconds after which the command, and all that it started, is ended, and the job fails.
    ignore_retcode: let the job succeed whatever the exit status.
    success_retcodes: other exit statuses that count as 0.
    bg: start the command, and do not wait for it.

    trona '*' cmd.run 'df -h | tail -n +2' cwd=/tmp timeout=10
    """
    return str(_run(context, command, redirect_stderr=True)["stdout"])


@takes_fields_of(ShellCommand)
def shell(context: MinionContext, command: ShellCommand) -> str:
    """Like cmd.run, but with a shell wherever it is called from."""
    return str(_run(context, command, redirect_stderr=True, python_shell=True)["stdout"])


@takes_fields_of(ShellCommand)
def run_all(context: MinionContext, command: ShellCommand) -> dict[str, Any]:
    """Like cmd.run, but give `pid`, `retcode`, `stdout` and `stderr`."""
    return _run(context, command)


@takes_fields_of(ShellCommand)
def run_stdout(context: MinionContext, command: ShellCommand) -> str:
    """Like cmd.run, but give only the standard output."""
    return str(_run(context, command)["stdout"])


@takes_fields_of(ShellCommand)
def run_stderr(context: MinionContext, command: ShellCommand) -> str:
    """Like cmd.run, but give only the error output."""
    return str(_run(context, command)["stderr"])


@takes_fields_of(ShellCommand)
def retcode(context: MinionContext, command: ShellCommand) -> int | None:
    """Like cmd.run, but give the exit status."""
    status: int | None = _run(context, command)["retcode"]
    return status


def which(cmd: str) -> str | None:
    """The path of a program, if it is on the minion's PATH."""
    import shutil  # this module lives in every fork server

    return shutil.which(cmd)


def has_exec(cmd: str) -> bool:
    """Whether a program is on the minion's PATH."""
    return which(cmd) is not None


def _run(context: MinionContext, command: ShellCommand, **defaults: Any) -> dict[str, Any]:
    if context.called_directly and "" in (command.cwd, command.runas):  # as an unset variable in a script leaves it
        raise UsageError(f"'{'cwd' if command.cwd == '' else 'runas'}' is blank. Give it a value, or leave it out.")
    defaults = {"python_shell": context.called_directly, "runas": context.runas, **defaults}
    command = dataclasses.replace(
        command, **{name: v for name, v in defaults.items() if getattr(command, name) is None}
    )
    with followable(context) as on_output:  # what other code does with a command's output may be secret
        report = context.run_command(command, on_output if context.called_directly else None)
    if "timed_out" in report or (report["retcode"] and not command.ignore_retcode):
        context.fail(report["retcode"])
    return report
