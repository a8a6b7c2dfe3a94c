"""Users' modules from the file roots: `salt://_<kind>` is kept in step with `<cachedir>/extmods/<kind>`."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from ...common.disk import locked_folder, make_private_folder, write_whole
from ...common.errors import TronaError
from ...common.functions.registry import Registry
from ...common.trees.tree import Tree
from ..context import MinionContext

KINDS = ("beacons", "grains", "modules", "returners", "states", "utils")
_PATIENCE_SECONDS = 600


def sync(
    context: MinionContext, kinds: Sequence[str], saltenv: str | Sequence[str] | None, *, refresh: bool = True
) -> dict[str, list[str]]:
    """The modules that are new or changed, by kind. Of several environments, a later one wins.

    The rest of the job sees the new modules, and with `refresh` the new grains. When nothing has changed, this costs
    a read of the synced files.
    """
    names = saltenv.split(",") if isinstance(saltenv, str) else saltenv or _default_environments(context)
    trees = [context.files.get(name.strip()) for name in names]
    synced: dict[str, list[str]] = {}
    changed = set()
    for kind in kinds:
        folder = context.config.synced_path(kind)
        written, removed = _sync_folder(folder, trees, f"_{kind}")
        stems = (os.path.relpath(path, folder).removesuffix(".py") for path in written)
        synced[kind] = sorted(f"{kind}.{stem.replace('/', '.')}" for stem in stems)
        if written or removed:
            changed.add(kind)
            if kind in ("beacons", "modules"):
                modules = " ".join(Registry(None, [folder], context).user_files)
                with contextlib.suppress(OSError):  # without a daemon there may be no state folder
                    write_whole(context.config.synced_names_path(kind), modules.encode(errors="replace"))
    if changed:  # only now, since a grain module may import a helper that came after it
        context.reload(grains=refresh and not changed.isdisjoint({"grains", "proxy", "utils"}), pillar=False)
    if not changed.isdisjoint({"beacons", "utils"}):
        with contextlib.suppress(TronaError):  # a daemon that is not running reads them at its start
            context.daemon.call("beacons_synced")
    return synced


def _default_environments(context: MinionContext) -> list[str]:
    """The configured one, else those that the top file gives this minion, else base."""
    from ...common.states.top_files import top_assignments

    if not context.config.saltenv:
        with contextlib.suppress(TronaError):  # the top file may need the very modules that are to come
            if assigned := top_assignments(context, None):
                return list(dict.fromkeys(assignment.saltenv for assignment in assigned))
    return [context.saltenv]


def _sync_folder(folder: Path, trees: list[Tree], source: str) -> tuple[list[str], set[str]]:
    """The paths that were written, and those that were removed."""
    wanted = {
        f"{folder}{name.removeprefix(source)}": (tree, name)
        for tree in trees
        for name in tree.under(source)
        if "/__pycache__/" not in name
    }
    if not (wanted or os.path.exists(folder)):
        return [], set()
    from .copying import copy_from

    make_private_folder(folder.parent)
    with locked_folder(make_private_folder(folder), patience=_PATIENCE_SECONDS):
        removed = _remove_all_but(folder, set(wanted))
        written = []
        for tree in trees:
            own = {path: name for path, (holder, name) in wanted.items() if holder is tree}
            written += copy_from(tree, own, makedirs=True)
    return written, removed


def _remove_all_but(folder: Path, wanted: set[str]) -> set[str]:
    removed = set()
    for parent, folders, files in os.walk(folder, topdown=False):
        for path in {f"{parent}/{name}" for name in files} - wanted:
            os.unlink(path)
            if "/__pycache__/" not in path:  # bytecode always goes: it misses an edit within a second of the last
                removed.add(path)
        for name in folders:
            with contextlib.suppress(OSError):  # it is not empty
                os.rmdir(f"{parent}/{name}")
    return removed
