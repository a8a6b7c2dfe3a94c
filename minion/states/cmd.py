"""Run commands. Give one `unless`, `creates` or `onchanges`, or it runs every time."""

import dataclasses
import functools
import json
import os
import shlex
import tempfile
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any, Literal

from ...common.errors import TronaError
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, NotYetError, Plan, renders, state
from ..context import MinionContext
from ..host import foresight
from ..host.commands import OnOutput
from ..host.shell_command import ShellCommand
from ..jobs.live_output import followable

_LACKS = "root password template use_vt windows_codepage"
_RENAMED = {"user": "runas"}  # ignoring it, as Salt does, would run the command as root


@dataclasses.dataclass(kw_only=True)
class _Command(ShellCommand):
    cmd: str | list[str] = dataclasses.field(default="", init=False)
    name: str
    stateful: bool | list[dict[Literal["test_name"], str]] = False

    @property
    def test_name(self) -> str | None:
        options = self.stateful if isinstance(self.stateful, list) else []
        return next((option.get("test_name") for option in options), None)


@dataclasses.dataclass(kw_only=True)
class _Script(_Command):
    source: str | None = None
    args: str | list[str] | None = None
    template: str | None = None
    context: dict[str, Any] | None = None
    defaults: dict[str, Any] | None = None


def _check_place(context: MinionContext, arguments: dict[str, Any]) -> None:
    if "cwd" in arguments and not arguments["cwd"]:
        raise TronaError("'cwd' is blank, so the command would run in its user's home. Name a folder, or leave it out.")


@state(lacks=_LACKS, check=_check_place, renamed=_RENAMED)
@takes_fields_of(_Command)
def run(context: MinionContext, command: _Command) -> Plan:
    """Run `name` in a shell, with the options of the function cmd.run. A non-zero exit status fails the state.

    With stateful=True the command says whether it changed anything: its output is a JSON map, or its last line
    is like `changed=yes comment='what happened'`. With `stateful: [test_name: COMMAND]`, a dry run asks that command.
    """
    command.cmd, command.python_shell = command.name, command.python_shell is not False
    return _plan(context, command, functools.partial(context.run_command, command))


@state(lacks=_LACKS, check=_check_place, renamed=_RENAMED)
@takes_fields_of(_Command)
def wait(context: MinionContext, command: _Command) -> Plan:
    """Like cmd.run, but only when a state that it watches has changed."""
    return Plan("", on_watch=lambda: run(context, **_given(command)))


watch = wait


def _check_script(context: MinionContext, arguments: dict[str, Any]) -> None:
    _check_place(context, arguments)
    source = _script_source(arguments["name"], arguments.get("source"))
    if source.startswith("salt://"):
        tree, name = context.files.locate(source, context.saltenv)
        tree.require(name)
    elif not os.path.isabs(source):
        raise TronaError(f"'{source}' is neither a salt:// file nor an absolute path.")


def _templates(context: MinionContext, arguments: dict[str, Any]) -> Iterator[Callable[[], object]]:
    source = _script_source(arguments["name"], arguments.get("source"))
    if arguments.get("template") and source.startswith("salt://"):
        yield lambda: _script_content(context, _Script(**arguments), source)


@state(lacks=_LACKS.replace("template", ""), check=_check_script, renamed=_RENAMED)
@renders(_templates)
@takes_fields_of(_Script)
def script(context: MinionContext, command: _Script) -> Plan:
    """Run a script from salt:// or a local path. `name` may carry its arguments, or `args` does."""
    source = _script_source(command.name, command.source)
    arguments, content = _script_arguments(command, source), _script_content(context, command, source)

    def run_script(on_output: OnOutput) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="trona-script-") as folder:
            path = os.path.join(folder, os.path.basename(source.partition("?")[0]))
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o500), "wb") as file:
                file.write(content)
            if command.runas:
                os.chown(path, foresight.uid_of(context, command.runas), -1)
                os.chmod(folder, 0o711)
            command.cmd = [*([] if content.startswith(b"#!") else [command.shell or "/bin/sh"]), path, *arguments]
            return command.run(on_output)

    if command.bg:
        raise TronaError("A script cannot run with bg=True, since its file is removed when the state ends.")
    return _plan(context, command, run_script)


