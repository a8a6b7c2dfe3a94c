"""What surrounds a state run on a host: its options, the lock, the progress lines and the result."""

import contextlib
import dataclasses
import fcntl
import fnmatch
import functools
import gc
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...common.disk import make_private_folder, try_lock
from ...common.errors import TronaError, suggestion
from ...common.functions.registry import Registry, modules_in
from ...common.output.states import one_line
from ...common.states.catalog import Catalog
from ...common.states.loading import Loaded
from ...common.states.model import CatalogError, Origin
from ...common.states.salt_style import StatesByName
from ...common.trees.top import sls_matching
from .. import states as built_in_states
from ..context import MinionContext
from ..jobs.disabling import state_refusal
from ..jobs.holds import HoldFiles, StateHolds
from .run_marks import marked

_STATE_FAILED = 2  # Salt's retcode
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # nearly all that a run makes lasts to its end
_PROGRESS_SECONDS = 0.3
_MOST_PROGRESS_LINES = 200


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class RunOptions:
    test: bool | None = None
    pillar: dict[str, Any] | None = None
    saltenv: str | None = None
    pillarenv: str | None = None
    exclude: str | list[Any] | None = None
    failhard: bool | None = None
    queue: bool = False
    concurrent: bool = False


def state_functions(context: MinionContext) -> Registry:
    """Built-in states act on the host by themselves, so each is disabled with the module whose work it does."""
    config, built_in = context.config, modules_in(Path(built_in_states.__path__[0]))

    def refusal(name: str) -> str | None:
        is_built_in = name.partition(".")[0] in built_in
        return state_refusal(name, config.disable_modules, config.whitelist_modules) if is_built_in else None

    states = context.registry_type(built_in_states.__name__, context.state_dirs, context, refusal, kind="states")
    states.share(__states__=StatesByName(context, states))
    return states


def state_holds(context: MinionContext) -> StateHolds:
    return StateHolds(HoldFiles(context.config.state_path).states(), context.grains_for_holds)


@contextlib.contextmanager
def applying(context: MinionContext, options: RunOptions, *, only_looks: bool = False) -> Iterator[None]:
    """Put the options in force. A template or a state may start a run, which must leave the outer one as it was."""
    outer = context.saltenv, context.options["test"], context.foreseen
    context.saltenv = options.saltenv or context.saltenv
    if options.test is not None and not (context.is_in_state_run and context.options["test"]):
        context.options["test"] = options.test
    context.foreseen = dict(context.foreseen)
    try:
        with (
            context.using_pillar(options.pillarenv, options.saltenv, options.pillar),
            context.only_looking() if only_looks or context.options["test"] else contextlib.nullcontext(),
            context.calling_others(),
        ):
            yield
    finally:
        context.saltenv, context.options["test"], context.foreseen = outer


def preview_warnings(context: MinionContext) -> list[str]:
    """What a job that only looks cannot know, since it has not synced the minion's modules."""
    if not (names := ", ".join(context.grains_unknown_to_pillar())):
        return []
    return [f"A real run may get another pillar, since it first syncs modules that change the grains {names}."]


def compile_catalog(context: MinionContext, options: RunOptions, load: Callable[[Loaded], None]) -> Catalog:
    context.before_rendering_states()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    def load_and_exclude(loaded: Loaded) -> None:
        loaded.add_exclusions(options.exclude, Origin("exclude"))
        asked = [name for kind, name in loaded.exclusions if kind == "sls"]
        load(loaded)
        loaded.faults += _misnamed_exclusions(context, loaded, asked)

    functions = functools.cache(lambda: state_functions(context))

    @functools.cache
    def has_mod_watch(module: str) -> bool:
        return functions().is_users(module) and functions().has(f"{module}.mod_watch")

    return Catalog(context, load_and_exclude, has_mod_watch=has_mod_watch)


def _misnamed_exclusions(context: MinionContext, loaded: Loaded, names: list[str]) -> Iterator[str]:
    """A slip in the job's `exclude` would apply what the operator means to leave out. An SLS that has gone is none."""
    in_run = {sls for _, sls in loaded.includes}
    for name in names:
        if fnmatch.filter(in_run, name) or sls_matching(context.files.get(context.saltenv), name):
            continue
        if any(state.id == name for state in loaded.states):
            yield f"exclude: there is no SLS '{name}'. For the id, write exclude='[{{id: {name}}}]'."
        elif hint := suggestion(name, in_run):
            yield f"exclude: there is no SLS '{name}'.{hint}"


