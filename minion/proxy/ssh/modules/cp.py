"""Copy files between the master and an ssh proxy's device."""

import posixpath
import tempfile
from pathlib import Path
from typing import Any

from .....common.disk import make_private_folder
from .....common.errors import UsageError
from .....common.trees.served import BlobCache
from .....common.trees.tree import SCHEME
from ....transfers import copying, pushing
from ...context import ProxyContext
from .. import files as remote
from ..host import quoted


def get_file(context: ProxyContext, path: str, dest: str, saltenv: str | None = None, makedirs: bool = False) -> str:
    """Copy a file to `dest` on the device, or into it if it is a folder.

    trona switch1 cp.get_file salt://motd /etc/motd
    """
    if not path.startswith(SCHEME):
        raise UsageError(f"'{path}' must start with {SCHEME}.")
    tree, name = context.files.locate(path, saltenv or context.saltenv)
    with tree.local_path(tree.require(name)).open("rb") as content:
        return remote.put(context.ssh, content, dest, posixpath.basename(name), makedirs=makedirs, mode=0o666)


def push(
    context: ProxyContext,
    path: str,
    keep_symlinks: bool = False,
    upload_path: str | None = None,
    remove_source: bool = False,
) -> bool:
    """Send a file of the device to <cachedir>/minions/<id>/files/<path> on the master, which must set file_recv."""
    with _scratch_folder(context) as scratch:
        real_path = remote.get(context.ssh, path, Path(scratch, "copy"))
        path = path if keep_symlinks else real_path
        pushing.push(context, f"{scratch}/copy", posixpath.normpath(upload_path or path).lstrip("/"))
    if remove_source:
        context.ssh.output(f"rm -f {quoted(remote.full_path(path))}")
    return True


def recv(
    context: ProxyContext, files: dict[str, list[Any]], dest: str, folders: list[str], chunked: bool = False
) -> dict[str, bool]:
    """The proxy's side of trona-cp."""
    entries = copying.entries_to_receive(files, folders, dest)
    is_single = copying.is_one_file(files, folders)
    makedirs = chunked or not is_single or dest.endswith("/")
    inside = remote.full_path(dest if is_single else posixpath.join(dest, ""))
    places = []
    with _scratch_folder(context) as scratch:
        blobs = BlobCache(Path(scratch), context.ask_master_many)
        blobs.fetch({files[name][0]: entry for name, entry in entries.items()})
        for name, entry in entries.items():
            with blobs.path_of(entry).open("rb") as content:
                places.append(
                    remote.put(context.ssh, content, inside, name, makedirs=makedirs, mode=entry.mode, set_mode=chunked)
                )
    if empty := [posixpath.join(dest, name) for name in folders]:
        context.ssh.output(f"mkdir -p {' '.join(map(quoted, empty))}")
    return dict.fromkeys([*places, *empty], True)


def _scratch_folder(context: ProxyContext) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=make_private_folder(context.config.cache_path / "files"))
