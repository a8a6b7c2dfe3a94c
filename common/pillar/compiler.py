"""One minion's pillar, from the top files, the SLS that they name, and the outside sources."""

import contextlib
from collections.abc import Iterator
from glob import has_magic
from typing import Any, NamedTuple

from ..data.merging import merge_with
from ..errors import TronaError, suggestion
from ..functions.context import describe_fault
from ..rendering.renderer import Renderer
from ..secrets import secrets_in
from ..trees.roots import list_pillar
from ..trees.top import TOP_FILE, Assignment, absolute_sls, assignments, environments_in, sls_matching, stanzas_in
from ..trees.tree import unknown_environment
from . import sources
from .context import PillarContext, WatchedTree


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
        self._config = context.config
        self._pillarenv = pillarenv
        self._renderers: dict[str, Renderer] = {}
        self._rendered: dict[tuple[str, str], dict[Any, Any]] = {}  # each file's own data, without its includes

    def compile(self) -> dict[Any, Any]:
        context = self.context
        context.options["pillarenv"] = self._pillarenv
        if self._config.ext_pillar_first:
            self._add_outside_sources()
        with _blamed_on(TOP_FILE):
            matched = [
                (each.saltenv, sls)
                for each in self._assignments()
                for sls in self._sls_matching(each.saltenv, each.sls, optional=each.ignore_missing)
            ]
        for saltenv, sls in dict.fromkeys(matched):
            context.compiled = self._merge(context.compiled, self._load(saltenv, sls, {}, "", ()))
        if not self._config.ext_pillar_first:
            self._add_outside_sources()
        context.secrets.add(*secrets_in(context.compiled))
        return context.compiled

    def _assignments(self) -> list[Assignment]:
        with self.context.matching() as host:
            top: dict[Any, Any] = {}
            for rendered in self._top_files():
                for saltenv, targets in environments_in(rendered).items():
                    top[saltenv] = top.get(saltenv, {}) | targets
            places = {saltenv: place for place, saltenv in enumerate(top)}
            stanzas = sorted(stanzas_in(top), key=lambda stanza: (places[stanza.saltenv], stanza.order))
            found = assignments(stanzas, host, self._config.nodegroup_expressions)
        return [each for each in found if each.sls and self._pillarenv in (None, each.saltenv)]

    def _top_files(self) -> Iterator[Any]:
        environments = sorted(self._config.pillar_roots, key=lambda saltenv: saltenv != "base")
        if self._config.pillar_source_merging_strategy == "none":
            del environments[1:]
        for saltenv in [self._pillarenv] if self._pillarenv else environments:
            names = [TOP_FILE]
            for name in names:
                yield (top := self._render(saltenv, name, "", {}))
                included = (self._sls_file(saltenv, sls) for sls, _ in _includes((top or {}).get("include"), name))
                names += [other for other in included if other not in names]

    def _load(
        self, saltenv: str, sls: str, defaults: dict[str, Any], key: str, chain: tuple[str, ...]
    ) -> dict[Any, Any]:
        """An SLS merged over what it includes, and put under `key`. `chain` is the files that led to it."""
        with _blamed_on(f"{sls.replace('.', '/')}.sls"):
            name, is_plain = self._sls_file(saltenv, sls), not (defaults or key)
        if name in chain:
            return {}
        if chain and is_plain and (saltenv, name) in self._rendered:  # as in Salt, its own includes are not repeated
            return self._layer(f"{saltenv}:{name}", self._rendered[saltenv, name])
        with _blamed_on(name):
            own, merged = _as_map(self._render(saltenv, name, sls, defaults), name), dict[Any, Any]()
            for pattern, options in _includes(own.pop("include", None), name):
                inner_key = ":".join(filter(None, (key, str(options.get("key") or ""))))
                inner_defaults = options.get("defaults") or ({} if options else defaults)
                for included in self._sls_matching(saltenv, absolute_sls(pattern, name), optional=False):
                    data = self._load(saltenv, included, inner_defaults, inner_key, (*chain, name))
                    merged = self._merge(merged, data)
        if is_plain:
            self._rendered[saltenv, name] = own
        for step in reversed(key.split(":") if key else []):
            own = {step: own}
        return self._merge(merged, self._layer(f"{saltenv}:{name}", own))

    def _add_outside_sources(self) -> None:
        context = self.context
        registry = sources.registry(context.config, context)
        for name, args, kwargs in sources.configured(context.config):
            context.is_repeatable = False
            with _blamed_on(f"ext_pillar {name}"):
                function = registry.get(f"{name}.ext_pillar")
                data = function.call(context, [context.minion, context.compiled, *args], kwargs)
                layer = self._layer(f"ext_pillar:{name}", _as_map(data, f"ext_pillar {name}"))
            context.compiled = self._merge(context.compiled, layer)

    def _layer(self, source: str, data: dict[Any, Any]) -> dict[Any, Any]:
        self.context.secrets.add(*secrets_in(data))
        self.layers.append(Layer(source, data))
        return data

    def _render(self, saltenv: str, name: str, sls: str, variables: dict[str, Any]) -> Any:
        if (source := self._tree(saltenv).read(name)) is None:
            return None
        # A top file has no `sls`. With `places`, a target or an SLS that is called `no` or `on` stays as typed.
        return self._renderers[saltenv].data(name, source, variables, sls=sls, places=None if sls else {})

    def _sls_matching(self, saltenv: str, pattern: str, *, optional: bool) -> list[str]:
        names = sls_matching(self._tree(saltenv), pattern)
        if not names and not optional and not has_magic(pattern):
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


def _as_map(data: Any, source: str) -> dict[Any, Any]:
    if not isinstance(data or {}, dict):
        raise TronaError(f"{source}: pillar is keys and values, but this gives a {type(data).__name__}.")
    return dict(data or {})


def _includes(declared: Any, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(declared or [], list):
        raise TronaError(f"{name}: include must be a list.")
    for member in declared or []:
        for sls, options in member.items() if isinstance(member, dict) else [(member, None)]:
            if not isinstance(options or {}, dict) or set(options or {}) - {"defaults", "key"}:
                raise TronaError(f"{name}: the include '{sls}' takes only `defaults` and `key`.")
            if not isinstance((options or {}).get("defaults") or {}, dict):
                raise TronaError(f"{name}: the defaults of the include '{sls}' must be a map.")
            yield str(sls), options or {}


@contextlib.contextmanager
def _blamed_on(source: str) -> Iterator[None]:
    try:
        yield
    except PillarError:
        raise
    except Exception as error:  # noqa: BLE001 - the edge of users' templates and sources
        raise PillarError(source, describe_fault(error, source)) from None
