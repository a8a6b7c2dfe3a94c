"""The system's files that hold one setting a line, such as fstab and sysctl.conf."""

import os
import re
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan
from .files.content import Content
from .files.edits import lines_of
from .files.permissions import Permissions
from .files.steps import Steps
from .foresight import content_of, follow
from .writing import new_file_info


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
    """With their line ends. A missing file has none."""
    return lines_of((content_of(context, path) or b"").decode(errors="surrogateescape"))


def with_line(lines: list[str], is_old: Callable[[str], object], new: str | None) -> list[str]:
    """`new` takes the place of the first old line, or else goes at the end. The other old lines go."""
    at = next((number for number, line in enumerate(lines) if is_old(line)), len(lines))
    kept = [line.removesuffix("\n") + "\n" for line in lines if not is_old(line)]
    return kept if new is None else [*kept[:at], new + "\n", *kept[at:]]


def write_step(context: Context, path: str, lines: list[str], changes: dict[str, Any]) -> Plan:
    """A file keeps its owner and mode. A new one, and its folder, can be read by all."""
    if not os.path.isabs(path):
        raise TronaError(f"'{path}' is not an absolute path.")
    steps, (path, info) = Steps(context), follow(context, os.path.normpath(path))
    if "".join(lines).rstrip("\n") != "".join(read_lines(context, path)).rstrip("\n"):
        steps.need_parent(path, True, Permissions(mode=0o755))
        content = Content.of("".join(lines).encode(errors="surrogateescape"))
        steps.write(path, content, info or new_file_info(mode=0o644))
    return steps.plan(path, changes)


def line_step(
    context: Context, path: str, is_old: Callable[[str], object], new: str | None, changes: dict[str, Any]
) -> Plan:
    return write_step(context, path, with_line(read_lines(context, path), is_old, new), changes)
