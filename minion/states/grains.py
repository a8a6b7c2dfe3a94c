"""Keep custom grains, in the `grains` file."""

from typing import Any

from ...common.data import grain_edits
from ...common.data.nested import MISSING, lookup, steps_of
from ...common.data.spelling import as_arguments
from ...common.functions.context import Context
from ...common.states.plan import GRAINS, NotYetError, Plan


def present(context: Context, name: str, value: Any, delimiter: str = ":", force: bool = False) -> Plan:
    """Give a grain a value. Replacing a list or a map, or putting one in the place of a value, needs force=True."""
    return _plan(context, name, delimiter, grain_edits.present(name, as_arguments(value), force))


def absent(context: Context, name: str, destructive: bool = False, delimiter: str = ":", force: bool = False) -> Plan:
    """Set a grain to None or, with destructive=True, remove it. One that holds a list or a map needs force=True."""
    return _plan(context, name, delimiter, grain_edits.absent(name, destructive, force))


def list_present(context: Context, name: str, value: Any, delimiter: str = ":") -> Plan:
    """Have a value, or each of a list, in a grain that is a list."""
    return append(context, name, value, delimiter=delimiter)


def append(context: Context, name: str, value: Any, convert: bool = False, delimiter: str = ":") -> Plan:
    """Like grains.list_present. With convert=True, a grain that is a single value becomes a list."""
    return _plan(context, name, delimiter, grain_edits.list_present(name, as_arguments(value), convert))


def list_absent(context: Context, name: str, value: Any, delimiter: str = ":") -> Plan:
    """Keep a value, or each of a list, out of a grain that is a list."""
    return _plan(context, name, delimiter, grain_edits.list_absent(name, as_arguments(value)))


def exists(context: Context, name: str, delimiter: str = ":") -> Plan:
    """Fail unless a grain is set."""
    if lookup(context.grains, name, delimiter=delimiter) is MISSING:
        raise NotYetError(f"The grain '{name}' is not set.")
    return Plan("Grain exists")


def _plan(context: Context, name: str, delimiter: str, change: grain_edits.Change) -> Plan:
    top, *_ = steps = steps_of(name, delimiter)
    before = {top: context.grains[top]} if top in context.grains else {}
    old = lookup(before, name, delimiter=delimiter)
    if repr(as_arguments(new := change(old))) == repr(as_arguments(old)):
        return Plan(f"The grain {name} is in the correct state")
    after = grain_edits.replaced(before, steps, lambda _: new).get(top, MISSING)

    def act() -> None:
        if after is MISSING:
            context.call("grains.delkey", top, force=True, delimiter="\0")
        else:
            context.call("grains.setval", top, after)

    changes = {"deleted": name} if new is MISSING else {name: new}
    provides = {GRAINS: context.foreseen.get(GRAINS, {}) | {top: after}}
    return Plan(f"The grain {name} would be changed", changes, act, f"Changed the grain {name}", provides)
