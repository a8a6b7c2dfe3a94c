"""A public function. Its signature parses and checks its arguments, and its docstring is its manual."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from types import ModuleType
from typing import Any, TypeVar

from ..errors import UsageError, closest, suggestion
from .context import Context
from .conversion import MismatchError, Word, convert, describe

C = TypeVar("C", bound=Context)
F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")
T = TypeVar("T")

_KEYWORD = re.compile(r"([^\W\d][\w.-]*)=(?!=)(.*)", re.DOTALL)
_LIST = re.compile(r"""\[ *['"].*\]|\[.*,.*\]""", re.DOTALL)
# Operators give these to many of Salt's functions, and mean an option by them.
_OPTIONS = frozenset(
    {"args", "test", "dry_run", "saltenv", "pillarenv", "pillar", "queue", "runas", "timeout", "template", "backup"}
    | {"makedirs", "mode", "user", "group", "encoding", "show_changes"}
)


def public_name(name: str) -> str:
    """A trailing underscore keeps a name from Python's own: `list_` is `list`."""
    return name.removesuffix("_")


def public_members(module: ModuleType, homes: tuple[str, ...]) -> dict[str, Callable[..., Any]]:
    """Those that were written in one of `homes`, or that a user's decorator made, and none that were imported."""
    aliases = getattr(module, "__func_alias__", {})
    return {
        aliases.get(name) or public_name(name): value
        for name, value in vars(module).items()
        if not name.startswith("_")
        and inspect.isfunction(inner := inspect.unwrap(value) if callable(value) else None)
        and (
            any(f"{value.__module__}.".startswith(f"{home}.") for home in homes)
            or ("<locals>" in inner.__qualname__ and "__salt__" in inner.__globals__)
        )
    }


@functools.cache
def _fields_of(record: Callable[..., Any]) -> list[Parameter]:
    return list(inspect.signature(record).parameters.values())


def takes_fields_of(record: Callable[..., R]) -> Callable[[Callable[[C, R], T]], Callable[..., T]]:
    """For functions that share their parameters: each is written to take one dataclass, and shows its fields."""

    def decorate(implementation: Callable[[C, R], T]) -> Callable[..., T]:
        @functools.wraps(implementation)
        def with_fields(context: C, /, *args: Any, **kwargs: Any) -> T:
            return implementation(context, record(*args, **kwargs))

        own = inspect.signature(implementation)
        first = next(iter(own.parameters.values()))
        context = first.replace(name="_context", kind=Parameter.POSITIONAL_ONLY)  # a field may be named `context`
        with_fields.__signature__ = own.replace(parameters=[context, *_fields_of(record)])  # type: ignore[attr-defined]
        return with_fields

    return decorate


def takes_free_text(implementation: F) -> F:
    """For a function whose `*args` may be any text: there, a word such as `PATH=/bin` is not a named argument."""
    vars(implementation)["takes_free_text"] = True
    return implementation


class _Signature:
    def __init__(self, implementation: Callable[..., Any]) -> None:
        try:
            signature = inspect.signature(implementation, eval_str=True)
        except (NameError, AttributeError, SyntaxError):  # a user's annotations need not resolve
            signature = inspect.signature(implementation)
        self.returns = signature.return_annotation
        self.all = list(signature.parameters.values())
        first = self.all[0].annotation if self.all else None
        self.takes_context = isinstance(first, type) and issubclass(first, Context)
        del self.all[: self.takes_context]
        self.positional = [p for p in self.all if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        self.named = {public_name(p.name): p for p in self.all if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        self.more_positional = next((p for p in self.all if p.kind is p.VAR_POSITIONAL), None)
        self.more_named = next((p for p in self.all if p.kind is p.VAR_KEYWORD), None)
        self.required = [p for p in self.positional if p.default is p.empty]


class Function:
    def __init__(self, name: str, implementation: Callable[..., Any]) -> None:
        self.name = name
        self.implementation = implementation

    @functools.cached_property
    def signature(self) -> _Signature:
        return _Signature(self.implementation)

    @property
    def usage(self) -> str:
        return " ".join([self.name, *map(_spell, self.signature.all)])

    @property
    def manual(self) -> str:
        return f"{inspect.getdoc(self.implementation) or ''}\n\nUsage: {self.usage}".strip()

    def call(self, context: Context, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        positional, named = self.bind(args, kwargs)
        if self.signature.takes_context:
            positional.insert(0, context)
        return self.implementation(*positional, **named)

    def split_words(self, words: Sequence[str]) -> tuple[list[Word], dict[str, Word]]:
        """Sort command-line words into positional and KEY=VALUE arguments.

        A word such as `TONE=low; echo $TONE` only looks like the second kind. It is positional if a
        required argument would otherwise be missing.
        """
        signature = self.signature
        pairs = {index: match for index, word in enumerate(words) if (match := _KEYWORD.fullmatch(word))}
        keys = {match[1] for match in pairs.values()}
        missing = sum(public_name(p.name) not in keys for p in signature.required) - (len(words) - len(pairs))
        required = {public_name(p.name) for p in signature.required}
        for index, match in sorted(pairs.items(), key=lambda pair: pair[1][1] in signature.named):
            is_known = match[1] in signature.named
            fills_gap = missing > 0 and match[1] not in required and (not is_known or " " in match[2])
            if fills_gap or self._is_free_text(match[1]):
                del pairs[index]
                missing -= 1
        named = {match[1]: Word(match[2]) for match in pairs.values()}
        return [Word(word) for index, word in enumerate(words) if index not in pairs], named

    def _is_free_text(self, key: str) -> bool:
        takes_it = getattr(self.implementation, "takes_free_text", False)
        return takes_it and key not in _OPTIONS and not (key.islower() and closest(key, self.signature.named))

    def _with_rest(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """`args=` is Salt's way to give free text that looks like KEY=VALUE. In it, `[section]` is no list."""
        named, rest = dict(kwargs), kwargs["args"]
        del named["args"]
        if isinstance(rest, Word) and _LIST.fullmatch(rest):
            rest = self._fit("args", rest, Parameter("args", Parameter.KEYWORD_ONLY, annotation=list[str]))
        leading = [named.pop(p.name) for p in self.signature.positional[len(args) :] if p.name in named]
        if len(args) + len(leading) < len(self.signature.positional):
            raise self._misuse(f"the argument '{self.signature.positional[len(args)].name}' is missing.")
        return [*args, *leading, *(rest if isinstance(rest, list | tuple) else [rest])], named

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The arguments, fitted to their parameters. Raises UsageError."""
        signature = self.signature
        if "args" in kwargs and getattr(self.implementation, "takes_free_text", False):
            args, kwargs = self._with_rest(args, kwargs)
        slots = signature.positional[: len(args)]
        if len(slots) < len(args):
            if not signature.more_positional:
                raise self._misuse(f"'{args[len(slots)]}' is one argument too many. Quote text that has spaces.")
            slots += [signature.more_positional] * (len(args) - len(slots))
        given = {slot.name for slot in slots}
        named = {}
        for key, value in kwargs.items():
            parameter = signature.named.get(public_name(key)) or signature.more_named
            if parameter is None:
                is_text = getattr(self.implementation, "takes_free_text", False)
                advice = f" For text that starts with {key}=, write args={key}=..." if is_text else ""
                raise self._misuse(f"there is no argument '{key}'.{suggestion(key, signature.named)}{advice}")
            if parameter.name in given or (parameter is not signature.more_named and parameter.name in named):
                raise self._misuse(f"'{key}' is given twice.")
            named[key if parameter is signature.more_named else parameter.name] = self._fit(key, value, parameter)
        for parameter in (*signature.required, *signature.named.values()):
            if parameter.default is parameter.empty and parameter.name not in given and parameter.name not in named:
                raise self._misuse(f"the argument '{public_name(parameter.name)}' is missing.")
        return [self._fit(public_name(p.name), value, p) for p, value in zip(slots, args, strict=True)], named

    def _fit(self, key: str, value: Any, parameter: Parameter) -> Any:
        if not isinstance(value, Word) and parameter.annotation in (Any, parameter.empty):
            return value
        try:
            return convert(value, parameter.annotation)
        except MismatchError:
            given = "" if key == "pillar" else f", not {value!r:.80}"  # the message goes into the history
            raise self._misuse(f"'{key}' must be {describe(parameter.annotation)}{given}.") from None

    def _misuse(self, problem: str) -> UsageError:
        usage = self.usage if len(self.usage) < 100 else f"see sys.doc {self.name}"
        return UsageError(f"{self.name}: {problem}\nUsage: {usage}")


def _spell(parameter: Parameter) -> str:
    name = public_name(parameter.name)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return f"[{name.upper()}...]"
    if parameter.kind is parameter.VAR_KEYWORD:
        return "[KEY=VALUE...]"
    default = "..." if type(parameter.default) is object else parameter.default  # a mark for "not given"
    return name.upper() if default is parameter.empty else f"[{name}={default}]"
