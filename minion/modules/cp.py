"""Get files from the master's file roots, and send files to the master.

A source that is not there fails the job, with the reason. A template or another function gets "" or False, as in Salt.
A source that is there and cannot be read is an error for every caller.
"""

import fnmatch
import os
import posixpath
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from ...common.disk import is_absent, make_private_folder
from ...common.errors import TronaError, UsageError
from ...common.functions.context import Context
from ...common.trees.tree import SCHEME, Tree, digest_of
from ..context import MinionContext
from ..transfers import copying, pushing

T = TypeVar("T")


def get_file(
    context: Context,
    path: str,
    dest: str,
    saltenv: str | None = None,
    makedirs: bool = False,
    template: str | None = None,
    gzip: int | None = None,
    **variables: Any,
) -> str:
    """Copy a file to `dest`, or into it if it is a folder. With template=jinja, both paths are rendered first.

    trona '*' cp.get_file salt://motd /etc/motd
    """
    path, dest = _rendered_paths(context, [path, dest], saltenv, template, variables)
    tree, name = _locate(context, path, saltenv)
    if not _exists(context, tree, name):
        return ""
    if not dest:
        return copying.cache(context.config.cache_path, tree, [name])[0]
    dest = _inside_if_folder(dest, name)
    copying.copy_from(tree, {dest: name}, makedirs=makedirs)
    return dest


def get_dir(
    context: Context,
    path: str,
    dest: str,
    saltenv: str | None = None,
    template: str | None = None,
    gzip: int | None = None,
    **variables: Any,
) -> list[str]:
    """Copy a folder into `dest`. Gives the paths of its files and empty folders.

    trona '*' cp.get_dir salt://nginx/conf.d /etc/nginx
    """
    path, dest = _rendered_paths(context, [path, dest], saltenv, template, variables)
    if not dest:
        raise UsageError("cp.get_dir needs a destination folder.")
    tree, folder = context.files.locate_folder(_served(path), saltenv or context.saltenv)
    _check_folder(context, tree, folder)
    start = folder.rfind("/") + 1
    files = {os.path.join(dest, name[start:]): name for name in tree.under(folder)}
    copying.copy_from(tree, files, makedirs=True)
    empty = [os.path.join(dest, name[start:]) for name in _empty_folders(tree, folder)]
    for each in empty:
        copying.make_folder(each)
    return sorted([*files, *empty])


def get_template(
    context: Context,
    /,
    path: str,
    dest: str,
    template: str = "jinja",
    saltenv: str | None = None,
    makedirs: bool = False,
    **variables: Any,
) -> str:
    """Render a file into `dest`. KEY=VALUE arguments, and the keys of a map `context`, are its variables.

    trona '*' cp.get_template salt://motd.jinja /etc/motd owner=ops
    """
    tree, name = _locate(context, path, saltenv)
    if not _exists(context, tree, name):
        return ""
    if isinstance(variables.get("context"), dict):
        variables |= variables.pop("context")
    text = _render(context, tree, name, tree.read(name) or b"", template, variables)
    dest = _inside_if_folder(dest or f"{copying.cache_folder(context.config.cache_path, text)}/", name)
    with copying.replacing(dest, makedirs=makedirs) as file:
        file.write(text.encode(errors="surrogateescape"))
    return dest


def get_url(
    context: Context,
    path: str,
    dest: str | None = "",
    saltenv: str | None = None,
    makedirs: bool = False,
    source_hash: str | None = None,
) -> str | bool:
    """Copy a salt:// file, or one on this host, to `dest`. Without one it is cached; dest=None gives its text."""
    if dest is None or dest == "None":  # from the command line, it arrives as a word
        return get_file_str(context, path, saltenv)
    if not dest:
        return cache_file(context, path, saltenv)
    if path.startswith(SCHEME):
        return get_file(context, path, dest, saltenv, makedirs) or False
    if not (source := _local_file(context, path)):
        return False
    dest = _inside_if_folder(dest, source)
    copying.copy(Path(source), dest, makedirs=makedirs)
    return dest


def get_file_str(context: Context, path: str, saltenv: str | None = None) -> str | bool:
    """The text of a salt:// file, or of one on this host.

    trona web1 cp.get_file_str salt://motd
    """
    if path.startswith(SCHEME):
        tree, name = _locate(context, path, saltenv)
        content = tree.read(name) if _exists(context, tree, name) else None
    else:
        content = Path(source).read_bytes() if (source := _local_file(context, path)) else None
    return False if content is None else content.decode(errors="surrogateescape")


