"""trona-cp: copy files to minions. They wait on the master under random names, which only the job's targets learn."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...common.clock import parse_duration
from ...common.commandline import command
from ...common.errors import (
    EXIT_INTERRUPTED,
    EXIT_UNREACHABLE,
    DeniedError,
    NoMatchError,
    NotStartedError,
    TronaError,
    UsageError,
)
from ...common.messages import READ_BYTES
from ..client import Client
from ..files.upload_names import new_upload_name
from .trona import job_parser, run_job

_ROLLOUT_SECONDS = 7 * 86400


@command
def main() -> int:
    parser = job_parser(
        "trona-cp",
        "Copy files and folders from this host to the minions that TARGET matches.",
        "trona-cp [options] TARGET SOURCE... DEST",
        own_flags=["-C"],
    )
    parser.add_argument("-C", "--chunked", action="store_true", help="make DEST's folders, and set old files' modes")
    parser.add_argument("-n", "--no-compression", action="store_true", help="accepted; nothing is ever compressed")
    options = parser.parse(takes_words=True, completed_in=__package__)
    if options.preview_target and options.words:
        return run_job(options)
    if len(options.words) < 3:
        parser.error("give a target, a source and a destination, such as: trona-cp '*' motd /etc/motd")
    tgt, *sources, dest = options.words
    if not os.path.isabs(dest):
        parser.error(f"the destination '{dest}' must be a full path")
    if "" in sources:
        parser.error("a source is blank. To copy the current folder, write .")
    found = _gather(sources)
    held = max(parse_duration(options.queue or options.timeout or "1"), _ROLLOUT_SECONDS if options.batch else 0)
    upload = _Upload(Client(options.config_dir), held)
    is_needed = False
    try:
        files = {name: upload.send(path) for name, path in found.items() if path.is_file()}
        folders = [name for name, path in found.items() if path.is_dir() and not any(path.iterdir())]
        options.words, is_needed = [tgt, "cp.recv"], True
        exit_code = run_job(options, {"files": files, "dest": dest, "folders": folders, "chunked": options.chunked})
        is_needed = options.detach or exit_code in (EXIT_UNREACHABLE, EXIT_INTERRUPTED)  # a target may yet ask
        return exit_code
    except (NoMatchError, DeniedError, UsageError, NotStartedError):  # there is no job
        is_needed = False
        raise
    finally:
        if not is_needed:
            upload.drop()


def _gather(sources: list[str]) -> dict[str, Path]:
    """Every file and folder to copy, by its name below the destination."""
    found: dict[str, Path] = {}
    for source in sources:
        for name, path in _walk(os.path.basename(os.path.abspath(source)), Path(source), ()):
            if not found.setdefault(name, path).samefile(path):
                raise UsageError(f"{found[name]} and {path} would both be copied as {name}. Copy them one by one.")
    return found


def _walk(name: str, path: Path, ancestors: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    mode = path.stat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise UsageError(f"{path} is not a regular file or a folder.")
    if (real := path.resolve()) not in ancestors:
        yield name, path
        for child in sorted(path.iterdir()) if stat.S_ISDIR(mode) else ():
            yield from _walk(os.path.join(name, child.name), child, (*ancestors, real))


class _Upload:
    def __init__(self, client: Client, held_seconds: float) -> None:
        self._master = client.master
        self._held_seconds = held_seconds
        self._names: list[str] = []

    def send(self, path: Path) -> list[Any]:
        """The master's name for the content, and its digest, size and mode."""
        name, digest, size = new_upload_name(), hashlib.sha256(), 0
        self._names.append(name)
        with path.open("rb") as file:
            while data := file.read(READ_BYTES):
                self._master.call("upload", {"name": name, "offset": size, "data": data, "held": self._held_seconds})
                digest.update(data)
                size += len(data)
        return [name, digest.hexdigest(), size, path.stat().st_mode & 0o777]

    def drop(self) -> None:
        with contextlib.suppress(TronaError):  # the master drops them itself in the end
            self._master.call("drop_uploads", {"names": self._names})
