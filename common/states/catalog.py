"""Compiling states into a catalog, in named stages, and checking it whole before anything runs."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import TronaError, suggestion
from ..functions.context import Context
from ..functions.registry import Registry
from . import shaping
from .binding import Bound, bind
from .claims import claims_of, conflicting_claims
from .linking import Linker
from .loading import Loaded
from .model import CatalogError, State
from .ordering import Ordering, settle_orders, with_requisites
from .plan import NotYetError
from .strays import adopt_requisites


class Catalog:
    def __init__(
        self,
        context: Context,
        load: Callable[[Loaded], None],
        linking: type[Linker] = Linker,
        has_mod_watch: Callable[[str], bool] = lambda module: False,
    ) -> None:
        """`load` adds the SLS to start from. Faults gather in `faults`, and no stage stops the next.

        `has_mod_watch` tells whether a state module is a user's own, and reacts to `watch`.
        """
        self.seconds_by_stage: dict[str, float] = {}
        self.bound: dict[State, Bound] = {}  # lacks those that can be checked only after reload_modules
        self.loaded = loaded = Loaded(context)
        self._context = context
        with self.stage("render"):
            load(loaded)
        self.faults, self.warnings = list(loaded.faults), list(loaded.warnings)
        with self.stage("extend"):
            shaping.number(loaded.states)
            unextended = list(shaping.extend(loaded))
            states = shaping.without_excluded(loaded)
            self.faults += [*shaping.duplicate_ids(states), *unextended]
            states = shaping.one_per_name(shaping.includers_first(states, loaded), self.faults)
        with self.stage("link"):
            adopt_requisites(states)
            (linker := linking(states, loaded)).link()
            for state in states:
                if ("watch" in state.links or "watch_any" in state.links) and state.in_effect("watch") != "watch":
                    state.has_mod_watch = has_mod_watch(state.module)
        with self.stage("order"):
            misordered = list(settle_orders(states))
            ordering = Ordering(states)
            self.before, self.steps = ordering.before, ordering.steps  # with a preview of each prereq's target
            self.states = list(dict.fromkeys([*filter(set(states).__contains__, self.steps), *states]))
            self.listeners = linker.listeners(self.states)
            self.faults += [*linker.faults, *misordered, *ordering.cycles()]

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds_by_stage[name] = time.perf_counter() - start

    def narrow_to(self, state_id: str) -> None:
        """Keep one id, with all that it needs."""
        chosen = [state for state in self.states if state.id == state_id]
        if chosen or any(state.id == state_id and state.has_no_names for state in self.loaded.states):
            needed = with_requisites(chosen, self.before)
            self.states = [state for state in self.states if state in needed]
        elif not self.faults:
            hint = suggestion(state_id, (state.id for state in self.states))
            self.faults.append(f"There is no id '{state_id}' in these SLS.{hint}")

    def validate(self, functions: Registry) -> None:
        """Check every function and argument, and raise all the faults that there are."""
        with self.stage("validate"):
            may_reload = False
            for state in self.states:
                self.warnings += state.warnings
                try:
                    bound = self.bound[state] = bind(state, self._context, functions)
                    self.faults += bound.faults
                    self.warnings += bound.warnings
                except TronaError as fault:
                    if may_reload and isinstance(fault, NotYetError):
                        self.warnings.append(state.fault(f"{fault} It is checked again after reload_modules."))
                    else:
                        self.faults.append(state.fault(str(fault)))
                may_reload = may_reload or bool(state.args.get("reload_modules"))
            claimed = claims_of(self.bound.values())
            self.faults += conflicting_claims(claimed, self.before)
            self._context.claimed.update(claimed)
        self.raise_faults()

    def high_data(self) -> dict[str, Any]:
        """Salt's form of the states that are not excluded, by id."""
        if self.loaded.faults:
            raise CatalogError(self.loaded.faults)
        high_data: dict[str, Any] = {}
        for state in shaping.without_excluded(self.loaded):
            order = [] if "order" in state.args else [{"order": state.order}]
            body = high_data.setdefault(state.id, {"__sls__": state.sls, "__env__": state.saltenv})
            body[state.module] = [*({key: value} for key, value in state.shown_args().items()), state.fun, *order]
        return high_data

    def raise_faults(self) -> None:
        if self.faults:
            raise CatalogError(self.faults)
