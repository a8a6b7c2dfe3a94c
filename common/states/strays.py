"""Arguments that a state's function does not have. Salt passes over them all, so a slip goes unseen for years."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..data.spelling import plain
from ..errors import TronaError, closest
from ..functions.context import Context
from ..functions.function import Function
from ..trees.tree import SCHEME
from .controls import CONTROL_KEYS, listed
from .model import LINKING_KEYS, State

COMMON_KEYS = CONTROL_KEYS | LINKING_KEYS | {"order", "names"}
_GUARDS = LINKING_KEYS - {"use"} | {"onlyif", "unless"}  # `user` is no misspelt `use`
# These only clear the way for a state. One that lacks them fails if it needed them.
_PERMITS = ("force", "makedirs")
# A tree often switches one id between making and removing, and leaves the arguments that describe the thing.
_REMOVING = re.compile(r".*absent|removed?|purged|dead|disabled|unmounted|unmasked|missing|config_unset")
_SPARING = re.compile(r"(ex|in)clude(_pat)?|children_only|max_?depth|backup(name)?")
_JINJA_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_IMPORT = re.compile(r"\{%[-+]?\s*(?:from|import\w*|include|extends)\s(.*?)%\}", re.DOTALL)


def adopt_requisites(states: Iterable[State]) -> None:
    """Give `on_changes` and its like to the real requisite. This is done before linking, which `bind` comes after."""
    for state in states:
        for key in state.args.keys() - COMMON_KEYS:
            if isinstance(state.args[key], list) and (real := _same_letters(key, LINKING_KEYS)):
                adopt(state, key, real)


def adopt(state: State, key: str, real: str) -> None:
    """Let one argument stand for another that is not given."""
    if state.args[key] is not None and state.args.get(real) is None:
        state.args[real], state.origins[real] = state.args[key], state.origins.get(key, state.origin)


def real_name(context: Context | None, state: State, key: str, function: Function) -> str | None:
    """The argument that an unknown one differs from only in underscores or dashes, unless it is the template's own.

    A function that takes any argument may want this one as it is, unless it is a guard or a requisite.
    """
    if key in COMMON_KEYS:
        return None
    if function.signature.more_named:
        return _same_letters(key, _GUARDS)
    lacking = getattr(function.implementation, "lacks", ())
    real = _same_letters(key, frozenset([*function.signature.named, *lacking, *COMMON_KEYS]))
    return None if real and _template_reads(context, state, key) else real


@functools.lru_cache(1024)
def _same_letters(key: str, names: frozenset[str]) -> str | None:
    """An underscore at either end is no slip: it keeps a template's variable, such as `_name`, from an argument."""
    alike = (name for name in sorted(names) if re.sub("[-_]", "", name) == re.sub("[-_]", "", key))
    return next(alike, None) if key == key.strip("_") and key not in names else None


def objection(state: State, key: str, function: Function, sisters: Iterable[Function]) -> str | None:
    """Why an unknown argument must not be passed over, if it plainly asks for an effect."""
    own = function.signature.named
    if function.signature.more_named:
        return (meant := _meant(key, ())) and f"there is no argument '{key}'. Did you mean '{meant}'?"
    if key != key.strip("_") or key in _PERMITS or key in getattr(function.implementation, "moot", ()):
        return None
    meant = _meant(key, tuple(own)) or (f"{key}_pat" if f"{key}_pat" in own else None)
    hint = f" Did you mean '{meant}'?" if meant else ""
    is_removing = _REMOVING.fullmatch(state.fun)
    if is_removing and _SPARING.fullmatch(key):
        return f"there is no argument '{key}', so it would spare nothing."
    takers = [other for other in sisters if key in other.signature.named]
    if any(other.name.endswith(".mod_watch") for other in takers):
        return None
    sister = next(iter(takers), None)
    if sister and state.module != "test":
        asks_nothing = is_removing or plain(state.args[key]) in (None, "", sister.signature.named[key].default)
        return None if asks_nothing else f"'{key}' is an argument of {sister.name}, and has no effect here.{hint}"
    return meant and f"there is no argument '{key}'.{hint}"


@functools.lru_cache(1024)
def _meant(key: str, parameters: tuple[str, ...]) -> str | None:
    """A function that takes any argument gives no `parameters`: there, only a misspelt requisite or guard is told."""
    return closest(key, [*parameters, *(COMMON_KEYS - {"use"})] if parameters else _GUARDS)


def template_may_read(context: Context | None, state: State, key: str) -> bool:
    """Whether the state's template uses the variable `key`. One that cannot be seen before the run may."""
    return _template_reads(context, state, key) is not False


def _template_reads(context: Context | None, state: State, key: str) -> bool | None:
    """None stands for a template that cannot be seen."""
    if context is None:
        return None if "template" in state.args else False
    if state.args.get("template") != "jinja":
        return None if state.args.get("template") else False
    variable = re.compile(rf"(?<![\w.'\"]){re.escape(key)}\b|show_full_context")
    try:
        return any(variable.search(tag) for text in _templates(context, state) for tag in _JINJA_TAG.findall(text))
    except TronaError:
        return None


def _templates(context: Context, state: State) -> Iterator[str]:
    """The state's templates, and the files that they may import. Raises TronaError for one outside the tree."""
    sources: list[Any] = listed(state.args.get("source", state.name if state.module == "cmd" else None))
    if state.args.get("contents_pillar") or state.args.get("contents_grains"):
        raise TronaError("The template is not in the tree.")
    tree, seen = context.files.get(context.saltenv), set[str]()
    texts = [str(state.args.get(key, "")) for key in ("contents", "content", "text")]
    for source in map(str, sources):
        if not source.startswith(SCHEME):
            raise TronaError("The template is not in the tree.")
        tree, name = context.files.locate(source.partition(" ")[0], context.saltenv)
        seen.update(names := [name] if tree.has(name) else tree.under(name))
        texts += [(tree.read(each) or b"").decode(errors="replace") for each in names]
    for text in texts:
        yield text
        # The folder of an import is often computed, so every file with its last name counts.
        quoted = (name for tag in _IMPORT.findall(text) for name in re.findall(r"""["']([^"']+)["']""", tag))
        if imported := set(map(posixpath.basename, quoted)):
            for name in [name for name in tree.names if name not in seen and posixpath.basename(name) in imported]:
                seen.add(name)
                with contextlib.suppress(TronaError):
                    texts.append((tree.read(name) or b"").decode(errors="replace"))
