"""The argument `clean`: removing from a folder what no state has put there."""

import os
from collections.abc import Collection, Iterator

from ....common.functions.context import Context
from ....common.states.controls import listed
from ....common.states.model import State
from ...host.files.paths import absolute, ancestors, is_within, matcher, removable, walk
from ...host.files.steps import Steps
from ...host.foresight import follow


def note_recursed(context: Context, paths: Collection[str]) -> None:
    """For a later state that cleans the same folder."""
    context.cache.setdefault("recursed", {})[context.state and context.state.state] = paths


def clean(steps: Steps, root: str, own: Collection[str], exclude_pat: list[str] | None) -> list[str]:
    """Gives what is removed. It spares `own`, what fits the patterns, and what this state's requisites manage."""
    removable(os.path.realpath(root))
    is_excluded = matcher([_relative(pattern, root, steps.context) for pattern in exclude_pat or ()])
    kept, whole = _required(steps.context, root)
    kept.update(own)

    def is_spared(path: str) -> bool:
        return path in whole or is_excluded(path[len(root) + 1 :])

    def is_same_folder(path: str) -> bool:
        return (info := steps.look(path)) is not None and info.kind == "directory"

    present = [path for path, _ in walk(steps.context, root, lambda path: is_same_folder(path) and not is_spared(path))]
    kept.update(filter(is_spared, present))
    parents = set(map(os.path.dirname, kept))
    kept.update(parents, *map(ancestors, parents))
    kept.add(root)
    removed = [path for path in present if path not in kept and os.path.dirname(path) in kept]
    for path in removed:
        steps.remove(path)
    return removed


def _relative(pattern: str, root: str, context: Context) -> str:
    """`uploads/`, `./uploads` and the full path can only mean `uploads`, and a pattern that misses costs the data."""
    if pattern.startswith("E@"):
        return pattern
    for top in (root, absolute(context.state.state.name) if context.state else root, "."):
        pattern = pattern.removeprefix(f"{top}/")
    return pattern.strip("/")


def _required(context: Context, root: str) -> tuple[set[str], set[str]]:
    """The single paths, and those that are kept with all below them."""
    single: set[str] = set()
    whole: set[str] = set()
    links = context.state.state.links if context.state else {}
    for other in (*links.get("require", ()), *links.get("watch", ())):
        if other.module == "file":
            if other.fun == "recurse":
                recursed = context.cache.get("recursed", {}).get(other) or _offered_to(context, other)
                single.update(filter(None, (_spelt_below(each, root) for each in recursed)))
            elif spelt := _spelt_below(absolute(other.name), root):
                whole.add(spelt)
    return single, whole


def _offered_to(context: Context, recurse: State) -> Iterator[str]:
    """All that a file.recurse may have copied, for one that was skipped or ran in a process of its own."""
    top = follow(context, absolute(recurse.name))[0]
    yield top
    for source in listed(recurse.args.get("source")):
        tree, folder = context.files.locate(str(source), recurse.args.get("saltenv") or recurse.saltenv)
        tree.require_whole(folder)
        prefix = f"{folder}/" if folder else ""
        names = (*tree.names, *tree.folders, *(tree.links or ()))
        yield from (os.path.join(top, name[len(prefix) :]) for name in names if name.startswith(prefix))


def _spelt_below(path: str, root: str) -> str | None:
    """Two states may reach one folder through different links."""
    if is_within(path, root):
        return path
    real, real_root = (
        os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)),
        os.path.realpath(root),
    )
    return root + real[len(real_root) :] if is_within(real, real_root) else None
