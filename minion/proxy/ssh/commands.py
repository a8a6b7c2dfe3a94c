"""A command of the `cmd` functions, run on the remote host."""

import re
from typing import Any

from ....common.errors import UsageError
from ...host.commands import OnOutput
from ...host.shell_command import ShellCommand
from .host import SshHost, quoted

# sshd gives a session its own process group, and signals nothing when the client goes. It does close the input.
_END_WITH_INPUT = (
    "exec 3<&0 </dev/null\n"
    "{ read -r trona_line <&3; trap '' TERM; kill -TERM 0; sleep 1; kill -KILL 0; } >/dev/null 2>&1 & trona_watch=$!\n"
    "exec 3<&-"
)
_PASS_ON_STATUS = 'trona_status=$?; kill $trona_watch; [ $trona_status != 255 ] || fail ""; exit $trona_status'


def run(host: SshHost, command: ShellCommand, on_output: OnOutput) -> dict[str, Any]:
    """The same report as a minion's. Its `pid` is None unless the command is left running."""
    command.check_timeout()
    if command.runas or command.group:
        raise UsageError("An ssh proxy runs commands only as its own user. Leave out runas and group, or use sudo.")
    folder, pipeline = _enter_folder(command.cwd), _pipeline(command)
    if command.bg:
        pid = host.output(f"{folder}\n{{ {pipeline}; }} </dev/null >/dev/null 2>&1 & echo $!").split()[-1]
        return {"pid": int(pid), "retcode": None, "stdout": "", "stderr": ""}
    script = "\n".join([folder, _END_WITH_INPUT, pipeline, _PASS_ON_STATUS])
    finished = host.run(script, command.timeout, None if command.hide_output else on_output)
    return command.report(finished) | {"pid": None}


def _enter_folder(cwd: str | None) -> str:
    if not cwd:
        return ""
    fault = f"cwd must be the absolute path of a folder that exists, and '{cwd}' is not."
    if not cwd.startswith("/"):
        raise UsageError(f"{fault} Quote a command that has spaces.")
    return f"cd {quoted(cwd)} 2>/dev/null || fail {quoted(fault)}"


def _pipeline(command: ShellCommand) -> str:
    argv, variables = command.argv("/bin/sh"), command.added_variables()
    if argv[0].startswith("-") or (command.clean_env and "=" in argv[0]):  # `exec` or `env` would take it as theirs
        raise UsageError(f"'{argv[0]}' is not a program.")
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise UsageError(f"'{name}' cannot be the name of a variable on a proxy.")
    values = {name: quoted(value) for name, value in variables.items()}
    if command.prepend_path:
        values["PATH"] = quoted(f"{command.prepend_path}:") + values.get("PATH", '"$PATH"')
    assignments, words = " ".join(f"{name}={value}" for name, value in values.items()), " ".join(map(quoted, argv))
    steps = [f"umask {command.umask_bits():03o}"] if command.umask else []
    if command.clean_env:
        steps.append(f"exec env -i {assignments} {words}")
    else:
        steps += [f"export {assignments}"] * bool(values) + [f"exec {words}"]
    feed = f"printf %s {quoted(text)} 2>/dev/null | " if (text := command.input_text()) else ""
    return f"{feed}( {'; '.join(steps)} ){' 2>&1' * bool(command.redirect_stderr)}"
