"""Joining a state to its function: the check of its arguments, and the call that gives its plan."""

import dataclasses
from inspect import Parameter
from typing import Any

from ..data.spelling import plain
from ..errors import TronaError, UsageError, closest
from ..functions.context import Context
from ..functions.conversion import MismatchError, convert, describe, untyped
from ..functions.function import Function
from ..functions.registry import Registry
from . import salt_style, slots, strays
from .controls import COMMAND_OPTIONS, CONTROL_KEYS, Controls, controls_in, listed
from .model import LINKING_KEYS, State
from .plan import ANY_FACT, Check, NotYetError, Plan

_SALT_ONLY = ("runas_password", "onfail_stop", "prerequired")
_NO_EFFECT = ("aggregate",)  # changes only how fast Salt is
_READ_BEFORE_SLOTS = (CONTROL_KEYS | LINKING_KEYS | {"order"}) - {"onlyif", "unless", "creates", "check_cmd", "runas"}


@dataclasses.dataclass(slots=True)
class Bound:
    state: State
    function: Function
    controls: Controls
    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)  # fitted, by the parameter's own name
    extra: dict[str, Any] = dataclasses.field(default_factory=dict)  # unknown ones, for a template's context
    faults: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    slots: "dict[str, slots.Slot]" = dataclasses.field(default_factory=dict)  # by their text
    unfilled: dict[str, Any] = dataclasses.field(default_factory=dict)  # the arguments that hold them, as written

    def plan(self, context: Context, states: Registry) -> Plan:
        if self.function.signature.returns is Plan:
            plan: Plan = self.function.implementation(
                *[context] * self.function.signature.takes_context, **self.arguments
            )
            return plan
        return salt_style.plan_of(context, states, self.state, self.function, self.arguments)


def bind(state: State, context: Context, states: Registry) -> Bound:
    """Raises NotYetError if the function may appear after `reload_modules`, and TronaError if it cannot."""
    bound = Bound(state, _function_of(state, states), Controls())
    context.saltenv = str(state.args.get("saltenv") or state.saltenv)
    _adopt_other_names(bound, context)
    _find_slots(bound, context)
    _fit(bound, context, states)
    return bound


def with_slots_filled(bound: Bound, fill: slots.Fill, context: Context, states: Registry) -> Bound:
    """The state as its slots make it now. It keeps those values, since later states may ask for its name."""
    state = bound.state
    values = {key: fill(value) for key, value in bound.unfilled.items() if key not in ("onlyif", "unless")}
    for key, value in values.items():
        if value is None or (value == "" and key in ("name", "runas")):  # it would pass for one that is not given
            raise NotYetError(f"The slot of '{key}' gave nothing.", ANY_FACT)
    state.name_slot = state.name_slot or state.name
    state.args |= values
    _fit(filled := Bound(state, bound.function, Controls()), context, states)
    if filled.faults:
        raise TronaError("\n".join(filled.faults))
    return filled


def with_arguments(state: State, function: Function, states: Registry) -> Bound:
    """Checks only the arguments that are there, each by itself, and without a look at the state's template."""
    bound = Bound(state, function, Controls())
    _adopt_other_names(bound, None)
    bound.unfilled = {key: value for key, value in state.args.items() if any(slots.texts_in(value))}
    for key, value in state.args.items():
        _take(bound, key, value, None, states)
    return bound


def _function_of(state: State, states: Registry) -> Function:
    if not state.fun:
        raise TronaError(f"no function is named, such as `{state.module}.managed`.")
    try:
        return states.get(state.function)
    except TronaError as fault:
        is_users = states.is_users(state.module) and not isinstance(fault, UsageError)
        if is_users or not closest(state.module, states.module_names()):
            raise NotYetError(str(fault)) from None
        raise


def _adopt_other_names(bound: Bound, context: Context | None) -> None:
    """The value goes under the real name in the state itself, where its guards read it too."""
    state = bound.state
    for key in [key for key in state.args if key not in bound.function.signature.named]:
        if real := _renamed(bound).get(key) or strays.real_name(context, state, key, bound.function):
            strays.adopt(state, key, real)


def _find_slots(bound: Bound, context: Context) -> None:
    state = bound.state
    for key, value in ({"name": state.id} | state.args).items():
        for text in slots.texts_in(value):
            if not slots.is_authors(context, state, text):
                problem = f"'{key}' holds a slot that is not written in the state tree or the pillar, so it stays text."
                bound.warnings.append(state.fault(problem, key))
                continue
            bound.unfilled[key] = value
            try:
                if key in _READ_BEFORE_SLOTS:
                    raise UsageError(f"'{key}' is read before the state's turn comes, so it cannot be a slot.")
                if key in ("onlyif", "unless") and text in listed(value):
                    raise UsageError(f"a slot is no condition. Write `{key}: [{{fun: FUNCTION, args: [...]}}]`.")
                slot = bound.slots[text] = slots.parse(text)
                require_function(context, slot.function)
            except UsageError as fault:
                bound.faults.append(state.fault(state.reason(fault), key))