def _minding(holds: StateHolds, load: Callable[[Loaded], None]) -> Callable[[Loaded], None]:
    """A held SLS is refused before it is rendered, since a template can act. One that the job excludes may load."""

    def load_unless_held(loaded: Loaded) -> None:
        excluded = [pattern for kind, pattern in loaded.exclusions if kind == "sls"]

        def check(sls: str, asked_by: str) -> None:
            if not any(fnmatch.fnmatchcase(sls, pattern) for pattern in excluded):
                holds.check_sls(sls, asked_by)

        loaded.before_loading, loaded.before_top = check, holds.check_highstate
        load(loaded)

    return load_unless_held


def run_states(
    context: MinionContext, options: RunOptions, load: Callable[[Loaded], None], only_id: str | None = None
) -> Any:
    """Each state's report by its tag or, as in Salt, a list of faults if nothing has run."""
    from ...common.states.runner import Run  # these two are of no use to a job that only compiles
    from ..host.writing import new_files_synced_at_end

    is_whole_job = context.called_directly
    with applying(context, options), _turn(context, options), _Progress(context) as progress, new_files_synced_at_end():
        holds = state_holds(context)
        catalog = compile_catalog(context, options, _minding(holds, load))
        if is_whole_job:  # it may have waited for its turn, and rendering may have fetched a new pillar
            context.admit()
        if only_id is not None:
            catalog.narrow_to(only_id)
        failhard = context.config.failhard if options.failhard is None else options.failhard
        run = Run(
            context,
            catalog,
            lambda: state_functions(context),
            progress.add,
            is_dry=context.options["test"],
            failhard=failhard,
            refusal=holds.function_refusal,
        )
        try:
            with contextlib.nullcontext() if context.options["test"] else marked(context.config.state_path):
                returned: Any = run.run()
        except CatalogError as error:
            returned = error.faults
        else:
            if returned and (warnings := preview_warnings(context)):
                first = next(iter(returned.values()))
                first["warnings"] = [*first.get("warnings", ()), *warnings]
    context.profile = {"stages": catalog.seconds_by_stage, "files": catalog.loaded.seconds_by_file}
    if isinstance(returned, list):
        context.fail()
    elif any(report["result"] is False for report in returned.values()):
        context.fail(_STATE_FAILED)
    return returned


@contextlib.contextmanager
def _turn(context: MinionContext, options: RunOptions) -> Iterator[None]:
    """A run that a state or a template starts is part of the one that holds the lock."""
    is_nested, context.is_in_state_run = context.is_in_state_run, True
    try:
        with contextlib.nullcontext() if is_nested or options.concurrent else _lock(context, queue=options.queue):
            yield
    finally:
        context.is_in_state_run = is_nested


@contextlib.contextmanager
def _lock(context: MinionContext, *, queue: bool) -> Iterator[None]:
    if (lock := _open_lock(context)) is None:
        yield
        return
    with open(lock, "r+", encoding="utf-8") as file:
        if not try_lock(lock):
            if not queue:
                raise TronaError(f"Another state run is going on: {file.read()}. Pass queue=True to wait for it.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        job = context.job
        with contextlib.suppress(OSError):  # a full disk is what the run may be about to mend
            file.truncate(0)
            os.pwrite(
                lock, f"{job.fun if job else 'a run'}, job {job.jid if job else ''}, pid {os.getpid()}".encode(), 0
            )
        yield


def _open_lock(context: MinionContext) -> int | None:
    """None for a user who runs with --local, and has no state folder."""
    try:
        return os.open(make_private_folder(context.config.state_path) / "state.lock", os.O_RDWR | os.O_CREAT, 0o600)
    except (TronaError, OSError):
        if context.config.master:
            raise
        return None


def _is_news(report: dict[str, Any]) -> bool:
    return report["result"] is not True or bool(report["changes"])


class _Progress:
    """Sends a line for each state that has finished. A run that is over at once sends none."""

    def __init__(self, context: MinionContext) -> None:
        self._context = context
        self._finished: list[tuple[str, dict[str, Any]]] = []
        self._stopping = threading.Event()
        self._sender = threading.Thread(target=self._send_regularly, daemon=True)

    def add(self, tag: str, report: dict[str, Any]) -> None:
        self._finished.append((tag, report))

    def __enter__(self) -> "_Progress":
        self._sender.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._sender.join(_PROGRESS_SECONDS)  # so that no line comes in the middle of the result

    def _send_regularly(self) -> None:
        sent = 0
        while not self._stopping.wait(_PROGRESS_SECONDS):
            fresh = self._finished[sent:]
            sent += len(fresh)
            if len(fresh) > _MOST_PROGRESS_LINES:
                fresh = [(tag, report) for tag, report in fresh if _is_news(report)][:_MOST_PROGRESS_LINES]
            if fresh:
                mask = self._context.secrets.mask
                lines = [(_is_news(report), mask(one_line(tag, report))[:300]) for tag, report in fresh]
                self._context.show_progress(lines)
