"""Copying files to and from the remote host. Each is checked against its SHA-256, and appears whole or not at all."""

import hashlib
import os
from io import BufferedIOBase
from pathlib import Path

from ....common.disk import TEMPORARY_PREFIX
from ....common.errors import TronaError, UsageError
from .host import SshHost, quoted

_NEEDS_SHA256SUM = 'command -v sha256sum >/dev/null || fail "Copying a file needs sha256sum there."'
# As on a minion, a link is followed, and a file that is replaced keeps its owner and mode.
_PUT = """
    case $dest in */) dest=$dest$name;; *) [ ! -d "$dest" ] || dest=$dest/$name;; esac
    no() { fail "Cannot write $dest: $1."; }
    file=$dest; [ ! -L "$dest" ] || file=$(readlink -f "$dest") || no "its link leads nowhere"
    folder=${file%/*}/
    [ -d "$folder" ] || $makedirs || no "there is no folder $folder. Make it, or pass makedirs=True"
    [ -d "$folder" ] || mkdir -p "$folder" || no "its folder cannot be made"
    [ ! -e "$file" ] || [ -f "$file" ] || no "it is not a regular file"
    holds() { [ -r "$1" ] && [ "$(sha256sum <"$1")" = "$digest  -" ]; }
    printf '\\0%s' "$dest"
    if holds "$file"; then ! $set_mode || chmod "$mode" "$file"; exit; fi
    new=$folder$temporary; trap 'rm -f "$new"' EXIT; trap 'exit 1' HUP PIPE TERM
    (umask 077; set -C; cat >"$new") || no "its content cannot be stored"
    holds "$new" || no "its content arrived damaged"
    [ ! -e "$file" ] || chown "$(stat -c %u:%g "$file")" "$new" || no "its owner cannot be kept"
    if $set_mode; then :; elif [ -e "$file" ]; then mode=$(stat -c %a "$file")
    else mode=$(printf %o $((0$mode & ~0$(umask)))); fi
    chmod "$mode" "$new" || no "its mode cannot be set"
    sync "$new" 2>/dev/null
    mv -f "$new" "$file" || no "it cannot be replaced"
"""
# Of a file that grows, such as a log, what it holds now.
_DESCRIBE = """
    [ -f "$file" ] && [ -r "$file" ] || fail "$file is not a regular file that can be read."
    size=$(($(wc -c <"$file")))
    printf '\\0%s\\0%s\\0%s' $size "$(head -c $size "$file" | sha256sum)" "$(readlink -f "$file")"
"""


def put(
    host: SshHost, content: BufferedIOBase, dest: str, name: str, *, makedirs: bool, mode: int, set_mode: bool = False
) -> str:
    """Write `dest`, or `name` inside it if it is a folder, and give the path. `mode` is for a new file."""
    variables = {
        "dest": full_path(dest),
        "name": name,
        "digest": hashlib.file_digest(content, "sha256").hexdigest(),
        "temporary": f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}",
        "mode": f"{mode:o}",
        "makedirs": str(makedirs).lower(),
        "set_mode": str(set_mode).lower(),
    }
    content.seek(0)
    assignments = " ".join(f"{key}={quoted(value)}" for key, value in variables.items())
    return host.transfer(f"{_NEEDS_SHA256SUM}\n{assignments}\n{_PUT}", source=content).rpartition("\0")[2]


def get(host: SshHost, path: str, local: Path) -> str:
    """Copy a remote file to `local`, and give the path that it has once links are followed."""
    file = f"file={quoted(full_path(path))}"
    *_, size, digest, real_path = host.output(f"{_NEEDS_SHA256SUM}\n{file}\n{_DESCRIBE}").split("\0")
    with local.open("w+b") as sink:
        host.transfer(f'{file}\nhead -c {int(size)} "$file"', sink=sink)
        sink.seek(0)
        if hashlib.file_digest(sink, "sha256").hexdigest() != digest.partition(" ")[0]:
            raise TronaError(
                f"{path} on {host.name} changed while it was being copied, or the account's login scripts print text."
            )
    return real_path


def full_path(path: str) -> str:
    if not path.startswith("/"):
        raise UsageError(f"'{path}' must be a full path on the device.")
    return path
