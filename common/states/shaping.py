"""The stages between the files and the requisites: extend, exclude and names."""

import dataclasses
import fnmatch
from collections.abc import Iterator
from typing import Any

from ..errors import suggestion
from .loading import Loaded
from .model import FIRST_AUTOMATIC_ORDER, LINKING_KEYS, State

_NAME_STEP = 1 / 10_000


def number(states: list[State]) -> None:
    """Give each state without an order of its own its place among the definitions."""
    for place, state in enumerate((state for state in states if "order" not in state.args), FIRST_AUTOMATIC_ORDER):
        state.order = place


def includers_first(states: list[State], loaded: Loaded) -> list[State]:
    """A file's own before its includes'. Salt extends and links in this order, and the order of a run depends on it."""
    places = {key: place for place, key in enumerate(loaded.includes)}
    return sorted(states, key=lambda state: places.get((state.saltenv, state.sls), -1))


def duplicate_ids(states: list[State]) -> Iterator[str]:
    first: dict[str, State] = {}
    for state in states:
        other = first.setdefault(state.id, state)
        if (other.saltenv, other.sls) != (state.saltenv, state.sls):
            yield state.fault(f"the id is also used at {other.origin}. An id must be unique in a run.")


def extend(loaded: Loaded) -> Iterator[str]:
    """An extension adds to the requisites, and replaces any other argument."""
    excluded_files = [(kind, which) for kind, which in loaded.exclusions if kind == "sls"]
    states, extensions = loaded.states, includers_first(without_excluded(loaded.extensions, excluded_files), loaded)
    by_id: dict[str, list[State]] = {}
    for state in states if extensions else ():
        by_id.setdefault(state.id, []).append(state)
    for extension in extensions:
        owners = by_id.get(extension.id) or [
            s for s in states if (s.module, s.name) == (extension.module, extension.id)
        ]
        if not owners and loaded.may_have_missed(extension.id, extension):
            continue
        if not owners:
            yield extension.fault(
                f"there is no such id to extend.{suggestion(extension.id, by_id) or ' Include its SLS.'}"
            )
        elif extended := next((state for state in owners if state.module == extension.module), None):
            _merge_into(extended, extension)
        else:
            added = dataclasses.replace(extension, sls=owners[0].sls, saltenv=owners[0].saltenv)
            added.order = FIRST_AUTOMATIC_ORDER + len(states)
            states.append(added)
            owners.append(added)


def _merge_into(state: State, extension: State) -> None:
    state.fun = extension.fun or state.fun
    if "name" in extension.args:
        state.args.pop("names", None)
    for key, value in extension.args.items():
        before = state.args.get(key)
        is_added = key in LINKING_KEYS and isinstance(before, list) and isinstance(value, list)
        state.args[key] = [*(before or ()), *value] if is_added else value
        state.origins[key] = extension.origins[key]


def without_excluded(states: list[State], exclusions: list[tuple[str, str]]) -> list[State]:
    ids = {which for kind, which in exclusions if kind == "id"}
    patterns = [which for kind, which in exclusions if kind == "sls"]
    return [s for s in states if s.id not in ids and not any(fnmatch.fnmatchcase(s.sls, glob) for glob in patterns)]


def one_per_name(states: list[State], faults: list[str]) -> tuple[list[State], dict[State, float]]:
    """Also gives how far after its declaration's order each name comes."""
    expanded, offsets = list[State](), dict[State, float]()
    for state in states:
        names = state.args.pop("names", None)
        if not names:
            # An empty list asks for nothing. It must not fall back to the id, which may be a path to remove.
            expanded += [state] * (names != [] or "name" in state.args)
        elif not isinstance(names, list):
            faults.append(state.fault("names must be a list.", "names"))
        else:
            copies = {copy.name: copy for entry in names if (copy := _named(state, entry, faults))}
            offsets |= {copy: place * _NAME_STEP for place, copy in enumerate(copies.values(), 1)}
            expanded += copies.values()
    return expanded, offsets


def _named(state: State, entry: Any, faults: list[str]) -> State | None:
    """An entry of `names` is a name, or a name with arguments of its own."""
    name, own = next(iter(entry.items())) if isinstance(entry, dict) and len(entry) == 1 else (entry, None)
    if (
        isinstance(name, dict | list)
        or not isinstance(own or [], list)
        or not all(isinstance(a, dict) for a in own or [])
    ):
        faults.append(state.fault(f"{state.quote(entry)} is not a name, or a name with a list of arguments.", "names"))
        return None
    arguments = {str(key): value for argument in own or [] for key, value in argument.items()}
    return dataclasses.replace(state, args=state.args | {"name": name} | arguments, links={})
