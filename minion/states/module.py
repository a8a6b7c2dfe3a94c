"""Call execution functions from a state, in either of Salt's two ways of writing that:

reload:                          reload:
  module.run:                      module.run:
    - service.reload:                - name: service.reload
      - name: nginx                  - m_name: nginx
"""

from typing import Any, NamedTuple

from ...common.data.nested import listed_arguments
from ...common.data.spelling import with_plain_booleans
from ...common.errors import TronaError, closest
from ...common.functions.context import Context
from ...common.functions.conversion import AsWritten
from ...common.states.binding import require_function
from ...common.states.controls import listed
from ...common.states.plan import Done, Plan, state

_RENAMED = ("m_name", "m_names", "m_fun", "m_state", "m_saltenv")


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
def run(context: Context, name: str, **arguments: AsWritten) -> Plan:
    """Call the functions. One that would fail a job of its own, or returns False, fails the state."""
    calls, is_named = _calls(context, name, arguments), not any("." in key for key in arguments)
    names = ", ".join(call.function for call in calls)

    def act() -> Done:
        values = {}
        for call in calls:
            # A parameter for text takes `ON` as it was typed, and any other gets a real boolean.
            args, kwargs = require_function(context, call.function).bind(call.args, call.kwargs)
            value, retcode = context.call_for_status(
                call.function, *with_plain_booleans(args), **with_plain_booleans(kwargs)
            )
            values[call.function] = value
            if retcode or _has_failed(value):
                return Done(f"Module function {call.function} failed", {"ret": value} if is_named else values, False)
        return Done(f"Module function {names} executed", {"ret": values[name]} if is_named else values)

    plan = Plan(
        f"Module function {names} is set to execute.", {"ret": names}, act, opaque=True, unknown="what it returns."
    )
    plan.on_listen = lambda: plan
    return plan


@state(lacks="returner", check=_check)
def wait(context: Context, name: str, **arguments: AsWritten) -> Plan:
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
    taken = {k: v for k, v in kwargs.items() if signature.more_named or closest(k, signature.named)}
    return [_Call(name, args, taken | more, [key for key in kwargs if key not in taken])]


def _dotted_call(function: str, arguments: dict[str, Any]) -> _Call:
    args, kwargs = listed_arguments(arguments[function])
    return _Call(function.partition(":")[0], args, kwargs, [key for key in arguments if "." not in key])


def _has_failed(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value.get("retcode")) or (value.get("result") is not True and _holds_failure(value))
    return value is False


def _holds_failure(report: dict[Any, Any]) -> bool:
    return report.get("result") is False or any(_holds_failure(v) for v in report.values() if isinstance(v, dict))
