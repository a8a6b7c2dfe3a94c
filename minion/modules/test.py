"""Functions for trying out the link, arguments and failures."""

import builtins
import os
import sys
import time
from typing import Any

from ...common import VERSION
from ...common.errors import UsageError
from ..context import MinionContext


def ping() -> bool:
    """Answer True."""
    return True


def true() -> bool:
    """Answer True."""
    return True


def false() -> bool:
    """Answer False."""
    return False


def echo(text: str) -> str:
    """Give the text back unchanged."""
    return text


def version() -> str:
    """Trona's version on the minion."""
    return VERSION


def versions_information() -> dict[str, Any]:
    """The versions of Trona, Python, the libraries and the kernel."""
    from importlib import metadata

    libraries = ("cryptography", "msgpack", "msgspec", "psutil", "PyYAML", "pyzmq")
    return {
        "Trona Version": {"Trona": VERSION},
        "Python Version": {"Python": sys.version},
        "Dependency Versions": {name: metadata.version(name) for name in libraries},
        "System Versions": {"release": os.uname().release, "machine": os.uname().machine},
    }


def versions_report() -> str:
    """test.versions_information as text."""
    from ...common.output.formats import nested

    return nested(versions_information())


def arg(*args: Any, **kwargs: Any) -> dict[str, Any]:
    """Give the arguments back as they were parsed.

    trona '*' test.arg 1 two '[3, 4]' five=true
    """
    return {"args": args, "kwargs": kwargs}


def arg_repr(*args: Any, **kwargs: Any) -> dict[str, str]:
    """Give the arguments back as Python writes them."""
    return {"args": repr(args), "kwargs": repr(kwargs)}


def arg_type(*args: Any, **kwargs: Any) -> dict[str, Any]:
    """Give the type of each argument."""
    return {"args": [str(type(value)) for value in args], "kwargs": {key: str(type(v)) for key, v in kwargs.items()}}


def kwarg(**kwargs: Any) -> dict[str, Any]:
    """Give the KEY=VALUE arguments back."""
    return kwargs


def outputter(data: Any) -> Any:
    """Give a value back, to try the output forms on."""
    return data


def sleep(length: float) -> bool:
    """Wait this many seconds, and answer True."""
    if length < 0:
        raise UsageError(f"test.sleep: 'length' must be zero or more, not {length:g}.")
    time.sleep(length)
    return True


def rand_sleep(max_: float = 60) -> bool:
    """Wait a random time of up to `max` seconds, and answer True."""
    import random

    return sleep(random.uniform(0, max_))


def fib(num: int) -> tuple[int, float]:
    """The `num`th Fibonacci number, and the seconds that it took."""
    start, (current, following) = time.monotonic(), (0, 1)
    for _ in range(num):
        current, following = following, current + following
    return current, time.monotonic() - start


def retcode(context: MinionContext, code: int = 42) -> bool:
    """End with this retcode."""
    context.fail(code)
    return True


def exception(message: str = "Test Exception") -> None:
    """Raise an exception."""
    raise Exception(message)


def raise_exception(name: str, *args: Any) -> None:
    """Raise one of Python's built-in exceptions.

    trona '*' test.raise_exception ValueError 'no good'
    """
    kind = getattr(builtins, name, None)
    if not (isinstance(kind, type) and issubclass(kind, Exception)):
        raise UsageError(f"'{name}' is not a built-in exception.")
    raise kind(*args)


def cross_test(context: MinionContext, func: str, args: list[Any] | None = None) -> Any:
    """Call another function as a module would."""
    return context.call(func, *args or ())


def get_opts(context: MinionContext) -> dict[Any, Any]:
    """The minion's config."""
    return context.options
