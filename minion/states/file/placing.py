"""Giving one file its content, owner and mode."""

import datetime
import os
import shlex
from pathlib import Path
from typing import Literal, NamedTuple

from ....common.disk import make_private_folder
from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.secrets import is_secret_key
from ....common.states.plan import Plan
from ...host.files.content import Content
from ...host.files.permissions import Permissions, enterable
from ...host.files.steps import Steps
from ...host.foresight import PathInfo
from ...host.writing import HIDDEN_DIFF, new_file_info, replace_file

Backup = Literal["minion", "", False] | None


class Placement(NamedTuple):
    permissions: Permissions
    backup: Backup = None
    check_cmd: list[str] | None = None
    instead_of_diff: str | None = None

    def plan(
        self,
        context: Context,
        path: str,
        found: PathInfo | None,
        content: Content | None,
        dir_mode: int | None,
        *,
        makedirs: bool,
    ) -> Plan:
        """With no content, a file that exists keeps its own, and a new one is empty."""
        if found and found.kind not in ("file", "link"):
            raise TronaError(f"{path} is not a regular file. Remove it first, with file.absent.")
        steps = Steps(context)
        if not found:
            folder_mode = enterable(self.permissions.mode) if dir_mode is None else dir_mode
            steps.need_parent(path, makedirs, self.permissions.with_mode(folder_mode))
        if content:
            changes = self.place(steps, path, found, None if self.is_current(path, found, content) else content)
        elif found:
            changes = self.place(steps, path, found, None)
        else:
            changes = self.place(steps, path, None, Content.of(b"")) | {"new": f"file {path} created"}
            del changes["diff"]
        plan = steps.plan(f"File {path}", changes)
        if self._commands and changes.keys() & {"diff", "new"}:
            plan.unknown = "whether check_cmd accepts the new content."
        return plan

    @staticmethod
    def is_current(path: str, found: PathInfo | None, content: Content) -> bool:
        return found is not None and found.kind == "file" and content.is_in(path, found)

    def place(self, steps: Steps, path: str, found: PathInfo | None, content: Content | None) -> dict[str, str]:
        """Add the steps, and give the changes. `content` is None if the file has the right one."""
        if not content:
            return steps.adjust(path, found, self.permissions) if found else {}
        if found and found.kind == "file":
            before, diff = found, self.instead_of_diff or content.diff_from(path, found, steps.context.secrets)
            if self.backup:
                steps.prepare("back up", path, lambda _: _back_up(steps.context, path))
        else:
            before = steps.default("file", path)
            diff = "Replace symbolic link with regular file" if found else "New file"
        after = self.permissions.applied_to(before)
        steps.write(path, content, after, lambda draft: self._check(steps.context, draft))
        changes = {"diff": diff} | self.permissions.changes(before)
        return changes if found else changes | {"mode": f"{after.mode:04o}"}

    @property
    def _commands(self) -> list[str]:
        return list(filter(str.strip, self.check_cmd or ()))

    def _check(self, context: Context, draft: str) -> None:
        for command in self._commands:
            ran = context.call("cmd.run_all", f"{command.rstrip()} {shlex.quote(draft)}", python_shell=True)
            if ran["retcode"]:
                raise TronaError(f"check_cmd execution failed\n{ran['stdout']}\n{ran['stderr']}".strip())


def instead_of_diff(
    context: Context, show_changes: bool, pillar_keys: list[str] | None, content: Content | None
) -> str | None:
    """Masking a new secret is not enough, since a diff shows the old one too."""
    if not show_changes:
        return HIDDEN_DIFF
    if not (pillar_keys and content):
        return None
    data = content.read()
    is_named_so = any(is_secret_key(step) for key in pillar_keys for step in key.split(":"))
    is_secret = is_named_so or b"PRIVATE KEY" in data or context.secrets.mask(data) != data
    return "<secret from the pillar>" if is_secret else None


def encoded(content: Content, encoding: str | None) -> Content:
    if not encoding:
        return content
    try:
        text = content.read().decode(errors="surrogateescape")
        return Content.of(text.encode(encoding, errors="surrogateescape"), content.mode)
    except (UnicodeError, LookupError) as error:
        raise TronaError(f"The content cannot be written as {encoding}: {error}.") from None


def _back_up(context: Context, path: str) -> None:
    folder = make_private_folder(context.config.cache_path / "file_backup") / os.path.dirname(path).lstrip("/")
    folder.mkdir(parents=True, exist_ok=True)
    name = f"{os.path.basename(path)}_{datetime.datetime.now():%a_%b_%d_%H:%M:%S_%f_%Y}"
    replace_file(str(folder / name), Path(path), new_file_info(mode=0o600))
