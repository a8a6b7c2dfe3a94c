"""States that were written for Salt. One acts at once, and looks at `__opts__['test']` by itself."""

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..errors import TronaError
from ..functions.context import Context
from ..functions.function import Function
from ..functions.registry import Registry
from .controls import listed
from .model import State
from .plan import Done, Plan

_initialised: weakref.WeakSet[Function] = weakref.WeakSet()  # each `mod_init` that need not run again


def plan_of(context: Context, states: Registry, state: State, function: Function, arguments: dict[str, Any]) -> Plan:
    has_changed = False

    def run(test: bool) -> Done:
        nonlocal has_changed
        states.share(__env__=context.saltenv, __low__=state.low(), __states__=StatesByName(context, states))
        was, context.options["test"] = context.options["test"], test
        try:
            if start and start not in _initialised and start.call(context, [state.low()], {}):
                _initialised.add(start)
            done = _done(function.implementation(*[context] * function.signature.takes_context, **arguments), function)
        finally:
            context.options["test"] = was
        has_changed = bool(done.changes)
        return done

    def react(reaction: Function) -> Plan:
        takes = reaction.signature
        own = {key: value for key, value in state.args.items() if key in takes.named}  # some are for it alone
        given = own | arguments | {"sfun": state.fun}
        fitting = {key: value for key, value in given.items() if takes.more_named or key in takes.named}
        return Plan("") if has_changed else plan_of(context, states, state, reaction, fitting)

    start, reaction = (states.module(state.module).get(f"{state.module}.mod_{hook}") for hook in ("init", "watch"))
    on_watch = functools.partial(react, reaction) if reaction else None
    return Plan("", action=lambda: run(False), rehearsal=lambda: run(True), on_watch=on_watch)


def _done(answer: Any, function: Function) -> Done:
    if not isinstance(answer, dict) or not {"result", "changes", "comment"} <= answer.keys():
        raise TronaError(
            f"{function.name} must return a map of name, result, changes and comment, or be annotated `-> Plan`."
        )
    if not isinstance(answer["changes"], dict):
        raise TronaError(f"{function.name} must return its changes as a map.")
    result: Any = None if answer["result"] is None else bool(answer["result"])
    return Done("\n".join(map(str, listed(answer["comment"]))), answer["changes"], result)


class StatesByName(Mapping[str, Callable[..., Any]]):
    """`__states__`: each state function, as a call that acts at once and gives Salt's map."""

    def __init__(self, context: Context, states: Registry) -> None:
        self._context = context
        self._states = states

    def __getitem__(self, function: str) -> Callable[..., Any]:
        if not self._states.has(function):
            raise KeyError(function)
        return functools.partial(self._apply, function)

    def __iter__(self) -> Iterator[str]:
        return iter(self._states.all())

    def __len__(self) -> int:
        return len(self._states.all())

    def _apply(self, function: str, /, name: str, **arguments: Any) -> dict[str, Any]:
        data = {function: {function: [{"name": name, **arguments}]}}
        returned = self._context.call("state.high", data)
        if isinstance(returned, list):
            return {"name": name, "result": False, "changes": {}, "comment": "\n".join(returned)}
        [report] = returned.values()
        return {key: report[key] for key in ("name", "result", "changes", "comment")}
