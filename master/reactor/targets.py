"""Printed text in a target. It matches itself, and never adds a pattern or an operator."""

import re

from ...common.errors import UsageError
from ...common.rendering.placeholders import Placeholders, has_mark

_PLAIN = {
    "list": re.compile(r"[^\s,]+"),
    "ipcidr": re.compile(r"[^/]+"),
    "compound": re.compile(r"[\w.:+-]+"),
    "regex": re.compile(r".+", re.DOTALL),
}
_NO_GLOB = re.compile(r"[^][*?]+")
_REGEX_WORD = re.compile(r"[EPJ]\W?@")
_OPERATOR = re.compile(r"(?:^|(?<=[()]))(?:and|or|not)(?=$|[()])")


def literal_target(marked: str, tgt_type: str, printed: Placeholders) -> str:
    if tgt_type == "compound":
        return " ".join(_word(word, printed) for word in marked.split())
    if tgt_type.endswith("pcre"):
        return printed.text(marked, lambda piece: re.escape(_checked(piece, "regex")))
    return printed.text(marked, lambda piece: _checked(piece, tgt_type))


def _word(marked: str, printed: Placeholders) -> str:
    escape = re.escape if _REGEX_WORD.search(marked) else str
    word = printed.text(marked, lambda piece: escape(_checked(piece, "compound")))
    # A printed letter before the author's @ would choose the kind of match.
    chooses_kind = "@" in marked and has_mark(marked.partition("@")[0])
    if chooses_kind or _OPERATOR.findall(word) != _OPERATOR.findall(marked):
        raise widening(word)
    return word


def _checked(piece: str, kind: str) -> str:
    if not _PLAIN.get(kind, _NO_GLOB).fullmatch(piece):
        raise widening(piece)
    return piece


def widening(printed: object) -> UsageError:
    return UsageError(
        f"the printed value {printed!r:.200} could widen the target. If every sender may choose it, add `trust: tgt`."
    )
