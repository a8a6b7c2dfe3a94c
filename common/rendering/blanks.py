"""Paths that a template left short.

`/srv/releases/{{ old }}` gives `/srv/releases/` if `old` is blank, and `{{ app }}/tmp` gives `/tmp`. Only the render
can tell those from a folder that was written so. It notes them for the states that would remove or copy too much.
"""

import itertools
import re

from ..errors import TronaError
from ..functions.context import Context
from .source import Text

_KEY = "paths left short"
_SHARED_FOLDER = (
    r"/(bin|boot|dev|etc|home|lib|lib64|media|mnt|opt|root|run|sbin|srv|tmp"
    r"|usr(/(bin|lib|local|sbin|share))?|var(/(cache|lib|log|spool|tmp|www))?)"
)
_END = r"""/*(?=[\s'",\]}?]|:\s|$)"""
_SEPARATOR = r"""[\s'",\[{]"""
# What surrounds a harmful blank. One before a longer path is an optional prefix, as in `{{ root }}/etc/app.conf`.
_HARMFUL = re.compile(rf"(?<=/){_END}|(?:^|(?<={_SEPARATOR})){_SHARED_FOLDER}{_END}")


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
