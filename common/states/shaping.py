"""The stages between the files and the requisites: extend, exclude and names."""

import dataclasses
import fnmatch
import functools
import itertools
from collections.abc import Iterator
from typing import Any

from ..errors import suggestion
from .controls import is_blank, listed
from .loading import Loaded
from .model import FIRST_AUTOMATIC_ORDER, REQUISITES, State

_SUBJECT_LISTS = {"pkg": ("pkgs", "sources"), "pip": ("pkgs", "requirements")}  # with these, `name` is only a label


class Declarations:
    """Finds states as they were written, before `exclude` and `names`, for `extend`, `use` and the `_in` requisites."""

    def __init__(self, states: list[State], loaded: Loaded) -> None:
        # An excluded file comes last, since another may define its ids anew.
        self._states = list(dict.fromkeys([*outside_excluded_files(states, loaded), *states]))
        self.by_id: dict[str, list[State]] = {}
        self._by_name: dict[tuple[str, str], list[State]] = {}
        for state in self._states:
            self.by_id.setdefault(state.id, []).append(state)
            if not is_blank(state.args.get("name")):
                for module in (state.module, "id"):
                    self._by_name.setdefault((module, state.name), []).append(state)

    def named(self, module: str, name: str) -> list[State]:
        """An id wins over another state's name. With no module, which is written `id`, only the first state counts."""
        found = [state for state in self.by_id.get(name, ()) if module in (state.module, "id")]
        found = found or self._by_name.get((module, name), [])
        return found[:1] if module == "id" else found

    def with_value(self, module: str, value: str) -> list[State]:
        """Salt also finds a state by another argument, such as the `target` of `git.latest`, if only one has it."""
        found = list(self._by_value.get((module, value), ()))
        return found if len(found) == 1 else []

    @functools.cached_property
    def _by_value(self) -> dict[tuple[str, str], dict[State, None]]:
        index: dict[tuple[str, str], dict[State, None]] = {}
        for state in self._states:
            for value in state.args.values():
                if isinstance(value, str) and not is_blank(value):
                    index.setdefault((state.module, value), {})[state] = None
        return index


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
        if (other.saltenv, other.sls) != (state.saltenv, state.sls) or (
            other is not state and other.module == state.module  # one file has both `80` and `'80'`
        ):
            yield state.fault(f"the id is also used at {other.origin}. An id must be unique in a run.")


def extend(loaded: Loaded) -> Iterator[str]:
    """Apply the extensions of the files that are not excluded, and give a fault for each that has no one target."""
    if not (extensions := includers_first(outside_excluded_files(loaded.extensions, loaded), loaded)):
        return
    declarations = Declarations(loaded.states, loaded)
    ids_by_name: dict[tuple[str, str], list[State]] = {}  # a name stands for its id, with all the modules below it
    for extension in extensions:
        module, name = extension.module, extension.id
        if not (found := declarations.by_id.get(name, [])[:1] or ids_by_name.get((extension.sls, name))):
            found = declarations.named(module, name) or declarations.with_value(module, name)
            ids_by_name[extension.sls, name] = found
        if len(found) == 1:
            _extend_id(declarations.by_id[found[0].id], extension)
        elif found:
            yield extension.fault(f"both '{found[0].id}' and '{found[1].id}' have this name. Extend one by its id.")
        elif not loaded.may_have_missed(name, extension):
            hint = suggestion(name, declarations.by_id) or " Include its SLS."
            yield extension.fault(f"there is no such id to extend.{hint}")
    loaded.states = [state for states in declarations.by_id.values() for state in states]


def _extend_id(states: list[State], extension: State) -> None:
    if extended := next((state for state in states if state.module == extension.module), None):
        _merge_into(extended, extension)
    else:
        owner = states[0]
        extension.args.setdefault("order", None)  # it has no place among the definitions, and so comes after them
        states.append(dataclasses.replace(extension, id=owner.id, sls=owner.sls, saltenv=owner.saltenv))


