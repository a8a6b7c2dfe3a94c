"""The edits of file.line. Applying one twice gives what applying it once does."""

import functools
import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from ....common.errors import TronaError
from .edits import End, body_of, line_as_seen_by, lines_of, newline_of
from .patterns import compiled, refuse_catch_all

Mode = Literal["ensure", "replace", "delete", "insert"]
# A heading such as [main]. As a regular expression it would fit every line with one of its letters.
_HEADING = re.compile(r"\s*\[(?!(?:\w-\w)+_?\])\w[\w .:@/\"-]*\]\s*")
_REGEX_SIGNS = re.compile(r"\.[*+]|\\[sdwS.\[]|\$$")


class LineEdit(NamedTuple):
    mode: Mode
    content: str | None = None
    match: str | None = None  # this and the next two: a regular expression, or a part of the line
    before: str | None = None
    after: str | None = None
    location: End | None = None
    indent: bool = True
    peers: Collection[str] = ()  # the lines that other states want at the same place, stripped

    def check(self) -> None:
        for pattern in filter(None, (self.match, self.before, self.after)):
            if not pattern.strip():
                raise TronaError("match, before and after must not be only whitespace.")
            _regex(pattern)
        if self.mode != "delete" and self.content is None:
            raise TronaError(f"mode: {self.mode} needs content.")
        if self.mode in ("delete", "replace"):
            if not self.match and (self.before or self.after or not (self.content or "").strip()):
                raise TronaError(f"mode: {self.mode} needs match, to find the line.")
            if self._pattern:
                refuse_catch_all(_regex(self._pattern))
        if self.mode == "ensure" and not (self.before or self.after):
            raise TronaError("mode: ensure needs before or after.")
        if self.mode == "insert" and not (self.before or self.after or self.location):
            raise TronaError("mode: insert needs before, after or location.")

    def warnings(self) -> Iterator[str]:
        if self.mode in ("delete", "replace"):
            unused = ["before", "after", "location"]
        elif self.mode == "ensure":
            unused = ["match", "location"]
        else:
            unused = ["match", "before", "after"] if self.location else ["match"]
        yield from (f"'{key}' has no effect here, with mode: {self.mode}." for key in unused if getattr(self, key))
        if self.mode == "delete" and not self._pattern and _REGEX_SIGNS.search(self.content or ""):
            yield "content is looked for as text. If it is a regular expression, give it as match."

    @property
    def place(self) -> str:
        """Where a new line goes, in words."""
        if self.mode == "insert" and self.location:
            return f"at the {self.location}"
        if self.mode == "ensure" and self.before and self.after:
            return f"between '{self.after}' and '{self.before}'"
        return f"before '{self.before}'" if self.before else f"after '{self.after}'"

    def apply(self, text: str) -> str:
        if self.mode == "delete":
            return self._delete_in(lines_of(text))
        lacking = newline_of(text) if text and not text.endswith("\n") else ""
        lines = lines_of(text + lacking)
        if self.mode == "replace":
            self._replace_in(lines)
        else:
            self._insert_in(lines)
        edited = "".join(lines)
        return edited.removesuffix(lacking) if body_of(lines_of(edited or "\n")[-1]) else edited

    @property
    def _pattern(self) -> str | None:
        """Content is text, but what is to be deleted and begins with `^` can only be meant as a pattern."""
        is_pattern = self.mode == "delete" and (self.content or "").startswith("^")
        return self.match or (body_of(self.content or "") if is_pattern else None)

    def _matches(self, line: str) -> bool:
        return _is_found(self._pattern, line) if self._pattern else bool(_as_words(self.content or "").search(line))

    def _delete_in(self, lines: list[str]) -> str:
        if self._pattern or len(wanted := self.wanted) == 1:
            return "".join(line for line in lines if not self._matches(line))
        kept: list[str] = []
        for line in lines:  # content of several lines names them only where they stand together
            kept.append(line)
            if self._stands_at(kept[-len(wanted) :], 0):
                del kept[-len(wanted) :]
        return "".join(kept)

    def _replace_in(self, lines: list[str]) -> None:
        for index, line in enumerate(lines):
            if self._matches(line):
                if self._is_part_of_content(lines, index):
                    break
                lines[index] = self._shaped_like(line)
                if any(map(self._matches, lines_of(lines[index]))):  # it is the first match from now on
                    break

    def _is_part_of_content(self, lines: list[str], index: int) -> bool:
        """Whether content of several lines already stands around this one."""
        size = len(self.wanted)
        return size > 1 and any(self._stands_at(lines, start) for start in range(max(index - size + 1, 0), index + 1))

    def _insert_in(self, lines: list[str]) -> None:
        if self.mode == "insert" and self.location:
            if self.location == "start" and not self._begins(lines):
                lines.insert(0, self._replace(indent=False)._shaped_like(lines[0] if lines else "\n"))
            elif self.location == "end" and not self._ends(lines):
                lines.append(self._shaped_like(lines[-1] if lines else "\n"))
        elif self.before and self.after:
            self._insert_between(lines, self._only(lines, self.after), self._only(lines, self.before))
        elif self.after:
            if not self._begins(lines[(index := self._only(lines, self.after)) + 1 :]):
                lines.insert(index + 1, self._shaped_like(lines[index]))
        elif not self._ends(lines[: (index := self._only(lines, self.before or ""))]):
            lines.insert(index, self._shaped_like(lines[max(index - 1, 0) if self.mode == "ensure" else index]))

    def _insert_between(self, lines: list[str], first: int, last: int) -> None:
        if self.mode == "insert":
            if not self._ends(lines[:last]):
                lines.insert(last, self._shaped_like(lines[last]))
        elif not any(self._stands_at(lines, index) for index in range(first + 1, last - len(self.wanted) + 1)):
            if last - first not in (1, 2):
                raise TronaError("mode: ensure needs `after` and then `before`, with at most one line between them.")
            lines[first + 1 : last] = [self._shaped_like(lines[first])]

    def _only(self, lines: list[str], pattern: str) -> int:
        found = [index for index, line in enumerate(lines) if _is_found(pattern, line)]
        found = [index for index in found if lines[index].strip() not in (*self.wanted, *self.peers)] or found
        if len(found) != 1:
            raise TronaError(f"'{pattern}' must match one line, but matches {len(found)}.")
        return found[0]

    @property
    def wanted(self) -> list[str]:
        return [line.strip() for line in lines_of(self.content or "\n")]

    def _stands_at(self, lines: list[str], index: int) -> bool:
        return [line.strip() for line in lines[index : index + len(self.wanted)]] == self.wanted

    def _begins(self, lines: list[str]) -> bool:
        """Whether the content comes first, or after only its peers. Otherwise each would add itself in every run."""
        return any(self._stands_at(lines, index) for index in range(self._count_peers(lines) + 1))

    def _ends(self, lines: list[str]) -> bool:
        last = len(lines) - len(self.wanted)
        return any(self._stands_at(lines, last - n) for n in range(min(self._count_peers(lines[::-1]), last) + 1))

    def _count_peers(self, lines: list[str]) -> int:
        return next((index for index, line in enumerate(lines) if line.strip() not in self.peers), len(lines))

    def _shaped_like(self, model: str) -> str:
        """The content, with the indentation and line end of another line."""
        content, newline = self.content or "", newline_of(model)
        if self.indent:
            content = model[: len(model) - len(model.lstrip(" \t"))] + content.lstrip()
        return "".join(body_of(line) + newline for line in lines_of(content or "\n"))


def _is_found(pattern: str, line: str) -> bool:
    regex = _regex(pattern)
    return pattern in (seen := line_as_seen_by(regex, line)) or bool(regex.search(seen))


@functools.lru_cache(16)
def _regex(pattern: str) -> re.Pattern[str]:
    return compiled(re.escape(pattern) if _HEADING.fullmatch(pattern) else pattern)


@functools.lru_cache(16)
def _as_words(content: str) -> re.Pattern[str]:
    """Content is text, and is not found inside a longer word: `a=1` is not in `a=10` or `data=1`.

    A path is not found inside a longer path, but a name is found in a path or a URL, and before a full stop.
    """
    text = content.strip()
    letter = r"[\w/@-]" if "/" in text else r"[\w@-]"
    start = rf"(?<!{letter})(?<!\.)" if re.match(rf"{letter}|\.", text) else ""
    end = rf"(?!\.?{letter})" if re.match(rf"{letter}|\.", text[-1:]) else ""
    return re.compile(start + re.escape(text) + end)
