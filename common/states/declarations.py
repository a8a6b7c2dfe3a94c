"""From one rendered SLS to its states, in each of Salt's ways of writing them."""

from collections.abc import Iterator
from typing import Any

from .controls import is_blank, listed
from .model import LINKING_KEYS, Origin, State


def declared_in(data: dict[Any, Any], origin: Origin, sls: str, saltenv: str, faults: list[str]) -> Iterator[State]:
    """The states of an SLS, or of its `extend`. A state's `fun` is empty if none was named, which only that allows."""
    hidden = {}
    for state_id, body in data.items():
        if state_id is None:
            faults.append(f"{origin.at(state_id)}: an id is blank.")
        elif str(state_id).startswith("__"):
            hidden[state_id] = body
        else:
            yield from _states_of(state_id, body, origin, sls, saltenv, faults)
    problem = "an id cannot start with `__`. Salt never runs it, so rename or remove it."
    faults += (f"{origin.at(key)}: {key}: {problem}" for key in (_lost_among(hidden, data) if hidden else ()))


def _lost_among(hidden: dict[str, Any], data: dict[Any, Any]) -> Iterator[str]:
    """A key with `__` may be there for YAML's anchors: it has no state function, or other ids use its arguments."""
    bodies = (body for key, body in data.items() if key not in hidden and isinstance(body, dict))
    used = {id(arguments) for body in bodies for arguments in body.values() if isinstance(arguments, list)}
    for key, body in hidden.items():
        has_function = any(state.fun for state in _states_of(key, body, Origin(""), "", "", []))
        if not isinstance(body, dict) or (has_function and used.isdisjoint(map(id, body.values()))):
            yield key


def _states_of(state_id: Any, body: Any, origin: Origin, sls: str, saltenv: str, faults: list[str]) -> Iterator[State]:
    if isinstance(body, str) and "." in body:
        body = {body: []}
    keys = [key for key in body if "." in str(key) or not str(key).startswith("__")] if isinstance(body, dict) else []
    if not keys:
        problem = "expected a function below the id, such as `pkg.installed:`."
        faults.append(f"{origin.at(state_id)}: {state_id}: {problem}")
    elif len(body) > 1:
        # As in Salt, `pkg:` with `- installed` comes before the functions that are written with a dot.
        keys.sort(key=lambda key: "." in str(key))
        # High data that was shown, and is given back to state.high, says where each id came from.
        sls, saltenv = str(body.get("__sls__") or sls), str(body.get("__env__") or saltenv)
    modules = set()
    for key in keys:
        module, _, fun = str(key).partition(".")
        state = State(str(state_id), module, fun, {}, origin.at(state_id, key), {}, sls, saltenv)
        if module in modules:
            faults.append(state.fault(f"an id can have only one `{module}` function. Give this one its own id."))
        elif not isinstance(body[key] or [], list):
            faults.append(state.fault("the arguments must be a list: put `- ` in front of each."))
        else:
            faults += _take_arguments(state, body[key] or [])
            yield state
        modules.add(module)


def _take_arguments(state: State, arguments: list[Any]) -> list[str]:
    strays = []
    for index, argument in enumerate(arguments):
        if isinstance(argument, dict):
            for key, value in argument.items():
                state.origins[name := str(key)] = state.origin.at(index, key)
                state.args[name] = _repeated(state, name, value) if name in state.args else value
        elif isinstance(argument, str) and argument.isidentifier() and state.fun in ("", argument):
            state.fun = argument
        else:
            strays.append(argument)
    advice = "Write `- name: value`, with a space after the colon."
    return [state.fault(f"{state.quote(stray)} is not an argument. {advice}") for stray in strays]


def _repeated(state: State, key: str, value: Any) -> Any:
    """The value of an argument that is written again. Every requisite, name and `onlyif` counts."""
    earlier = state.args[key]
    if key in LINKING_KEYS:
        state.shadowed.setdefault(key, []).extend(listed(earlier))
    elif key == "onlyif" and earlier is not None and earlier != value:
        return [*listed(earlier), *listed(value)]
    elif key == "names" and all(isinstance(names, list) or is_blank(names) for names in (earlier, value)):
        return [name for names in (earlier, value) if not is_blank(names) for name in names]
    elif earlier != value:
        state.warn(f"'{key}' is given more than once, and only its last value counts.", key)
    return value
