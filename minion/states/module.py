"""Call execution functions from a state, in either of Salt's two ways of writing that:

reload:                          reload:
  module.run:                      module.run:
    - service.reload:                - name: service.reload
      - name: nginx                  - m_name: nginx
"""

from typing import Any, NamedTuple

from ...common.data.nested import listed_arguments
from ...common.errors import TronaError, closest
from ...common.functions.context import Context
from ...common.output.states import is_state_run
from ...common.states.binding import require_function
from ...common.states.controls import listed
from ...common.states.plan import Done, Plan, state

_RENAMED = ("m_name", "m_names", "m_fun", "m_state", "m_saltenv")
_STATE_RUNS = [
    f"state.{name}" for name in ("apply", "highstate", "top", "sls", "sls_id", "single", "high")
]  # faults are a list


class _Call(NamedTuple):
    function: str
    args: list[Any]
    kwargs: dict[str, Any]
    ignored: list[str]


def _check(context: Context, arguments: dict[str, Any]) -> list[str]:
    given = dict(arguments)
    calls = _calls(context, given.pop("name"), given)
    for call in calls:
        require_function(context, call.function).bind(call.args, call.kwargs)
    return [f"'{key}' is not passed to {call.function}." for call in calls for key in call.ignored]


@state(lacks="returner", check=_check)
def run(context: Context, name: str, **arguments: Any) -> Plan:
    """Call the functions. One that returns False, or a map with a false `result` or a `retcode`, fails the state."""
    calls, is_named = _calls(context, name, arguments), not any("." in key for key in arguments)
    names = ", ".join(call.function for call in calls)

    def act() -> Done:
        values = {}
        for call in calls:
            values[call.function] = value = context.call(call.function, *call.args, **call.kwargs)
            if _has_failed(call.function, value):
                return Done(f"Module function {call.function} failed", {"ret": value} if is_named else values, False)
        return Done(f"Module function {names} executed", {"ret": values[name]} if is_named else values)

    plan = Plan(
        f"Module function {names} is set to execute.", {"ret": names}, act, opaque=True, unknown="what it returns."
    )
    plan.on_listen = lambda: plan
    return plan


@state(lacks="returner", check=_check)
def wait(context: Context, name: str, **arguments: Any) -> Plan:
    """Like module.run, but only when a state that it watches has changed."""
    return Plan("", on_watch=lambda: run(context, name, **arguments))


watch = wait


def _calls(context: Context, name: str, arguments: dict[str, Any]) -> list[_Call]:
    if functions := [key for key in arguments if "." in key]:
        return [_dotted_call(function, arguments) for function in functions]
    signature = require_function(context, name).signature
    kwargs = {key.removeprefix("m_") if key in _RENAMED else key: value for key, value in arguments.items()}
    if not isinstance(more := kwargs.pop("kwargs", None) or {}, dict):
        raise TronaError("kwargs must be a map.")
    args = listed(kwargs.pop(signature.more_positional.name, None)) if signature.more_positional else []
    if args:
        args = [kwargs.pop(p.name) for p in signature.positional if p.name in kwargs] + args
    # Salt passes only what the function takes. A near miss is kept, to be refused with a suggestion.
    taken = {k: v for k, v in kwargs.items() if signature.more_named or closest(k, signature.named, 0.8)}
    return [_Call(name, args, taken | more, [key for key in kwargs if key not in taken])]


def _dotted_call(function: str, arguments: dict[str, Any]) -> _Call:
    args, kwargs = listed_arguments(arguments[function])
    return _Call(function.partition(":")[0], args, kwargs, [key for key in arguments if "." not in key])


def _has_failed(function: str, value: Any) -> bool:
    if is_state_run(function, value):
        return any(report["result"] is False for report in value.values())
    if function in _STATE_RUNS and isinstance(value, list):
        return True
    return value is False or (isinstance(value, dict) and (value.get("result") is False or bool(value.get("retcode"))))
