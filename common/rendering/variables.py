"""The names that every template has."""

import functools
import posixpath
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import TronaError
from ..functions.context import Context


class Lazy:
    """A variable that is worked out only for a template that names it."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read = read

    @functools.cached_property
    def value(self) -> Any:
        return self._read()


def resolved(value: Any) -> Any:
    return value.value if type(value) is Lazy else value


class NoFunctionError(TronaError, KeyError, AttributeError):
    __str__ = Exception.__str__


class Functions:
    """`salt['pkg.version']`, `salt.pkg.version` and `'pkg.version' in salt`."""

    def __init__(self, context: Context, module: str = "") -> None:
        self._context = context
        self._prefix = f"{module}." if module else ""

    def __getitem__(self, key: str) -> Any:
        name = f"{self._prefix}{key}"
        if "." not in name and self._context.functions.has_module(name):
            return Functions(self._context, name)
        try:
            self._context.functions.get(name)
        except TronaError as error:
            raise NoFunctionError(str(error)) from None
        return functools.partial(self._context.call, name)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        # Only `salt` itself acts as a map: `salt.pillar.get` is a function.
        if not self._prefix and key in ("get", "keys"):
            return self._get if key == "get" else lambda: list(self)
        return self[key]

    def __contains__(self, key: object) -> bool:
        return self._context.functions.has(f"{self._prefix}{key}")

    def __iter__(self) -> Iterator[str]:
        names = self._context.functions.all()
        return (name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix))

    def _get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def of_job(context: Context, saltenv: str) -> dict[str, Any]:
    return {
        "salt": Functions(context),
        "grains": Lazy(lambda: context.grains),
        "pillar": Lazy(lambda: context.pillar),
        "opts": Lazy(lambda: {"test": False} | context.options),
        "saltenv": saltenv,
        "proxy": {},
    }


def of_file(name: str) -> dict[str, Any]:
    folder = posixpath.dirname(name)
    return {"tplfile": name, "tpldir": folder or ".", "tpldot": folder.replace("/", ".")}


def of_sls(name: str, sls: str) -> dict[str, Any]:
    folder = posixpath.dirname(name) if sls else ""
    return {
        "sls": sls,
        "slspath": folder,
        "sls_path": folder.replace("/", "_"),
        "slsdotpath": folder.replace("/", "."),
        "slscolonpath": folder.replace("/", ":"),
    }
