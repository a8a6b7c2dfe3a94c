"""Paths whose last step a template left blank.

`/srv/releases/{{ old }}` gives `/srv/releases/` if `old` is blank. Only the render can tell that from a folder that
was written with a slash after it, so it notes such paths for the states that would remove or copy too much.
"""

import re

from ..errors import TronaError
from ..functions.context import Context
from .source import Text

_KEY = "paths that end in a blank"
_NOTHING_MORE = re.compile(r"""/*(?=[\s'",\]}?]|:\s|$)""")
_BETWEEN_WORDS = re.compile(r"""[\s'",\[{]""")


def note_blank_ends(context: Context, rendered: Text) -> None:
    text = rendered.text
    for offset in rendered.blanks():
        if text[offset - 1 : offset] == "/" and (rest := _NOTHING_MORE.match(text, offset)):
            line = text[text.rfind("\n", 0, offset) + 1 : rest.end()]
            context.cache.setdefault(_KEY, set()).add(_last_word(line))


def refuse_blank_end(context: Context, path: str) -> None:
    if _KEY in context.cache and _last_word(path.partition("?")[0]) in context.cache[_KEY]:
        raise TronaError(
            f"A template left the end of '{path}' blank, so it names the whole folder. "
            "If that is meant, write it without the last slash."
        )


def _last_word(text: str) -> str:
    return _BETWEEN_WORDS.split(text)[-1]
