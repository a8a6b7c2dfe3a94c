"""Paths that a template left short.

`/srv/releases/{{ old }}` gives `/srv/releases/` if `old` is blank, and `{{ app }}/tmp` gives `/tmp`. Only the render
can tell those from a folder that was written so. It notes them for the states that would remove or copy too much.
"""

import itertools
import re
from collections.abc import Callable
from types import GeneratorType
from typing import Any

from ..errors import TronaError
from ..functions.context import Context
from .source import Text

_KEY = "paths left short"
_STAND_IN = "\0"  # no path holds it
_SHARED_FOLDER = (
    r"/(bin|boot|dev|etc|home|lib|lib64|media|mnt|opt|root|run|sbin|srv|tmp"
    r"|usr(/(bin|lib|local|sbin|share))?|var(/(cache|lib|log|spool|tmp|www))?)"
)
_END = r"""/*(?=[\s'",\]}?]|:\s|$)"""
_SEPARATOR = r"""[\s'",\[{]"""
# What surrounds a harmful blank. One before a longer path is an optional prefix, as in `{{ root }}/etc/app.conf`.
_HARMFUL = re.compile(rf"(?<=/){_END}|(?:^|(?<={_SEPARATOR})){_SHARED_FOLDER}{_END}")


def call_noting_blanks(noted: set[tuple[str, ...]], build: Callable[..., Any], /, *given: Any, **kwargs: Any) -> Any:
    """Call a function that puts text together and has no effects, such as `format` or `join`.

    If it is given a blank, it is called again with a stand-in, and `noted` gets the text's parts around each blank.
    """
    args = [list(each) if isinstance(each, GeneratorType) else each for each in given]
    text = build(*args, **kwargs)
    if isinstance(text, str) and "/" in text and any(map(_has_blank, (*args, *kwargs.values()))):
        shown = build(*map(_with_stand_ins, args), **_with_stand_ins(kwargs))
        noted.add(tuple(part for piece in shown.split(_STAND_IN) for part in ("", piece))[1:])
    return text


def _has_blank(value: Any) -> bool:
    members = value.values() if type(value) is dict else value if type(value) in (list, tuple) else [value]
    return any(isinstance(member, str) and not member for member in members)


def _with_stand_ins(value: Any) -> Any:
    if type(value) is dict:
        return {key: _with_stand_ins(member) for key, member in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_with_stand_ins, value))
    return _STAND_IN if isinstance(value, str) and not value else value


def note_short_paths(context: Context, rendered: Text) -> None:
    for parts in rendered.assembled():
        text = "".join(parts)
        for part, offset in zip(parts, itertools.accumulate(map(len, parts)), strict=True):
            if not part and (rest := _HARMFUL.match(text, offset)):
                line = text[text.rfind("\n", 0, offset) + 1 : rest.end()]
                context.cache.setdefault(_KEY, set()).add(_last_word(line))


def refuse_short_path(context: Context, path: str) -> None:
    if _KEY in context.cache and _last_word(path.partition("?")[0]) in context.cache[_KEY]:
        raise TronaError(
            f"A template left part of '{path}' blank, so it names that whole folder. "
            "If that is meant, write the folder out, without a last slash."
        )


def is_shared_folder(path: str) -> bool:
    """Whether this is one of the folders that every host has, and no one application owns."""
    return bool(re.fullmatch(_SHARED_FOLDER, path))


def _last_word(text: str) -> str:
    return re.split(_SEPARATOR, text)[-1]
