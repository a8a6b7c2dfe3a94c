"""Public functions by name. A module loads on first use, and a user's functions replace built-in ones."""

import contextlib
import fnmatch
import functools
import importlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import TronaError, UsageError, suggestion
from .context import Context
from .finding import Source, installed, modules_in, source_at
from .function import Function, public_members

if TYPE_CHECKING:
    from .user_code import UserCode
    from .user_modules import UserModule

__all__ = ["Registry", "built_in", "modules_in"]

Refusal = Callable[[str], str | None]


class Registry:
    def __init__(
        self,
        package: str | None,
        user_dirs: Sequence[Path],
        context: Context,
        refusal: Refusal = lambda name: None,
        *,
        kind: str | None = None,
        ban: Refusal = lambda name: None,
    ) -> None:
        """`refusal` says why a module or a function is disabled. A disabled module is never loaded.

        `ban` is the part of it that holds for a user's module by whichever of its names it is called. With `kind`,
        installed packages add modules through the entry point group `trona.<kind>`.
        """
        self._refusal = refusal
        self._ban = ban
        self._package = package
        self._kind = kind
        self._user_dirs = user_dirs
        self._context = context
        self._modules: dict[str, dict[str, Function]] = {}
        self._loaded: dict[Source, UserModule | TronaError] = {}
        self._loading: set[Source] = set()
        self._dunders: dict[str, Any] = {}

    def get(self, name: str) -> Function:
        module_name = name.partition(".")[0]
        self._check_enabled(name)
        if function := self.module(module_name).get(name):
            return function
        outcomes = [outcome for source, outcome in self._loaded.items() if module_name in source.names]
        reasons = "".join(f"\n{outcome}" for outcome in outcomes if isinstance(outcome, TronaError))
        hint = suggestion(name, self.module(module_name) or self.all())
        raise UsageError(f"'{name}' is not available.{hint}{reasons}")

    def has(self, name: str) -> bool:
        try:
            return name in self.module(name.partition(".")[0])
        except TronaError:
            return False

    def has_module(self, name: str) -> bool:
        return name in _built_in_modules(self._package) or self.is_users(name)

    def is_users(self, module: str) -> bool:
        """Whether a call of the module may run a user's or a package's code. Nothing is loaded to tell."""
        return bool(self._sources_for(module))

    @property
    def has_loaded_users_code(self) -> bool:
        """Merely looking for a function runs its file, and its `__virtual__`."""
        return bool(self._loaded)

    def module_names(self) -> set[str]:
        return {*_built_in_modules(self._package), *self.user_files, *(source.own_name for source in self._installed)}

    def all(self) -> dict[str, Function]:
        """Every function of every module that loads."""
        return self._of_modules(self.module_names())

    def _of_modules(self, names: Iterable[str]) -> dict[str, Function]:
        functions: dict[str, Function] = {}
        for name in names:
            with contextlib.suppress(TronaError):
                functions |= {function.name: function for function in self.module(name).values()}
        return dict(sorted(functions.items()))

    def matching(self, patterns: Sequence[str]) -> dict[str, Function]:
        """The functions that any pattern names: a function, a module or a glob. With none, all."""
        chosen = {} if patterns else self.all()
        for pattern in patterns:
            module = pattern.partition(".")[0]
            functions = self._of_modules([module]) if module in _built_in_modules(self._package) else self.all()
            names = fnmatch.filter(functions, pattern) or fnmatch.filter(functions, f"{pattern.rstrip('.')}.*")
            if not names:
                self.module(module)  # one that does not load says why
                self._check_enabled(pattern)
                known = [*self.all(), *{name.partition(".")[0] for name in self.all()}]
                raise UsageError(f"No function matches '{pattern}'.{suggestion(pattern, known)}")
            chosen |= {name: functions[name] for name in names}
        return chosen

    def module(self, name: str) -> dict[str, Function]:
        if name in self._modules:
            return self._modules[name]
        self._check_enabled(name)
        functions = self._built_in(name)
        sources = self._sources_for(name)
        if not (sources or functions or self._refusal(name)):  # a `__virtual__` may yet compute the name
            sources = [source for source in self._files if source.virtual_names is not None]
        if sources:
            functions = functions | self._users_functions(name, sources, is_built_in=bool(functions))
        functions = {key: function for key, function in functions.items() if not self._refusal(key)}
        if self._loading.isdisjoint(sources):
            self._modules[name] = functions
        return functions

    def of_file(self, own_name: str) -> dict[str, Function]:
        """The functions of one file or entry point, whatever other modules share its name."""
        sources = [source for source in (*self._files, *self._installed) if source.own_name == own_name]
        return self._users_functions(own_name, sources[:1], is_built_in=False)

    def share(self, **dunders: Any) -> None:
        """Give users' modules more globals, such as `__states__`."""
        self._dunders |= dunders
        if "_code" in vars(self):
            self._code.share(dunders)

    @functools.cached_property
    def user_files(self) -> dict[str, Path]:
        """Users' files, by each name that they may take."""
        return {name: Path(source.location) for source in reversed(self._files) for name in source.names}

    def _built_in(self, name: str) -> dict[str, Function]:
        return built_in(self._package, name) if name in _built_in_modules(self._package) else {}

    def _users_functions(self, name: str, sources: list[Source], *, is_built_in: bool) -> dict[str, Function]:
        """Of several modules with one name, the first that has a function wins."""
        from .user_modules import DeclinedError

        functions: dict[str, Function] = {}
        faults: list[TronaError] = []
        for source in sources:
            if source in self._loading:  # it asks for its own name, and gets what it is about to replace
                continue
            outcome = self._outcome(source)
            if not isinstance(outcome, TronaError):
                if name == outcome.name or (name == source.own_name and not is_built_in):
                    functions = self._allowed(name, source, outcome) | functions
            elif name in source.names:
                if is_built_in and not isinstance(outcome, DeclinedError | UsageError):
                    if name == source.own_name:  # it is surely meant to stand in the built-in's place
                        raise outcome
                    import logging  # a tenth of a short trona-run

                    logging.getLogger(__name__).warning("The built-in %s is used. %s", name, outcome)
                faults.append(outcome)
        if faults and not (functions or is_built_in):
            raise faults[0]
        return functions

    def _outcome(self, source: Source) -> "UserModule | TronaError":
        from .user_modules import load_user_module

        if source not in self._loaded:
            self._loading.add(source)
            try:
                if reason := next(filter(None, map(self._ban, source.names)), None):
                    raise UsageError(f"'{source.own_name}' is disabled: {reason}.")
                self._loaded[source] = load_user_module(source.own_name, source.location, self._code, self._context)
            except TronaError as fault:
                self._loaded[source] = fault
            finally:
                self._loading.remove(source)
        return self._loaded[source]

    def _allowed(self, name: str, source: Source, loaded: "UserModule") -> dict[str, Function]:
        """The functions by `name`, which may be their file's. Each keeps the name that the module chose."""
        return {
            f"{name}.{key}": Function(f"{loaded.name}.{key}", implementation)
            for key, implementation in loaded.functions.items()
            if not any(self._ban(f"{module}.{key}") for module in (source.own_name, loaded.name))
        }

    def _check_enabled(self, name: str) -> None:
        if (reason := self._refusal(name)) and self.has_module(name.partition(".")[0]):
            raise UsageError(f"'{name}' is disabled: {reason}.")

    def _sources_for(self, name: str) -> list[Source]:
        """Packages are looked at last, so they replace nothing, and cost nothing while other names are asked for."""
        if name in self.user_files:
            return [source for source in self._files if name in source.names]
        return [] if name in _built_in_modules(self._package) else [s for s in self._installed if s.own_name == name]

    @functools.cached_property
    def _files(self) -> list[Source]:
        """The first folder that has a file's name wins."""
        paths: dict[str, Path] = {}
        for folder in self._user_dirs:
            paths |= {name: path for name, path in sorted(modules_in(folder).items()) if name not in paths}
        return [source_at(name, path) for name, path in paths.items()]

    @functools.cached_property
    def _installed(self) -> list[Source]:
        return list(installed(self._kind)) if self._kind else []

    @functools.cached_property
    def _code(self) -> "UserCode":
        from .user_code import UserCode

        return UserCode(self._context, self._dunders)


@functools.cache
def built_in(package: str, name: str) -> dict[str, Function]:
    module = importlib.import_module(f"{package}.{name}")
    module = getattr(module, "__functions_from__", module)  # where both daemons offer the same ones
    members = public_members(module, (module.__name__,))
    return {f"{name}.{key}": Function(f"{name}.{key}", implementation) for key, implementation in members.items()}


@functools.cache
def _built_in_modules(package: str | None) -> dict[str, Path]:
    return modules_in(Path(importlib.import_module(package).__path__[0])) if package else {}
