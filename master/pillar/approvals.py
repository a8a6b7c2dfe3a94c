"""The grain values that an operator's own jobs have named, and so approved."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

from ...common.data.grain_edits import STATE_EDITS, appended, removed, replaced
from ...common.data.nested import MISSING, steps_of
from ...common.data.spelling import respell_arguments, with_plain_booleans
from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import Function

Grains = dict[str, Any]
Step = tuple[str, dict[str, Any]]  # a grains state's function and arguments
STATE_FUNCTIONS = tuple(f"state.{name}" for name in ("apply", "sls", "highstate", "sls_id", "high", "single"))


# Each mirrors the parameters of the minion's function, and gives the change that it asks for.
def _setval(key: str, val: Any) -> Any:
    return _setvals({key: val})


def _setvals(grains: Grains) -> Any:
    return lambda before: before | grains


def _append(key: str, val: Any, convert: bool = False, delimiter: str = ":") -> Any:
    return lambda before: replaced(before, key.split(delimiter), lambda old: appended(key, old, val, convert))


def _remove(key: str, val: Any, delimiter: str = ":") -> Any:
    return lambda before: replaced(before, key.split(delimiter), lambda old: removed(key, old, val))


def _delkey(key: str, force: bool = False, delimiter: str = ":") -> Any:
    return lambda before: replaced(before, key.split(delimiter), lambda old: MISSING)


_EDITS = {f"grains.{edit.__name__[1:]}": edit for edit in (_setval, _setvals, _append, _remove, _delkey)}
FUNCTIONS = tuple(_EDITS)


def values_named(
    name: str, pinned: Any, jobs: list[tuple[int, Any]], steps: Mapping[int, list[Step]]
) -> Iterator[tuple[int, Any]]:
    """Each value that the grain takes as the jobs are played in order, with the job that gave it.

    `steps` has the grains states of state jobs.
    """
    grains: Grains = {} if pinned is MISSING else {name: pinned}
    for job_id, job in jobs:
        if job["fun"] in _EDITS:
            with contextlib.suppress(TronaError):
                grains = call_as_job(Function(job["fun"], _EDITS[job["fun"]]), job)(grains)
                yield job_id, grains.get(name, MISSING)
        for step in steps.get(job_id, ()):
            with contextlib.suppress(TronaError):
                grains = _after_state(grains, *step)
                yield job_id, grains.get(name, MISSING)


def call_as_job(function: Function, job: dict[str, Any]) -> Any:
    respell_arguments(arguments := copy.deepcopy([job.get("arg", []), job.get("kwarg", {})]), job.get("spellings", ()))
    args, kwargs = arguments
    if job.get("words"):
        args, named = function.split_words([str(word) for word in args])
        kwargs = named | kwargs
    return function.call(Context(), *with_plain_booleans(function.bind(args, kwargs)))


def _after_state(grains: Grains, fun: str, arguments: dict[str, Any]) -> Grains:
    if not (edit := STATE_EDITS.get(fun)):
        return grains
    function, name = Function(fun, edit), str(arguments["name"])
    change = function.call(Context(), [], {key: arguments[key] for key in function.signature.named if key in arguments})
    changed: Grains = replaced(grains, steps_of(name, str(arguments.get("delimiter") or ":")), change)
    return changed