def _fit(bound: Bound, context: Context, states: Registry) -> None:
    state, signature = bound.state, bound.function.signature
    # A function that names a common argument, as file.managed does check_cmd, takes it over.
    try:
        bound.controls = controls_in(
            {k: v for k, v in state.args.items() if k != "check_cmd" or k not in signature.named}
        )
    except UsageError as fault:
        bound.faults.append(state.fault(state.reason(fault)))
    for key, value in ({"name": state.id} | state.args).items():
        _take(bound, key, value, context, states)
    for key, parameter in signature.named.items():
        is_given = parameter.name in bound.arguments or key in bound.unfilled or state.args.get(key) is not None
        if parameter.default is parameter.empty and not is_given:
            bound.faults.append(state.fault(f"the argument '{key}' is missing."))
    if not bound.faults:
        _check(bound, context)


def _take(bound: Bound, key: str, value: Any, context: Context | None, states: Registry) -> None:
    state, function = bound.state, bound.function
    if parameter := function.signature.named.get(key):
        _convert(bound, key, value, parameter)
    elif key in strays.COMMON_KEYS or key in _NO_EFFECT or key.startswith("__"):
        return
    elif key in _SALT_ONLY or key in getattr(function.implementation, "lacks", ()):
        bound.faults.append(state.fault(f"Salt's argument '{key}' is not supported.", key))
    elif new := _renamed(bound).get(key):
        bound.warnings.append(state.fault(f"Salt ignores '{key}'. Here it is the default of '{new}': write that.", key))
    elif real := strays.real_name(context, state, key, function):
        bound.extra[key] = untyped(value)
        if value is not None and value != state.args.get(real) and not strays.template_may_read(context, state, key):
            bound.faults.append(state.fault(f"'{key}' and '{real}' are one argument, with two values.", key))
        bound.warnings.append(state.fault(f"'{key}' is read as '{real}', though Salt ignores it. Write that.", key))
    else:
        _take_unknown(bound, key, value, context, states)


def _convert(bound: Bound, key: str, value: Any, parameter: Parameter) -> None:
    if key in bound.unfilled:
        return
    if value is None and parameter.annotation is bool:  # as in Salt, so a blank `replace` does not mean yes
        value = False
    try:
        name = key if parameter.kind is parameter.VAR_KEYWORD else parameter.name
        bound.arguments[name] = convert(value, parameter.annotation)
    except MismatchError:
        # `- user:` with nothing after it is no argument, and `template: ''` is how trees say "none".
        if value is not None and not (parameter.default is None and (value == "" or plain(value) is False)):
            problem = f"'{key}' must be {describe(parameter.annotation)}, not {bound.state.quote(value)}."
            bound.faults.append(bound.state.fault(problem, key))


def _take_unknown(bound: Bound, key: str, value: Any, context: Context | None, states: Registry) -> None:
    state, function = bound.state, bound.function
    is_for_guards = key in COMMAND_OPTIONS and any(guard in state.args for guard in ("onlyif", "unless", "check_cmd"))
    objection = key != "name" and strays.objection(state, key, function, states.module(state.module).values())
    is_expected = is_for_guards or key in state.borrowed
    if objection and not is_expected and not strays.template_may_read(context, state, key):
        bound.faults.append(state.fault(objection, key))
    elif function.signature.more_named:
        _convert(bound, key, value, function.signature.more_named)
    elif key != "name":
        bound.extra[key] = untyped(value)
        if not is_expected:
            bound.warnings.append(state.fault(f"'{key}' is not one of its arguments; only a template sees it.", key))


def _renamed(bound: Bound) -> dict[str, str]:
    return getattr(bound.function.implementation, "renamed", {})


def _check(bound: Bound, context: Context) -> None:
    check: Check | None = getattr(bound.function.implementation, "check", None)
    controls = bound.controls
    try:
        for condition in (*listed(controls.onlyif), *listed(controls.unless)):
            if isinstance(condition, dict):
                require_function(context, str(condition.get("fun") or "(no `fun` is given)"))
            elif isinstance(condition, str):
                require_function(context, "cmd.retcode")
        if bound.state.args.get("check_cmd"):
            require_function(context, "cmd.retcode")
        if check and not bound.unfilled:
            bound.warnings += map(bound.state.fault, check(context, bound.arguments) or ())
    except NotYetError:
        raise
    except TronaError as fault:
        bound.faults.append(bound.state.fault(bound.state.reason(fault)))


def require_function(context: Context, name: str) -> Function:
    """An execution function. A user's own may come with `reload_modules`."""
    try:
        return context.functions.get(name)
    except TronaError as fault:
        if isinstance(fault, UsageError) and name.partition(".")[0] in context.functions.module_names():
            raise
        raise NotYetError(str(fault)) from None