@state(lacks=_LACKS.replace("template", ""), check=_check_script, renamed=_RENAMED)
@renders(_templates)
@takes_fields_of(_Script)
def wait_script(context: MinionContext, command: _Script) -> Plan:
    """Like cmd.script, but only when a state that it watches has changed."""
    return Plan("", on_watch=lambda: script(context, **_given(command)))


def _given(command: _Command) -> dict[str, Any]:
    return {field.name: getattr(command, field.name) for field in dataclasses.fields(command) if field.init}


def _script_source(name: str, source: str | None) -> str:
    return source or name.partition(" ")[0]


def _script_arguments(command: _Script, source: str) -> list[str]:
    """The rest of `name` counts only if its first word is the script. Any other name is a label."""
    first, _, rest = command.name.partition(" ")
    is_script = first.startswith(("salt://", "/")) or PurePath(first).stem == PurePath(source.partition("?")[0]).stem
    given = command.args if command.args is not None else rest if is_script else ""
    try:
        return shlex.split(given) if isinstance(given, str) else given
    except ValueError as error:
        raise TronaError(f"The script's arguments cannot be split into words: {error}.") from None


def _script_content(context: MinionContext, command: _Script, source: str) -> bytes:
    from ...common.rendering.renderer import renderer_for

    tree, name = context.files.locate(source if source.startswith("salt://") else "", context.saltenv)
    content = tree.read(name) if name else foresight.content_of(context, source)
    if content is None:
        raise NotYetError(f"The script {source} does not exist.")
    if not command.template:
        return content
    variables = {
        **(context.state.extra if context.state else {}),
        **(command.defaults or {}),
        **(command.context or {}),
    }
    text = renderer_for(context, tree).text(name or source, content, variables, engine=command.template)
    return text.encode(errors="surrogateescape")


def _plan(context: MinionContext, command: _Command, execute: Callable[[OnOutput], dict[str, Any]]) -> Plan:
    if command.runas and context.acts_here:
        foresight.uid_of(context, command.runas)
    if command.cwd and context.acts_here and not foresight.follow(context, command.cwd)[1]:
        raise NotYetError(f"The folder {command.cwd} does not exist.")

    def act() -> Done:
        with followable(context) as on_output:
            report = execute(on_output)
        succeeded = not report["retcode"] or (command.ignore_retcode and not report.get("timed_out"))
        done = Done(f'Command "{command.name}" run', report, succeeded)
        return _as_the_command_says(done, report) if command.stateful and succeeded else done

    plan = Plan(
        f'Command "{command.name}" would have been executed.',
        {} if command.stateful else {"cmd": command.name},
        act,
        opaque=True,
        unknown="whether it changes anything." if command.stateful else "its output and exit status.",
    )
    if test_name := command.test_name:
        plan.unknown, plan.rehearsal = "", lambda: _rehearse(context, command, test_name)
    plan.on_listen = lambda: plan
    return plan


def _rehearse(context: MinionContext, command: _Command, test_name: str) -> Done:
    """Run `test_name` in the command's place. A script never gets the arguments of the real run."""
    given = _given(command) | {"name": test_name, "stateful": True}
    if isinstance(command, _Script):
        test = script(context, **given | {"args": test_name.partition(" ")[2]})
    else:
        test = run(context, **given)
    done = (test.action() if test.action else None) or Done()
    return done._replace(succeeded=None) if done.succeeded and done.changes else done


def _as_the_command_says(done: Done, report: dict[str, Any]) -> Done:
    output, _, last_line = report["stdout"].rstrip().rpartition("\n")
    try:
        said = json.loads(report["stdout"] or "{}")
        output = ""
    except ValueError:
        try:
            said = dict(word.split("=", 1) for word in shlex.split(last_line))
        except ValueError:
            said = None
    if not isinstance(said, dict):
        return Done("A stateful command must print a JSON map, or end with a line of name=value pairs.", report, False)
    changed = str(said.get("changed", "no")).lower()
    if changed not in ("yes", "true", "1", "no", "false", "0"):
        return Done(f"A stateful command's `changed` is yes or no, not '{changed}'.", report, False)
    changes = said | report | {"stdout": output} if changed in ("yes", "true", "1") else {}
    return Done(str(said.get("comment", done.comment)), changes)
