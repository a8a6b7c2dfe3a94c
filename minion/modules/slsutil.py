"""Helpers for writing templates, and for seeing what they render to."""

import copy
import functools
import posixpath
import textwrap
from pathlib import Path
from typing import Any

from ...common.data.merging import merge_into, merge_with
from ...common.errors import TronaError, UsageError
from ...common.functions.context import Context
from ...common.rendering.renderer import Renderer
from ...common.trees.tree import SCHEME

_BANNER_TITLE = "MANAGED BY TRONA - DO NOT EDIT"
_BANNER_TEXT = "The next state run undoes any change that is made to this file by hand."


def renderer(
    context: Context,
    path: str | None = None,
    string: str | None = None,
    default_renderer: str = "jinja|yaml",
    *,
    saltenv: str = "base",
    sls: str = "",
    show_text: bool = False,
    **variables: Any,
) -> Any:
    """Render a salt:// URL, a file on the minion or a string. Other KEY=VALUE arguments become variables.

    With show_text=True, the result is the text that Jinja made, before it is read as YAML or JSON.

    trona web1 slsutil.renderer salt://nginx/init.sls show_text=True
    """
    if bool(path) == bool(string):
        raise UsageError("slsutil.renderer takes either a path or string=TEXT.")
    if path and path.startswith(SCHEME):
        tree, name = context.files.locate(path, saltenv)
        source = tree.read(tree.require(name)) or b""
        if not sls and name.endswith(".sls"):
            sls = name.removesuffix(".sls").removesuffix("/init").replace("/", ".")
    else:
        tree, name = context.files.get(saltenv), path or "<string>"
        source = _read_local(path) if path else str(string).encode()
    chosen = variables.get("context")
    variables |= chosen if isinstance(chosen, dict) else {}
    return Renderer(context, tree).data(name, source, variables, sls=sls, default=default_renderer, show_text=show_text)


def _read_local(path: str) -> bytes:
    try:
        return Path(path.removeprefix("file://")).read_bytes()
    except OSError as error:
        raise TronaError(f"Cannot read {path}: {error.strerror}.") from None


def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    """A new map: `obj_b` merged over `obj_a` by the strategy smart, recurse, overwrite, aggregate or list."""
    return merge_with(copy.deepcopy(obj_a), obj_b, strategy, merge_lists, renderer=renderer)


def merge_all(lst: list[Any], strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    """A new map: each of a list merged over those before it."""
    return functools.reduce(lambda merged, update: merge(merged, update, strategy, renderer, merge_lists), lst, {})


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    """Merge `upd` into `dest` itself, and return it."""
    if recursive_update:
        return merge_into(dest, upd, merge_lists)
    dest.update(merge_with(dest, upd, "overwrite"))
    return dest


def serialize(serializer: str, obj: Any, **options: Any) -> str | bytes:
    """Data as json, yaml, yamlex, configparser or msgpack. Options such as indent=2 go to the format's library."""
    from ...common.rendering import serializers

    return serializers.serialize(serializer, obj, **options)


def deserialize(serializer: str, stream_or_string: str | bytes) -> Any:
    """The data in a text of json, yaml, yamlex, configparser, msgpack or toml."""
    from ...common.rendering import serializers

    return serializers.deserialize(serializer, stream_or_string)


def file_exists(context: Context, path: str, saltenv: str = "base") -> bool:
    """Whether the state tree has a file, such as nginx/init.sls."""
    return context.files.get(saltenv).has(path)


def dir_exists(context: Context, path: str, saltenv: str = "base") -> bool:
    """Whether the state tree has a folder."""
    return bool(path) and context.files.get(saltenv).has_folder(path)


def path_exists(context: Context, path: str, saltenv: str = "base") -> bool:
    """Whether the state tree has a file or folder."""
    return file_exists(context, path, saltenv) or dir_exists(context, path, saltenv)


def findup(context: Context, startpath: str | None, filenames: str | list[str], saltenv: str = "base") -> str:
    """The nearest path in the state tree with one of these names, in `startpath` or a folder above it."""
    start = Path(posixpath.normpath(startpath or "."))
    if start.parts and not path_exists(context, str(start), saltenv):
        raise TronaError(f"There is no {SCHEME}{start} in the environment '{saltenv}'.")
    names = [filenames] if isinstance(filenames, str) else filenames
    for folder in (start, *start.parents):
        for name in names:
            if path_exists(context, found := posixpath.normpath(folder / name.lstrip("/")), saltenv):
                return found
    raise TronaError(f"There is no {' or '.join(names)} in {SCHEME}{start} or above it.")


def boolstr(value: Any, true: Any = "true", false: Any = "false") -> Any:
    """One of two words, by whether a value is true."""
    return true if value else false


def banner(
    width: int = 72,
    commentchar: str = "#",
    borderchar: str = "#",
    blockstart: str | None = None,
    blockend: str | None = None,
    title: str | None = None,
    text: str | None = None,
    newline: bool = False,
) -> str:
    """A boxed comment that warns against editing a file."""
    left, right = commentchar.rstrip(), commentchar.strip()
    inside = width - len(left) - len(right)
    if inside <= 2:
        raise UsageError(f"A banner needs more than {width} columns.")
    titles = [line.center(inside - 2) for line in textwrap.wrap(_BANNER_TITLE if title is None else title, inside - 2)]
    texts = [line.ljust(inside - 2) for line in textwrap.wrap(_BANNER_TEXT if text is None else text, inside - 2)]
    border = commentchar + borderchar[:1] * inside + right
    gap = commentchar.ljust(width - len(commentchar)) + commentchar
    head, body = ([f"{left} {line} {right}" for line in lines] for lines in (titles, texts))
    box = [blockstart, border, gap, *head, gap, *body, border, blockend]
    return "\n".join(line for line in box if line is not None) + "\n" * newline
