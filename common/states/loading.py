"""Rendering SLS files with all that they include, and the top files that name them."""

import time
from collections.abc import Callable
from typing import Any

from ..errors import TronaError, suggestion
from ..functions.context import Context
from ..functions.conversion import Word, untyped
from ..rendering.renderer import renderer_for
from ..trees.top import absolute_sls, as_name, sls_matching
from ..yamlfile import KeyPath, Place
from .controls import is_blank, listed
from .declarations import declared_in
from .model import Origin, State
from .top_files import top_assignments

SlsKey = tuple[str, str]  # environment and name
_SOURCE_SUFFIXES = (".sls", ".jinja", ".yaml", ".yml", ".json")
_MOST_PREFETCHED = 500
_DEEPEST_INCLUDE = 100


class Loaded:
    """States stand in the order of their definition, and a file's includes before its own."""

    def __init__(self, context: Context) -> None:
        self.states: list[State] = []
        self.extensions: list[State] = []
        self.exclusions: list[tuple[str, str]] = []  # "sls" or "id", and which
        self.includes: dict[SlsKey, list[SlsKey]] = {}  # has every SLS that was loaded
        self.first_includes: dict[SlsKey, list[SlsKey]] = {}  # those of its includes that were not loaded before
        self.faults: list[str] = []
        self.warnings: list[str] = []
        self.seconds_by_file: dict[str, float] = {}
        self.before_loading: Callable[[str, str], None] = lambda sls, asked_by: None  # it may raise, to end the run
        self.before_top: Callable[[], None] = lambda: None  # and so may this
        self._context = context
        self._unread_texts: list[str] = []
        self._unread_ids: set[str] = set()
        self._incomplete: set[SlsKey] = set()  # did not load, or include one that did not
        self._unfetched: dict[str, dict[str, list[str]]] = {}  # by environment and top folder
        self._depth = 0

    def may_have_missed(self, name: str, asker: State) -> bool:
        """Whether a state that seems missing may stand in what did not load, whose fault is known already."""
        return (
            (asker.saltenv, asker.sls) in self._incomplete
            or name in self._unread_ids
            or any(name in text for text in self._unread_texts)
        )

    def add_matching(
        self, saltenv: str, pattern: str, asked_by: str = "", *, optional: bool = False, includer: SlsKey | None = None
    ) -> list[SlsKey]:
        where = f"{asked_by}: " if asked_by else ""
        if is_blank(pattern) and not optional:
            self.faults.append(f"{where}the name of an SLS is blank.")
            return []
        try:
            tree = self._context.files.get(saltenv)
            names = sls_matching(tree, pattern)
        except TronaError as fault:
            self.faults.append(f"{where}{fault}")
            return []
        if not names and not optional:
            self.faults.append(
                f"{where}No SLS matches '{pattern}' in '{saltenv}'.{suggestion(pattern, tree.sls_names())}"
            )
        for sls in names:
            if (saltenv, sls) not in self.includes:
                self.before_loading(sls, asked_by)
                self.includes[saltenv, sls] = []
                if includer:
                    self.first_includes.setdefault(includer, []).append((saltenv, sls))
                self._load(saltenv, sls)
        return [(saltenv, sls) for sls in names]

    def add_top(self, only_saltenv: str | None, top_file: str | None = None) -> None:
        self.before_top()
        try:
            top_file = self._context.files.top_rules().state_top if top_file is None else top_file
            assigned = top_assignments(self._context, only_saltenv, top_file, self.warnings.append)
        except TronaError as fault:
            self.faults.append(str(fault))
            return
        if not assigned:
            self.faults.append(f"No {top_file} gives this minion any SLS. Add a target for it, or name the SLS.")
        for saltenv, name, ignore_missing in assigned:
            self.add_matching(saltenv, name, top_file, optional=ignore_missing)

    def add_data(self, data: Any, origin: Origin, sls: str, saltenv: str) -> None:
        if not isinstance(data, dict):
            self.faults.append(f"{origin}: an SLS must hold ids, each with its function.")
            return
        own = dict(data)
        self._include(own.pop("include", None), origin.at("include"), sls, saltenv)
        self.add_exclusions(own.pop("exclude", None), origin.at("exclude"))
        if not isinstance(extend := own.pop("extend", None) or {}, dict):
            self.faults.append(f"{origin.at('extend')}: extend must hold ids, and not a list.")
        else:
            self.extensions += declared_in(extend, origin.at("extend"), sls, saltenv, self.faults)
        known_faults = len(self.faults)
        self.states += declared_in(own, origin, sls, saltenv, self.faults)
        if len(self.faults) > known_faults:
            self._unread_ids.update(map(str, own))

    def _load(self, saltenv: str, sls: str) -> None:
        tree, start = self._context.files.get(saltenv), time.perf_counter()
        name, source, places = sls, b"", dict[KeyPath, Place]()
        try:
            name = tree.sls_file(sls) or ""
            self._prefetch(saltenv, name.partition("/")[0])
            source = tree.read(name) or b""
            data = renderer_for(self._context, tree).data(name, source, sls=sls, places=places)
        except TronaError as fault:
            self._incomplete.add((saltenv, sls))
            self._unread_texts.append(source.decode(errors="replace"))
            self.faults.append(str(fault))
            return
        finally:
            self.seconds_by_file[name] = time.perf_counter() - start
        self._depth += 1
        self.add_data(data or {}, Origin(name, places), sls, saltenv)
        self._depth -= 1

    def _prefetch(self, saltenv: str, folder: str) -> None:
        """A formula's files import each other, so ask for them in one exchange."""
        tree = self._context.files.get(saltenv)
        if saltenv not in self._unfetched:
            by_folder = self._unfetched[saltenv] = {}
            for name in tree.names:
                if "/" in name and name.endswith(_SOURCE_SUFFIXES):
                    by_folder.setdefault(name.partition("/")[0], []).append(name)
        if names := self._unfetched[saltenv].pop(folder, None):
            tree.prefetch(names[:_MOST_PREFETCHED])

    def _include(self, included: Any, origin: Origin, sls: str, saltenv: str) -> None:
        if not isinstance(included or [], list):
            self.faults.append(f"{origin}: include must be a list.")
            return
        if included and self._depth > _DEEPEST_INCLUDE:
            self.faults.append(
                f"{origin}: includes are nested over {_DEEPEST_INCLUDE} deep. Name some in the top file."
            )
            return
        for member in included or []:
            for environment, name in member.items() if isinstance(member, dict) else [(saltenv, member)]:
                try:
                    pattern = absolute_sls(as_name(name), origin.file)
                except TronaError as fault:
                    self.faults.append(str(fault).replace(origin.file, str(origin), 1))
                else:
                    found = self.add_matching(str(environment), pattern, str(origin), includer=(saltenv, sls))
                    self.includes.setdefault((saltenv, sls), []).extend(found)
                    if not found or not self._incomplete.isdisjoint(found):
                        self._incomplete.add((saltenv, sls))

    def add_exclusions(self, excluded: Any, origin: Origin) -> None:
        """As text, which is how a job gives them, they are names with commas between, or a YAML list."""
        if isinstance(excluded, str) and excluded.lstrip().startswith(("[", "{")):
            excluded = untyped(Word(excluded.strip()))
            if isinstance(excluded, str):
                self.faults.append(f"{origin}: '{excluded}' is not a YAML list, such as [{{id: nginx}}].")
        for member in excluded.split(",") if isinstance(excluded, str) else listed(excluded):
            for kind, which in member.items() if isinstance(member, dict) else [("sls", member)]:
                if kind not in ("sls", "id"):
                    self.faults.append(f"{origin}: exclude takes `sls:` and `id:`, not `{kind}:`.")
                elif isinstance(which, list | dict):
                    self.faults.append(f"{origin}: each entry of exclude names one SLS or id, as in `- sls: nginx`.")
                elif not is_blank(which):
                    self.exclusions.append((kind, str(which).strip() if kind == "sls" else str(which)))
