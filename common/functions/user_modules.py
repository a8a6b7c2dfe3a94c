"""Loading a user's module, with the globals that one written for Salt expects."""

import functools
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import TronaError
from .context import Context


class FunctionsByName(Mapping[str, Callable[..., Any]]):
    """`__salt__`: the registry as a map of plain callables."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if not self._context.functions.has(name):
            raise KeyError(name)
        return functools.partial(self._context.call, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._context.functions.all())

    def __len__(self) -> int:
        return len(self._context.functions.all())


class _LazyPillar(Mapping[Any, Any]):
    """`__pillar__`: fetched when it is read, so that a module loads even if the pillar does not render."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, key: Any) -> Any:
        return self._context.pillar[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._context.pillar)

    def __len__(self) -> int:
        return len(self._context.pillar)


def load_user_module(path: Path, context: Context) -> ModuleType:
    location = path.parent if path.name == "__init__.py" else path
    spec = importlib.util.spec_from_file_location(
        f"trona_user_{location.parent.name}_{location.stem}".replace(".", "_"), path
    )
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    vars(module).update(
        __salt__=FunctionsByName(context),
        __opts__=context.options,
        __grains__=context.grains,
        __pillar__=_LazyPillar(context),
        __context__=context.cache,
    )
    try:
        # Not through the bytecode cache, which misses an edit made within a second of the last.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        verdict = getattr(module, "__virtual__", lambda: True)()
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a user's code
        raise TronaError(f"{_place(error, path)}: the module does not load: {type(error).__name__}: {error}") from None
    available, reason = verdict if isinstance(verdict, tuple) else (verdict, "its __virtual__ returned False")
    if not available:
        raise TronaError(f"{path}: the module is not available: {reason}")
    return module


def _place(error: BaseException, path: Path) -> str:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return f"{path}:{line}" if line else str(path)
