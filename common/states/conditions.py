"""onlyif, unless, creates and check_cmd."""

import os
import pwd
from typing import Any

from ..data.nested import lookup
from ..functions.context import Context
from .binding import Bound
from .controls import Condition, listed
from .plan import NotYetError

_COMMAND_OPTIONS = ("cwd", "runas", "env", "prepend_path", "umask", "shell", "timeout", "success_retcodes")


def reason_to_skip(bound: Bound, context: Context) -> str | None:
    controls = bound.controls
    if (paths := listed(controls.creates)) and all(_exists(path, context) for path in paths):
        return f"{paths[0]} exists" if len(paths) == 1 else "All files in creates exist"
    if not all(_holds(condition, bound, context) for condition in listed(controls.onlyif)):
        return "onlyif condition is false"
    if (unless := listed(controls.unless)) and all(_holds(condition, bound, context) for condition in unless):
        return "unless condition is true"
    return None


def passes_check_cmd(bound: Bound, context: Context) -> bool:
    return all(_holds(command, bound, context) for command in listed(bound.controls.check_cmd))


def _exists(path: str, context: Context) -> bool:
    if ("path", path) in context.foreseen:
        return context.foreseen["path", path] is not None
    if not context.acts_here:
        return bool(context.call("cmd.retcode", ["test", "-e", path]) == 0)
    return os.path.exists(path)


def _holds(condition: Condition, bound: Bound, context: Context) -> bool:
    if isinstance(condition, bool):
        return condition
    if isinstance(condition, dict):
        return _function_holds(dict(condition), context)
    given, excluded = bound.state.args, listed(bound.controls.cmd_opts_exclude)
    # Another module's `shell`, `env` or `timeout` is about something else, such as a user's login shell.
    names = _COMMAND_OPTIONS if bound.state.module == "cmd" else ("cwd", "runas")
    options: dict[str, Any] = {key: given[key] for key in names if given.get(key) is not None and key not in excluded}
    if context.acts_here:
        _require_folder_and_user(options)
    return bool(context.call("cmd.retcode", condition, python_shell=True, **options) == 0)


def _require_folder_and_user(options: dict[str, Any]) -> None:
    if not os.path.isdir(cwd := str(options.get("cwd", "/"))):
        raise NotYetError(f"The folder {cwd}, where its condition runs, does not exist.", ("path", cwd))
    if user := options.get("runas"):
        try:
            pwd.getpwnam(str(user))
        except KeyError:
            raise NotYetError(
                f"The user '{user}', as whom its condition runs, does not exist.", ("user", user)
            ) from None


def _function_holds(call: dict[str, Any], context: Context) -> bool:
    name, args, path = call.pop("fun"), listed(call.pop("args", None)), call.pop("get_return", None)
    value = context.call(name, *args, **call)
    return bool(lookup(value, str(path), None) if path else value)
