"""From one rendered SLS to its states, in each of Salt's ways of writing them."""

from collections.abc import Iterator
from typing import Any

from .controls import listed
from .model import REVERSED_REQUISITES, Origin, State


def declared_in(data: dict[Any, Any], origin: Origin, sls: str, saltenv: str, faults: list[str]) -> Iterator[State]:
    """A state's `fun` is empty if none was named, which only `extend` allows."""
    for state_id, body in data.items():
        if str(state_id).startswith("__"):
            continue
        if isinstance(body, str) and "." in body:
            body = {body: []}
        if not isinstance(body, dict) or not body:
            faults.append(
                f"{origin.at(state_id)}: {state_id}: expected a function below the id, such as `pkg.installed:`."
            )
            continue
        modules = set()
        for key, arguments in body.items():
            if str(key).startswith("__"):
                continue
            module, _, fun = str(key).partition(".")
            state = State(str(state_id), module, fun, {}, origin.at(state_id, key), {}, sls, saltenv)
            if module in modules:
                faults.append(state.fault(f"an id can have only one `{module}` function. Give this one its own id."))
            elif not isinstance(arguments or [], list):
                faults.append(state.fault("the arguments must be a list: put `- ` in front of each."))
            else:
                faults += _take_arguments(state, arguments or [])
                yield state
            modules.add(module)


def _take_arguments(state: State, arguments: list[Any]) -> list[str]:
    strays = []
    for index, argument in enumerate(arguments):
        if isinstance(argument, dict):
            for key, value in argument.items():
                if key == "name" and value is None:
                    continue
                if key in REVERSED_REQUISITES and key in state.args:
                    state.shadowed.setdefault(key, []).extend(listed(state.args[key]))
                state.args[str(key)], state.origins[str(key)] = value, state.origin.at(index, key)
        elif isinstance(argument, str) and argument.isidentifier() and state.fun in ("", argument):
            state.fun = argument
        else:
            strays.append(argument)
    advice = "Write `- name: value`, with a space after the colon."
    return [state.fault(f"{state.quote(stray)} is not an argument. {advice}") for stray in strays]
