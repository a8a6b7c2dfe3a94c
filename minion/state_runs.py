"""What surrounds a state run on a host: its options, the lock, the progress lines and the result."""

import contextlib
import dataclasses
import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..common.disk import make_private_folder, try_lock
from ..common.errors import TronaError
from ..common.functions.conversion import Word, untyped
from ..common.functions.registry import Registry
from ..common.output.states import one_line
from ..common.states.catalog import Catalog
from ..common.states.loading import Loaded
from ..common.states.model import CatalogError, Origin
from ..common.states.runner import Run
from .context import MinionContext

_STATE_FAILED = 2  # Salt's retcode
_PROGRESS_SECONDS = 0.3
_MOST_PROGRESS_LINES = 200


@dataclasses.dataclass(kw_only=True)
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
    return Registry(f"{__package__}.states", context.state_dirs, context)


def compile_catalog(context: MinionContext, options: RunOptions, load: Callable[[Loaded], None]) -> Catalog:
    context.choose_pillar(options.pillarenv, options.saltenv, options.pillar)
    context.saltenv = options.saltenv or context.saltenv
    context.options["test"] = context.config.test if options.test is None else options.test

    def load_and_exclude(loaded: Loaded) -> None:
        load(loaded)
        excluded = untyped(Word(options.exclude)) if isinstance(options.exclude, str) else options.exclude
        loaded.add_exclusions(
            excluded.split(",") if isinstance(excluded, str) and excluded else excluded, Origin("exclude")
        )

    return Catalog(context, load_and_exclude)


def run_states(context: MinionContext, options: RunOptions, load: Callable[[Loaded], None], only_id: str = "") -> Any:
    """Each state's report by its tag or, as in Salt, a list of faults if nothing has run."""
    saltenv, outer = context.saltenv, context.foreseen
    with _turn(context, options), _Progress(context) as progress, context.calling_others():
        catalog = compile_catalog(context, options, load)
        if only_id:
            catalog.narrow_to(only_id)
        failhard = context.config.failhard if options.failhard is None else options.failhard
        context.foreseen = {}
        run = Run(
            context,
            catalog,
            lambda: state_functions(context),
            progress.add,
            is_dry=context.options["test"],
            failhard=failhard,
        )
        try:
            returned: Any = run.run()
        except CatalogError as error:
            returned = error.faults
        finally:
            context.saltenv, context.foreseen = saltenv, outer
    context.profile = {"stages": catalog.seconds_by_stage, "files": catalog.loaded.seconds_by_file}
    if isinstance(returned, list):
        context.fail()
    elif any(report["result"] is False for report in returned.values()):
        context.fail(_STATE_FAILED)
    return returned


@contextlib.contextmanager
def _turn(context: MinionContext, options: RunOptions) -> Iterator[None]:
    """One run at a time on a host. A run that a state starts is part of the one that holds the lock."""
    if options.concurrent or context.state or not (lock := _open_lock(context)):
        yield
        return
    with open(lock, "r+", encoding="utf-8") as file:
        if not try_lock(lock):
            if not options.queue:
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


class _Progress:
    """Sends a line for each state that has finished. A run that is over at once sends none."""

    def __init__(self, context: MinionContext) -> None:
        self._context = context
        self._finished: list[tuple[str, dict[str, Any]]] = []
        self._stopping = threading.Event()

    def add(self, tag: str, report: dict[str, Any]) -> None:
        self._finished.append((tag, report))

    def __enter__(self) -> "_Progress":
        threading.Thread(target=self._send_regularly, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()

    def _send_regularly(self) -> None:
        sent = 0
        while not self._stopping.wait(_PROGRESS_SECONDS):
            fresh = self._finished[sent : sent + _MOST_PROGRESS_LINES]
            sent += len(fresh)
            if fresh:
                mask = self._context.secrets.mask
                lines = [
                    (report["result"] is not True or bool(report["changes"]), mask(one_line(tag, report))[:300])
                    for tag, report in fresh
                ]
                self._context.show_progress(lines)
