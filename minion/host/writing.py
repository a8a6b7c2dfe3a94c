"""Replacing a file in one step, and the plan of any edit to one."""

import codecs
import contextlib
import functools
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.secrets import MASK, Secrets
from ...common.states.plan import NotYetError, Plan
from . import in_place
from .drafts import draft_of, finish, open_no_link
from .edit_locks import ChangedMeanwhileError, locked_plan
from .foresight import PathInfo, content_of, follow

LARGEST_DIFF_BYTES = 1024 * 1024
HIDDEN_DIFF = "<show_changes=False>"
_PRIVATE_KEY = b"PRIVATE KEY-----"
_BOM = "\ufeff"
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)  # that of UTF-32 LE begins as the first

_unsynced: dict[int, list[str]] = {}  # by process, since a parallel state's ends without the run's last step


@contextlib.contextmanager
def new_files_synced_at_end() -> Iterator[None]:
    """Wait for the disk once for all the new files, which costs a fifth of waiting for each."""
    outer, paths = dict(_unsynced), list[str]()
    _unsynced[os.getpid()] = paths
    try:
        yield
    finally:
        _unsynced.clear()
        _unsynced.update(outer)
        for path in paths:
            # A later state may have moved or removed it.
            with contextlib.suppress(OSError), open(path, "rb", buffering=0, opener=open_no_link) as file:
                os.fsync(file.fileno())


def new_file_info(uid: int | None = None, gid: int | None = None, mode: int | None = None) -> PathInfo:
    if mode is None:
        os.umask(umask := os.umask(0o077))
        mode = 0o666 & ~umask
    return PathInfo("file", os.geteuid() if uid is None else uid, os.getegid() if gid is None else gid, mode)


def replace_file(
    path: str,
    content: bytes | Path | IO[bytes],
    info: PathInfo,
    check: Callable[[str], None] | None = None,
    *,
    like: str = "",
    is_edit: bool = False,
) -> None:
    """Give `path` this content, owner and mode, and keep its extended attributes, or take those of `like`.

    The draft is private until it has its final owner. `check` is given its path, and may raise to stop. With
    `is_edit`, the file's other names and open writers stay with it.
    """
    with draft_of(path, check=check, keep_inode=is_edit and in_place.is_shared(path)) as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            with content.open("rb") if isinstance(content, Path) else content as source:
                shutil.copyfileobj(source, file)
        finish(file, info.uid, info.gid, info.mode, like=like or path)
        if os.path.lexists(path) or os.getpid() not in _unsynced:
            os.fsync(file.fileno())
        else:  # no older content is at stake, so start the write to disk now and wait for it later
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            _unsynced[os.getpid()].append(path)


def diff(before: bytes, after: bytes) -> str:
    if b"\0" in before or b"\0" in after:
        return "Replace binary file"
    if _PRIVATE_KEY in before or _PRIVATE_KEY in after:
        return "Replace a file that holds a private key"
    if max(len(before), len(after)) > LARGEST_DIFF_BYTES:
        return f"Replace {len(before):,} bytes with {len(after):,}"
    return _unified_diff(before, after)


@functools.lru_cache(1)  # an edit is planned a second time under its lock
def _unified_diff(before: bytes, after: bytes) -> str:
    import difflib

    old, new = (
        [line.decode(errors="surrogateescape") for line in text.splitlines(keepends=True)] for text in (before, after)
    )
    lines = difflib.unified_diff(old, new)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def without_old_secrets(changes: str, secrets: Secrets) -> str:
    """A job knows only today's secrets. A removed line that begins as a secret's new line does has the one before."""
    if not secrets:
        return changes
    lines = changes.split("\n")
    added = (secrets.mask(line[1:]).partition(MASK) for line in lines[2:] if line.startswith("+"))
    starts = sorted({f"-{start}" for start, mask, _ in added if mask}, key=len)
    masked = (next((start + MASK for start in starts if line.startswith(start)), line) for line in lines[2:])
    return "\n".join([*lines[:2], *masked])


def ending_for(backup: bool | str | None) -> str:
    """What a user's `backup` adds to a file's name."""
    if "/" in (ending := str(backup).strip()):
        raise TronaError(f"backup is the ending of a copy beside the file, such as .bak, and cannot be '{backup}'.")
    return {"true": ".bak", "false": "", "none": ""}.get(ending.lower(), ending)


def as_text(data: bytes, subject: str, *, allow_nul: bool = False) -> str:
    """Decode a text file, without its BOM. Encoding with surrogateescape restores the bytes that are not UTF-8."""
    if data.startswith(_WIDE_BOMS):
        raise TronaError(f"{subject} is in UTF-16 or UTF-32. Convert it to UTF-8, or keep it whole with file.managed.")
    if b"\0" in data and not allow_nul:
        raise TronaError(f"{subject} holds a NUL byte, so it is binary or in UTF-16, and cannot be used as text.")
    return data.decode("utf-8-sig", errors="surrogateescape")


