"""Grains from users' modules. Each runs in a process of its own, so a broken one stops no other."""

import contextlib
import inspect
import logging
import os
import signal
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from ...common import limits
from ...common.codec import pack, pack_for_daemon, unpack
from ...common.disk import nameless_file, write_whole
from ...common.errors import TronaError
from ...common.functions.context import describe_fault
from ...common.functions.finding import installed, modules_in
from ...common.jobs.processes import describe_exit
from ..context import MinionContext

log = logging.getLogger(__name__)

_MODULE_SECONDS = 10
_MOST_BYTES = limits.GRAINS_BYTES // 4  # of all the modules, which leaves room for the other grains


def read_synced(context: MinionContext, core: dict[str, Any]) -> dict[str, Any]:
    """Packages' modules run first, and each group in name order. A later one wins.

    One that fails keeps the grains that it last gave, or the tree would take this host for another kind.
    """
    synced = {name for folder in _folders(context) for name in modules_in(folder)}
    path, last = context.config.state_path / "module_grains", {}
    with contextlib.suppress(OSError, TronaError):
        last = unpack(path.read_bytes()).get(context.config.own_id, {})  # a cloned disk has another host's
    grains: dict[str, Any] = {}
    by_module = {}
    for name in [*sorted({source.own_name for source in installed("grains")} - synced), *sorted(synced)]:
        if isinstance(own := _run_apart(context, name, core, grains), str):
            log.error(
                "The grain module %s %s: %s",
                name,
                "keeps its last grains" if last.get(name) else "gives no grains",
                own,
            )
            own = last.get(name, {})
        by_module[name] = own
        grains |= own
    if by_module != last and not context.preview:
        with contextlib.suppress(OSError):  # without a daemon there may be no state folder
            write_whole(path, pack({context.config.own_id: by_module}), durable=False)
    return grains


def _run_apart(
    context: MinionContext, name: str, core: dict[str, Any], earlier: dict[str, Any]
) -> dict[str, Any] | str:
    """One module's grains, or why there are none."""
    with open(nameless_file(), "w+b") as handover:
        if not (pid := os.fork()):
            _run_and_exit(context, name, core, earlier, handover)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        handover.seek(0)
        report = handover.read()
    if status == -signal.SIGALRM:
        return f"it took over {_MODULE_SECONDS} s."
    return f"it {describe_exit(status)}." if status or not report else unpack(report)


def _folders(context: MinionContext) -> list[Path]:
    return [*context.config.folders(context.config.grains_dirs), context.synced_path("grains")]


def _run_and_exit(
    context: MinionContext, name: str, core: dict[str, Any], earlier: dict[str, Any], handover: BinaryIO
) -> NoReturn:
    """Hands over the module's grains, or the text of its fault."""
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_MODULE_SECONDS)
        try:
            report = pack(own := _run(context, name, core | earlier))
            pack_for_daemon(earlier | own, _MOST_BYTES, "The modules' grains")
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a user's code
            report = pack(describe_fault(error, name))
        handover.write(report)
        handover.flush()
    finally:
        os._exit(0)


def _run(context: MinionContext, name: str, known: dict[str, Any]) -> dict[str, Any]:
    """Every public function that returns a map adds to the grains. One may take `grains` so far, or `proxy`."""
    from ...common.functions.user_modules import DeclinedError

    context.grains.update(known)
    grains: dict[str, Any] = {}
    try:
        functions = context.registry_type(None, _folders(context), context, kind="grains").of_file(name)
    except DeclinedError:
        return {}
    for function in functions.values():
        offered = {"grains": known | grains, "proxy": getattr(context, "proxy", None)}
        taken = inspect.signature(function.implementation).parameters
        value = function.call(context, [], {key: offered[key] for key in offered if key in taken})
        if isinstance(value, dict):
            grains |= {str(key): member for key, member in value.items()}
    return grains
