"""The order of a run, which is Salt's. Requisites decide first, then `order`, then the order of definition.

The graph also has a preview of each prereq's target. That stands where the target's dry run can be made: after all that
the target needs, and before the states that ask.
"""

import dataclasses
import heapq
import math
from collections.abc import Iterable, Iterator
from typing import Any

from ..data.spelling import plain
from .model import FIRST_AUTOMATIC_ORDER, REQUISITES, State

_LAST = 1_000_000
_NAME_STEP = 1 / 10_000

Graph = dict[State, dict[State, None]]  # each state, with those that must run before it


def settle_orders(states: list[State]) -> Iterator[str]:
    """Turn each `order` into a number, and give a fault for one that is none."""
    written = [state.args["order"] for state in states if "order" in state.args]
    highest = max([FIRST_AUTOMATIC_ORDER, *(state.order for state in states), *filter(_is_number, written)]) + 100
    words = {"first": 0, "last": highest + _LAST, "None": highest, "": highest}
    for state in states:
        if "order" not in state.args:
            state.urgency = state.order
        elif _is_number(order := state.args["order"]):
            state.urgency = plain(order)
        elif str(order) in words:
            state.urgency = words[str(order)]
        elif isinstance(order, str) and order.removeprefix("-").isdecimal():
            state.urgency = highest
            state.warn(f"order '{order}' is text, so as in Salt it runs late. Write a number, without quotes.", "order")
        else:
            yield state.fault(f"order is first, last or a number, not {state.quote(order)}.", "order")
        state.order = state.urgency + (highest + _LAST if state.urgency < 0 else 0)
        if state.name_order:
            state.order += state.name_order * _NAME_STEP


def _is_number(order: Any) -> bool:
    return isinstance(order, int | float) and not isinstance(order, bool) and abs(order) < math.inf


class Ordering:
    """Puts linked states in running order."""

    def __init__(self, states: list[State]) -> None:
        targets = (target for state in states for target in state.links.get("prereq", ()))
        self._previews = {target: dataclasses.replace(target, links={}) for target in dict.fromkeys(targets)}
        self.before: Graph = {step: {} for step in (*states, *self._previews.values())}
        self._urgencies = {step: step.order for step in self.before}
        self._strongest: dict[State, int] = {}
        for state in states:
            self._add_requisites(state)
        self.steps = self._sorted()  # the states and previews that no cycle holds up
        if self._previews and len(self.steps) < len(self.before):
            self._free_previews()
            self.steps = self._sorted()

    def cycles(self) -> Iterator[str]:
        """Give a fault for each cycle. Each stuck step waits for another, so following them ends in one."""
        stuck, previews, seen = self._stuck(), set(self._previews.values()), set[State]()
        for step in stuck:
            path = []
            while step not in seen:
                seen.add(step)
                path.append(step)
                step = next(iter(stuck[step]))
            if step in path and (cycle := [each for each in path[path.index(step) :] if each not in previews]):
                names = " -> ".join(f"{each.module}: {each.id}" for each in (*cycle, cycle[0]))
                yield cycle[0].fault(f"the requisites form a cycle, each waiting for the next: {names}.")

    def _add_requisites(self, state: State) -> None:
        for kind, others in state.links.items():
            for other in others:
                needed = self._previews[other] if kind == "prereq" else other
                self._add_need(state, needed, state.in_effect(kind), state.urgency)
                if state in self._previews:
                    self.before[self._previews[state]][needed] = None
                if kind == "prereq":
                    self._add_need(other, state, "require", other.order)

    def _add_need(self, follower: State, needed: State, kind: str, urgency: float) -> None:
        """What a state needs moves up to that state's place, but does not take its own needs along."""
        self.before[follower][needed] = None
        # Salt passes over a requisite once it has met one of a stronger kind on the same state.
        if (strength := REQUISITES.index(kind)) >= self._strongest.get(needed, 0):
            self._strongest[needed] = strength
            self._urgencies[needed] = min(self._urgencies[needed], urgency)

    def _sorted(self) -> list[State]:
        after = _reversed(self.before)
        keys = {
            step: (self._urgencies[step], step.order, f"{step.module}{step.name}{step.fun}", step.id, place)
            for place, step in enumerate(self.before)
        }
        waiting = {step: len(others) for step, others in self.before.items()}
        ready = sorted((keys[step], step) for step in self.before if not waiting[step])
        steps = []
        while ready:
            steps.append(step := heapq.heappop(ready)[1])
            for follower in after[step]:
                waiting[follower] -= 1
                if not waiting[follower]:
                    heapq.heappush(ready, (keys[follower], follower))
        return steps

    def _stuck(self) -> Graph:
        placed = set(self.steps)
        return {
            step: {other: None for other in others if other not in placed}
            for step, others in self.before.items()
            if step not in placed
        }

    def _free_previews(self) -> None:
        """A target may need what can only run after its asker, such as another target. Its preview does without."""
        stuck = self._stuck()
        components = _components(stuck)
        for preview in filter(stuck.__contains__, self._previews.values()):
            for other in stuck[preview]:
                if components[other] is components[preview]:
                    del self.before[preview][other]


def with_requisites(chosen: list[State], before: Graph) -> set[State]:
    """These states, and all that must run before them. The target of a prereq is only previewed."""
    return set(_depth_first(before, chosen, set()))


def _reversed(graph: Graph) -> Graph:
    turned: Graph = {step: {} for step in graph}
    for step, others in graph.items():
        for other in others:
            turned[other][step] = None
    return turned


def _components(graph: Graph) -> dict[State, State]:
    """Map each step to the one that stands for its strongly connected component, by Kosaraju's algorithm."""
    finished, turned, seen = list(_depth_first(graph, graph, set())), _reversed(graph), set[State]()
    return {step: root for root in reversed(finished) for step in _depth_first(turned, [root], seen)}


def _depth_first(graph: Graph, roots: Iterable[State], seen: set[State]) -> Iterator[State]:
    """Each unseen step that the roots lead to, after those that it leads to. A chain may be too deep for recursion."""
    path, branches = list[State](), [iter(roots)]
    while branches:
        if step := next((other for other in branches[-1] if other not in seen), None):
            seen.add(step)
            path.append(step)
            branches.append(iter(graph[step]))
        else:
            branches.pop()
            if path:
                yield path.pop()
