"""Running users' Python files, with the globals and the imports that code written for Salt expects.

The files get an `__import__` of their own. So `salt` and their helpers exist for them alone, inside their functions
too, and whatever else is installed under those names is left as it is.
"""

import builtins
import functools
import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from ..rendering.variables import Functions
from ..standins.calls import call
from ..standins.table import StandIn, import_from
from .context import Context
from .exiting import users_modules


class FunctionsByName(Mapping[str, Callable[..., Any]]):
    """`__salt__`: the registry as a map of plain callables."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, name: str) -> Callable[..., Any]:
        Functions(self._context)[name]  # raises a KeyError that says why it is missing
        return functools.partial(call, self._context, name)

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        return Functions(self._context)[module]

    def __contains__(self, name: object) -> bool:
        return self._context.functions.has(str(name))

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


class _HelpersByName:
    """`__utils__`: the functions of the modules in `_utils`, and then those of `salt.utils`."""

    def __init__(self, modules: Callable[[str], list[Any]]) -> None:
        self._modules = modules

    def get(self, name: str, default: Any = None) -> Any:
        module, _, function = name.partition(".")
        return next((getattr(held, function) for held in self._modules(module) if hasattr(held, function)), default)

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(f"__utils__ has no {name}")
        return self.get(name)


class UserCode:
    """Runs each file once. `dunders` are globals beside the usual ones."""

    def __init__(self, context: Context, dunders: Mapping[str, Any] | None = None) -> None:
        self._context = context
        self._salt = StandIn("salt", context)
        self._modules: dict[Path, ModuleType] = {}
        self._packages: dict[str, Path] = {}  # the folder of each that was loaded here, by its name
        self.dunders: dict[str, Any] = {
            "__builtins__": vars(builtins) | {"__import__": self._import},
            "__salt__": FunctionsByName(context),
            "__utils__": _HelpersByName(self._helpers),
            "__context__": context.cache,
            **(dunders or {}),
        }

    def share(self, dunders: Mapping[str, Any]) -> None:
        """Set globals in every module, loaded or to come."""
        for namespace in (self.dunders, *map(vars, self._modules.values())):
            namespace.update(dunders)

    def load(self, path: Path, *, name: str = "", package: str = "") -> ModuleType:
        """`package` is the installed one that the file's relative imports start from."""
        if path in self._modules:
            return self._modules[path]
        context, location = self._context, path.parent if path.name == "__init__.py" else path
        name = name or f"trona_user_{location.parent.name}_{location.stem}".replace(".", "_")
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec
        module = self._modules[path] = sys.modules[name] = users_modules[name] = importlib.util.module_from_spec(spec)
        if package:
            module.__package__, module.__spec__ = package, None
        elif location != path:
            self._packages[name] = location
        own = {"__opts__": context.options, "__grains__": context.grains, "__pillar__": _LazyPillar(context)}
        vars(module).update(own | {"__env__": context.saltenv} | self.dunders)
        try:
            # Not through the bytecode cache, which misses an edit made within a second of the last.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del self._modules[path]
            raise
        return module

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
    ) -> ModuleType:
        members, asker, top = tuple(fromlist or ()), globals or {}, name.partition(".")[0]
        if top == "salt" and not level:
            return import_from(self._salt, name, members)
        if top == "yaml":
            from .. import yamlfile  # noqa: F401 - it teaches PyYAML the pillar's spelled numbers
        if level and (package := asker.get("__package__")) in self._packages:
            top, *steps = importlib.util.resolve_name("." * level + name, package).split(".")
            return self._descend(self.load(self._packages[top] / "__init__.py"), steps, members)
        try:
            return builtins.__import__(name, globals, locals, members, level)
        except ModuleNotFoundError as error:
            if level or error.name != top or not (path := self._beside(top, asker.get("__file__"))):
                raise
        root = self.load(path)
        module = self._descend(root, name.split(".")[1:], members)
        return module if members else root

    def _beside(self, name: str, asker: str | None) -> Path | None:
        """As in Salt, a file in `_utils` or next to the asker can be imported, unless a library has its name."""
        above = Path(asker).parents if asker else ()
        home = [folder for folder in above if folder not in self._packages.values()][:1]
        paths = (_source_in(folder, name) for folder in (*self._context.helper_dirs, *home))
        # A package may import its own parts by its name. A docker.py that imports docker means the library.
        return next((path for path in paths if path and (path.name != f"{name}.py" or str(path) != asker)), None)

    def _descend(self, module: ModuleType, steps: list[str], members: tuple[str, ...]) -> ModuleType:
        for step in steps:
            if not (child := self._submodule(module, step)):
                raise ModuleNotFoundError(f"No module named '{step}' beside {module.__file__}", name=step)
            module = child
        for member in getattr(module, "__all__", ()) if members == ("*",) else members:
            if not hasattr(module, member):
                self._submodule(module, member)
        return module

    def _submodule(self, package: ModuleType, name: str) -> ModuleType | None:
        folder = self._packages.get(package.__name__)
        if not (path := folder and _source_in(folder, name)):
            return None
        is_new = path not in self._modules
        module = self.load(path, name=f"{package.__name__}.{name}")
        if is_new:  # later, the package may have given the name to a function
            setattr(package, name, module)
        return module

    def _helpers(self, name: str) -> list[Any]:
        path = self._beside(name, None)
        return [*([self.load(path)] if path else []), getattr(self._salt.utils, name, None)]


def _source_in(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / f"{name}.py", folder / name / "__init__.py") if path.is_file()), None)
