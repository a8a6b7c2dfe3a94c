"""onlyif, unless, creates and check_cmd."""

import os
import pwd
import tempfile
from typing import Any

from ..data.nested import lookup
from ..errors import TronaError, UsageError
from ..functions.context import Context
from .binding import Bound
from .controls import COMMAND_OPTIONS, Condition, listed
from .plan import ANY_FACT, NotYetError
from .slots import Fill

_FALSE, _TRUE = "onlyif condition is false", "unless condition is true"


class Guards:
    """The conditions of one attempt at one state."""

    def __init__(self, bound: Bound, context: Context, fill: Fill) -> None:
        self._bound = bound
        self._controls = bound.controls
        self._context = context
        self._fill = fill

    def reason_to_skip(self) -> str | None:
        if (paths := self._created_paths()) and all(map(self._context.has_path, paths)):
            return f"{paths[0]} exists" if len(paths) == 1 else "All files in creates exist"
        for condition in listed(self._controls.onlyif):
            if isinstance(condition, str) and (lack := self._lack()):
                if lack.fact and self._context.foreseen.get(lack.fact):
                    raise lack
                return f"{_FALSE}. {lack}"
            if not self._holds(condition):
                return _FALSE
        if (unless := listed(self._controls.unless)) and all(map(self._excuses, unless)):
            return _TRUE
        return None

    def passes_check_cmd(self) -> bool:
        """The state's time limit and exit statuses are its command's, and its folder may be gone by now."""
        unfit = ("timeout", "success_retcodes", *(["cwd"] if self._lack() else []))
        options = {key: value for key, value in self._options().items() if key not in unfit}
        return all(self._succeeds(command, options) for command in listed(self._controls.check_cmd))

    def _created_paths(self) -> list[str]:
        paths = listed(self._fill(self._controls.creates))
        if not all(isinstance(path, str) and path for path in paths):
            raise NotYetError("The slot of 'creates' gave no path.", ANY_FACT)
        is_relative = not all(map(os.path.isabs, paths))
        return [os.path.join(str(self._options().get("cwd", "")), path) for path in paths] if is_relative else paths

    def _excuses(self, condition: Condition) -> bool:
        """Whether an `unless` holds. Without its folder it is tried in an empty one, where only a yes counts."""
        if not isinstance(condition, str) or not (lack := self._lack()):
            return self._holds(condition)
        if lack.fact and lack.fact[0] == "path":
            with tempfile.TemporaryDirectory(prefix="trona-unless-") as empty:
                os.chmod(empty, 0o755)
                if self._succeeds(condition, self._options() | {"cwd": empty}):
                    return True
        raise lack

    def _holds(self, condition: Condition) -> bool:
        if isinstance(condition, bool):
            return condition
        if isinstance(condition, dict):
            return self._function_holds(self._fill(condition))
        return self._succeeds(condition, self._options())

    def _succeeds(self, command: str, options: dict[str, Any]) -> bool:
        return bool(self._context.call("cmd.retcode", command, python_shell=True, **options) == 0)

    def _function_holds(self, call: dict[str, Any]) -> bool:
        name, args, path = call.pop("fun"), listed(call.pop("args", None)), call.pop("get_return", None)
        try:
            value, retcode = self._context.call_for_status(name, *args, **call)
        except UsageError:
            raise
        except TronaError as fault:
            raise NotYetError(f"Its condition {name} failed: {fault}", ANY_FACT) from None
        if path:
            return not retcode and bool(lookup(value, str(path), None))
        is_failed_command = isinstance(value, dict) and value.get("retcode")  # as from file.grep with no match
        return bool(value) and not (retcode or is_failed_command)

    def _options(self) -> dict[str, Any]:
        """The state's own arguments that say how a command is run."""
        bound = self._bound
        given, excluded = bound.state.args | bound.unfilled, listed(self._controls.cmd_opts_exclude)
        options = {key: self._fill(given.get(key)) for key in COMMAND_OPTIONS if key not in excluded}
        if "shell" in bound.function.signature.named and bound.state.module != "cmd":
            options.pop("shell", None)  # it is about something else, such as a user's login shell
        if not isinstance(options.get("env"), list | dict):
            options.pop("env", None)  # old trees name a saltenv with it
        return {key: value for key, value in options.items() if value not in (None, "")}

    def _lack(self) -> NotYetError | None:
        """What keeps a command from starting."""
        options = self._options() if self._context.acts_here else {}
        if user := str(options.get("runas", "")):
            try:
                pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
            except KeyError:
                return NotYetError(f"The user '{user}', as whom its condition runs, does not exist.", ("user", user))
        if os.path.isabs(cwd := str(options.get("cwd", "/"))) and not os.path.isdir(cwd):
            fact = "path", os.path.normpath(cwd)
            return NotYetError(f"The folder {cwd}, where its condition runs, does not exist.", fact)
        return None
