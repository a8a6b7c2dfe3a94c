"""The `pyobjects` renderer: states as Python calls, and requisites as `with` blocks."""

import ast
import builtins
import functools
import posixpath
import re
import traceback
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from ..errors import TronaError
from ..functions.context import Context
from ..functions.user_code import UserCode
from ..standins.calls import call
from ..states.model import LINKING_KEYS
from ..trees.tree import Tree
from ..yamlfile import KeyPath, Place
from .python import faults_placed, namespace_of
from .source import Text, decode

_STATE_MODULE = re.compile(r"(?:[A-Z][a-z0-9]+)+")
_IMPORT = re.compile(r"(?m)^([ \t]*)(?:from +salt://(\S+) +import +([^#\n]+)|import +salt://([^\s#]+)).*")
_GETTERS = ("pillar", "grains", "mine", "config")


def render(
    context: Context, tree: Tree, source: Text, names: Mapping[str, Any], places: dict[KeyPath, Place] | None
) -> dict[Any, Any]:
    run = _Run(context, tree, names, {} if places is None else places)
    with faults_placed(run.sources):
        run.execute(source)
    return run.data


class _Extension(NamedTuple):
    id: Any


class _Requisite:
    """A declared state, or a mention of one. Each state that is declared inside its `with` block gets it."""

    def __init__(self, blocks: list["_Requisite"], module: str, state_id: Any, requisite: str = "require") -> None:
        self._blocks = blocks
        self.kind = requisite
        self.target = {module: state_id}

    @property
    def requisite(self) -> "_Requisite":
        return self

    def __enter__(self) -> "_Requisite":
        self._blocks.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.pop()


class _StateName:
    """`File` or `File.managed`. Any undefined name of that form is one, and the catalog says if it does not exist."""

    def __init__(self, run: "_Run", name: str) -> None:
        self.__run = run
        self.__name = name

    def __getattr__(self, function: str) -> "_StateName":
        if function.startswith("_") or "." in self.__name:
            raise AttributeError(f"{self.__name} has no attribute '{function}'")
        return _StateName(self.__run, f"{self.__name}.{function}")

    def __call__(self, id_: Any, /, *kind: str, **arguments: Any) -> _Requisite:
        camel_case, _, function = self.__name.partition(".")
        module = re.sub(r"\B(?=[A-Z])", "_", camel_case).lower()
        if not function:
            return _Requisite(self.__run.blocks, module, id_, *kind, **arguments)
        if kind:
            raise TronaError(f"{self.__name} takes an id, and its other arguments by name.")
        return self.__run.declare(id_, module, function, arguments)

    def __str__(self) -> NoReturn:
        raise TronaError(f"{self.__name} is not a value. Define or import it, or call it to declare a state.")

    __bool__ = __str__


