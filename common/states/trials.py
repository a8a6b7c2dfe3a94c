"""States that do nothing to the host, for trying out trees and for notes to the operator."""

from ..data.nested import MISSING, lookup
from ..errors import TronaError
from ..functions.context import Context
from .plan import Done, Plan

_PRETENDED = {"testing": {"old": "Unchanged", "new": "Something pretended to change"}}
_PILLAR_KINDS = {"boolean": bool, "integer": int, "string": str, "listing": list, "dictionary": dict}


def nop(name: str, comment: str = "Success!") -> Plan:
    """Succeed, with no changes. A place to hang requisites on."""
    return succeed_without_changes(name, comment)


def succeed_without_changes(name: str, comment: str = "Success!") -> Plan:
    """Succeed, with no changes."""
    return configurable_test_state(name, changes=False, comment=comment)


def succeed_with_changes(name: str, comment: str = "Success!") -> Plan:
    """Succeed, and report a change."""
    return configurable_test_state(name, comment=comment)


def fail_without_changes(name: str, comment: str = "Failure!") -> Plan:
    """Fail, with no changes."""
    return configurable_test_state(name, changes=False, result=False, comment=comment)


def fail_with_changes(name: str, comment: str = "Failure!") -> Plan:
    """Fail, and report a change."""
    return configurable_test_state(name, result=False, comment=comment)


def configurable_test_state(name: str, changes: bool = True, result: bool = True, comment: str = "") -> Plan:
    """Succeed or fail, with or without a change."""
    done = Done(comment, _PRETENDED if changes else {}, result)
    if not result:
        return Plan(comment, action=lambda: done, rehearsal=lambda: done)
    return Plan(comment, _PRETENDED, lambda: done, on_listen=_fired) if changes else Plan(comment, on_watch=_fired)


def show_notification(name: str, text: str) -> Plan:
    """Put a text in the run's result."""
    return Plan(text, on_watch=_fired)


def check_pillar(
    context: Context,
    name: str,
    present: list[str] | None = None,
    boolean: list[str] | None = None,
    integer: list[str] | None = None,
    string: list[str] | None = None,
    listing: list[str] | None = None,
    dictionary: list[str] | None = None,
    verbose: bool = False,
) -> Plan:
    """Fail unless the pillar has these keys, each of its kind."""
    wanted = dict(zip(_PILLAR_KINDS, (boolean, integer, string, listing, dictionary), strict=True))
    faults, passed = [], []
    for kind, keys in {"present": present, **wanted}.items():
        for key in keys or ():
            if (value := lookup(context.pillar, key)) is MISSING:
                faults.append(f"Pillar key {key} is missing.")
            elif not isinstance(value, _PILLAR_KINDS.get(kind, object)):
                faults.append(f"Pillar key {key} is not a {kind}.")
            else:
                passed.append(f"Pillar key {key} is {kind}.")
    if faults:
        raise TronaError("\n".join(faults))
    return Plan("\n".join(passed) if verbose else "")


def _fired() -> Plan:
    return Plan("Watch statement fired.", {"watch": True}, lambda: None)
