"""The `cmd` functions that an ssh proxy has beside those that it shares with a minion."""

import dataclasses
import io
import posixpath
import shlex
from typing import Any

from .....common.errors import UsageError
from .....common.functions.function import takes_fields_of
from .....common.trees.tree import SCHEME
from ....host.shell_command import ShellCommand
from ....jobs.live_output import followable
from ...context import ProxyContext
from .. import files
from ..host import quoted

_RUN_AND_REMOVE = """trap 'rm -rf "$0"' EXIT; trap 'exit 143' TERM; "$@\""""


@dataclasses.dataclass
class _Script(ShellCommand):
    cmd: str | list[str] = dataclasses.field(default="", init=False)
    cwd: str | None = dataclasses.field(default=None, kw_only=True)
    source: str = ""
    args: str | list[str] = ""
    _: dataclasses.KW_ONLY
    template: str | None = None
    saltenv: str | None = None


@takes_fields_of(_Script)
def script(context: ProxyContext, command: _Script) -> dict[str, Any]:
    """Copy a salt:// script to the device, run it and remove it. The options and the result are cmd.run_all's.

    trona switch1 cmd.script salt://scripts/rotate.sh '--keep 3' template=jinja
    """
    if not command.source.startswith(SCHEME):
        raise UsageError(f"cmd.script needs a source that starts with {SCHEME}.")
    try:
        arguments = shlex.split(command.args) if isinstance(command.args, str) else command.args
    except ValueError as error:
        raise UsageError(f"args cannot be split into words: {error}.") from None
    name, content = _content(context, command)
    folder = context.ssh.output("printf '\\0'; mktemp -d").rpartition("\0")[2].strip()
    try:
        path = files.put(context.ssh, io.BytesIO(content), folder, name, makedirs=False, mode=0o700)
        interpreter = [] if content.startswith(b"#!") else [command.shell or "/bin/sh"]
        command.cmd = ["/bin/sh", "-c", _RUN_AND_REMOVE, folder, *interpreter, path, *arguments]
        command.runas = command.runas or context.runas
        with followable(context) as on_output:
            report = context.run_command(command, on_output if context.called_directly else None)
    except Exception:
        context.ssh.output(f"rm -rf {quoted(folder)}")
        raise
    if "timed_out" in report or (report["retcode"] and not command.ignore_retcode):
        context.fail(report["retcode"])
    return report


def which(context: ProxyContext, cmd: str) -> str | None:
    """The path of a program, if it is on the device's PATH."""
    search = """
        found() { [ -f "$1" ] && [ -x "$1" ] && printf %s "$1" && exit; }; printf '\\0'; set -f; IFS=:
        case $name in */*) found "$name";; *) for folder in $PATH; do found "$folder/$name"; done;; esac; true
    """
    return context.ssh.output(f"name={quoted(cmd)}\n{search}").rpartition("\0")[2] or None


def has_exec(context: ProxyContext, cmd: str) -> bool:
    """Whether a program is on the device's PATH."""
    return which(context, cmd) is not None


def _content(context: ProxyContext, command: _Script) -> tuple[str, bytes]:
    tree, name = context.files.locate(command.source, command.saltenv or context.saltenv)
    content = tree.read(tree.require(name)) or b""
    if command.template:
        from .....common.rendering.renderer import renderer_for

        text = renderer_for(context, tree).text(name, content, {}, engine=command.template)
        content = text.encode(errors="surrogateescape")
    return posixpath.basename(name), content
