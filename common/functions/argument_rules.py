"""Holding a job to the argument rules that the master gave it. Only here is the function's signature known."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import ArgumentsDeniedError
from ..jobs.model import ArgumentRule, Job
from .function import Function, public_name

_Slot = str | int  # a parameter's name, or the position of an argument that cannot be given by name


def enforce(job: Job, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    positional, named = function.bind(args, kwargs)
    given = {_slot_at(function, index): value for index, value in enumerate(positional)}
    public = {parameter.name: name for name, parameter in function.signature.named.items()}
    given |= {public.get(key, key): value for key, value in named.items()}
    for choices in job.argument_rules:
        objections = [_objection(rule, function, given) for rule in choices]
        if all(objections):
            # It names no value, since the message goes into the history.
            raise ArgumentsDeniedError(
                f"Denied: publisher_acl does not let {job.user} run {job.fun} with these arguments: "
                f"{'; or '.join(dict.fromkeys(map(str, objections)))}."
            )


def _slot_at(function: Function, index: int) -> _Slot:
    parameters = function.signature.positional
    if index < len(parameters) and parameters[index].kind is parameters[index].POSITIONAL_OR_KEYWORD:
        return public_name(parameters[index].name)
    return index


def _objection(rule: ArgumentRule, function: Function, given: Mapping[_Slot, Any]) -> str | None:
    patterns = [(_slot_at(function, index), pattern) for index, pattern in enumerate(rule.args)]
    patterns += rule.kwargs.items()
    for slot in given:
        if slot not in dict(patterns):
            return f"{_spelt(slot)} may not be given"
    for slot, pattern in patterns:
        if pattern is not None and not (slot in given and _matches(pattern, given[slot])):
            return f"{_spelt(slot)} must match '{pattern}'"
    return None


def _matches(pattern: str, value: Any) -> bool:
    if pattern == ".*":
        return True
    if isinstance(value, list):
        return bool(value) and all(_matches(pattern, member) for member in value)
    if not isinstance(value, str | int | float | None):
        return False
    # A pattern such as /srv/app/.* is meant to keep a path inside its folder.
    climbs = ".." in str(value).split("/") and r"\.\." not in pattern
    return not climbs and re.fullmatch(pattern, str(value)) is not None


def _spelt(slot: _Slot) -> str:
    return f"argument {slot + 1}" if isinstance(slot, int) else f"'{slot[:80]}'"
