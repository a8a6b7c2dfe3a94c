"""From the requisites as written to the states that they mean."""

import fnmatch
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from glob import has_magic
from typing import NamedTuple

from ..errors import suggestion
from .controls import is_blank, listed
from .loading import Loaded, SlsKey
from .model import LINKING_KEYS, ORDERING_REQUISITES, REQUISITES, REVERSED_REQUISITES, State
from .shaping import Declarations, includers_first, outside_excluded_files

_INHERITED_REQUISITES = {"listen", "listen_in", "require_any", "watch_any", "onchanges_any", "onfail_any", "onfail_all"}
_NOT_INHERITED = LINKING_KEYS - _INHERITED_REQUISITES | {"name", "names", "order"}
_USES = {"use", "use_in"}
_NAMING_DECLARATIONS = {*REVERSED_REQUISITES, *_USES}
_MOST_SUGGESTIONS = 20  # each is a search of every name


class Listener(NamedTuple):
    state: State
    heard: list[State]


class Linker:
    """A requisite names states of the run. `use` and the `_in` forms name declarations, with all of their `names`."""

    def __init__(self, states: list[State], loaded: Loaded) -> None:
        self.faults: list[str] = []
        self._states = states
        self._loaded = loaded
        self._declared = includers_first(loaded.states, loaded)
        self._copies = [state for state in states if state.declaration]  # one for each of a declaration's names
        self._in_run: dict[State, list[State]] = {}  # what each declaration has become, and each state itself
        self._by_sls: dict[SlsKey, list[State]] = {}
        self._by_name: dict[str, dict[str, list[State]]] = {}  # by module or "id", and then by id or name
        self._matching = functools.cache(lambda module, glob: fnmatch.filter(self._by_name.get(module, ()), glob))
        self._places: dict[State, int] = {}
        self._sls_keys: dict[str, list[SlsKey]] = {}
        self._suggestions_left = _MOST_SUGGESTIONS
        for state in states:
            self._in_run[state] = [state]
            if state.declaration:
                self._in_run.setdefault(state.declaration, []).append(state)
            self._by_sls.setdefault((state.saltenv, state.sls), []).append(state)
            for kind in (state.module, "id"):
                for name in {state.id, state.name}:
                    self._by_name.setdefault(kind, {}).setdefault(name, []).append(state)
        for key in loaded.includes | self._by_sls:
            self._sls_keys.setdefault(key[1], []).append(key)

    @functools.cached_property
    def _declarations(self) -> Declarations:
        return Declarations(self._declared, self._loaded)

    def link(self) -> None:
        """Fill in each state's `links`. A blank requisite gets an empty list, so a blank `onchanges` is never met."""
        self._lend_arguments()
        for state in _having(ORDERING_REQUISITES, self._states):
            for kind in [kind for kind in state.args if kind in ORDERING_REQUISITES]:
                state.links.setdefault(kind, []).extend(self._targets(state, kind))
        self._link_reversed()

    def listeners(self, ordered: list[State]) -> list[Listener]:
        """In the order that they react, which is that of the states that have the `listen` or the `listen_in`."""
        self._places = dict(zip(ordered, itertools.count()))
        found = []
        for state in _having(("listen", "listen_in"), ordered):
            if "listen" in state.args:
                found.append(Listener(state, self._targets(state, "listen")))
            if "listen_in" in state.args:
                for module, name in self._references(state, "listen_in"):
                    others = sorted(self._resolve(state, "listen_in", module, name), key=self._places.__getitem__)
                    found += (Listener(other, self._namesakes(state)) for other in others)
        return found

    def _lend_arguments(self) -> None:
        """A state's own arguments win, and then those of the last lender. What was lent is not lent on."""
        loans: list[tuple[State, State]] = []
        for state in _having(_USES, [*self._declared, *self._copies]):
            if state.writes("use") and state in self._in_run:
                loans += ((state, lender) for lender in self._targets(state, "use"))
            if state.writes("use_in"):
                loans += ((user, state) for user in self._targets(state, "use_in"))
        own = {state: dict(state.args) for user, lender in loans for state in (lender, *self._in_run.get(user, ()))}
        for user, lender in loans:
            for state in self._in_run.get(user, ()):
                for key in [key for key in own[lender] if key not in _NOT_INHERITED and key not in own[state]]:
                    value, is_added = own[lender][key], key in state.args and key in _INHERITED_REQUISITES
                    state.args[key] = [*listed(state.args[key]), *listed(value)] if is_added else value
                    state.origins = state.origins | {key: lender.origins.get(key, lender.origin)}
                    state.borrowed |= {key}

    def _link_reversed(self) -> None:
        """An id that is excluded or has no names still guards the targets of its `onchanges_in` and the like."""
        shown: dict[tuple[State, str], dict[tuple[str, str], None]] = {}
        declared = outside_excluded_files(self._declared, self._loaded)
        for source in _having(REVERSED_REQUISITES, [*declared, *self._copies]):
            for key in [key for key in source.args if key in REVERSED_REQUISITES and source.writes(key)]:
                kind, sources = REVERSED_REQUISITES[key], [source] if source.declaration else self._namesakes(source)
                for target in [each for named in self._targets(source, key) for each in self._in_run.get(named, ())]:
                    others = [other for other in sources if other is not target] or sources
                    target.links.setdefault(kind, []).extend(others)
                    if others:
                        shown.setdefault((target, kind), {})[source.module, source.id] = None
        for (target, kind), added in shown.items():
            target.args[kind] = [*listed(target.args.get(kind)), *({module: name} for module, name in added)]

    def _namesakes(self, source: State) -> list[State]:
        """An `_in` gives its target `MODULE: ID`, which also means the states that have that id as their name."""
        return self._by_name.get(source.module, {}).get(source.id, [])

    def _targets(self, state: State, kind: str) -> list[State]:
        found = []
        for module, name in self._references(state, kind):
            found += self._resolve(state, kind, module, name)
        return found

    def _references(self, state: State, kind: str) -> Iterator[tuple[str, str]]:
        for reference in state.references(kind):
            for key, value in reference.items() if isinstance(reference, dict) else [("id", reference)]:
                if isinstance(value, dict | list):
                    problem = f"each entry of {kind} names one state, as in `- pkg: nginx`."
                    self.faults.append(state.fault(problem, kind))
                elif is_blank(value):
                    self._warn(state, kind, f"an entry of {kind} is blank, and names nothing.")
                else:
                    yield str(key).partition(".")[0], str(value)

    def _resolve(self, state: State, kind: str, module: str, name: str) -> list[State]:
        if module == "sls":
            found = self._in_sls(name, state, deep=kind not in _NAMING_DECLARATIONS and kind != "listen_in")
        elif kind in _NAMING_DECLARATIONS:
            found = self._declarations.named(module, name) or self._named(module, name, state)
            found = (self._declarations.with_value(module, name) or None) if found is None else found
        elif kind == "listen" and module == "id" and name in self._by_name.get("id", ()):
            # As in Salt, it hears only the function that runs first.
            found = self._namesakes(min(self._named(module, name, state) or [state], key=self._places.__getitem__))
        else:
            found = self._named(module, name, state)
        if found is None:
            self._report_missing(state, kind, module, name)
        return found or []

    def _report_missing(self, state: State, kind: str, module: str, name: str) -> None:
        declared = self._declarations.named(module, name)
        if declared and (kind == "listen_in" or any(other.has_no_names for other in declared)):
            return
        if state not in self._in_run or self._loaded.may_have_missed(name, state):
            return
        problem, hint = f"{kind} names '{module}: {name}', which is not in this run.", self._hint(module, name)
        if not hint and _is_optional(state, kind, module, name):
            self._warn(state, kind, problem)
        else:
            self.faults.append(state.fault(problem + hint, kind))

    def _hint(self, module: str, name: str) -> str:
        if other := module != "sls" and self._by_name.get("id", {}).get(name):
            return f" Did you mean '{other[0].module}: {name}'?"
        self._suggestions_left -= 1
        known = self._sls_keys if module == "sls" else self._by_name.get(module, ())
        return suggestion(name, known) if self._suggestions_left >= 0 else ""

    def _warn(self, state: State, kind: str, problem: str) -> None:
        for each in self._in_run.get(state, ()):
            each.warn(problem, kind)

    def _named(self, module: str, name: str, asker: State) -> list[State] | None:
        known = self._by_name.get(module, {})
        if has_magic(name) and (names := self._matching(module, name)):
            # A command or a path may have brackets of its own, and so not match itself.
            return _without(asker, dict.fromkeys(state for each in (name, *names) for state in known.get(each, ())))
        if name not in known:
            return None
        # A name may be shared, as by a package and its service. Only alone does it mean the state itself.
        return [state for state in known[name] if state is not asker] or known[name]

    def _in_sls(self, pattern: str, asker: State, *, deep: bool) -> list[State] | None:
        """If `deep`, an SLS also stands for the files that it was the first to include, as in Salt.

        If that gives no state, which Salt refuses, it stands for all that it includes.
        """
        names = fnmatch.filter(self._sls_keys, pattern) if has_magic(pattern) else [pattern]
        if not (named := [key for name in names for key in self._sls_keys.get(name, ())]):
            return None
        found = self._states_in(named, self._loaded.first_includes if deep else {}, asker)
        if deep and not found and not has_magic(pattern):
            return self._states_in(named, self._loaded.includes, asker)
        return found

    def _states_in(self, files: list[SlsKey], includes: Mapping[SlsKey, list[SlsKey]], asker: State) -> list[State]:
        """Includes never lead back to the asker's own file."""
        queue, reached = list(files), {*files, (asker.saltenv, asker.sls)}
        for key in queue:
            queue += (new := dict.fromkeys(other for other in includes.get(key, ()) if other not in reached))
            reached.update(new)
        return _without(asker, (state for key in queue for state in self._by_sls.get(key, ())))


def _having(keys: Iterable[str], states: list[State]) -> list[State]:
    lacks_all = frozenset(keys).isdisjoint
    return [state for state in states if not lacks_all(state.args)]


def _without(asker: State, states: Iterable[State]) -> list[State]:
    """Leave out the asker, and the other names of its declaration."""
    own = asker.declaration or asker
    return [state for state in states if (state.declaration or state) is not own]


def _is_optional(state: State, kind: str, module: str, name: str) -> bool:
    """Whether Salt passes over this target when it is missing. Trees use that for what only some hosts have."""
    if kind in REQUISITES and any(each in ({module: name}, name) for each in state.shadowed.get(kind, ())):
        return True
    if module == "sls":
        return kind in _NAMING_DECLARATIONS or has_magic(name)
    return kind in _USES or (module == "id" and kind not in ORDERING_REQUISITES)
