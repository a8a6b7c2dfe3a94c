"""The system's files that hold one setting a line, such as fstab and sysctl.conf."""

import re
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan
from .edit_locks import locked_plan
from .files.content import Content
from .files.edits import body_of, lines_of, newline_of
from .files.paths import absolute
from .files.permissions import Permissions
from .files.steps import Steps
from .foresight import follow
from .writing import new_file_info, read_text, unlocked_edit_plan

_BOM = "\ufeff"

# Takes a file's lines, with their ends, and gives the new lines and the changes to report.
Edit = Callable[[list[str]], tuple[list[str], dict[str, Any]]]


def one_line(text: str, what: str) -> str:
    """A backslash at the end would join the next line to this one."""
    if re.search(r"[\n\r\v\f\0]|\\$", text := text.strip()):
        raise TronaError(f"{what} must be one line, with no backslash at its end.")
    return text


def matching(pattern: str, text: str, what: str) -> str:
    if not re.fullmatch(pattern, text):
        raise TronaError(f"{text!r} is not {what}.")
    return text


def read_lines(context: Context, path: str) -> list[str]:
    """Give a file's lines, with their ends. A missing file has none."""
    return lines_of(read_text(context, absolute(path)))


def with_line(lines: list[str], is_old: Callable[[str], object], new: str | None, newline: str = "") -> list[str]:
    """Put `new` in the place of the first old line, or else at the end, and drop the other old lines.

    Without `newline`, it ends as the line that it replaces does, or else as the file's first line.
    """
    kept = [line for line in lines if not is_old(line)]
    if new is None:
        return kept
    at = next((number for number, line in enumerate(lines) if is_old(line)), len(lines))
    newline = newline or newline_of("".join(lines[at : at + 1] + lines[:1]))
    if at and not kept[at - 1].endswith("\n"):
        kept[at - 1] = body_of(kept[at - 1]) + newline
    return [*kept[:at], new + newline, *kept[at:]]


def edit_step(context: Context, path: str, edit: Edit) -> Plan:
    """Plan an edit. It is made afresh under the file's lock, so `edit` must decide from the lines that it is given."""
    return locked_plan(context, absolute(path), lambda: unlocked_edit_step(context, path, edit))


def unlocked_edit_step(context: Context, path: str, edit: Edit) -> Plan:
    """A file keeps its owner and mode. A new one, and its folder, can be read by all."""
    path, found = follow(context, absolute(path))
    changes: dict[str, Any] = {}

    def rewrite(text: str) -> str:
        lines, reported = _edit_behind_bom(edit, text) if text.startswith(_BOM) else edit(lines_of(text))
        changes.update(reported)
        return "".join(lines)

    if found:
        plan = unlocked_edit_plan(context, path, rewrite, show_diff=False, shown=_BOM)
        plan.changes = changes if plan.action else {}
        return plan
    steps = Steps(context)
    if text := rewrite(""):
        steps.need_parent(path, True, Permissions(mode=0o755))
        steps.write(path, Content.of(text.encode(errors="surrogateescape")), new_file_info(mode=0o644))
    return steps.plan(path, changes)


def _edit_behind_bom(edit: Edit, text: str) -> tuple[list[str], dict[str, Any]]:
    """The system's tools take a BOM for a part of line 1, so it goes if the edit changes that line or relies on it."""
    lines = lines_of(text.removeprefix(_BOM))
    (new, changes), (rest, changes_to_rest) = edit(lines), edit(lines[1:])
    is_unrelated = _bodies(new) == _bodies(lines[:1]) + _bodies(rest)
    return ([_BOM, *new], changes) if is_unrelated and (lines or not new) else (new, changes or changes_to_rest)


def _bodies(lines: list[str]) -> list[str]:
    return [body_of(line) for line in lines_of("".join(lines))]
