"""Public functions by name. A module loads on first use, and a user's functions replace built-in ones."""

import contextlib
import fnmatch
import functools
import importlib
import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

from ..errors import TronaError, UsageError, suggestion
from .context import Context
from .function import Function, public_name


class Registry:
    def __init__(
        self,
        package: str | None,
        user_dirs: Sequence[Path],
        context: Context,
        refusal: Callable[[str], str | None] = lambda name: None,
    ) -> None:
        """`refusal` says why a module or a function is disabled. A disabled module is never loaded."""
        self._refusal = refusal
        self._package = package
        self._user_dirs = user_dirs
        self._context = context
        self._modules: dict[str, dict[str, Function]] = {}

    def get(self, name: str) -> Function:
        module_name = name.partition(".")[0]
        self._check_enabled(name)
        if function := self.module(module_name).get(name):
            return function
        raise UsageError(f"'{name}' is not available.{suggestion(name, self.module(module_name) or self.all())}")

    def has(self, name: str) -> bool:
        try:
            return name in self.module(name.partition(".")[0])
        except TronaError:
            return False

    def module_names(self) -> set[str]:
        return {*_built_in_modules(self._package), *self.user_files}

    def all(self) -> dict[str, Function]:
        """Every function of every module that loads."""
        functions: dict[str, Function] = {}
        for name in self.module_names():
            with contextlib.suppress(TronaError):
                functions |= self.module(name)
        return dict(sorted(functions.items()))

    def matching(self, patterns: Sequence[str]) -> dict[str, Function]:
        """The functions that any pattern names: a function, a module or a glob. With none, all."""
        functions = self.all()
        chosen = {} if patterns else functions
        for pattern in patterns:
            names = fnmatch.filter(functions, pattern) or fnmatch.filter(functions, f"{pattern.rstrip('.')}.*")
            if not names:
                self.module(pattern.partition(".")[0])  # one that does not load says why
                self._check_enabled(pattern)
                modules = {name.partition(".")[0] for name in functions}
                raise UsageError(f"No function matches '{pattern}'.{suggestion(pattern, [*functions, *modules])}")
            chosen |= {name: functions[name] for name in names}
        return chosen

    def module(self, name: str) -> dict[str, Function]:
        if name not in self._modules:
            self._check_enabled(name)
            is_built_in = name in _built_in_modules(self._package)
            functions = built_in(self._package, name) if is_built_in else {}
            if path := self.user_files.get(name):
                from .user_modules import load_user_module

                functions = functions | _public_functions(name, load_user_module(path, self._context))
            self._modules[name] = {key: function for key, function in functions.items() if not self._refusal(key)}
        return self._modules[name]

    def _check_enabled(self, name: str) -> None:
        if (reason := self._refusal(name)) and name.partition(".")[0] in self.module_names():
            raise UsageError(f"'{name}' is disabled: {reason}.")

    @functools.cached_property
    def user_files(self) -> dict[str, Path]:
        """Users' modules by name. The first folder that has a name wins."""
        return {name: path for folder in reversed(self._user_dirs) for name, path in modules_in(folder).items()}


@functools.cache
def built_in(package: str, name: str) -> dict[str, Function]:
    return _public_functions(name, importlib.import_module(f"{package}.{name}"))


@functools.cache
def _built_in_modules(package: str | None) -> dict[str, Path]:
    return modules_in(Path(importlib.import_module(package).__path__[0])) if package else {}


def modules_in(folder: Path) -> dict[str, Path]:
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(("_", "."))]
    except OSError:
        return {}
    packages = {name: path for name in names if "." not in name and (path := folder / name / "__init__.py").exists()}
    return packages | {name[:-3]: folder / name for name in names if name.endswith(".py")}


def _public_functions(module_name: str, module: ModuleType) -> dict[str, Function]:
    module = getattr(module, "__functions_from__", module)  # where both daemons offer the same ones
    aliases = getattr(module, "__func_alias__", {})
    named = {
        f"{module_name}.{aliases.get(name) or public_name(name)}": value
        for name, value in vars(module).items()
        if not name.startswith("_")
        and inspect.isfunction(inspect.unwrap(value) if callable(value) else None)
        and f"{value.__module__}.".startswith(f"{module.__name__}.")
    }
    return {name: Function(name, implementation) for name, implementation in named.items()}
