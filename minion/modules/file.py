"""Look at files, and make simple changes to them."""

import contextlib
import glob
import hashlib
import logging
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from ...common.data.hashing import file_digest
from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_free_text
from ...common.rendering.blanks import refuse_short_path
from ..context import MinionContext
from ..host import commands, in_place
from ..host.edit_locks import edit_lock
from ..host.files import copying, edits, finding
from ..host.files.checksums import parse_checksum
from ..host.files.content import Content
from ..host.files.paths import absolute
from ..host.files.patterns import Flags, compiled
from ..host.files.permissions import Permissions, parse_mode
from ..host.files.steps import Steps
from ..host.foresight import PathInfo, find_group, find_user, follow
from ..host.writing import as_text, edit_plan, edited, ending_for, new_file_info

_log = logging.getLogger(__name__)
_TYPES = {"-": "file", "d": "dir", "l": "link", "c": "char", "b": "block", "p": "pipe", "s": "socket"}


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TronaError(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.") from None


@_explained()
def read(path: str, binary: bool = False) -> str | bytes:
    """The content of a file.

    trona web1 file.read /etc/hostname
    """
    data = Path(path).expanduser().read_bytes()
    return data if binary else data.decode(errors="surrogateescape")


def grep(context: Context, path: str, pattern: str, *opts: str) -> dict[str, Any]:
    """Run grep on the files that a path or glob names. Its `retcode` is 1 if no line matches.

    trona web1 file.grep /etc/ssh/sshd_config permitroot -- -i -A2
    """
    paths = sorted(glob.glob(path := os.path.expanduser(path))) or [path]
    argv = ["grep", *(word for opt in opts for word in opt.split(maxsplit=1)), "-e", pattern, "--", *paths]
    ran = commands.run(argv, env=os.environ, cwd=".")
    if ran.retcode not in (0, 1):
        context.fail()
    return {"pid": ran.pid, "retcode": ran.retcode, "stdout": ran.stdout.rstrip("\n"), "stderr": ran.stderr.strip()}


def search(
    path: str,
    pattern: str,
    flags: Flags = 8,
    bufsize: int | str = 1,
    ignore_if_missing: bool = False,
    multiline: bool = False,
) -> bool:
    """Whether a regular expression matches in a file. The whole file is searched at once, whatever `bufsize` is."""
    regex = compiled(pattern, compiled("", flags).flags | re.MULTILINE * multiline)
    return (file_exists(path) or not ignore_if_missing) and bool(regex.search(edits.as_seen_by(regex, _text(path))))


def contains(path: str, text: str) -> bool:
    """Whether a file exists and holds this text."""
    return file_exists(path) and text.strip() in _text(path)


def contains_regex(path: str, regex: str, lchar: str = "") -> bool:
    """Whether a file exists and has a line that matches, once the characters of `lchar` are off its start."""
    pattern, text = compiled(regex, 0), _text(path) if file_exists(path) else ""
    return any(pattern.search(line.lstrip(lchar)) for line in edits.lines_of(edits.as_seen_by(pattern, text)))


@_explained()
def _text(path: str) -> str:
    """NUL bytes are allowed, since they divide the words in files such as /proc/1/cmdline."""
    return as_text(Path(path).expanduser().read_bytes(), path, allow_nul=True)


def access(path: str, mode: Literal["f", "r", "w", "x"]) -> bool:
    """Whether a path exists (f), or the minion may read, write or execute it."""
    return os.access(absolute(path), {"f": os.F_OK, "r": os.R_OK, "w": os.W_OK, "x": os.X_OK}[mode])


def file_exists(path: str) -> bool:
    """Whether a path leads to a regular file."""
    return os.path.isfile(os.path.expanduser(path))


def directory_exists(path: str) -> bool:
    """Whether a path leads to a folder."""
    return os.path.isdir(os.path.expanduser(path))


def is_link(path: str) -> bool:
    """Whether a path is a symbolic link."""
    return os.path.islink(os.path.expanduser(path))


def dirname(path: str) -> str:
    """A path without its last part."""
    return os.path.dirname(path)


def basename(path: str) -> str:
    """The last part of a path."""
    return os.path.basename(path)


@takes_free_text
def join(first: str, *parts: str) -> str:
    """One path from its parts."""
    return os.path.join(first, *parts)


@_explained()
def stats(context: Context, path: str, hash_type: str | None = None, follow_symlinks: bool = True) -> dict[str, Any]:
    """A file's type, owner, mode, size and times. A link to nothing is described itself."""
    path = os.path.expanduser(path)
    status = os.stat(path, follow_symlinks=follow_symlinks and os.path.exists(path))
    user, group = find_user(context, status.st_uid), find_group(context, status.st_gid)
    return {
        "type": _TYPES[stat.filemode(status.st_mode)[0]],
        "target": os.path.realpath(path) if follow_symlinks else os.path.abspath(path),
        "inode": status.st_ino,
        "user": user.pw_name if user else status.st_uid,
        "group": group.gr_name if group else status.st_gid,
        "mode": f"{stat.S_IMODE(status.st_mode):04o}",
        **{key: getattr(status, f"st_{key}") for key in ("uid", "gid", "size", "atime", "mtime", "ctime")},
        **({"sum": get_hash(path, hash_type)} if hash_type else {}),
    }


def get_mode(context: Context, path: str, follow_symlinks: bool = True) -> Any:
    """A file's mode, such as 0644."""
    return stats(context, path, follow_symlinks=follow_symlinks)["mode"]


def get_user(context: Context, path: str, follow_symlinks: bool = True) -> Any:
    """The name of a file's owner, or the number if it has none."""
    return stats(context, path, follow_symlinks=follow_symlinks)["user"]


def get_group(context: Context, path: str, follow_symlinks: bool = True) -> Any:
    """The name of a file's group, or the number if it has none."""
    return stats(context, path, follow_symlinks=follow_symlinks)["group"]


@_explained()
def get_hash(path: str, form: str = "sha256") -> str:
    """A file's hash, in hex."""
    if form not in hashlib.algorithms_guaranteed or form.startswith("shake"):
        raise TronaError(f"There is no hash '{form}'. Use one such as md5, sha1, sha256 or sha512.")
    return file_digest(os.path.expanduser(path), form)


def check_hash(path: str, file_hash: str) -> bool:
    """Whether a file has this hash, written as `sha256:HEX`, `sha256=HEX` or the digits alone."""
    checksum = parse_checksum(file_hash)
    return get_hash(path, checksum.algorithm) == checksum.value


def readlink(path: str, canonicalize: bool = False) -> str:
    """What a link points at. With `canonicalize`, where it leads in the end."""
    if not os.path.islink(path := absolute(path)):
        raise TronaError(f"{path} is not a symbolic link.")
    return os.path.realpath(path) if canonicalize else os.readlink(path)


@_explained()
def readdir(path: str) -> list[str]:
    """The names in a folder, after `.` and `..`."""
    return [".", "..", *sorted(os.listdir(absolute(path)))]


def find(
    context: Context,
    path: str,
    *,
    name: str | None = None,
    iname: str | None = None,
    regex: str | None = None,
    type_: str | None = None,
    size: str | None = None,
    mtime: str | None = None,
    mindepth: int = 0,
    maxdepth: int | None = None,
) -> list[str]:
    """The sorted paths, at or below a path or glob, that pass every test.

    If a folder cannot be read, the job fails, and gives the paths from the other folders.

    trona web1 file.find /var/log name='*.gz' type=f size=+10m mtime=+30d
    """
    if "" in (name, iname, regex, type_, size, mtime):
        raise TronaError("A test of file.find must not be blank, since every path would pass it.")
    tests = [
        name and finding.named(name),
        iname and finding.named(iname, re.IGNORECASE),
        regex and finding.matching(compiled(regex)),
        type_ and finding.of_type(type_),
        size and finding.of_size(size),
        mtime and finding.of_age(mtime),
    ]

    def report(error: OSError) -> None:
        _log.warning("file.find cannot read %s: %s.", error.filename, error.strerror)
        context.fail()

    tops = glob.glob(path := os.path.expanduser(path)) or [path]
    found = (entry for top in tops for entry in finding.entries(top, mindepth, maxdepth, report))
    return sorted(entry[0] for entry in found if all(test(*entry) for test in tests if test))


@_explained()
@takes_free_text
def write(context: MinionContext, path: str, *args: str) -> str:
    """Make these lines the whole content of a file.

    trona web1 file.write /etc/motd 'Managed by Trona' 'Do not edit'
    """
    data = _ended(args).encode(errors="surrogateescape")
    with edit_lock(context, absolute(path)):
        steps, (real_path, found) = Steps(context), _regular(context, path)
        if found and in_place.is_on_no_disk(real_path):
            in_place.pass_to_kernel(real_path, data)
        elif found and in_place.is_shared(real_path):
            in_place.overwrite(real_path, Path(real_path).read_bytes(), data)
        else:
            steps.write(real_path, Content.of(data), found or steps.default("file", real_path))
            steps.run()
    return f'Wrote {len(args)} lines to "{path}"'


@_explained()
@takes_free_text
def append(context: MinionContext, path: str, *args: str) -> str:
    """Add lines to the end of a file that exists."""
    with edit_lock(context, absolute(path)):
        real_path, _ = _regular(context, path)
        sample = in_place.start_and_last_byte(real_path)  # a log may be larger than the memory
        longer = edited(sample, lambda text: edits.add(text, _ended(args), "end"), path)
        in_place.append(real_path, longer[len(sample) :])
    return f'Wrote {len(args)} lines to "{path}"'


@_explained()
@takes_free_text
def prepend(context: MinionContext, path: str, *args: str) -> str:
    """Add lines to the start of a file. A missing file is created."""

    def edit(text: str) -> str:
        return edits.add(text, _ended(args), "start")

    edit_plan(context, absolute(path), edit, if_missing=new_file_info(), show_diff=False).carry_out()
    return f'Prepended {len(args)} lines to "{path}"'


def _ended(lines: tuple[str, ...]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _regular(context: Context, path: str) -> tuple[str, PathInfo | None]:
    real_path, found = follow(context, absolute(path))
    if found and found.kind != "file":
        raise TronaError(f"{path} is not a regular file.")
    return real_path, found


@_explained()
def replace(
    context: MinionContext,
    path: str,
    pattern: str,
    repl: str,
    count: int = 0,
    flags: Flags = 8,
    append_if_not_found: bool = False,
    prepend_if_not_found: bool = False,
    not_found_content: str | None = None,
    backup: bool | str = ".bak",
    dry_run: bool = False,
    show_changes: bool = True,
    ignore_if_missing: bool = False,
    backslash_literal: bool = False,
) -> str | bool:
    """Replace what a regular expression matches. Gives the diff, or without `show_changes` whether there is one."""
    if ignore_if_missing and not file_exists(path):
        return False
    if append_if_not_found and prepend_if_not_found:
        raise TronaError("append_if_not_found and prepend_if_not_found exclude each other. Give only one.")
    otherwise = edits.end_for(append_if_not_found, prepend_if_not_found)
    edit = edits.Substitution(compiled(pattern, flags), repl, count, backslash_literal, otherwise, not_found_content)
    plan = edit_plan(context, absolute(path), edit.apply, backup=ending_for(backup), shown=edit.shown)
    changes = plan.changes if dry_run else plan.carry_out()
    return str(changes.get("diff", "")) if show_changes else bool(changes)


def mkdir(
    context: MinionContext, dir_path: str, user: str | None = None, group: str | None = None, mode: str | None = None
) -> bool:
    """Make a folder, and those above it that are missing."""
    steps = Steps(context)
    steps.need_parent(f"{absolute(dir_path)}/.", True, Permissions.of(context, user, group, parse_mode(mode)))
    steps.run()
    return True


def makedirs(
    context: MinionContext, path: str, user: str | None = None, group: str | None = None, mode: str | None = None
) -> bool:
    """Make the folders that a file at this path needs."""
    return mkdir(context, os.path.dirname(path), user, group, mode)


def remove(context: MinionContext, path: str) -> bool:
    """Remove a file, a link, or a folder with all that is in it. False if there was nothing."""
    refuse_short_path(context, path)
    if found := (steps := Steps(context)).look(path := absolute(path)):
        steps.remove(path)
        steps.run()
    return bool(found)


@_explained()
def touch(context: MinionContext, name: str, atime: float | None = None, mtime: float | None = None) -> bool:
    """Create an empty file, or set the times of one that exists. A time that is not given is now."""
    (path := Path(absolute(name))).touch()
    now = path.stat().st_mtime
    os.utime(path, (now if atime is None else atime, now if mtime is None else mtime))
    return True


def chown(context: MinionContext, path: str, user: str, group: str) -> None:
    """Set a file's owner and group."""
    _adjust(context, path, Permissions.of(context, user, group))


def set_mode(context: MinionContext, path: str, mode: str) -> Any:
    """Set a file's mode, and give it back."""
    _adjust(context, path, Permissions(mode=parse_mode(mode)))
    return get_mode(context, path)


@_explained()
def copy(context: MinionContext, src: str, dst: str, recurse: bool = False, remove_existing: bool = False) -> bool:
    """Copy a file, or with `recurse` a folder, with its owner and mode. `remove_existing` empties the folder first."""
    steps, (source, info), (path, found) = Steps(context), _existing(context, src), follow(context, absolute(dst))
    if info.kind == "directory" and not recurse:
        raise TronaError(f"{src} is a folder. To copy it, add recurse=True.")
    if found and remove_existing and info.kind == "directory":
        refuse_short_path(context, dst)
        steps.remove(path)
    steps.need_parent(path, info.kind == "directory", Permissions())
    copying.copy(steps, source, info, path, None if os.geteuid() == 0 else Permissions())
    steps.run()
    return True


def symlink(context: MinionContext, src: str, path: str, force: bool = False) -> bool:
    """Make `path` a link to `src`. Only `force` replaces another link or a file."""
    found = (steps := Steps(context)).look(path := absolute(path))
    if found and found.target != src and not force:
        raise TronaError(f"{path} exists. To replace it, add force=True.")
    steps.make_link(path, src, Permissions())
    steps.run()
    return True


def _existing(context: Context, path: str) -> tuple[str, PathInfo]:
    real_path, found = follow(context, absolute(path))
    if not found:
        raise TronaError(f"{path} does not exist.")
    return real_path, found


def _adjust(context: Context, path: str, permissions: Permissions) -> None:
    (steps := Steps(context)).adjust(*_existing(context, path), permissions)
    steps.run()