class _Run:
    def __init__(self, context: Context, tree: Tree, names: Mapping[str, Any], places: dict[KeyPath, Place]) -> None:
        self.data: dict[Any, Any] = {}
        self.sources: dict[str, Text] = {}
        self.blocks: list[_Requisite] = []
        self._tree = tree
        self._places = places
        self._code = UserCode(context)
        self._imported: dict[str, dict[str, Any]] = {}
        self._importing = 0  # an imported file lends its names, and declares nothing
        self._names = names
        self._own_names = {name: functools.partial(call, context, f"{name}.get") for name in _GETTERS}
        self._map = _map_class(context)

    def execute(self, source: Text) -> dict[str, Any]:
        self.sources[source.name] = source
        syntax = ast.parse(as_python(source.text), source.name)
        used = {node.id for node in ast.walk(syntax) if isinstance(node, ast.Name)} - vars(builtins).keys()
        namespace: dict[str, Any] = {name: _StateName(self, name) for name in used if _STATE_MODULE.fullmatch(name)}
        # `pillar` is a function here, so only a mention of `__pillar__` need fetch it.
        names = {name: value for name, value in self._names.items() if name != "pillar" or "__pillar__" in used}
        namespace |= namespace_of(source, names, self._code) | self._own_names
        namespace |= {"include": self._include, "extend": _Extension, "Map": self._map}
        namespace["__salt_import__"] = functools.partial(self._import, namespace)
        exec(compile(syntax, source.name, "exec", dont_inherit=True), namespace)
        return namespace

    def declare(self, state_id: Any, module: str, function: str, arguments: dict[str, Any]) -> _Requisite:
        path: KeyPath = ("extend", state_id.id) if isinstance(state_id, _Extension) else (_plain(state_id),)
        if not self._importing:
            body = functools.reduce(lambda parent, key: parent.setdefault(key, {}), path, self.data)
            if other := next((key for key in body if key.startswith(f"{module}.")), None):
                raise TronaError(
                    f"the id '{path[-1]}' already has {other}, at {self._places[*path, other]}. Give this its own id."
                )
            body[f"{module}.{function}"] = self._listed(arguments)
            self._places[*path, f"{module}.{function}"] = self._caller()
        return _Requisite(self.blocks, module, path[-1])

    def _listed(self, arguments: dict[str, Any]) -> list[dict[str, Any]]:
        plain = {key: _plain(value) for key, value in arguments.items()}
        for key in plain.keys() & LINKING_KEYS:
            plain[key] = plain[key] if isinstance(plain[key], list) else [plain[key]]
        for block in self.blocks:
            plain.setdefault(block.kind, []).append(dict(block.target))
        return [{key: plain[key]} for key in sorted(plain)]

    def _include(self, *names: str) -> None:
        if not self._importing:
            self.data.setdefault("include", []).extend(names)
            self._places.setdefault(("include",), self._caller())

    def _caller(self) -> Place:
        lines = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
        return next(self.sources[file].place(line) for file, line in lines if file in self.sources)

    def _import(self, into: dict[str, Any], name: str, members: str | None) -> None:
        if name not in self._imported:
            if name in self.sources:
                raise TronaError(f"salt://{name} imports itself. Move what the files share into another.")
            source = Text(name, decode(name, self._tree.read(self._tree.require(name)) or b""))
            self._importing += 1
            try:
                self._imported[name] = self.execute(source)
            finally:
                self._importing -= 1
        namespace = self._imported[name]
        if members is None:
            into[posixpath.splitext(posixpath.basename(name))[0]] = SimpleNamespace(**namespace)
        for words in filter(None, map(str.split, (members or "").strip("() ").split(","))):
            if words[0] not in namespace:
                raise TronaError(f"salt://{name} has no '{words[0]}'.")
            into[words[-1]] = namespace[words[0]]


def as_python(text: str) -> str:
    return _IMPORT.sub(_as_call, text)


def _as_call(statement: re.Match[str]) -> str:
    """On the same line, so that faults keep their places."""
    indent, source, members, whole = statement.groups()
    return f"{indent}__salt_import__({source or whole!r}, {members!r})"


def _plain(value: Any) -> Any:
    if isinstance(value, _Requisite):
        return dict(value.target)
    if isinstance(value, Mapping):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    return str(value) if isinstance(value, _StateName) else value  # which raises


def _map_class(context: Context) -> type:
    class Map:
        """A subclass takes the attributes of those of its inner classes that match a grain, and then the pillar's."""

        def __init_subclass__(cls) -> None:
            priority = list(getattr(cls, "priority", ()))
            choices = [
                (getattr(inner, "__grain__", "os_family"), getattr(inner, "__match__", name), inner)
                for name, inner in vars(cls).items()
                if isinstance(inner, type) and not name.startswith("_")
            ]
            choices.sort(key=lambda choice: priority.index(choice[0]) if choice[0] in priority else len(priority))
            chosen: dict[str, Any] = {}
            for grain, wanted, inner in choices:
                if context.call("grains.get", grain) == wanted:
                    chosen |= {name: value for name, value in vars(inner).items() if not name.startswith("_")}
            if key := getattr(cls, "merge", None):
                chosen |= context.call("pillar.get", key) or {}
            for name, value in chosen.items():
                setattr(cls, name, value)

    return Map
