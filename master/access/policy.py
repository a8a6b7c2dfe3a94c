"""`publisher_acl` and its blacklist, parsed: what each user is granted. Nothing here knows the fleet."""

import contextlib
import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...common.config.model import Fault
from ...common.errors import UsageError, suggestion
from ...common.jobs.model import ArgumentRule
from ...common.targeting.target import Target

JOB, RUNNER, WHEEL, RETURNER = "job", "runner", "wheel", "returner"
EVERY_MINION = "*"

_ANYTHING = ".*"
_KINDS = {f"@{kind}{plural}": kind for kind in (RUNNER, WHEEL, RETURNER) for plural in ("", "s")}
_MODULES = dict.fromkeys(("cache", "fileserver", "jobs", "manage", "mine", "pillar", "schedule", "state"), RUNNER)
_MODULES["key"] = WHEEL

# These run a function, a state or a template that the caller supplies, so each is worth every other function.
_RUNS_OTHERS = re.compile(
    r"test\.cross_test|mine\.(send|update)|schedule\.(add|modify)|state\.(single|high|low|template\w*)"
    r"|slsutil\.renderer|cp\.get_(file|dir|template)"
)


class Account(NamedTuple):
    name: str
    groups: frozenset[str] = frozenset()

    def is_named_by(self, entry: str) -> bool:
        return entry[:-1] in self.groups if entry.endswith("%") else _names(entry, self.name)


class Grant(NamedTuple):
    kind: str
    pattern: str  # of functions, or of returners
    scope: str = EVERY_MINION  # a compound target
    arguments: ArgumentRule | None = None  # None is any


class Rights(NamedTuple):
    user: str
    grants: Sequence[Grant]
    barred: Sequence[str]  # the blacklist's modules

    def may(self, kind: str, *names: str) -> bool:
        """Whether any of the names is granted."""
        return any(self.granting(kind, name) for name in names)

    def granting(self, kind: str, name: str) -> list[Grant]:
        grants = [grant for grant in self.grants if grant.kind == kind and re.fullmatch(grant.pattern, name)]
        if not _RUNS_OTHERS.fullmatch(name):
            return grants
        # `test.*` must not bring test.cross_test. With `.*` and nothing barred, there is no more to gain on a minion.
        gains_nothing = kind == JOB and not self.barred
        return [
            grant
            for grant in grants
            if grant.pattern.replace("\\", "") == name or (gains_nothing and grant.pattern == _ANYTHING)
        ]

    def is_barred(self, fun: str) -> bool:
        return any(_names(entry, name) for entry in self.barred for name in (fun, fun.partition(".")[0]))


class Policy:
    """Raises UsageError if it is malformed, which `faults` has ruled out for a config that has loaded."""

    def __init__(self, acl: Mapping[str, Sequence[Any]], blacklist: Mapping[str, Sequence[str | int]]) -> None:
        self._grants = {who: [grant for entry in entries for grant in _parse(entry)] for who, entries in acl.items()}
        self._barred_users = [str(entry) for entry in blacklist.get("users", ())]
        self._barred_modules = [str(entry) for entry in blacklist.get("modules", ())]
        self.has_blacklist = bool(self._barred_users or self._barred_modules)

    def bars(self, account: Account) -> bool:
        return any(map(account.is_named_by, self._barred_users))

    def rights_of(self, account: Account) -> Rights:
        entries = [] if self.bars(account) else [who for who in self._grants if account.is_named_by(who)]
        return Rights(account.name, [grant for who in entries for grant in self._grants[who]], self._barred_modules)


def faults(
    acl: Mapping[str, Sequence[Any]], blacklist: Mapping[str, object], nodegroups: Mapping[str, str]
) -> Iterator[Fault]:
    for who, entries in acl.items():
        for index, entry in enumerate(entries):
            try:
                for grant in _parse(entry):
                    Target(grant.scope, "compound", nodegroups)
            except UsageError as fault:
                yield ("publisher_acl", who, index), str(fault)
    for key in blacklist.keys() - {"users", "modules"}:
        yield ("publisher_acl_blacklist", key), "the blacklist has only 'users' and 'modules'"


def _names(entry: str, name: str) -> bool:
    """As a glob or as a regular expression. Dots alone make neither, so j.doe does not name jodoe."""
    if re.fullmatch(r"[\w.@-]+", entry):
        return entry == name
    with contextlib.suppress(re.error):
        if re.fullmatch(entry, name):
            return True
    return fnmatch.fnmatchcase(name, entry)


def _parse(entry: Any) -> list[Grant]:
    if isinstance(entry, str):
        return _on_master(entry, _ANYTHING) if entry.startswith("@") else [Grant(JOB, _regex(entry))]
    if not isinstance(entry, dict):
        raise UsageError(f"'{entry}' is neither a function nor a target with its functions")
    return [
        grant
        for scope, functions in entry.items()
        for function in _listed(functions)
        for grant in (_on_master if str(scope).startswith("@") else _on_minions)(str(scope), function)
    ]


def _on_master(scope: str, function: Any) -> list[Grant]:
    if not isinstance(function, str):
        raise UsageError(f"{scope} takes a list of names, and no rules for their arguments")
    if scope in _KINDS:
        return [Grant(_KINDS[scope], _regex(function))]
    if (module := scope[1:]) not in _MODULES:
        known = [*_KINDS, *(f"@{name}" for name in _MODULES)]
        raise UsageError(f"there is no scope '{scope}'.{suggestion(scope, known)}")
    pattern = function if function.isidentifier() else f"(?:{function})"
    return [Grant(_MODULES[module], _regex(rf"{module}\.{pattern}"))]


def _on_minions(scope: str, function: Any) -> list[Grant]:
    if isinstance(function, str) and not function.startswith("@"):
        return [Grant(JOB, _regex(function), scope)]
    if not isinstance(function, dict):
        raise UsageError(f"'{function}' is not a function, so it cannot stand under the target '{scope}'")
    if function.keys() & {"args", "kwargs"}:
        raise UsageError(f"a function with argument rules needs a target: put '{scope}' under '*'")
    return [
        Grant(JOB, _regex(name), scope, _argument_rule(rule))
        for name, rules in function.items()
        for rule in _listed(rules)
    ]


def _argument_rule(rule: Any) -> ArgumentRule:
    if isinstance(rule, dict) and rule.keys() <= {"args", "kwargs"}:
        args, kwargs = rule.get("args", []), rule.get("kwargs", {})
        if isinstance(args, list) and isinstance(kwargs, dict):
            return ArgumentRule(
                args=[None if pattern is None else _regex(pattern) for pattern in args],
                kwargs={str(name): None if pattern is None else _regex(pattern) for name, pattern in kwargs.items()},
            )
    raise UsageError(f"'{rule}' is not an argument rule, which has a list 'args', a map 'kwargs' or both")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _regex(pattern: Any) -> str:
    if not isinstance(pattern, str | int | float):
        raise UsageError(f"'{pattern}' is not a regular expression. Put it in quotes")
    try:
        return re.compile(str(pattern)).pattern
    except re.error as error:
        raise UsageError(f"'{pattern}' is not a regular expression: {error}. '.*' matches anything") from None
