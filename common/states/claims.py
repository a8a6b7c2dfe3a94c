"""Two states that keep one entry, such as a line of fstab, with different values would undo each other in every run."""

from collections.abc import Collection, Iterator, Mapping

from ..errors import TronaError
from .binding import Bound
from .model import State
from .ordering import Graph, with_requisites
from .plan import Claims, WholeList

# With one of these, a state may not run at all, so it may be meant as the other's alternative or its undoing.
_CONDITIONAL = frozenset(
    {"onlyif", "unless", "creates", "prereq", "onchanges", "onchanges_any", "onfail", "onfail_any", "onfail_all"}
)
# States of these modules run programs, such as a build, for which packages may be installed and then removed.
_RUNNING_PROGRAMS = frozenset({"cmd", "module", "pip", "virtualenv", "gem", "npm"})

Claimed = dict[str, dict[State, Mapping[object, object]]]  # for each entry, what each state says of its parts


def claims_of(states: Collection[Bound]) -> Claimed:
    claimed: Claimed = {}
    for bound in states:
        for entry, value in _own_claims(bound).items():
            claimed.setdefault(entry, {})[bound.state] = value if isinstance(value, Mapping) else {None: value}
    return claimed


def conflicting_claims(claimed: Claimed, before: Graph) -> Iterator[str]:
    """Give a fault for each state that contradicts an earlier one."""
    told = set()
    for entry, claims in claimed.items():
        for other, state in _contradictions(claims):
            if state not in told and not _has_work_between(other, state, before):
                told.add(state)
                yield state.fault(
                    f"{'one of its entries' if state.is_hidden else entry} is given another value by "
                    f"'{other.id}' at {other.origin}. The two would undo each other in every run. "
                    "Make them agree. If both are meant, give one `onchanges` or `unless`, "
                    "or put a state between them with `require`."
                )


def _contradictions(claims: dict[State, Mapping[object, object]]) -> Iterator[tuple[State, State]]:
    latest: dict[object, tuple[State, object]] = {}
    unlisted = {part: False for parts in claims.values() for part in parts}
    for state, parts in claims.items():
        if any(state.args.get(key) for key in _CONDITIONAL):
            continue
        for part, value in ({**unlisted, **parts} if isinstance(parts, WholeList) else parts).items():
            if value is not WholeList.EITHER:
                other, earlier = latest.get(part, (state, value))
                latest[part] = state, value
                if earlier != value:
                    yield other, state


def _has_work_between(first: State, last: State, before: Graph) -> bool:
    """Whether the two are steps of one procedure, as when build tools are installed, used and removed.

    That is so if requisites put a state between them or, for packages, if their SLS file runs a program there.
    """
    if first.module in ("pkg", "pip") and first.sls == last.sls:
        between = (state for state in before if state.sls == first.sls and first.order < state.order < last.order)
        if any(state.module in _RUNNING_PROGRAMS for state in between):
            return True
    needed = with_requisites([last], before) - {first, last}
    return first in with_requisites(list(needed), before)


def _own_claims(bound: Bound) -> Mapping[str, object]:
    claims: Claims | None = getattr(bound.function.implementation, "claims", None)
    if not claims or bound.faults or bound.slots:
        return {}
    defaults = {parameter.name: parameter.default for parameter in bound.function.signature.named.values()}
    try:
        return claims(defaults | bound.arguments)
    except TronaError:  # the state says what is wrong when its turn comes
        return {}
