"""Joining a state to its function: the check of its arguments, and the call that gives its plan."""

import dataclasses
import functools
from typing import Any

from ..data.spelling import plain
from ..errors import TronaError, UsageError, closest
from ..functions.context import Context
from ..functions.conversion import MismatchError, convert, describe, untyped
from ..functions.function import Function
from ..functions.registry import Registry
from . import salt_style
from .controls import CONTROL_KEYS, Controls, controls_in, listed
from .model import LINKING_KEYS, State
from .plan import Check, NotYetError, Plan

_COMMON_KEYS = CONTROL_KEYS | LINKING_KEYS | {"order", "names"}
_SALT_ONLY = ("runas_password", "onfail_stop", "prerequired")
_NO_EFFECT = ("aggregate",)  # changes only how fast Salt is
_GUARDS = LINKING_KEYS - {"use"} | {"onlyif", "unless"}  # `user` is no misspelt `use`
_NEAR_MISS, _NEARER_MISS = 0.8, 0.83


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
            plan: Plan = self.function.implementation(
                *[context] * self.function.signature.takes_context, **self.arguments
            )
            return plan
        return salt_style.plan_of(context, states, self.state, self.function, self.arguments)


def bind(state: State, context: Context, states: Registry) -> Bound:
    """Raises NotYetError if the function may appear after `reload_modules`, and TronaError if it cannot."""
    bound = Bound(state, _function_of(state, states), Controls())
    signature = bound.function.signature
    for old, new in _renamed(bound).items():
        if state.args.get(old) is not None and state.args.get(new) is None:
            state.args[new] = state.args[old]  # its guards read it there too
    # A function that names a common argument, as file.managed does check_cmd, takes it over.
    try:
        bound.controls = controls_in(
            {k: v for k, v in state.args.items() if k != "check_cmd" or k not in signature.named}
        )
    except UsageError as fault:
        bound.faults.append(state.fault(state.reason(fault)))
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


def with_arguments(state: State, function: Function) -> Bound:
    """Checks only the arguments that are there, each by itself."""
    bound = Bound(state, function, Controls())
    for key, value in state.args.items():
        _take(bound, key, value)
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


def _take(bound: Bound, key: str, value: Any) -> None:
    state, signature = bound.state, bound.function.signature
    if parameter := signature.named.get(key):
        try:
            bound.arguments[parameter.name] = convert(value, parameter.annotation)
        except MismatchError:
            # `- user:` with nothing after it is no argument, and `template: ''` is how trees say "none".
            if value is not None and not (parameter.default is None and (value == "" or plain(value) is False)):
                bound.faults.append(
                    state.fault(f"'{key}' must be {describe(parameter.annotation)}, not {state.quote(value)}.", key)
                )
    elif key in _COMMON_KEYS or key in _NO_EFFECT or key.startswith("__"):
        return
    elif key in _SALT_ONLY or key in getattr(bound.function.implementation, "lacks", ()):
        bound.faults.append(state.fault(f"Salt's argument '{key}' is not supported.", key))
    elif new := _renamed(bound).get(key):
        bound.warnings.append(state.fault(f"Salt ignores '{key}'. Here it is the default of '{new}': write that.", key))
    elif not signature.more_named and (meant := _same_letters(key, tuple(signature.named))):
        # Published formulas hold these (`dirmode`, `make_dirs`), and have run for years with Salt ignoring them.
        bound.extra[key] = untyped(value)
        bound.warnings.append(state.fault(f"'{key}' is ignored, as in Salt. Did you mean '{meant}'?", key))
    elif meant := _meant(key, () if signature.more_named else tuple(signature.named)):
        bound.faults.append(state.fault(f"there is no argument '{key}'. Did you mean '{meant}'?", key))
    elif signature.more_named:
        bound.arguments[key] = untyped(value)
    elif key != "name":
        bound.extra[key] = untyped(value)
        bound.warnings.append(state.fault(f"'{key}' is not one of its arguments; only a template sees it.", key))


def _renamed(bound: Bound) -> dict[str, str]:
    return getattr(bound.function.implementation, "renamed", {})


def _same_letters(key: str, parameters: tuple[str, ...]) -> str | None:
    """The parameter that differs from `key` only in underscores, unless it is one that guards the state."""
    alike = (name for name in parameters if name.replace("_", "") == key.replace("_", ""))
    return next((name for name in alike if name not in _COMMON_KEYS), None)


@functools.lru_cache(1024)
def _meant(key: str, parameters: tuple[str, ...]) -> str | None:
    """A function that takes any argument gives no `parameters`: there, only a misspelt requisite or guard is told."""
    known, cutoff = ([*parameters, *(_COMMON_KEYS - {"use"})], _NEAR_MISS) if parameters else (_GUARDS, _NEARER_MISS)
    # Another first letter makes another word: `batch` and `match` are no slips for `watch`.
    return closest(key, [name for name in known if name[1:] != key[1:] or name == key.lower()], cutoff)


def _check(bound: Bound, context: Context) -> None:
    check: Check | None = getattr(bound.function.implementation, "check", None)
    controls = bound.controls
    context.saltenv = controls.saltenv or bound.state.saltenv
    try:
        for condition in (*listed(controls.onlyif), *listed(controls.unless)):
            if isinstance(condition, dict):
                require_function(context, str(condition.get("fun") or "(no `fun` is given)"))
            elif isinstance(condition, str):
                require_function(context, "cmd.retcode")
        if bound.state.args.get("check_cmd"):
            require_function(context, "cmd.retcode")
        if check:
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
