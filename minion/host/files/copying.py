"""Copying a file or a tree on this host. Links inside a tree are copied as links."""

import os

from ....common.errors import TronaError
from ....common.functions.context import Context
from ..foresight import PathInfo, look
from .content import Content
from .paths import is_within, walk
from .permissions import Permissions
from .steps import Steps


def refuse_overlap(source: str, path: str) -> None:
    one, other = (os.path.join(os.path.realpath(folder), name) for folder, name in map(os.path.split, (source, path)))
    if is_within(one, other) or is_within(other, one):
        raise TronaError(f"{source} and {path} are the same, or one holds the other.")


def copy(steps: Steps, source: str, info: PathInfo, path: str, permissions: Permissions | None) -> None:
    """Folders that exist are added to. The mode asked for is the top's; None keeps the owners too."""
    refuse_overlap(source, path)
    steps.confine_to(path)
    folders = []
    for member, found in [(source, info), *(walk(steps.context, source) if info.kind == "directory" else ())]:
        wanted = permissions or Permissions(uid=found.uid, gid=found.gid)
        if member != source or wanted.mode is None:
            wanted = wanted.with_mode(found.mode & (0o777 if permissions else 0o7777))
        there = steps.look(target := path + member[len(source) :])
        if there and (there.kind == "directory") != (found.kind == "directory"):
            raise TronaError(f"Cannot copy {member} over {target}, since only one of them is a folder.")
        if found.kind == "link":
            steps.make_link(target, found.target, wanted)
        elif found.kind != "directory":
            steps.write(target, Content.at(steps.context, member), wanted.applied_to(steps.default("file", target)))
        elif not there:
            steps.make_folder(target, wanted.with_mode(0o700))
            folders.append((target, wanted))
    for target, wanted in reversed(folders):  # last, since a folder's mode may forbid filling it
        steps.adjust(target, steps.look(target) or info, wanted)


def is_copy(context: Context, source: str, path: str) -> bool:
    """Whether the two have the same content, at any depth."""
    one, other = look(context, source), look(context, path)
    if not (one and other) or (one.kind, one.target) != (other.kind, other.target):
        return False
    if one.kind != "directory":
        return one.kind != "file" or Content.at(context, source).is_in(path, other)
    ours, theirs = ({name[len(top) :]: info.kind for name, info in walk(context, top)} for top in (source, path))
    leaves = (name for name, kind in ours.items() if kind != "directory")
    return ours == theirs and all(is_copy(context, source + name, path + name) for name in leaves)
