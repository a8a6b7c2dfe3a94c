"""What the plans for apt's and dnf's repositories share: finding their files, and writing them."""

import contextlib
import dataclasses
import glob
import os
from collections.abc import Callable, Iterable
from typing import Any

from ....common.functions.context import Context
from ....common.states.plan import Plan, combined
from ..foresight import PathInfo, content_of, follow, look
from ..writing import new_file_info, read_text, replace_file, unlocked_edit_plan


def files_in(context: Context, folder: str, *suffixes: str) -> list[str]:
    foreseen = {path for kind, path in context.foreseen if kind == "path" and os.path.dirname(path) == folder}
    paths = (path for path in {*glob.glob(f"{folder}/*"), *foreseen} if path.endswith(suffixes))
    return sorted(path for path in paths if (info := follow(context, path)[1]) and info.kind == "file")


def rewriting(context: Context, texts: dict[str, str], changes: dict[str, Any], *, never_deleted: str = "") -> Plan:
    """Give files their new texts. One that is left empty goes. Call it inside a `locked_plan`."""

    def step(path: str, text: str) -> Plan:
        if not text.strip() and path != never_deleted:
            return deletion(context, path, {})
        return unlocked_edit_plan(context, path, lambda _: text, if_missing=_readable_by_all(), show_diff=False)

    steps = [step(path, text) for path, text in texts.items() if text != read_text(context, path)]
    plan = combined("", "", *(dataclasses.replace(one, changes=changes) for one in steps))
    return plan if plan.action else Plan("")


def key_plan(context: Context, path: str, key: bytes) -> Plan:
    if (before := content_of(context, path)) == key:
        return Plan("")
    real_path, info = follow(context, path)[0], _readable_by_all()

    def write() -> None:
        if not os.path.isdir(folder := os.path.dirname(real_path)):
            os.mkdir(folder)
            os.chmod(folder, 0o755)
        replace_file(real_path, key, info)

    changes = {"key": {"old": path if before else "", "new": path}}
    return Plan("", changes, write, provides={("path", real_path): info._replace(content=key)})


def deletion(context: Context, path: str, changes: dict[str, Any]) -> Plan:
    if not look(context, path):
        return Plan("")
    return Plan("", changes, lambda: os.unlink(path), provides={("path", os.path.normpath(path)): None})


def restorer(context: Context, paths: Iterable[str]) -> Callable[[], None]:
    """Give a function that puts these files back as they are now."""
    saved = {path: (follow(context, path)[1], content_of(context, path)) for path in paths}

    def restore() -> None:
        for path, (info, content) in saved.items():
            if info is None or content is None:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
            elif content_of(context, path) != content:
                replace_file(path, content, info)

    return restore


def differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    changed = (key for key in before | after if before.get(key) != after.get(key))
    return {key: {"old": before.get(key), "new": after.get(key)} for key in changed}


def _readable_by_all() -> PathInfo:
    return new_file_info(mode=0o644)  # apt checks signatures as a user of its own
