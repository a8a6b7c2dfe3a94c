"""From one rendered SLS to its states, in each of Salt's ways of writing them."""

from collections.abc import Iterator
from typing import Any

from .controls import listed
from .model import LINKING_KEYS, Origin, State, is_blank


def declared_in(data: dict[Any, Any], origin: Origin, sls: str, saltenv: str, faults: list[str]) -> Iterator[State]:
    """The states of an SLS, or of its `extend`. A state's `fun` is empty if none was named, which only that allows."""
    for state_id, body in data.items():
        place = origin.at(state_id)
        if state_id is None:
            faults.append(f"{place}: an id is blank.")
        elif not str(state_id).startswith("__"):
            yield from _states_of(str(state_id), body, place, sls, saltenv, faults)
        elif not _holds_anchors(state_id, data):
            problem = "an id cannot start with `__`. Salt never runs it, so rename or remove it."
            faults.append(f"{place}: {state_id}: {problem}")


def _holds_anchors(key: str, data: dict[Any, Any]) -> bool:
    """Whether a key is there for YAML's anchors: it has no state function, or other ids use what it has."""
    if not isinstance(body := data[key], dict):
        return False
    others = (other for other_key, other in data.items() if other_key != key and isinstance(other, dict))
    lists = {id(value) for value in body.values() if isinstance(value, list)}
    is_used = any(id(value) in lists for other in others for value in other.values())
    return is_used or not any(state.fun for state in _states_of(key, body, Origin(""), "", "", []))


def _states_of(state_id: str, body: Any, origin: Origin, sls: str, saltenv: str, faults: list[str]) -> Iterator[State]:
    if isinstance(body, str) and "." in body:
        body = {body: []}
    keys = []
    if isinstance(body, dict):
        keys = [key for key in body if "." in str(key) or not str(key).startswith("__")]
        # High data that was shown, and is given back to state.high, says where each id came from.
        sls, saltenv = str(body.get("__sls__") or sls), str(body.get("__env__") or saltenv)
    if not keys:
        faults.append(f"{origin}: {state_id}: expected a function below the id, such as `pkg.installed:`.")
    modules = set()
    # As in Salt, `pkg:` with `- installed` comes before the functions that are written with a dot.
    for key in sorted(keys, key=lambda key: "." in str(key)):
        module, _, fun = str(key).partition(".")
        state = State(state_id, module, fun, {}, origin.at(key), {}, sls, saltenv)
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
                state.origins[str(key)] = state.origin.at(index, key)
                state.args[str(key)] = _repeated(state, str(key), value) if str(key) in state.args else value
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
