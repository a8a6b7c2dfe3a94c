"""Slots: arguments such as `__slot__:salt:cmd.run(hostname)`, which a function gives when the state's turn comes.

A slot runs a function as root, so it counts only where the tree's author wrote it. The same text in a grain, the
mine, an event or a job's `pillar=` stays text.
"""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..data.nested import MISSING, lookup
from ..errors import TronaError, UsageError
from ..functions.context import Context
from .model import State
from .plan import ANY_FACT, NotYetError

Fill = Callable[[Any], Any]

MARK = "__slot__:"
_HEAD = re.compile(rf"{MARK}salt:\s*([\w.]+)\s*\(")
_TOKEN = re.compile(r"""(?P<quote>["'])(?P<quoted>(?:\\.|(?!(?P=quote)).)*)(?P=quote)|\\?.""", re.DOTALL)
_TAIL = re.compile(r"\s*(?:\.(?P<path>[^~]*?))?\s*(?:~\s*(?P<suffix>.*?))?\s*", re.DOTALL)
_KEYWORD = re.compile(r"\s*([A-Za-z_]\w*)\s*")
_SOURCE_SUFFIXES = (".sls", ".jinja", ".jinja2", ".j2", ".yaml", ".yml", ".json")
_QUOTING = re.compile(r"""[\s'"\\]""")
_COMPUTED_FROM = re.compile(rf"({MARK}salt:.*?)(?:\{{[{{%}}]|%s|['\"]\s*[~+])")


class Slot(NamedTuple):
    function: str
    args: list[str]
    kwargs: dict[str, str]
    path: str | None  # into the function's return
    suffix: str | None  # to append

    def evaluate(self, context: Context) -> Any:
        try:
            value, retcode = context.call_for_status(self.function, *self.args, **self.kwargs)
        except UsageError:
            raise
        except TronaError as fault:
            raise self._failure(f"failed: {fault}") from None
        if retcode and not (self.function == "cmd.retcode" or self.path == "retcode"):
            raise self._failure(f"failed with status {retcode}: {value!s:.500}")
        if self.path and (value := lookup(value, self.path, delimiter=".")) is MISSING:
            raise self._failure(f"gave no '{self.path}'.")
        if self.suffix is None:
            return value
        if value == "" or not isinstance(value, str | int | float):
            raise self._failure(f"gave no text to append '{self.suffix}' to.")
        return f"{value}{self.suffix}"

    def _failure(self, problem: str) -> NotYetError:
        return NotYetError(f"The slot's function {self.function} {problem}", ANY_FACT)


def parse(text: str) -> Slot:
    if head := _HEAD.match(text):
        args, kwargs, end = _arguments(text, head.end())
        if end and (tail := _TAIL.fullmatch(text, end)):
            suffix = tail["suffix"] and re.sub(r"""\A(["'])(.*)\1\Z""", r"\2", tail["suffix"], flags=re.DOTALL)
            return Slot(head[1], args, kwargs, tail["path"], suffix)
    raise UsageError(f"a slot is written as {MARK}salt:MODULE.FUNCTION(ARGUMENT, KEY=VALUE).KEY ~ TEXT.")


def _arguments(text: str, start: int) -> tuple[list[str], dict[str, str], int]:
    """The arguments, which are all text as in Salt, and where their bracket closes. That is 0 if it does not."""
    args, kwargs, depth = list[str](), dict[str, str](), 0
    key, tokens = "", list[re.Match[str]]()
    for token in _TOKEN.finditer(text, start):
        if not depth and token[0] in ",)":
            if key:
                kwargs[key] = _word(tokens)
            elif any(each[0].strip() for each in tokens):
                args.append(_word(tokens))
            if token[0] == ")":
                return args, kwargs, token.end()
            key, tokens = "", []
        elif token[0] == "=" and not key and (named := _KEYWORD.fullmatch("".join(each[0] for each in tokens))):
            key, tokens = named[1], []
        else:
            depth += (token[0] in "([{") - (token[0] in ")]}")
            tokens.append(token)
    return args, kwargs, 0


def _word(tokens: list[re.Match[str]]) -> str:
    """One word loses its quotes and escapes. Several, such as a command line, stay as they are written."""
    filled = [at for at, token in enumerate(tokens) if not token[0].isspace()]
    tokens = tokens[filled[0] : filled[-1] + 1] if filled else []
    if len(filled) < len(tokens):
        return "".join(token[0] for token in tokens)
    return "".join(
        re.sub(rf"\\([\\{token['quote']}])", r"\1", token["quoted"]) if token["quote"] else token[0][-1]
        for token in tokens
    )


def texts_in(value: Any) -> Iterator[str]:
    """Each text that looks like a slot, at any depth."""
    if isinstance(value, str):
        if value.startswith(MARK):
            yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts_in(member)


def filler(slots: dict[str, Slot], context: Context) -> Fill:
    """A function that copies a value with these slots filled in. Each slot is evaluated once, when it is first met."""
    evaluate = functools.cache(lambda text: slots[text].evaluate(context))

    def fill(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fill(member) for key, member in value.items()}
        if isinstance(value, list):
            return [fill(member) for member in value]
        return evaluate(value) if isinstance(value, str) and value in slots else value

    return fill


def is_authors(context: Context, state: State, text: str) -> bool:
    """Whether the text is written in the state tree or the pillar's files, or in the states that a job gives."""
    job = context.job
    # The arguments of state.single or state.high are an operator's own, unless an event or another state supplied them.
    if not state.sls and not context.state and not (job and (job.cause or job.argument_rules)):
        return True
    tree, bare = context.files.get(state.saltenv), _QUOTING.sub("", text)
    others = (name for name in tree.names if name.endswith(_SOURCE_SUFFIXES))
    for names in ([state.origin.file], others):
        tree.prefetch(names := list(names))
        if any(_spells((tree.read(name) or b"").decode(errors="replace"), bare) for name in names):
            return True
    return text in texts_in(context.pillar) and text not in texts_in(context.pillar_override)


def _spells(source: str, bare: str) -> bool:
    """Whether a file has the slot whole, or up to the part that a template computes."""
    return MARK in source and (
        bare in _QUOTING.sub("", source)
        or any(bare.startswith(_QUOTING.sub("", start)) for start in _COMPUTED_FROM.findall(source))
    )
