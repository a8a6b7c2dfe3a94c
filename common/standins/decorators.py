"""`salt.utils.decorators`."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

from . import host
from .exceptions import CommandNotFoundError

_Function = Callable[..., Any]


def depends(*dependencies: str | bool, fallback_function: _Function | None = None) -> Callable[[_Function], _Function]:
    """Each is a condition, or the name of a Python module."""

    def lack(function: _Function) -> str | None:
        for needed in dependencies:
            if not (_can_import(needed, function) if isinstance(needed, str) else needed):
                return f"the Python module {needed}" if needed else "a condition that does not hold"
        return None

    return _needing(lack, fallback_function)


def memoize(function: _Function) -> _Function:
    """By the text of the arguments, so lists and maps may be among them."""
    answers: dict[str, Any] = {}

    @functools.wraps(function)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        if (key := repr((args, kwargs))) not in answers:
            answers[key] = function(*args, **kwargs)
        return answers[key]

    return remembering


def which(exe: str) -> Callable[[_Function], _Function]:
    return which_bin([exe])


def which_bin(exes: Sequence[str]) -> Callable[[_Function], _Function]:
    return _needing(lambda _: None if host.which_bin(exes) else f"the program {' or '.join(exes)}", None)


def _needing(lack: Callable[[_Function], str | None], fallback: _Function | None) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if not (missing := lack(function)):
                return function(*args, **kwargs)
            if fallback:
                return fallback(*args, **kwargs)
            raise CommandNotFoundError(f"{function.__name__} is not available: it needs {missing}.")

        return checked

    return decorate


def _can_import(name: str, function: _Function) -> bool:
    try:
        return name in function.__globals__ or bool(importlib.import_module(name))
    except ImportError:
        return False
