"""The order of a run. Requisites decide first, then `order`, then the order of definition."""

import heapq
from collections.abc import Iterator

from .model import FIRST_AUTOMATIC_ORDER, State

_LAST = 1_000_000

Graph = dict[State, dict[State, None]]  # each state, with those that must run before it


def settle_orders(states: list[State], name_offsets: dict[State, float]) -> Iterator[str]:
    """Turn each `order` into a number."""
    written = {state: state.args["order"] for state in states if "order" in state.args}
    numbers = [state.order for state in states] + [order for order in written.values() if type(order) in (int, float)]
    highest = max([FIRST_AUTOMATIC_ORDER, *numbers]) + 100
    for state, order in written.items():
        if isinstance(order, str) and order.removeprefix("-").isdecimal():
            order = int(order)
        if type(order) in (int, float):
            state.order = order if order >= 0 else highest + _LAST + order
        elif order in ("first", "last", None):
            state.order = {"first": 0, "last": highest + _LAST, None: highest}[order]
        else:
            yield state.fault(f"order is first, last or a number, not {state.quote(order)}.", "order")
    for state, offset in name_offsets.items():
        state.order += offset


def predecessors(states: list[State]) -> Graph:
    before: Graph = {
        state: {
            other: None for kind, others in state.links.items() if kind not in ("prereq", "listen") for other in others
        }
        for state in states
    }
    # To foresee whether its targets will change, all that they need must have run.
    needs = {state: _needed_to_foresee(state, before) for state in states if "prereq" in state.links}
    for state, others in needs.items():
        before[state] |= dict.fromkeys(others)
        for target in state.links["prereq"]:
            before[target][state] = None
    return before


def foreseen_by(state: State) -> dict[State, None]:
    """Its prereq targets, and theirs in turn."""
    reached = dict.fromkeys(state.links.get("prereq", ()))
    queue = list(reached)
    for target in queue:
        queue += (new := [other for other in target.links.get("prereq", ()) if other not in reached])
        reached |= dict.fromkeys(new)
    return reached


def _needed_to_foresee(state: State, before: Graph) -> list[State]:
    targets = foreseen_by(state)
    return [
        other
        for target in targets
        for other in before[target]
        if other not in targets and targets.keys().isdisjoint(other.links.get("prereq", ()))
    ]


def in_running_order(before: Graph) -> tuple[list[State], list[str]]:
    """The states that can be ordered, and a fault for each cycle among the rest."""
    after: dict[State, list[State]] = {state: [] for state in before}
    for state, others in before.items():
        for other in others:
            after[other].append(state)
    urgency = _urgencies(before, after)
    keys = {s: (urgency[s], s.order, f"{s.module}{s.name}{s.fun}", place) for place, s in enumerate(before)}
    waiting = {state: len(others) for state, others in before.items()}
    ready = sorted((keys[state], state) for state in before if not waiting[state])
    ordered = []
    while ready:
        ordered.append(state := heapq.heappop(ready)[1])
        for follower in after[state]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, (keys[follower], follower))
    return ordered, list(_cycles(before, {state: None for state in before if waiting[state]}))


def with_requisites(chosen: list[State], before: Graph) -> set[State]:
    needed, queue = set(chosen), list(chosen)
    for state in queue:
        queue += (new := {*before[state], *state.links.get("prereq", ())} - needed)
        needed |= new
    return needed


def _urgencies(before: Graph, after: dict[State, list[State]]) -> dict[State, float]:
    """A state moves up to the place of one that needs it, as in Salt. One that is meant for the end stays there."""
    urgency = {s: s.order if s.order > _LAST else min([s.order, *(f.order for f in after[s])]) for s in before}
    # What an early state needs moves up with it, however long the chain.
    reached: set[State] = set()
    for early in sorted((state for state in before if state.order < FIRST_AUTOMATIC_ORDER), key=lambda s: s.order):
        queue = [early]
        for state in queue:
            queue += (new := [other for other in before[state] if other not in reached and other.order <= _LAST])
            reached.update(new)
            urgency[state] = min(urgency[state], early.order)
    return urgency


def _cycles(before: Graph, stuck: dict[State, None]) -> Iterator[str]:
    """Each stuck state waits for another, so following them from any one ends in a cycle."""
    seen: set[State] = set()
    for state in stuck:
        path = []
        while state not in seen:
            seen.add(state)
            path.append(state)
            state = next(other for other in before[state] if other in stuck)
        if state in path:
            cycle = [*path[path.index(state) :], state]
            steps = " -> ".join(f"{each.module}: {each.id}" for each in cycle)
            yield state.fault(f"the requisites form a cycle, each waiting for the next: {steps}.")
