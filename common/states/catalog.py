"""Compiling states into a catalog, in named stages, and checking it whole before anything runs."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import TronaError, suggestion
from ..functions.context import Context
from ..functions.registry import Registry
from . import ordering, shaping
from .binding import Bound, bind
from .claims import conflicting_claims
from .linking import Linker
from .loading import Loaded
from .model import CatalogError, State
from .plan import NotYetError
from .strays import adopt_requisites


class Catalog:
    def __init__(self, context: Context, load: Callable[[Loaded], None], linking: type[Linker] = Linker) -> None:
        """`load` adds the SLS to start from. Faults gather in `faults`, and no stage stops the next."""
        self.seconds_by_stage: dict[str, float] = {}
        self.bound: dict[State, Bound] = {}  # lacks those that can be checked only after reload_modules
        self.warnings: list[str] = []
        self.loaded = loaded = Loaded(context)
        self._context = context
        with self.stage("render"):
            load(loaded)
        self.faults = list(loaded.faults)
        with self.stage("extend"):
            shaping.number(loaded.states)
            unextended = list(shaping.extend(loaded))
            states = shaping.without_excluded(loaded.states, loaded.exclusions)
            self.faults += [*shaping.duplicate_ids(states), *unextended]
            states, name_offsets = shaping.one_per_name(shaping.includers_first(states, loaded), self.faults)
        with self.stage("link"):
            adopt_requisites(states)
            (linker := linking(states, loaded)).link()
            self.faults += linker.faults
        with self.stage("order"):
            self.faults += ordering.settle_orders(states, name_offsets)
            self.before = ordering.predecessors(states)
            self.steps, cycles = ordering.in_running_order(self.before)  # with the dry run of each prereq's target
            self.states = list(dict.fromkeys([*filter(self.before.__contains__, self.steps), *states]))
            self.faults += cycles

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds_by_stage[name] = time.perf_counter() - start

    def narrow_to(self, state_id: str) -> None:
        """Keep one id, with all that it needs."""
        if chosen := [state for state in self.states if state.id == state_id]:
            needed = ordering.with_requisites(chosen, self.before)
            self.states = [state for state in self.states if state in needed]
        elif not self.faults:
            self.faults.append(
                f"There is no id '{state_id}' in these SLS.{suggestion(state_id, (s.id for s in self.states))}"
            )

    def validate(self, functions: Registry) -> None:
        """Check every function and argument, and raise all the faults that there are."""
        with self.stage("validate"):
            may_reload = False
            for state in self.states:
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
            self.faults += conflicting_claims(self.bound.values())
        self.raise_faults()

    def high_data(self) -> dict[str, Any]:
        """Salt's form of the states as they were written, by id."""
        if self.loaded.faults:
            raise CatalogError(self.loaded.faults)
        high_data: dict[str, Any] = {}
        for state in self.loaded.states:
            order = [] if "order" in state.args else [{"order": state.order}]
            body = high_data.setdefault(state.id, {"__sls__": state.sls, "__env__": state.saltenv})
            body[state.module] = [*({key: value} for key, value in state.args.items()), state.fun, *order]
        return high_data

    def raise_faults(self) -> None:
        if self.faults:
            raise CatalogError(self.faults)
