"""Text on its way through a pipeline, and where each of its lines was written."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import TronaError
from ..yamlfile import Place

# A file, a line, and whether the text was copied from there. If not, an expression on that line made all of it.
Origin = tuple[str, int, bool]

_MARKS = {"variable": ("{{", "}}"), "block": ("{%", "%}"), "comment": ("{#", "#}")}
_CONTROL = re.compile(rb"[\0-\x06\x0e-\x1a]")
_UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|(?:[\t-~]\0){4}|(?:\0[\t-~]){4}")


class RenderError(TronaError):
    """`file` is the one at fault, which may be an import of the one that was asked for."""

    def __init__(self, file: str, message: str) -> None:
        super().__init__(message)
        self.file = file


class Text:
    def __init__(
        self, name: str, text: str, pieces: Sequence[tuple[str, Origin]] = (), with_blanks: Iterable[Sequence[str]] = ()
    ) -> None:
        """Without `pieces`, the text is the file as written."""
        self.name = name
        self.text = text
        self._pieces = pieces
        self._with_blanks = with_blanks

    def place(self, line: int) -> Place:
        if not self._pieces:
            return Place(self.name, line)
        return Place(*self._origins[min(line, len(self._origins)) - 1])

    def assembled(self) -> Iterator[Sequence[str]]:
        """The parts of the whole text, and then those of each value that was joined with an empty part."""
        yield [text for text, _ in self._pieces]
        yield from self._with_blanks

    @functools.cached_property
    def _origins(self) -> list[tuple[str, int]]:
        """A line comes from where its first visible character does."""
        origins = [(self.name, 1)]
        is_blank = True
        for text, (file, line, is_copied) in self._pieces:
            for offset, part in enumerate(text.split("\n")):
                origin = (file, line + offset if is_copied else line)
                if offset:
                    origins.append(origin)
                    is_blank = True
                if is_blank and part.strip():
                    origins[-1], is_blank = origin, False
        return origins


def decode(name: str, source: bytes, errors: str = "strict") -> str:
    """The text without a byte-order mark, and with Unix line ends."""
    try:
        text = source.decode(errors=errors)
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise RenderError(name, f"{name}:{line}: this line is not UTF-8. Save the file as UTF-8 text.") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_template(name: str, source: bytes, options: Mapping[str, Any]) -> bool:
    """False for a file that is to be copied as it is: one that may be binary, and has no Jinja in it.

    `options` are Jinja's, which may choose other marks. Raises RenderError for a template in UTF-16.
    """
    chosen = {key.lower(): str(value) for key, value in options.items() if value}
    pairs = [
        (chosen.get(f"{kind}_start_string", start).encode(), chosen.get(f"{kind}_end_string", end).encode())
        for kind, (start, end) in _MARKS.items()
    ]
    prefixes = (prefix.encode() for key, prefix in chosen.items() if key.endswith("_prefix"))
    starts = [b"#jinja2:", *(start for start, _ in pairs), *prefixes]

    def has_tag(data: bytes) -> bool:
        return any(end in data.partition(start)[2] for start, end in pairs)

    if _UTF_16.match(source) and has_tag(source.replace(b"\0", b"")):
        raise RenderError(name, f"{name}:1: this template is in UTF-16. Save the file as UTF-8 text.")
    head, nul, _ = source.partition(b"\0")
    try:
        source.decode()
    except UnicodeDecodeError:
        # A binary file may have a `{{` by chance, so only a whole tag before its first NUL counts.
        return has_tag(head) if _CONTROL.search(source) else any(start in source for start in starts)
    return not nul or any(start in source for start in starts)


def describe(error: BaseException, trail: Sequence[Place], name: str) -> RenderError:
    """A fault in the user's code. `trail` runs from the outermost template to the line that raised it."""
    places = list(dict.fromkeys(reversed(trail)))
    if isinstance(error, RenderError):
        file, message = error.file, str(error)
    else:
        place = places.pop(0) if places else Place(name, 1)
        problem = str(error) if isinstance(error, TronaError) else f"{type(error).__name__}: {error}"
        file, message = place.file, f"{place}: {problem}"
    return RenderError(file, message + "".join(f"\n  from {place}" for place in places))
