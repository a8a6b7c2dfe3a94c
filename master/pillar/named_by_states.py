"""The grains states of an operator's state job, found by compiling the job on the master, in a worker.

Nothing that the minion says may steer this, and a template that was written for a minion must not act on the master.
So an SLS fails, and names nothing, if it reads a grain that is not pinned or calls a function that is not pure.
"""

import functools
from collections.abc import Callable
from typing import Any

from ...common.data.grain_names import is_core_grain
from ...common.data.spelling import as_arguments
from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import Function
from ...common.pillar.compiler import Compiler
from ...common.pillar.context import PillarContext, WatchedGrains
from ...common.states.catalog import Catalog
from ...common.states.loading import Loaded
from ...common.states.model import Origin
from ...common.trees.roots import LocalTrees
from ..config import MasterConfig
from .approvals import Step, call_as_job


class _PinnedGrains(WatchedGrains):
    def __init__(self, grains: dict[str, Any], pinned: list[str]) -> None:
        super().__init__({name: grains[name] for name in (*pinned, "id") if name in grains})
        self._pinned = {*pinned, "id"}

    def note(self, name: str) -> None:
        if name not in self._pinned and is_core_grain(name.lower()):
            raise TronaError(f"The grain '{name}' is not pinned.")


class _PinnedContext(PillarContext):
    def __init__(self, config: MasterConfig, grains: _PinnedGrains) -> None:
        super().__init__(config, grains["id"], {})
        self.watched_grains = grains

    def ask_master(self, name: str, body: dict[str, Any]) -> Any:
        raise TronaError("The mine holds what minions say.")


class _StateContext(_PinnedContext):
    fetch_pillar: Callable[[], dict[Any, Any]]

    @property
    def is_repeatable(self) -> bool:
        return True

    @is_repeatable.setter
    def is_repeatable(self, stays_so: bool) -> None:
        """It is cleared just before each function, filter or Python file that could read or do anything."""
        if not stays_so:
            raise TronaError("This can be rendered only on the minion.")

    @functools.cached_property
    def pillar(self) -> dict[Any, Any]:
        return self.fetch_pillar()

    @functools.cached_property
    def files(self) -> LocalTrees:
        return LocalTrees(self.config)


def grains_states(config: MasterConfig, grains: dict[str, Any], pinned: list[str], job: dict[str, Any]) -> list[Step]:
    """In the order that they run. Raises TronaError if the job's arguments are wrong."""
    trusted = _PinnedGrains(grains, pinned)
    load, options = call_as_job(Function(job["fun"], _JOBS[job["fun"]]), job)
    if options.get("test") not in (None, False, 0):
        return []
    context = _StateContext(config, trusted)
    context.saltenv = str(options.get("saltenv") or "base")
    compiler = Compiler(_PinnedContext(config, trusted), options.get("pillarenv") or config.pillarenv)
    context.fetch_pillar = compiler.compile if "pillar" not in options else _unknown_pillar

    def load_and_exclude(loaded: Loaded) -> None:
        load(loaded, context)
        loaded.add_exclusions(options.get("exclude"), Origin("exclude"))

    catalog = Catalog(context, load_and_exclude)
    if "id" in options:
        catalog.narrow_to(options["id"])
    # What did not load might extend or exclude a state that did.
    is_in_doubt = catalog.loaded.may_have_missed
    return [
        (state.fun, {"name": state.name} | as_arguments(state.args))
        for state in catalog.states
        if state.module == "grains" and not is_in_doubt(state.id, state) and not is_in_doubt("exclude:", state)
    ]


def _unknown_pillar() -> dict[Any, Any]:
    raise TronaError("The history does not keep the job's pillar= argument.")


# Each mirrors the parameters of the minion's function, and gives how to load its states, and its options.
def _apply(mods: list[str] | None = None, **options: Any) -> Any:
    def load(loaded: Loaded, context: Context) -> None:
        for name in mods or ():
            loaded.add_matching(context.saltenv, name)
        if mods is None:
            loaded.add_top(options.get("saltenv"))

    return load, options


def _sls_id(id_: str, mods: list[str], **options: Any) -> Any:
    return _apply(mods, **options, id=id_)


def _high(data: dict[str, Any], **options: Any) -> Any:
    return lambda loaded, context: loaded.add_data(data, Origin("state.high"), "", context.saltenv), options


def _single(fun: str, name: str, **arguments: Any) -> Any:
    return _high({name: {fun: [arguments]}}, test=arguments.get("test"))


_JOBS: dict[str, Callable[..., Any]] = dict.fromkeys(("state.apply", "state.sls", "state.highstate"), _apply)
_JOBS |= {"state.sls_id": _sls_id, "state.high": _high, "state.single": _single}
