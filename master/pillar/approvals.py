"""The grain values that an operator's own jobs have named, and so approved."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import Function
from ...common.grain_edits import appended, removed, replaced
from ...common.nested import MISSING

Grains = dict[str, Any]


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


def values_named(name: str, pinned: Any, jobs: list[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Each value that the grain takes as the jobs are played in order, with the job that gave it."""
    grains: Grains = {} if pinned is MISSING else {name: pinned}
    for job_id, job in jobs:
        function, args, kwargs = Function(job["fun"], _EDITS[job["fun"]]), job.get("arg", []), dict[str, Any]()
        with contextlib.suppress(TronaError):
            if job.get("words"):
                args, kwargs = function.split_words(args)
            grains = function.call(Context(), args, kwargs | job.get("kwarg", {}))(grains)
            yield job_id, grains.get(name, MISSING)