def cache_file(
    context: Context,
    path: str,
    saltenv: str | None = None,
    source_hash: str | None = None,
    verify_ssl: bool = True,
    use_etag: bool = False,
) -> str | bool:
    """The path of a copy on this host. It ends in the file's name, and is the same while the content is.

    `source_hash`, `verify_ssl` and `use_etag` concern HTTP in Salt, and do nothing: every copy is verified.
    """
    return cache_files(context, [path], saltenv)[0]


def cache_files(context: Context, paths: str | list[str], saltenv: str | None = None) -> list[str | bool]:
    """Cache several files together: a list, or names with commas between them."""
    paths = paths.split(",") if isinstance(paths, str) else paths
    served = {path: _locate(context, path, saltenv) for path in paths if path.startswith(SCHEME)}
    cached: dict[str, str | bool] = {path: _local_file(context, path) or False for path in paths if path not in served}
    for tree in {tree for tree, _ in served.values()}:
        own = {path: name for path, (holder, name) in served.items() if holder is tree and _exists(context, tree, name)}
        cached.update(zip(own, copying.cache(context.config.cache_path, tree, list(own.values())), strict=True))
    return [cached.get(path, False) for path in paths]


def cache_dir(
    context: Context,
    path: str,
    saltenv: str | None = None,
    include_empty: bool = False,
    include_pat: str | None = None,
    exclude_pat: str | None = None,
) -> list[str]:
    """Cache the files below a folder. A pattern is a glob on a file's whole name, or E@ and a regular expression."""
    tree, folder = _locate(context, path, saltenv)
    _check_folder(context, tree, folder)
    names = [
        name
        for name in tree.under(folder)
        if _matches(name, include_pat or "*") and not (exclude_pat and _matches(name, exclude_pat))
    ]
    empty = _empty_folders(tree, folder) if include_empty else []
    return copying.cache(context.config.cache_path, tree, names, empty)


def hash_file(context: Context, path: str, saltenv: str | None = None) -> dict[str, str] | str:
    """The SHA-256 of a salt:// file, which is not fetched, or of one on this host. Empty if there is none."""
    if not path.startswith(SCHEME):
        source = _local_path(path)
        return {"hash_type": "sha256", "hsum": digest_of(source)} if _is_file(source) else {}
    tree, name = _locate(context, path, saltenv)
    return {"hash_type": "sha256", "hsum": tree.entry(name).digest} if tree.has(name) else ""


def list_master(context: Context, saltenv: str | None = None, prefix: str = "") -> list[str]:
    """The names of the files in an environment."""
    tree = context.files.get(saltenv or context.saltenv)
    files = (name for name in tree.unserved if not name.endswith("/"))
    return _listed(tree, [*tree.names, *files], prefix)


def list_master_dirs(context: Context, saltenv: str | None = None, prefix: str = "") -> list[str]:
    """The names of the folders in an environment."""
    tree = context.files.get(saltenv or context.saltenv)
    return _listed(tree, tree.folders, prefix)


def list_states(context: Context, saltenv: str | None = None) -> list[str]:
    """The names of the SLS in an environment."""
    return context.files.get(saltenv or context.saltenv).sls_names()


def push(
    context: Context,
    path: str,
    keep_symlinks: bool = False,
    upload_path: str | None = None,
    remove_source: bool = False,
) -> bool:
    """Send a file to <cachedir>/minions/<id>/files/<path> on the master, which must set file_recv.

    A link is stored under the path that it leads to, or with keep_symlinks=True under its own.

    trona '*' cp.push /etc/fstab
    """
    try:
        if not (os.path.isabs(path) and os.path.isfile(path)):
            raise TronaError(f"{path} is not the full path of a regular file.")
        path = path if keep_symlinks else os.path.realpath(path)
        pushing.push(context, path, posixpath.normpath(upload_path or path).lstrip("/"))
        if remove_source:
            os.unlink(path)
    except OSError as error:
        return _failed(context, TronaError(f"Cannot push {path}: {error.strerror}."), False)
    except TronaError as error:
        return _failed(context, error, False)
    return True


