"""Filters for text, numbers, dates and paths. Parameters have Salt's names, since templates pass them by name."""

import contextlib
import datetime
import os
import pwd
import re
import shlex
from collections.abc import Callable, Hashable
from typing import Any

from ...errors import TronaError
from ...programs import which

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(b|[kmgtpezy](?:i?b)?)?")


def _compiled(pattern: str, ignorecase: bool, multiline: bool) -> re.Pattern[str]:
    return re.compile(pattern, (re.IGNORECASE if ignorecase else 0) | (re.MULTILINE if multiline else 0))


def _groups(match: re.Match[str] | None) -> tuple[Any, ...] | None:
    return (match.groups() or (match[0],)) if match else None


def regex_search(txt: str, rgx: str, ignorecase: bool = False, multiline: bool = False) -> tuple[Any, ...] | None:
    return _groups(_compiled(rgx, ignorecase, multiline).search(txt))


def regex_match(txt: str, rgx: str, ignorecase: bool = False, multiline: bool = False) -> tuple[Any, ...] | None:
    return _groups(_compiled(rgx, ignorecase, multiline).match(txt))


def regex_replace(txt: str, rgx: str, val: str, ignorecase: bool = False, multiline: bool = False) -> str:
    return _compiled(rgx, ignorecase, multiline).sub(val, txt)


def to_bool(value: Any) -> bool:
    if isinstance(value, str):
        return value.lower() in ("yes", "true", "1")
    return value > 0 if isinstance(value, int) else not isinstance(value, Hashable) and len(value) > 0


def to_num(text: Any) -> Any:
    if isinstance(text, float) and not text.is_integer():
        return float(text)  # int() would drop its fraction
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return text


def is_hex(text: Any) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"[-+]?(0x)?[\da-f]+", text.strip().lower()))


def human_to_bytes(size: Any, default_unit: str = "B", handle_metric: bool = False) -> int:
    """`2K` is 2048, and so is `2KB` without `handle_metric`. Blank text, or a word such as `none`, is 0."""
    if not (match := _SIZE.fullmatch(text := str(size).strip().lower())):
        if _SIZE.match(text):
            raise TronaError(f"'{size}' is not a size such as 512M or 1.5GiB.")
        return 0
    unit = match[2] or default_unit.lower()
    step = 1000 if handle_metric and len(unit) == 2 else 1024
    return int(to_num(match[1]) * step ** "bkmgtpezy".index(unit[0]))


def to_snake_case(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", text).lower()


def to_camelcase(text: str, uppercamel: bool = False) -> str:
    words = enumerate(text.split("_"))
    return "".join(word.capitalize() if index or uppercamel else word for index, word in words)


def strftime(date: Any = None, format: str = "%Y-%m-%d") -> str:
    """`date` is a Unix time, an ISO 8601 date, or None or `now` for the present."""
    if date in (None, "now"):
        date = datetime.datetime.now()
    elif not isinstance(date, datetime.date):
        date = to_num(date) if isinstance(date, str) else date
        date = datetime.datetime.fromisoformat(date) if isinstance(date, str) else datetime.datetime.fromtimestamp(date)
    return str(date.strftime(format))


def path_join(first: str, *others: str, use_posixpath: bool = True) -> str:
    """Unlike in Python, a later part that starts with a slash does not discard the earlier ones."""
    return os.path.normpath(os.path.join(first, *(os.path.normpath(part).lstrip("/") for part in others)))


def list_files(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise TronaError(f"list_files cannot read {error.filename}: {error.strerror}.")

    walk = os.walk(folder, onerror=refuse)
    below = (os.path.join(parent, name) for parent, folders, files in walk for name in folders + files)
    return [folder, *sorted(below)]


def get_uid(user: str | None = None) -> int | None:
    try:
        return os.geteuid() if user is None else pwd.getpwnam(user).pw_uid
    except KeyError:
        return None


FILTERS: dict[str, Callable[..., Any]] = {
    "contains_whitespace": lambda text: any(map(str.isspace, text)),
    "date_format": strftime,
    "get_uid": get_uid,
    "human_to_bytes": human_to_bytes,
    "is_empty": lambda path: os.path.exists(path) and not os.path.getsize(path),
    "is_hex": is_hex,
    "list_files": list_files,
    "path_join": path_join,
    "quote": shlex.quote,
    "regex_escape": re.escape,
    "regex_match": regex_match,
    "regex_replace": regex_replace,
    "regex_search": regex_search,
    "skip": lambda _: "",
    "str_to_num": to_num,
    "strftime": strftime,
    "to_bool": to_bool,
    "to_camelcase": to_camelcase,
    "to_num": to_num,
    "to_snake_case": to_snake_case,
    "which": which,
}
