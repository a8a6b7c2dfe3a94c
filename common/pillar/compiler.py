"""One minion's pillar, from the top files, the SLS that they name, and the outside sources."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import TronaError, suggestion
from ..functions.context import describe_fault
from ..functions.registry import Registry
from ..merging import merge_with
from ..rendering.renderer import Renderer
from ..secrets import secrets_in
from ..targeting.population import OneHost
from ..trees.roots import list_pillar
from ..trees.top import TOP_FILE, Assignment, absolute_sls, assignments, sls_matching
from ..trees.tree import unknown_environment
from .context import PillarContext, WatchedTree

_DEEPEST_INCLUDE = 50


class PillarError(TronaError):
    """The message may quote the tree, so a minion is told only the `source`."""

    def __init__(self, source: str, message: str) -> None:
        super().__init__(message)
        self.source = source


class Layer(NamedTuple):
    source: str
    data: dict[Any, Any]


class Compiler:
    def __init__(self, context: PillarContext, pillarenv: str | None) -> None:
        self.context = context
        self.layers: list[Layer] = []  # in the order that they were merged
        self.trees: dict[str, WatchedTree] = {}
        self.grains_matched: set[str] = set()  # those that the top files read
        self._config = context.config
        self._pillarenv = pillarenv
        self._renderers: dict[str, Renderer] = {}
        self._merged: set[tuple[str, str]] = set()

    def compile(self) -> dict[Any, Any]:
        context = self.context
        if self._config.ext_pillar_first:
            self._add_outside_sources()
        outside, context.compiled = context.compiled, dict(context.compiled)
        for assignment in self._assignments(outside):
            with _blamed_on(TOP_FILE):
                names = self._sls_matching(assignment.saltenv, assignment.sls, optional=assignment.ignore_missing)
            for sls in names:
                context.compiled = self._merge(context.compiled, self._load(assignment.saltenv, sls, {}, "", ()))
        if not self._config.ext_pillar_first:
            self._add_outside_sources()
        context.secrets.add(*secrets_in(context.compiled))
        return context.compiled

    def _assignments(self, known_pillar: dict[Any, Any]) -> list[Assignment]:
        context, found = self.context, []
        host = OneHost(context.minion, context.grains, lambda: known_pillar)
        for saltenv in [self._pillarenv] if self._pillarenv else self._config.pillar_roots:
            names = [TOP_FILE]
            with _blamed_on(TOP_FILE):
                for name in names:
                    top = self._render(saltenv, name, "", {})
                    found += assignments(top, host, self._config.nodegroup_expressions)
                    included = (self._sls_file(saltenv, str(sls)) for sls in (top or {}).get("include") or [])
                    names += [other for other in included if other not in names]
        self.grains_matched = set(context.watched_grains.read)
        return [each for each in found if self._pillarenv in (None, each.saltenv)]

    def _load(
        self, saltenv: str, sls: str, defaults: dict[str, Any], key: str, chain: tuple[str, ...]
    ) -> dict[Any, Any]:
        """An SLS merged over what it includes, and put under `key`. A file that was merged before adds nothing."""
        name = self._sls_file(saltenv, sls)
        if not (defaults or key):
            if (saltenv, name) in self._merged:
                return {}
            self._merged.add((saltenv, name))
        with _blamed_on(name):
            if len(chain) > _DEEPEST_INCLUDE:
                raise TronaError(f"{name}: the includes go round in a circle: {' -> '.join(chain[-4:])}.")
            own = self._render(saltenv, name, sls, defaults)
            if not isinstance(own or {}, dict):
                raise TronaError(f"{name}: a pillar file must hold keys and values, not a {type(own).__name__}.")
            own, merged = dict(own or {}), dict[Any, Any]()
            for pattern, options in _includes(own.pop("include", None), name):
                inner_key = ":".join(filter(None, (key, str(options.get("key") or ""))))
                for included in self._sls_matching(saltenv, absolute_sls(pattern, name), optional=False):
                    data = self._load(saltenv, included, options.get("defaults") or {}, inner_key, (*chain, name))
                    merged = self._merge(merged, data)
        for step in reversed(key.split(":") if key else []):
            own = {step: own}
        self.layers.append(Layer(f"{saltenv}:{name}", own))
        return self._merge(merged, own)

    def _add_outside_sources(self) -> None:
        context, config = self.context, self._config
        sources = Registry(f"{__package__}.sources", config.folders(config.pillar_dirs), context)
        for name, settings in (item for entry in config.ext_pillar for item in entry.items()):
            context.is_repeatable = False
            args = settings if isinstance(settings, list) else [] if isinstance(settings, dict) else [settings]
            with _blamed_on(f"ext_pillar {name}"):
                function = sources.get(f"{name}.ext_pillar")
                data = function.call(
                    context, [context.minion, context.compiled, *args], settings if isinstance(settings, dict) else {}
                )
                if not isinstance(data or {}, dict):
                    raise TronaError(f"The ext_pillar {name} gave a {type(data).__name__}, and not keys and values.")
            self.layers.append(Layer(f"ext_pillar:{name}", data or {}))
            context.compiled = self._merge(context.compiled, data or {})

    def _render(self, saltenv: str, name: str, sls: str, variables: dict[str, Any]) -> Any:
        if (source := self._tree(saltenv).read(name)) is None:
            return None
        # Python can read anything.
        self.context.is_repeatable &= not (source.lstrip(b"\xef\xbb\xbf").startswith(b"#!py"))
        return self._renderers[saltenv].data(name, source, variables, sls=sls)

    def _sls_matching(self, saltenv: str, pattern: str, *, optional: bool) -> list[str]:
        names = sls_matching(self._tree(saltenv), pattern)
        if not names and not optional and not set(pattern) & set("*?["):
            self._sls_file(saltenv, pattern)
        return names

    def _sls_file(self, saltenv: str, sls: str) -> str:
        tree = self._tree(saltenv)
        if name := tree.sls_file(sls):
            return name
        hint = suggestion(sls, tree.sls_names())
        raise PillarError(f"{sls.replace('.', '/')}.sls", f"There is no pillar SLS '{sls}' in '{saltenv}'.{hint}")

    def _tree(self, saltenv: str) -> WatchedTree:
        if saltenv not in self.trees:
            if saltenv not in self._config.pillar_roots:
                raise unknown_environment(saltenv, self._config.pillar_roots)
            self.trees[saltenv] = WatchedTree(saltenv, list_pillar(self._config, saltenv))
            self._renderers[saltenv] = Renderer(self.context, self.trees[saltenv])
        return self.trees[saltenv]

    def _merge(self, base: dict[Any, Any], update: dict[Any, Any]) -> dict[Any, Any]:
        if not update:
            return base
        strategy, merge_lists = self._config.pillar_source_merging_strategy, self._config.pillar_merge_lists
        return merge_with(base, update, strategy, merge_lists, renderer=self._config.renderer)


def _includes(declared: Any, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(declared or [], list):
        raise TronaError(f"{name}: include must be a list.")
    for member in declared or []:
        for sls, options in member.items() if isinstance(member, dict) else [(member, None)]:
            if not isinstance(options or {}, dict) or set(options or {}) - {"defaults", "key"}:
                raise TronaError(f"{name}: the include '{sls}' takes only `defaults` and `key`.")
            yield str(sls), options or {}


@contextlib.contextmanager
def _blamed_on(source: str) -> Iterator[None]:
    try:
        yield
    except PillarError:
        raise
    except Exception as error:  # noqa: BLE001 - the edge of users' templates and sources
        raise PillarError(source, describe_fault(error, source)) from None
