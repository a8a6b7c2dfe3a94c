"""A state on its way from an SLS file to the runner."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..data.spelling import plain, replace_spelled
from ..errors import TronaError
from ..secrets import MASK
from ..yamlfile import KeyPath, Place
from .controls import is_blank, listed

# In Salt's order of precedence, which the order of a run depends on.
REQUISITES = (
    *("onfail", "onfail_any", "onfail_all", "require", "require_any", "onchanges", "onchanges_any"),
    *("watch", "watch_any", "prereq", "listen"),
)
ORDERING_REQUISITES = frozenset(REQUISITES) - {"listen"}
REVERSED_REQUISITES = {f"{kind}_in": kind for kind in ("require", "watch", "onchanges", "onfail", "prereq")}
LINKING_KEYS = frozenset({*REQUISITES, *REVERSED_REQUISITES, "listen_in", "use", "use_in"})
FIRST_AUTOMATIC_ORDER = 10_000
_NAMING_KEYS = LINKING_KEYS | {"name"}
# Salt's own modules that have a mod_watch. Without one, `watch` is no more than `require`.
_REACTING_MODULES = frozenset({"at", "cmd", "etcd", "event", "module", "mount", "pkg", "service", "test"})
_UNWATCHED = {"watch": "require", "watch_any": "require_any"}


class Origin(NamedTuple):
    """Where something was written. The line is looked up only for a message."""

    file: str
    places: Mapping[KeyPath, Place] = {}
    path: KeyPath = ()

    def at(self, *steps: Any) -> "Origin":
        return Origin(self.file, self.places, (*self.path, *steps))

    def __str__(self) -> str:
        paths = (self.path[:length] for length in range(len(self.path), 0, -1))
        return str(next((self.places[path] for path in paths if path in self.places), self.file))


@dataclasses.dataclass(slots=True, eq=False)
class State:
    id: str
    module: str
    fun: str
    args: dict[str, Any]
    origin: Origin
    origins: dict[str, Origin]  # of the arguments
    sls: str
    saltenv: str
    name_slot: str = dataclasses.field(default="", kw_only=True)  # keeps the tag the same whatever the slot gives
    order: float = 0  # its own, or its place among the definitions
    links: dict[str, list["State"]] = dataclasses.field(default_factory=dict)  # by kind of requisite
    shadowed: dict[str, list[Any]] = dataclasses.field(default_factory=dict)  # earlier lists of a repeated requisite
    declaration: "State | None" = None  # the state whose `names` gave this one
    name_order: int = 0  # its place among those names, from 1
    urgency: float = 0  # where what it needs moves up to: its order as written, so a negative one means the very start
    warnings: tuple[str, ...] = ()
    borrowed: frozenset[str] = frozenset()  # the arguments that `use` gave it, which may be for another function
    has_mod_watch: bool = False  # of a user's own module

    @property
    def name(self) -> str:
        return str(self.args.get("name", self.id))

    @property
    def function(self) -> str:
        return f"{self.module}.{self.fun}"

    @property
    def tag(self) -> str:
        return f"{self.module}_|-{self.id}_|-{self.name_slot or self.name}_|-{self.fun}"

    @property
    def is_hidden(self) -> bool:
        return bool(self.args.get("no_log"))

    @property
    def has_no_names(self) -> bool:
        """Whether it has `names`, and all of them are blank."""
        return "names" in self.args and all(map(is_blank, listed(self.args["names"])))

    def writes(self, key: str) -> bool:
        """Whether it has this argument itself, and not from the declaration whose `names` gave it."""
        return key in self.args and not (self.declaration and self.declaration.args.get(key) is self.args[key])

    def references(self, kind: str) -> list[Any]:
        """The entries of a requisite, from each time that it is written."""
        return [*self.shadowed.get(kind, ()), *listed(self.args.get(kind))]

    def quote(self, value: Any) -> str:
        """One of its values, for a fault."""
        return MASK if self.is_hidden else f"{value!r:.60}"

    def reason(self, fault: TronaError) -> str:
        """The text of a fault that may quote its values."""
        return "its arguments have a fault. Take out no_log to see it." if self.is_hidden else str(fault)

    def fault(self, problem: str, key: str = "") -> str:
        subject = f"{self.id} ({self.function})" if self.id else self.function
        return f"{self.origins.get(key, self.origin)}: {subject}: {problem}"

    def warn(self, problem: str, key: str = "") -> None:
        if (warning := self.fault(problem, key)) not in self.warnings:
            self.warnings += (warning,)

    def in_effect(self, kind: str) -> str:
        """The requisite that one of this kind amounts to, as Salt sees it."""
        return kind if self.has_mod_watch or self.module in _REACTING_MODULES else _UNWATCHED.get(kind, kind)

    def shown_args(self) -> dict[str, Any]:
        """Its arguments as plain data. What names a state is text, so that `1.10` does not become `1.1`."""
        shown = {key: replace_spelled(it, str) if key in _NAMING_KEYS else plain(it) for key, it in self.args.items()}
        if isinstance(names := self.args.get("names"), list):
            shown["names"] = [
                {str(name): plain(it[name]) for name in it} if isinstance(it, dict) else replace_spelled(it, str)
                for it in names
            ]
        return shown

    def low(self) -> dict[str, Any]:
        """Salt's low data."""
        own = {"state": self.module, "name": self.name, "__sls__": self.sls, "__env__": self.saltenv, "__id__": self.id}
        return own | self.shown_args() | {"state": self.module, "order": self.order, "fun": self.fun}


class CatalogError(TronaError):
    """Every fault of a tree. Nothing on the host has changed."""

    def __init__(self, faults: list[str]) -> None:
        self.faults = list(dict.fromkeys(faults))
        super().__init__("\n".join(self.faults))
