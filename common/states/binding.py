"""Joining a state to its function: the check of its arguments, and the call that gives its plan."""

import dataclasses
from collections.abc import Callable
from typing import Any

from ..errors import TronaError, UsageError, closest
from ..functions.context import Context
from ..functions.conversion import MismatchError, convert, describe
from ..functions.function import Function
from ..functions.registry import Registry
from .controls import CONTROL_KEYS, Controls, controls_in, listed
from .model import LINKING_KEYS, State
from .plan import Done, NotYetError, Plan

_COMMON_KEYS = CONTROL_KEYS | LINKING_KEYS | {"order", "names"}
_SALT_ONLY = ("runas_password", "onfail_stop", "prerequired")
_NO_EFFECT = ("aggregate",)  # changes only how fast Salt is
_NEAR_MISS = 0.8


@dataclasses.dataclass(slots=True)
class Bound:
    state: State
    function: Function
    controls: Controls
    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)  # fitted, by the parameter's own name
    extra: dict[str, Any] = dataclasses.field(default_factory=dict)  # unknown ones, for a template's context
    faults: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)

    def plan(self, context: Context, states: Registry) -> Plan:
        if self.function.signature.returns is Plan:
            plan: Plan = self._call(context, self.function, self.arguments)
            return plan
        reaction = states.module(self.state.module).get(f"{self.state.module}.mod_watch")
        return self._salt_plan(context, self.function, self.arguments, reaction)

    def _salt_plan(
        self, context: Context, function: Function, arguments: dict[str, Any], reaction: Function | None
    ) -> Plan:
        """A state written for Salt acts at once, and looks at `__opts__['test']` by itself."""
        changed = False

        def run(test: bool) -> Done:
            nonlocal changed
            was, context.options["test"] = context.options.get("test", False), test
            try:
                done = _from_salt(self._call(context, function, arguments), function.name)
            finally:
                context.options["test"] = was
            changed = bool(done.changes)
            return done

        def react() -> Plan:
            assert reaction
            takes, given = reaction.signature, self.extra | self.arguments | {"sfun": self.state.fun}
            fitting = {key: value for key, value in given.items() if takes.more_named or key in takes.named}
            return Plan("") if changed else self._salt_plan(context, reaction, fitting, None)

        return Plan("", action=lambda: run(False), rehearsal=lambda: run(True), on_watch=react if reaction else None)

    def _call(self, context: Context, function: Function, arguments: dict[str, Any]) -> Any:
        return function.implementation(*[context] * function.signature.takes_context, **arguments)


def bind(state: State, context: Context, states: Registry) -> Bound:
    """Raises NotYetError if the function may appear after `reload_modules`, and TronaError if it cannot."""
    bound = Bound(state, _function_of(state, states), Controls())
    signature = bound.function.signature
    # A function that names a common argument, as file.managed does check_cmd, takes it over.
    try:
        bound.controls = controls_in(
            {k: v for k, v in state.args.items() if k != "check_cmd" or k not in signature.named}
        )
    except UsageError as fault:
        bound.faults.append(state.fault(str(fault)))
    for key, value in ({"name": state.id} | state.args).items():
        _take(bound, key, value)
    for key, parameter in signature.named.items():
        if (
            parameter.default is parameter.empty
            and parameter.name not in bound.arguments
            and state.args.get(key) is None
        ):
            bound.faults.append(state.fault(f"the argument '{key}' is missing."))
    if not bound.faults:
        _check(bound, context)
    return bound


def _function_of(state: State, states: Registry) -> Function:
    if not state.fun:
        raise TronaError(f"no function is named, such as `{state.module}.managed`.")
    try:
        return states.get(state.function)
    except TronaError as fault:
        is_users = state.module in states.user_files and not isinstance(fault, UsageError)
        if is_users or not closest(state.module, states.module_names()):
            raise NotYetError(str(fault)) from None
        raise


def _take(bound: Bound, key: str, value: Any) -> None:
    state, signature = bound.state, bound.function.signature
    if parameter := signature.named.get(key):
        try:
            bound.arguments[parameter.name] = convert(value, parameter.annotation)
        except MismatchError:
            if value is not None:  # `- user:` with nothing after it is no argument
                bound.faults.append(
                    state.fault(f"'{key}' must be {describe(parameter.annotation)}, not {value!r:.60}.", key)
                )
    elif key in _COMMON_KEYS or key in _NO_EFFECT or key.startswith("__"):
        return
    elif key in _SALT_ONLY or key in getattr(bound.function.implementation, "lacks", ()):
        bound.faults.append(state.fault(f"Salt's argument '{key}' is not supported.", key))
    elif signature.more_named and not closest(key, _COMMON_KEYS, 0.9):
        bound.arguments[key] = value
    elif meant := closest(key, [*signature.named, *_COMMON_KEYS], _NEAR_MISS):
        bound.faults.append(state.fault(f"there is no argument '{key}'. Did you mean '{meant}'?", key))
    elif key != "name":
        bound.extra[key] = value
        bound.warnings.append(state.fault(f"'{key}' is not one of its arguments; only a template sees it.", key))


def _check(bound: Bound, context: Context) -> None:
    check: Callable[[Context, dict[str, Any]], None] | None = getattr(bound.function.implementation, "check", None)
    controls = bound.controls
    context.saltenv = controls.saltenv or bound.state.saltenv
    try:
        for condition in (*listed(controls.onlyif), *listed(controls.unless)):
            if isinstance(condition, dict):
                require_function(context, str(condition.get("fun") or "(no `fun` is given)"))
        if check:
            check(context, bound.arguments)
    except NotYetError:
        raise
    except TronaError as fault:
        bound.faults.append(bound.state.fault(str(fault)))


def require_function(context: Context, name: str) -> Function:
    """An execution function. A user's own may come with `reload_modules`."""
    try:
        return context.functions.get(name)
    except TronaError as fault:
        if isinstance(fault, UsageError) and name.partition(".")[0] in context.functions.module_names():
            raise
        raise NotYetError(str(fault)) from None


def _from_salt(answer: Any, name: str) -> Done:
    if not isinstance(answer, dict) or not {"result", "changes", "comment"} <= answer.keys():
        raise TronaError(f"{name} must return a map of name, result, changes and comment.")
    if not isinstance(answer["changes"], dict):
        raise TronaError(f"{name} must return its changes as a map.")
    comment = "\n".join(map(str, listed(answer["comment"])))
    return Done(comment, answer["changes"], answer["result"])
