"""The edit of file.blockreplace, and the rules by which a line counts as one of its markers."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ....common.errors import TronaError
from .edits import End, add, body_of, ending_like, line_as_seen_by, lines_of

_END_OF_WORD = r"(?!\S*[\w+])"  # `# app` is not in `# app2`, `# app.test` or `# app++`, but is in `<!--# app-->`


class Block(NamedTuple):
    """The lines between two markers."""

    start: str
    end: str
    content: str
    append_newline: bool | None = None  # None: if the content does not end with one
    otherwise: End | None = None  # where a new block goes,
    before: re.Pattern[str] | None = None  # or before the first line that matches,
    after: re.Pattern[str] | None = None  # or after it
    peers: Collection[str] = ()  # the start markers of the run's states for this file

    def apply(self, text: str) -> str:
        block = self._replace(start=self.start.strip("\r\n"), end=self.end.strip("\r\n"))
        block._check()
        lines = lines_of(text)
        if not (starts := block._starts(lines)):
            return block._insert(text)
        edited: list[str] = []
        for first, last in block._spans(lines, starts):
            edited += lines[len(edited) : first + 1]
            edited += [block._inside(lines[first], lines[first + 1 : last + 1]), *[""] * (last - first - 1)]
        return "".join([*edited, *lines[len(edited) :]])

    def _check(self) -> None:
        if any(not marker.strip() or "\n" in marker for marker in (self.start, self.end)):
            raise TronaError("marker_start and marker_end must each be one line that is not blank.")
        if any(_is_alone(self.start, line) or _holds(self.end, line) for line in lines_of(self.content)):
            raise TronaError("The content must not hold marker_start or marker_end.")

    def _starts(self, lines: list[str]) -> list[int]:
        """The numbers of the start lines. One with further words counts only if no line is the marker alone."""
        holders = [index for index, line in enumerate(lines) if _holds(self.start, line)]
        if alone := [index for index in holders if _is_alone(self.start, lines[index])]:
            return alone
        longer = [peer for peer in self.peers if self.start.strip() in peer and peer != self.start.strip()]
        holders = [index for index in holders if not any(_holds(peer, lines[index]) for peer in longer)]
        holders = [index for index in holders if not re.search(rf"\w(?=\w){re.escape(self.start)}", lines[index])]
        if self.otherwise or self.before or self.after:
            holders = [index for index in holders if self._opens_own_block(lines[index], lines[index + 1 :])]
        if len({lines[index].strip() for index in holders if not _holds(self.end, lines[index])}) > 1:
            raise TronaError(f"'{self.start}' is part of several different lines. Give the whole of the one you mean.")
        return holders

    def _opens_own_block(self, line: str, rest: list[str]) -> bool:
        """Whether a start line's further words are a remark, as in `# app (keep)`, and no name, as in `# app two`.

        A name follows the marker without punctuation, and the end line repeats it.
        """
        if not (end_line := next((later for later in rest if _holds(self.end, later)), None)):
            return False
        if not (word := _word_after(self.start, line)):
            return True
        if word == _word_after(self.end, end_line):
            return False
        if self.start.split()[-1] not in self.end:  # blocks may share such an end marker, so it tells nothing
            raise TronaError(
                f"'{line.strip()}' may begin this block or another. "
                "Give that whole line as marker_start, or a marker that is not a part of it."
            )
        return True

    def _spans(self, lines: list[str], starts: list[int]) -> list[tuple[int, int]]:
        """The numbers of the two marker lines of each block."""
        spans: list[tuple[int, int]] = []
        for first in starts:
            if not spans or first > spans[-1][1]:
                spans.append((first, self._end_after(lines, first)))
        return spans

    def _end_after(self, lines: list[str], first: int) -> int:
        """A block whose end is lost must not take that of a later block, and swallow all that lies between."""
        inner = 0  # open blocks whose markers hold this one's
        for index in range(first + 1, len(lines)):
            line = lines[index]
            if _is_alone(self.end, line):
                return index
            if _is_alone(self.start, line):
                break
            if _holds(self.end, line):
                if not inner:
                    return index
                inner -= 1
            elif _holds(self.start, line):
                inner += 1
        raise TronaError(f"'{self.start}' is not followed by '{self.end}'. Mend the file by hand.")

    def _inside(self, start_line: str, old: list[str]) -> str:
        """What follows the start line, up to and with the end line. `old` is what does now."""
        content, end_line = ending_like(start_line, self._ended_content), old[-1]
        at = end_line.rindex(self.end if self.end in end_line else self.end.strip())
        # Text before the end marker is old content, unless it is what the start marker has too, such as `<!-- `.
        is_decoration = end_line[:at].strip() in ("", start_line.partition(self.start.strip())[0].strip())
        new = content + (end_line if is_decoration and content[-1:] in ("", "\n") else end_line[at:])
        return "".join(old) if list(map(body_of, old)) == list(map(body_of, lines_of(new))) else new

    @property
    def _ended_content(self) -> str:
        needs_newline = not self.content.endswith("\n") if self.append_newline is None else self.append_newline
        return self.content + "\n" * needs_newline

    def _insert(self, text: str) -> str:
        block = f"{self.start}\n{self._ended_content}{self.end}\n"
        if self.otherwise:
            return add(text, block, self.otherwise)
        if not (anchor := self.before or self.after):
            raise TronaError(f"'{self.start}' is not there. To add the block, set append_if_not_found: True.")
        lines = lines_of(text)
        for index, line in enumerate(lines, bool(self.after)):
            if anchor.search(line_as_seen_by(anchor, line)):
                return add("".join(lines[:index]), block, "end", like=text) + "".join(lines[index:])
        raise TronaError(f"No line matches '{anchor.pattern}', so the block has no place.")


def _holds(marker: str, line: str) -> bool:
    return marker.strip() in line and bool(re.search(re.escape(marker.strip()) + _END_OF_WORD, line))


def _word_after(marker: str, line: str) -> str | None:
    word = re.search(rf"{re.escape(marker.strip())}\s+(\w+)", line)
    return word[1] if word else None


def _is_alone(marker: str, line: str) -> bool:
    """Whether a line is the marker, with nothing around it but space and punctuation."""
    return _holds(marker, line) and not re.search(r"\w", line.replace(marker.strip(), "", 1))