def _merge_into(state: State, extension: State) -> None:
    """An extension adds to the requisites. It replaces any other argument, and so `use` and the `_in` forms too."""
    state.fun = extension.fun or state.fun
    state.warnings += extension.warnings
    if "name" in extension.args:
        state.args.pop("names", None)
    for key, value in extension.args.items():
        if key in REQUISITES:
            state.args[key] = [*listed(state.args.get(key)), *extension.references(key)]
        else:
            state.args[key], state.shadowed[key] = value, extension.shadowed.get(key, [])
        state.origins[key] = extension.origins[key]


def outside_excluded_files(states: list[State], loaded: Loaded) -> list[State]:
    patterns = [which for kind, which in loaded.exclusions if kind == "sls"]
    if not patterns:
        return states
    excluded = {sls for sls in {state.sls for state in states} for glob in patterns if fnmatch.fnmatchcase(sls, glob)}
    return [state for state in states if state.sls not in excluded]


def without_excluded(loaded: Loaded) -> list[State]:
    ids = {which for kind, which in loaded.exclusions if kind == "id"}
    return [state for state in outside_excluded_files(loaded.states, loaded) if state.id not in ids]


def one_per_name(states: list[State], faults: list[str]) -> list[State]:
    """What is blank must not fall back on the id, as it does in Salt: the id may be a path to remove."""
    expanded = []
    for state in states:
        if "names" not in state.args:
            expanded.append(state)
        elif state.has_no_names:
            # Salt takes `name` beside `names: []`, and refuses what an empty loop leaves, so no tree relies on that.
            if (state.args["names"] == [] and not is_blank(state.args.get("name"))) or _lists_its_subjects(state):
                del state.args["names"]
                expanded.append(state)
        elif isinstance(names := state.args["names"], list):
            expanded += _copies(state, names, faults)
        else:
            faults.append(state.fault("names must be a list.", "names"))
    for state in expanded:
        if (name := state.args.get("name", "")) is None or isinstance(name, list | dict):
            state.args["name"] = state.id
            if state.module != "test" and not _lists_its_subjects(state):
                problem = f"name must be text, not {state.quote(name)}." if name else "name is blank."
                faults.append(state.fault(f"{problem} Give it one value, or leave it out to use the id.", "name"))
    return expanded


def _lists_its_subjects(state: State) -> bool:
    return any(state.args.get(key) for key in _SUBJECT_LISTS.get(state.module, ()))


def _copies(state: State, names: list[Any], faults: list[str]) -> list[State]:
    copies: dict[str, State] = {}
    if any(map(is_blank, names)):
        state.warn("an entry of names is blank, and is passed over.", "names")
    for entry in itertools.filterfalse(is_blank, names):
        if copy := _named(state, entry, faults):
            if (earlier := copies.setdefault(copy.name, copy)).args != copy.args:
                earlier.args = copy.args
                earlier.warn("a name is listed more than once, and only its last arguments count.", "names")
            earlier.name_order = earlier.name_order or len(copies)
    return list(copies.values())


def _named(state: State, entry: Any, faults: list[str]) -> State | None:
    """An entry of `names` is a name, or a name with arguments of its own."""
    name, own = next(iter(entry.items())) if isinstance(entry, dict) and len(entry) == 1 else (entry, None)
    own = [] if own is None else own
    if is_blank(name):
        faults.append(state.fault("an entry of names has arguments, and a blank name.", "names"))
    elif isinstance(name, dict | list) or not isinstance(own, list) or not all(isinstance(a, dict) for a in own):
        faults.append(state.fault(f"{state.quote(entry)} is not a name, or a name with a list of arguments.", "names"))
    else:
        shared = {key: value for key, value in state.args.items() if key != "names"}
        arguments = {str(key): value for argument in own for key, value in argument.items()}
        shadowed = {key: value for key, value in state.shadowed.items() if key not in arguments}
        args = shared | {"name": name} | arguments
        return dataclasses.replace(state, args=args, shadowed=shadowed, links={}, declaration=state)
    return None
