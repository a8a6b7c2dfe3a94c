"""What a state function gives back. It looks at the host and changes nothing: only the runner applies a plan."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from ..errors import TronaError

F = TypeVar("F", bound=Callable[..., Any])

# A kind and a name, such as ("user", "app") or ("path", "/srv/app").
Fact = tuple[str, str]
Renders = Callable[[Any, dict[str, Any]], Iterable[Callable[[], object]]]
Check = Callable[[Any, dict[str, Any]], list[str] | None]
Claims = Callable[[dict[str, Any]], Mapping[str, object]]

ANY_FACT: Fact = ("", "")  # for a NotYetError that any earlier change might cure
GRAINS: Fact = ("grains", "")  # the top-level grains that a dry run would have changed, each MISSING if it is removed


class WholeList(dict[object, object]):
    """A claim on all of a list, such as a group's members: what it does not name is claimed as False."""

    EITHER = object()  # the value of a member that may be there or not


class Done(NamedTuple):
    """What an action found out. Whatever it leaves as None stays as planned."""

    comment: str | None = None
    changes: dict[str, Any] | None = None
    succeeded: bool | None = True  # None, from a rehearsal: there is something to do


@dataclasses.dataclass(slots=True)
class Plan:
    """With no action, the host is as it should be, and `comment` says so.

    A dry run adds `provides` to `context.foreseen`, where later states look before they look at the host. In a
    real run that map stays empty, so a state never needs to know which kind of run it is in.
    """

    comment: str  # with an action: what would be done
    changes: dict[str, Any] = dataclasses.field(default_factory=dict)
    action: Callable[[], Done | None] | None = None  # raises TronaError or OSError if it fails
    done: str = ""  # the comment after the action
    provides: Mapping[Fact, Any] = dataclasses.field(default_factory=dict)
    opaque: bool = False  # the action may create anything, as a command or a package does
    unknown: str = ""  # what cannot be told without running it
    on_watch: Callable[[], "Plan"] | None = None  # what to do as well if a watched state has changed
    on_listen: Callable[[], "Plan"] | None = None  # what to do at the end for `listen`, if that is not `on_watch`
    rehearsal: Callable[[], Done] | None = None  # gives a dry run's report, in place of `comment` and `changes`

    def carry_out(self) -> dict[str, Any]:
        """Act now and give the changes: for the execution functions that stand beside a state."""
        done = (self.action() if self.action else None) or Done()
        if not done.succeeded:
            raise TronaError(done.comment)
        return self.changes if done.changes is None else done.changes


class NotYetError(TronaError):
    """Something that the state needs is not on the host. In a dry run, an opaque plan before it might supply it."""

    def __init__(self, message: str, fact: Fact | None = None) -> None:
        """With `fact`, a plan that provides it would do as well: for what must really exist to be looked at."""
        super().__init__(message)
        self.fact = fact


def state(
    *,
    lacks: str = "",
    moot: str = "",
    check: Check | None = None,
    renamed: dict[str, str] | None = None,
    claims: Claims | None = None,
) -> Callable[[F], F]:
    """Tell the validators more than the signature does.

    `lacks` names the arguments that Salt implements and this function does not, so that they are refused.
    `moot` names arguments of its sister functions that ask it for nothing, so that they are not refused.
    `check` takes the context and the given arguments, and raises TronaError for a mistake that needs no look
    at the host, such as two arguments that exclude each other. It may return warnings.
    `renamed` gives today's name of each argument that Salt once took and now ignores.
    `claims` takes the arguments, with their defaults, and gives the value of each entry that the state keeps, such as
    `{"the sysctl vm.swappiness": "10"}`. Two states of a run that give one entry different values are refused. Two
    maps differ only where they share a key, unless one is a `WholeList`.
    """

    def decorate(function: F) -> F:
        vars(function).update(lacks=frozenset(lacks.split()), moot=frozenset(moot.split()))
        vars(function).update(check=check, renamed=renamed or {}, claims=claims)
        return function

    return decorate


def renders(templates: Renders) -> Callable[[F], F]:
    """Let state.check render a state's templates, without a look at the host.

    `templates` takes the context and the given arguments, and gives a call that renders each of them.
    """

    def decorate(function: F) -> F:
        vars(function).update(renders=templates)
        return function

    return decorate


def combined(subject: str, outcome: str, *plans: Plan) -> Plan:
    """One plan that carries out several in turn. If one fails, the changes are those of the ones before it."""
    if not (steps := [plan for plan in plans if plan.action]):
        return Plan(f"{subject} is already {outcome}")

    def act() -> Done:
        made: dict[str, Any] = {}
        for step in steps:
            try:
                made |= step.carry_out()
            except (TronaError, OSError) as fault:
                if not made:
                    raise
                return Done(str(fault), made, succeeded=False)
        return Done(changes=made)

    changes = {key: value for step in steps for key, value in step.changes.items()}
    provides = {fact: value for step in steps for fact, value in step.provides.items()}
    return Plan(f"{subject} would be {outcome}", changes, act, f"{subject} was {outcome}", provides)