def recv(
    context: MinionContext, files: dict[str, list[Any]], dest: str, folders: list[str], chunked: bool = False
) -> dict[str, bool]:
    """The minion's side of trona-cp. Each file has the master's name for its content, a digest, a size and a mode."""
    from ...common.trees.served import BlobCache

    entries = copying.entries_to_receive(files, folders, dest)
    is_single = copying.is_one_file(files, folders)
    places = {name: _inside_if_folder(dest, name) if is_single else os.path.join(dest, name) for name in files}
    stale = [name for name in files if not copying.holds(places[name], entries[name])]
    makedirs = chunked or not is_single or dest.endswith("/")
    # Not the shared cache, where an operator's private file would outlive the job.
    with tempfile.TemporaryDirectory(dir=make_private_folder(context.config.cache_path / "files")) as scratch:
        blobs = BlobCache(Path(scratch), context.ask_master_many)
        blobs.fetch({files[name][0]: entries[name] for name in stale})
        for name in stale:
            copying.copy(blobs.path_of(entries[name]), places[name], makedirs=makedirs, new_mode=entries[name].mode)
    for name in files if chunked else ():
        os.chmod(places[name], entries[name].mode)
    empty = [os.path.join(dest, name) for name in folders]
    for each in empty:
        copying.make_folder(each)
    return dict.fromkeys([*places.values(), *empty], True)


def _failed(context: Context, fault: TronaError, value: T) -> T:
    if context.called_directly:
        raise fault
    return value


def _exists(context: Context, tree: Tree, name: str) -> bool:
    return tree.has(name) or _failed(context, tree.no_such_file(name), False)


def _served(path: str) -> str:
    if not path.startswith(SCHEME):
        raise UsageError(f"'{path}' must start with {SCHEME}.")
    return path


def _locate(context: Context, path: str, saltenv: str | None) -> tuple[Tree, str]:
    return context.files.locate(_served(path), saltenv or context.saltenv)


def _check_folder(context: Context, tree: Tree, folder: str) -> None:
    """Everything below the folder must be served, or the copy would be short."""
    tree.require_whole(folder)
    if not tree.has_folder(folder):
        _failed(context, TronaError(f"There is no folder {SCHEME}{folder} in the environment '{tree.saltenv}'."), None)


def _listed(tree: Tree, names: Iterable[str], prefix: str) -> list[str]:
    """With a prefix, a folder there that is not served is an error. Without one, it is left out."""
    if prefix := prefix.strip("/"):
        tree.require_served(f"{prefix}/")
        for key in tree.unserved:
            if key.startswith(prefix) and key.endswith("/"):
                tree.require_served(key)
    return sorted(name for name in names if name.startswith(prefix))


def _local_path(path: str) -> str:
    if not os.path.isabs(local := path.removeprefix("file://")):
        raise UsageError(f"A source is a {SCHEME} name, or a full path on this host.")
    return local


def _local_file(context: Context, path: str) -> str:
    local = _local_path(path)
    return local if _is_file(local) else _failed(context, TronaError(f"There is no file {local}."), "")


def _is_file(path: str) -> bool:
    """Whether a regular file is there. One that cannot be reached or read is an error, even for a template."""
    try:
        if is_file := not is_absent(path) and os.path.isfile(path):
            open(path, "rb").close()
    except OSError as error:
        raise TronaError(f"Cannot read {path}: {error.strerror}.") from None
    return is_file


def _inside_if_folder(dest: str, source: str) -> str:
    return os.path.join(dest, posixpath.basename(source)) if dest.endswith("/") or os.path.isdir(dest) else dest


def _empty_folders(tree: Tree, folder: str) -> list[str]:
    parents = {name.rpartition("/")[0] for name in (*tree.names, *tree.folders)}
    return sorted(name for name in set(tree.folders) - parents if not folder or f"{name}/".startswith(f"{folder}/"))


def _matches(name: str, pattern: str) -> bool:
    try:
        return bool(re.search(pattern[2:], name)) if pattern.startswith("E@") else fnmatch.fnmatchcase(name, pattern)
    except re.error as error:
        raise UsageError(f"'{pattern[2:]}' is not a regular expression: {error}.") from None


def _rendered_paths(
    context: Context, paths: list[str], saltenv: str | None, engine: str | None, variables: dict[str, Any]
) -> list[str]:
    if not engine:
        if variables:
            raise UsageError(f"There is no argument '{next(iter(variables))}'. A variable needs template=jinja.")
        return paths
    tree = context.files.get(saltenv or context.saltenv)
    return [_render(context, tree, "the path", os.fsencode(path), engine, variables) for path in paths]


def _render(context: Context, tree: Tree, name: str, source: bytes, engine: str, variables: dict[str, Any]) -> str:
    from ...common.rendering.renderer import Renderer

    return Renderer(context, tree).text(name, source, variables, engine=engine)
