"""Where two answers of `state.show_lowstate` differ."""

from collections.abc import Collection, Iterator
from typing import Any

from trona.common.states.model import REQUISITES

# Each product's own notes. `order` is compared as the place in the list, which is all that it decides.
_BOOKKEEPING = {"order", "name_order", "__sls_included_from__", "__prereq__", "__prerequiring__", "__prerequired__"}


def is_catalog(answer: Any) -> bool:
    """A fault comes as text or as a list of texts, and Salt may still exit with 0."""
    return isinstance(answer, list) and all(isinstance(state, dict) for state in answer)


def differences(trona: Any, salt: Any, varying: Collection[str] = ()) -> Iterator[str]:
    if faults := [f"{name} says {it!r:.600}" for name, it in (("Trona", trona), ("Salt", salt)) if not is_catalog(it)]:
        yield from faults
        return
    ours, theirs = ({_label(state): state for state in states} for states in (trona, salt))
    yield from (f"only Trona has {label}" for label in ours if label not in theirs)
    yield from (f"only Salt has {label}" for label in theirs if label not in ours)
    for label in filter(theirs.__contains__, ours):
        for key in sorted({*ours[label], *theirs[label]} - {*_BOOKKEEPING, *varying}):
            one, other = (_shown(side[label], key) for side in (ours, theirs))
            if one != other:
                yield f"{label}: {key} is {one:.300} in Trona, and {other:.300} in Salt"
    if ours.keys() == theirs.keys():
        if len(trona) != len(salt):
            yield f"Trona has {len(trona)} states, and Salt {len(salt)}"
        elif moved := [pair for pair in zip(map(_label, trona), map(_label, salt), strict=True) if len(set(pair)) > 1]:
            yield "Trona runs {} where Salt runs {}".format(*moved[0])


def _label(state: dict[str, Any]) -> str:
    return f"{state['__id__']} ({state['state']}.{state['fun']}: {state['name']})"


def _shown(state: dict[str, Any], key: str) -> str:
    if key in REQUISITES and isinstance(state.get(key), list):  # Salt repeats some entries, to no effect
        return f"[{', '.join(dict.fromkeys(map(repr, state[key])))}]"
    return repr(_sorted(state[key])) if key in state else "absent"


def _sorted(value: Any) -> Any:
    """With each map's keys in order, so that equal values have the same repr, which also tells 1 from True."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(member) for member in value] if isinstance(value, list) else value
