"""Keeping secrets out of results, events and logs."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .data.spelling import Spelled, SpelledInt

MASK = "**********"
_SECRET_KEY = re.compile(
    r"(pass(word|wd|phrase)|(^|[\W_])(pass|pwd?)|secret|token|credential|(private|priv|secret|api|access)[\W_]?key)s?"
    r"([\W_]?hash)?$",
    re.IGNORECASE,
)
_SHORTEST = 4  # a shorter text turns up everywhere, so masking it would hide nothing and spoil much
_MOST_TRIED_IN_TURN = 100  # with more secrets, it is quicker to look each place of a text up among their starts
_NOT_SECRET = ("true", "false", "none", "null")


def is_secret_key(key: object) -> bool:
    return bool(_SECRET_KEY.search(str(key)))


def secrets_in(data: Any, *, inside: bool = False) -> Iterator[str]:
    """The values at any depth under keys that are named like passwords, tokens or private keys."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from secrets_in(value, inside=inside or (is_secret_key(key) and not _is_watched_path(key, value)))
    elif isinstance(data, list):
        for member in data:
            yield from secrets_in(member, inside=inside)
    elif inside and isinstance(data, str | int):
        yield str(data)
        if isinstance(data, Spelled):  # a result has the plain number
            yield str(data.value)


def _is_watched_path(key: object, value: object) -> bool:
    """`/etc/passwd` in an inotify beacon's config, whose `modify` is nobody's password."""
    keys = {"mask", "recurse", "auto_add", "exclude"}
    return isinstance(value, dict) and str(key).startswith("/") and value.keys() <= keys


def mask_all(value: Any) -> Any:
    """The same shape, with every value hidden."""
    if isinstance(value, dict):
        return {key: mask_all(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [mask_all(member) for member in value]
    return MASK if value else value


class Secrets:
    """The secrets that a job has met."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts: set[str] = set()
        self._lengths_by_start: dict[str, set[int]] = {}
        self.add(*texts)

    def __bool__(self) -> bool:
        return bool(self.texts)

    def add(self, *texts: str) -> None:
        """Each line counts alone too, since a diff puts a mark in front of it, and so does its escaped form."""
        for text in texts:
            forms = {text.strip(), repr(text)[1:-1], *(line.strip() for line in text.splitlines())}
            self.texts |= {form for form in forms if len(form) >= _SHORTEST and form.lower() not in _NOT_SECRET}
        self._longest_first = sorted(self.texts, key=len, reverse=True)
        self._lengths_by_start = {}

    def _candidates(self, text: str) -> list[str]:
        """Longest first. All the secrets that are in the text, and perhaps others."""
        if len(self.texts) <= _MOST_TRIED_IN_TURN:
            return self._longest_first
        if not (lengths := self._lengths_by_start):
            for secret in self.texts:
                lengths.setdefault(secret[:_SHORTEST], set()).add(len(secret))
        places = range(len(text) - _SHORTEST + 1)
        parts = (text[at : at + length] for at in places for length in lengths.get(text[at : at + _SHORTEST], ()))
        return sorted(self.texts.intersection(parts), key=len, reverse=True)

    def mask(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret in self._candidates(value):
                if secret in value:
                    value = value.replace(secret, MASK)
            return value
        if isinstance(value, bytes):
            return self.mask(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, dict):
            return {self.mask(key): self.mask(member) for key, member in value.items()}
        if isinstance(value, tuple):  # it may be a map's key
            return tuple(map(self.mask, value))
        if isinstance(value, list | set):
            return [self.mask(member) for member in value]
        return MASK if type(value) in (int, SpelledInt) and str(value) in self.texts else value
