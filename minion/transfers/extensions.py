"""Users' modules from the file roots: `salt://_<kind>` is kept in step with `<cachedir>/extmods/<kind>`."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from ...common.disk import locked_folder, make_private_folder, write_whole
from ...common.errors import TronaError
from ...common.functions.registry import Registry
from ...common.trees.tree import Tree
from ..context import MinionContext, Preview

KINDS = ("beacons", "grains", "modules", "returners", "states", "utils")
_PATIENCE_SECONDS = 600

_Files = dict[str, tuple[Tree, str]]  # by their paths in a synced folder, each with its tree and its name there


def sync(
    context: MinionContext, kinds: Sequence[str], saltenv: str | Sequence[str] | None, *, refresh: bool = True
) -> dict[str, list[str]]:
    """The modules that are new or changed, by kind. Of several environments, a later one wins.

    The rest of the job sees the new modules, and with `refresh` the new grains. While the job only looks, nothing
    else on the minion does. When nothing has changed, this costs a read of the synced files.
    """
    names = saltenv.split(",") if isinstance(saltenv, str) else saltenv or _default_environments(context)
    trees = [context.files.get(name.strip()) for name in names]
    synced: dict[str, list[str]] = {}
    changed = set()
    try:
        for kind, wanted in {kind: _files_of(kind, trees) for kind in kinds}.items():
            if context.preview:
                written, removed = _copy_aside(context, context.preview, kind, wanted)
            else:
                written, removed = _replace(context, kind, wanted)
            synced[kind] = sorted(f"{kind}.{name.removesuffix('.py').replace('/', '.')}" for name in written)
            if written or removed:
                changed.add(kind)
    finally:  # the next sync will find no change in what this one has brought
        _take_up(context, changed, refresh=refresh)
    return synced


def _take_up(context: MinionContext, changed: set[str], *, refresh: bool) -> None:
    """This comes after all kinds, since a grain module may import a helper that came after it."""
    if changed:
        context.reload(grains=refresh and not changed.isdisjoint({"grains", "proxy", "utils"}), pillar=False)
    if not (context.preview or changed.isdisjoint({"beacons", "utils"})):
        with contextlib.suppress(TronaError):  # a daemon that is not running reads them at its start
            context.daemon.call("beacons_synced")


def _default_environments(context: MinionContext) -> list[str]:
    """The configured one, else those that the top file gives this minion, else base."""
    from ...common.states.top_files import top_assignments

    config = context.config
    if config.saltenv:
        return [context.saltenv]
    last = []
    with contextlib.suppress(OSError):  # without a daemon there may be no state folder
        last = config.synced_names("environments")
    try:
        assigned = list(dict.fromkeys(assignment.saltenv for assignment in top_assignments(context, None)))
    except TronaError:
        # The top file may need the very modules that are to come. Those of base must not replace another's for that.
        return [name for name in last if name in context.files.environments()] or [context.saltenv]
    if (assigned or ["base"]) != (last or ["base"]) and not context.preview:
        with contextlib.suppress(OSError):
            write_whole(config.synced_names_path("environments"), " ".join(assigned).encode(errors="replace"))
    return assigned or [context.saltenv]


def _files_of(kind: str, trees: list[Tree]) -> _Files:
    return {
        name.removeprefix(f"_{kind}/"): (tree, name)
        for tree in trees
        for name in tree.under(f"_{kind}")
        if "/__pycache__/" not in name
    }


def _replace(context: MinionContext, kind: str, wanted: _Files) -> tuple[list[str], set[str]]:
    """The files that were written to the minion's own folder, and those that were removed."""
    folder = context.config.synced_path(kind)
    if not (wanted or os.path.exists(folder)):
        return [], set()
    make_private_folder(folder.parent)
    with locked_folder(make_private_folder(folder), patience=_PATIENCE_SECONDS):
        removed = _remove_all_but(folder, {f"{folder}/{name}" for name in wanted})
        written = _copy(wanted, folder)
    if (written or removed) and kind in ("beacons", "modules"):
        modules = " ".join(Registry(None, [folder], context).user_files)
        with contextlib.suppress(OSError):  # without a daemon there may be no state folder
            write_whole(context.config.synced_names_path(kind), modules.encode(errors="replace"))
    return written, removed


def _copy_aside(context: MinionContext, preview: Preview, kind: str, wanted: _Files) -> tuple[list[str], set[str]]:
    """The files that a sync would write, and those that it would remove. If there are any, the job gets a copy."""
    folder = context.synced_path(kind)
    if not (wanted or os.path.exists(folder)):
        return [], set()
    from .copying import cache_folder, holds

    entries = {name: tree.entry(source) for name, (tree, source) in wanted.items()}
    stale = [name for name, entry in entries.items() if not holds(f"{folder}/{name}", entry)]
    present = {f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names}
    surplus = {path for path in present - {f"{folder}/{name}" for name in wanted} if "/__pycache__/" not in path}
    if stale or surplus:
        content = [kind, *((name, entry.digest) for name, entry in entries.items())]
        preview.folders[kind] = cache_folder(context.config.cache_path, content) / kind
        _copy(wanted, preview.folders[kind])
    return stale, surplus


def _copy(wanted: _Files, folder: Path) -> list[str]:
    """The files that were not in the folder already."""
    from .copying import copy_from

    by_tree: dict[Tree, dict[str, str]] = {}
    for name, (tree, source) in wanted.items():
        by_tree.setdefault(tree, {})[f"{folder}/{name}"] = source
    written = (path for tree, sources in by_tree.items() for path in copy_from(tree, sources, makedirs=True))
    return [os.path.relpath(path, folder) for path in written]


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
