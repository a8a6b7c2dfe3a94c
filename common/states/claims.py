"""Two states that keep one entry, such as a line of fstab, with different values would undo each other in every run."""

from collections.abc import Iterable, Iterator, Mapping

from ..errors import TronaError
from .binding import Bound
from .plan import Claims

# With one of these, a state may not run at all, so it may be meant as the other's alternative or its undoing.
_CONDITIONAL = frozenset(
    {"onlyif", "unless", "creates", "prereq", "onchanges", "onchanges_any", "onfail", "onfail_any", "onfail_all"}
)


def conflicting_claims(states: Iterable[Bound]) -> Iterator[str]:
    """Give a fault for each state that contradicts an earlier one."""
    first: dict[tuple[str, object], tuple[Bound, object]] = {}
    for bound in states:
        for (entry, part), value in _claims_of(bound):
            other, claimed = first.setdefault((entry, part), (bound, value))
            if claimed != value:
                yield bound.state.fault(
                    f"{'one of its entries' if bound.state.is_hidden else entry} is given another value by "
                    f"'{other.state.id}' at {other.state.origin}. The two would undo each other in every run."
                )


def _claims_of(bound: Bound) -> Iterator[tuple[tuple[str, object], object]]:
    claims: Claims | None = getattr(bound.function.implementation, "claims", None)
    if not claims or bound.faults or bound.slots or any(bound.state.args.get(key) for key in _CONDITIONAL):
        return
    defaults = {parameter.name: parameter.default for parameter in bound.function.signature.named.values()}
    try:
        claimed = claims(defaults | bound.arguments)
    except TronaError:  # the state says what is wrong when its turn comes
        return
    for entry, value in claimed.items():
        for part, member in value.items() if isinstance(value, Mapping) else [(None, value)]:
            yield (entry, part), member