def read_text(context: Context, path: str) -> str:
    """Give a file's text as an edit would see it. A missing file is empty."""
    text = as_text(content_of(context, path) or b"", path)
    return text if "\n" in text else text.replace("\r", "\n")


def edited(before: bytes, edit: Callable[[str], str], path: str, shown: str = "") -> bytes:
    """Pass the content of `path` through `edit`.

    It sees no BOM, and line feeds if lone CRs end the lines, unless that character is in `shown`.
    """
    text, bom = as_text(before, path), _BOM * before.startswith(codecs.BOM_UTF8)
    if _BOM in shown:
        text, bom = bom + text, ""
    newline = "\r" if "\r" in text and "\n" not in text and "\r" not in shown else "\n"
    after = edit(text.replace(newline, "\n")).replace("\n", newline)
    if "\0" in after:
        raise TronaError(f"The new text of {path} holds a NUL byte, which would make it a binary file.")
    return (bom + after.removeprefix(bom)).encode(errors="surrogateescape")


def edit_plan(
    context: Context,
    path: str,
    edit: Callable[[str], str],
    *,
    if_missing: PathInfo | None = None,
    show_diff: bool = True,
    backup: str = "",
    shown: str = "",
) -> Plan:
    """Pass a file's text through `edit`. Bytes that are not UTF-8, and line ends, reach it and return unchanged.

    If the text has changed by the time that the plan is carried out, `edit` is called again under the file's lock, so
    it must work from the text that it is given. A missing file is an error, unless `if_missing` gives the owner and
    mode of a new one. With `backup`, the old content is kept beside the file, under its name with that ending. For
    `shown`, see `edited`.
    """
    edit = functools.lru_cache(1)(edit)
    return locked_plan(
        context,
        path,
        lambda: unlocked_edit_plan(
            context, path, edit, if_missing=if_missing, show_diff=show_diff, backup=backup, shown=shown
        ),
    )


def reported_edit_plan(context: Context, path: str, edit: Callable[[str], tuple[str, dict[str, Any]]]) -> Plan:
    """For an `edit` that gives its own account of the changes beside the new text. A missing file counts as empty."""
    edit = functools.lru_cache(1)(edit)

    def make_plan() -> Plan:
        changes: dict[str, Any] = {}

        def rewrite(before: str) -> str:
            after, reported = edit(before)
            changes.update(reported)
            return after if reported else before

        plan = unlocked_edit_plan(context, path, rewrite, if_missing=new_file_info(), show_diff=False)
        plan.changes = changes
        return plan

    return locked_plan(context, path, make_plan)


def unlocked_edit_plan(
    context: Context,
    path: str,
    edit: Callable[[str], str],
    *,
    if_missing: PathInfo | None = None,
    show_diff: bool = True,
    backup: str = "",
    shown: str = "",
) -> Plan:
    """As `edit_plan`, for a caller that puts it inside a `locked_plan` of its own."""
    if not os.path.isabs(path):
        raise TronaError(f"'{path}' is not an absolute path.")
    real_path, found = follow(context, path)
    if not (info := found or if_missing):
        raise NotYetError(f"{path} does not exist.")
    before = content_of(context, real_path) or b""
    if (after := edited(before, edit, path, shown)) == before:
        return Plan(f"{path} is in the correct state")
    if not found and not follow(context, os.path.dirname(real_path))[1]:
        raise NotYetError(f"The folder of {path} does not exist.")

    def write() -> None:
        if backup and found:
            replace_file(real_path + backup, before, info, like=real_path)
        store_edit(real_path, before if found else None, after, info)

    return Plan(
        f"{path} would be changed",
        {"diff": without_old_secrets(diff(before, after), context.secrets) if show_diff else HIDDEN_DIFF},
        write,
        done=f"{path} was changed",
        provides={
            ("path", os.path.normpath(real_path + ending)): info._replace(content=content)
            for ending, content in {backup if found else "": before, "": after}.items()
        },
    )


def store_edit(path: str, before: bytes | None, after: bytes, info: PathInfo) -> None:
    """Write an edited file in the way that loses least. `before` is what was read, or None if there was no file.

    An addition at the end is appended. A file with other names or an open writer is overwritten, since they would stay
    with the old inode. Any other is replaced in one step, so that no reader sees half of the edit.
    """

    def check_unchanged(draft: str) -> None:
        if (Path(path).read_bytes() if os.path.isfile(path) else None) != before:
            raise ChangedMeanwhileError(path)

    try:
        if before is not None and after.startswith(before) and os.access(path, os.W_OK):
            in_place.append(path, after[len(before) :])
        elif before is not None and in_place.is_shared(path):
            in_place.overwrite(path, before, after)
        else:
            replace_file(path, after, info, check_unchanged)
    except OSError as error:
        raise TronaError(f"Cannot write {path}: {error.strerror}.") from None
