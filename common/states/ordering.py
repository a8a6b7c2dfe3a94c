"""The order of a run. Requisites decide first, then `order`, then the order of definition."""

import dataclasses
import heapq
import math
from collections.abc import Iterator

from .controls import listed
from .model import FIRST_AUTOMATIC_ORDER, REQUISITES, State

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
    """The states that can be ordered, and a fault for each cycle among the rest.

    A copy of each prereq's target stands where its dry run can be made, as in Salt.
    """
    before = dict(before)
    previews = _add_previews(before)
    after: dict[State, list[State]] = {state: [] for state in before}
    for state, others in before.items():
        for other in others:
            after[other].append(state)
    urgency = _urgencies(before, previews)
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


def _add_previews(before: Graph) -> dict[State, State]:
    """Gives each target's copy. That waits only for what its askers do, so it closes no cycle."""
    previews: dict[State, State] = {}
    for asker in [state for state in before if "prereq" in state.links]:
        for target in asker.links["prereq"]:
            preview = previews.setdefault(target, dataclasses.replace(target, links={}))
            before[preview] = {other: None for other in before.get(preview, before[target]) if other in before[asker]}
        before[asker] = before[asker] | {previews[target]: None for target in asker.links["prereq"]}
    return previews


def with_requisites(chosen: list[State], before: Graph) -> set[State]:
    needed, queue = set(chosen), list(chosen)
    for state in queue:
        queue += (new := {*before[state], *state.links.get("prereq", ())} - needed)
        needed |= new
    return needed


def _needs(states: Graph, previews: dict[State, State]) -> Iterator[tuple[State, State, str]]:
    """Each state that is needed, with the one that needs it and the kind of requisite."""
    for state in states:
        for kind, others in state.links.items():
            for other in others:
                if kind == "prereq":
                    yield previews[other], state, kind
                    yield state, other, "require"
                elif kind != "listen":
                    yield other, state, state.in_effect(kind)


def _urgencies(before: Graph, previews: dict[State, State]) -> dict[State, float]:
    """A state moves up to the place of one that needs it, as in Salt. One that is meant for the end stays there."""
    urgency = {state: state.order for state in before}
    strongest: dict[State, int] = {}
    for needed, follower, kind in _needs(before, previews):
        # Salt passes over a requisite once it has met one of a stronger kind on the same state.
        if (strength := REQUISITES.index(kind)) >= strongest.get(needed, 0) and needed.order <= _LAST:
            strongest[needed] = strength
            urgency[needed] = min(urgency[needed], math.floor(follower.order))  # the place of the first of its names
    # What an early state needs moves up with it, however long the chain. A whole SLS moves only as above.
    reached: set[State] = set()
    for early in sorted((state for state in before if _is_pressing(state)), key=lambda s: s.order):
        queue = [early]
        for state in queue:
            queue += (new := [other for other in before[state] if other not in reached and other.order <= _LAST])
            reached.update(new)
            urgency[state] = min(urgency[state], early.order)
    return urgency


def _is_pressing(state: State) -> bool:
    written = (entry for kind in state.links for entry in listed(state.args.get(kind)))
    return state.order < FIRST_AUTOMATIC_ORDER and not any(isinstance(it, dict) and "sls" in it for it in written)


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
