"""From the requisites as written to the states that they mean."""

import fnmatch
import functools
from collections.abc import Iterator
from typing import Any

from ..errors import suggestion
from .controls import listed
from .loading import Loaded, SlsKey
from .model import LINKING_KEYS, REQUISITES, REVERSED_REQUISITES, State

_NOT_INHERITED = LINKING_KEYS | {"name", "order"}
_MOST_SUGGESTIONS = 20  # each is a search of every name


class Linker:
    def __init__(self, states: list[State], loaded: Loaded) -> None:
        self.faults: list[str] = []
        self._states = states
        self._loaded = loaded
        self._includes = loaded.includes
        self._by_sls: dict[SlsKey, list[State]] = {}
        self._by_name: dict[str, dict[str, list[State]]] = {}  # by module or "id", and then by id or name
        self._matching = functools.cache(lambda module, glob: fnmatch.filter(self._by_name.get(module, ()), glob))
        self._sls_keys: dict[str, list[SlsKey]] = {}
        for key in self._includes:
            self._sls_keys.setdefault(key[1], []).append(key)
        for state in states:
            self._by_sls.setdefault((state.saltenv, state.sls), []).append(state)
            for kind in (state.module, "id"):
                for name in {state.id, state.name}:
                    self._by_name.setdefault(kind, {}).setdefault(name, []).append(state)

    def link(self) -> None:
        linking = [state for state in self._states if not LINKING_KEYS.isdisjoint(state.args)]
        written = {
            state: {kind: list(self._targets(state, kind)) for kind in state.args if kind in LINKING_KEYS}
            for state in linking
        }
        own_args = {used: dict(used.args) for links in written.values() for used in links.get("use", ())}
        for state, links in written.items():
            for kind in REQUISITES:
                if state.args.get(kind):  # even if it names an SLS that has no states
                    state.links.setdefault(kind, []).extend(links[kind])
            for used in links.get("use", ()):
                _inherit(state, own_args[used], used)
            for user in links.get("use_in", ()):
                _inherit(user, own_args.get(state, state.args), state)
        added: dict[tuple[State, str], dict[tuple[str, str], None]] = {}
        for state, links in written.items():
            for reversed_kind, kind in REVERSED_REQUISITES.items():
                for target in links.get(reversed_kind, ()):
                    target.links.setdefault(kind, []).append(state)
                    if kind != "listen":  # Salt's low data does not show it on the target
                        added.setdefault((target, kind), {})[state.module, state.id] = None
        for (target, kind), sources in added.items():
            target.args[kind] = [*listed(target.args.get(kind)), *({module: name} for module, name in sources)]

    def _targets(self, state: State, kind: str) -> Iterator[State]:
        for reference in (*state.shadowed.get(kind, ()), *listed(state.args[kind])):
            for key, value in reference.items() if isinstance(reference, dict) else [("id", reference)]:
                if isinstance(value, dict | list):
                    self.faults.append(
                        state.fault(f"each entry of {kind} names one state, as in `- pkg: nginx`.", kind)
                    )
                elif value is not None:
                    yield from self._resolve(state, kind, str(key).partition(".")[0], str(value))

    def _resolve(self, state: State, kind: str, module: str, name: str) -> list[State]:
        is_reversed = kind in REVERSED_REQUISITES
        found = self._in_sls(name, state, deep=not is_reversed) if module == "sls" else self._named(module, name, state)
        if found and is_reversed and module != "sls":  # an id then wins over another state's name
            return [other for other in found if other.id == name] or found
        if found is not None:
            return found
        if self._loaded.may_have_missed(name, state) or (is_reversed and self._is_excluded(module, name)):
            return []
        hint = (
            suggestion(name, self._sls_keys if module == "sls" else self._by_name.get(module, ()))
            if len(self.faults) < _MOST_SUGGESTIONS
            else ""
        )
        if other := module != "sls" and self._by_name.get("id", {}).get(name):
            hint = f" Did you mean '{other[0].module}: {name}'?"
        self.faults.append(state.fault(f"{kind} names '{module}: {name}', which is not in this run.{hint}", kind))
        return []

    def _is_excluded(self, module: str, name: str) -> bool:
        """For a target that is not in the run: whether it was loaded all the same."""
        return any(module in (other.module, "id") and name in (other.id, other.name) for other in self._loaded.states)

    def _named(self, module: str, name: str, asker: State) -> list[State] | None:
        known = self._by_name.get(module, {})
        if name in known:
            # A name may be shared, as by a package and its service. Only alone does it mean the state itself.
            return [state for state in known[name] if state is not asker] or known[name]
        if not _is_glob(name) or not (names := self._matching(module, name)):
            return None
        return list(dict.fromkeys(state for each in names for state in known[each] if state is not asker))

    def _in_sls(self, pattern: str, asker: State, *, deep: bool) -> list[State] | None:
        """If `deep`, an SLS stands for its includes too, but never for the asker's own through a circle of them."""
        names = fnmatch.filter(self._sls_keys, pattern) if _is_glob(pattern) else [pattern]
        named = [key for name in names for key in self._sls_keys.get(name, ())]
        reached, own = dict.fromkeys(named), (asker.saltenv, asker.sls)
        queue = list(named) if deep else []
        for key in queue:
            queue += (new := [other for other in self._includes[key] if other not in reached and other != own])
            reached |= dict.fromkeys(new)
        return (
            [state for key in reached for state in self._by_sls.get(key, ()) if state is not asker] if named else None
        )


def _is_glob(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


def _inherit(state: State, arguments: dict[str, Any], source: State) -> None:
    for key in [key for key in arguments if key not in _NOT_INHERITED and key not in state.args]:
        state.args[key] = arguments[key]
        state.origins = state.origins | {key: source.origins.get(key, source.origin)}
