"""Numbers and booleans that remember how their author wrote them.

YAML takes `1.10`, `027` and `ON` for 1.1, 27 and True, which spoils a version, a umask or a password. Such a value
still counts and compares as YAML's, but `str()` gives what was written. A value that prints as it was written anyway,
as nearly all do, stays a plain one.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

# The keys and indexes that lead to a value, whether it is the last of those keys itself, and its text.
Spelling = tuple[list[Any], bool, str]

# Where in a job's arguments a spelled value stood. A number is there as its text, and a boolean's word is given.
ArgumentSpelling = tuple[list[Any], str]

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_FRACTION = re.compile(r"\d+\.\d+", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(_\d{3})+")  # only a number is written so, and programs want it bare


class Spelled:
    """The base of the three kinds. `value` is the plain number or boolean."""

    value: Any
    text: str

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Any, ...]:
        return spelled, (self.value, self.text)


class SpelledInt(Spelled, int):
    pass


class SpelledFloat(Spelled, float):
    pass


class SpelledBool(Spelled):
    """Python has no subclass of bool, so this lives only between an SLS file and a state's arguments."""

    def __repr__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.value)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == other)

    def __hash__(self) -> int:
        return hash(self.value)


def spelled(value: Any, text: str) -> Any:
    """Give `value` the spelling `text`, if it is a number or a boolean that would print otherwise."""
    if not isinstance(value, int | float) or str(value) == text or _THOUSANDS.fullmatch(text):
        return value
    kept: Spelled = (
        SpelledBool()
        if isinstance(value, bool)
        else SpelledInt(value)
        if isinstance(value, int)
        else SpelledFloat(value)
    )
    kept.value, kept.text = value, text
    return kept


def number_spelled(text: str) -> Any:
    """The number that YAML reads `text` as, with that spelling. Text that is no number stays as it is."""
    if text.isascii() and text.isdecimal():
        return spelled(int(text), text)
    if _FRACTION.fullmatch(text):
        return spelled(float(text), text)
    from ..yamlfile import typed  # only for the rare forms, since importing YAML would slow a job

    return spelled(number, text) if type(number := typed(text)) in (int, float) else text


def replace_spelled(data: Any, replacement: Callable[[Spelled], Any]) -> Any:
    """Replace each spelled key and value, at any depth. What holds none is not copied."""
    if isinstance(data, Spelled):
        return replacement(data)
    if not any(spellings_in(data)):
        return data
    if isinstance(data, dict):
        return {replace_spelled(key, replacement): replace_spelled(data[key], replacement) for key in data}
    return [replace_spelled(member, replacement) for member in data]


def plain(data: Any) -> Any:
    """The data as any YAML library would have read it."""
    return replace_spelled(data, lambda each: each.value)


def with_plain_booleans(data: Any) -> Any:
    """The data for a template or for users' code, which may test a value with `is True`."""
    return replace_spelled(data, lambda each: each.value if isinstance(each, SpelledBool) else each)


def as_arguments(data: Any) -> Any:
    """The data for a message, which has no spellings. As on a command line, `1.10` and `027` become text."""
    return replace_spelled(data, lambda each: each.value if isinstance(each, SpelledBool) else each.text)


def job_arguments(arg: list[Any], kwarg: dict[str, Any]) -> dict[str, Any]:
    """The fields of a job for arguments from YAML, in which `1.10` or `ON` may be meant as text or as a value."""
    return {"arg": as_arguments(arg), "kwarg": as_arguments(kwarg), "spellings": _argument_spellings([arg, kwarg])}


def _argument_spellings(data: Any) -> list[ArgumentSpelling]:
    """What `respell_arguments` needs in order to undo `as_arguments`. Keys stay text."""
    found: list[ArgumentSpelling] = []
    members = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list | tuple) else ()
    for key, member in members:
        if isinstance(member, Spelled):
            found.append(([as_arguments(key)], member.text if isinstance(member, SpelledBool) else ""))
        elif isinstance(member, dict | list | tuple):
            found += [([as_arguments(key), *path], word) for path, word in _argument_spellings(member)]
    return found


def respell_arguments(data: Any, spellings: Iterable[ArgumentSpelling]) -> None:
    """In place. It never gives a value another meaning, so a job does what its record in the history says."""
    for (*steps, last), word in spellings:
        holder = data
        for step in steps:
            holder = holder[step]
        if isinstance(holder[last], str):
            holder[last] = number_spelled(holder[last])
        elif holder[last] is BOOLEANS.get(word.lower()):
            holder[last] = spelled(holder[last], word)


def spellings_in(data: Any) -> Iterator[Spelling]:
    """What `respell` needs in order to restore the data from a plain copy."""
    members = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list | tuple) else ()
    for key, member in members:
        if isinstance(key, Spelled):
            yield [key.value], True, key.text
            key = key.value
        if isinstance(member, Spelled):
            yield [key], False, member.text
        elif isinstance(member, dict | list | tuple):
            yield from (([key, *path], is_key, text) for path, is_key, text in spellings_in(member))


def respell(data: Any, spellings: Iterable[Spelling]) -> None:
    """Put spellings back into plain data, in place."""
    keys: dict[int, tuple[dict[Any, Any], dict[Any, Any]]] = {}  # for each map, by its id: it, and its spelled keys
    for (*steps, last), is_key, text in spellings:
        holder = data
        for step in steps:
            holder = holder[step]
        if is_key:
            keys.setdefault(id(holder), (holder, {}))[1][last] = spelled(last, text)
        else:
            holder[last] = spelled(holder[last], text)
    for holder, own in keys.values():
        pairs = [(own.get(key, key), member) for key, member in holder.items()]
        holder.clear()
        holder.update(pairs)


def texts_of(value: Any) -> tuple[str, ...]:
    """What a pattern or a key may call a value. `07` is also 7, but `3.10` is not the version 3.1."""
    return (value.text, str(value.value)) if isinstance(value, SpelledInt) else (str(value),)
