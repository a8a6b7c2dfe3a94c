"""The arguments that any state may have, which the runner reads and the state's function does not."""

from typing import Any

import msgspec

from ..data.spelling import plain, with_plain_booleans
from ..errors import UsageError

Condition = str | bool | dict[str, Any]


class Retry(msgspec.Struct, forbid_unknown_fields=True):
    attempts: int = 2
    until: bool = True
    interval: float = 30
    splay: float = 0


class Controls(msgspec.Struct):
    onlyif: Condition | list[Condition] | None = None
    unless: Condition | list[Condition] | None = None
    creates: str | list[str] | None = None
    check_cmd: str | list[str] | None = None
    cmd_opts_exclude: str | list[str] = []
    retry: Retry | bool = False
    failhard: bool | None = None
    runas: str | None = None
    umask: str | int | None = None
    saltenv: str | None = None
    parallel: bool = False
    no_log: bool = False
    fire_event: bool | str = False
    reload_modules: bool = False
    reload_grains: bool = False
    reload_pillar: bool = False


CONTROL_KEYS = frozenset(Controls.__struct_fields__)
COMMAND_OPTIONS = ("cwd", "runas", "env", "prepend_path", "umask", "shell", "timeout", "success_retcodes")  # for guards
_GUARDS = ("onlyif", "unless")  # a function's arguments in one keep their spelling
_NONE = Controls()


def controls_in(arguments: dict[str, Any]) -> Controls:
    if CONTROL_KEYS.isdisjoint(arguments):
        return _NONE
    for key in (*_GUARDS, "creates"):
        if key in arguments and any(map(is_blank, listed(arguments[key]) or [None])):
            raise UsageError(f"'{key}' is blank, or has a blank entry, so nothing says whether the state should run.")
    if "runas" in arguments and is_blank(arguments["runas"]):
        raise UsageError(
            "'runas' is blank, so its commands would run as the minion's own user. Name one, or leave it out."
        )
    given = {key: value for key, value in arguments.items() if key in CONTROL_KEYS and value is not None}
    given = with_plain_booleans(given) | plain({key: given[key] for key in given.keys() - _GUARDS})
    if "check_cmd" in given:  # a blank command succeeds, and would turn a failure into a success
        given["check_cmd"] = [command for command in listed(given["check_cmd"]) if not is_blank(command)]
    if isinstance(retry := given.get("retry"), list) and all(isinstance(part, dict) for part in retry):
        given["retry"] = {key: value for part in retry for key, value in part.items()}
    try:
        return msgspec.convert(given, Controls, strict=False)
    except msgspec.ValidationError as error:
        from ..config.loading import explain_type_fault

        raise UsageError(f"{explain_type_fault(error)}.") from None


def is_blank(value: Any) -> bool:
    """Whether this is what a template leaves when a variable or a loop is empty."""
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
