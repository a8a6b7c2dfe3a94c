"""Answer the questions of Debian's packages before they ask."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan, renders, state
from ...common.trees.tree import SCHEME
from ..host import tools
from ..host.files.sources import Source, template_variables
from ..host.packages.apt import in_turn
from ..host.setting_files import matching, one_line
from ..host.writing import as_text

_TYPES = "boolean|error|multiselect|note|password|seen|select|string|text|title"
_TRUE, _FALSE = ("true", "yes", "y", "on", "1"), ("false", "no", "n", "off", "0", "none", "")

Questions = dict[str, dict[str, str | list[str] | None]]  # as text, so that `yes` and `1.10` stay as they were typed


class _Answer(NamedTuple):
    owner: str
    question: str
    kind: str
    value: str

    @classmethod
    def of(cls, owner: str, question: str, kind: str, value: str | list[str] | None = "") -> "_Answer":
        text = ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
        line = one_line(text, f"The answer to {question}")
        if kind in ("boolean", "seen"):
            if line.lower() not in (*_TRUE, *_FALSE):
                raise TronaError(f"The answer to {question} must be true or false, not {line!r}.")
            line = "true" if line.lower() in _TRUE else "false"
        elif kind == "password":  # spaces around it are part of it
            line = next((part for part in re.split(r"[\r\n]", text) if part.strip()), "")
        return cls(
            matching(r"[^\s#]+", owner, "a package's name"),
            matching(r"[^\s#]+", question, "the name of a question"),
            matching(_TYPES, kind, f"a type of question: {_TYPES.replace('|', ', ')}"),
            line,
        )

    @property
    def query(self) -> str:
        return f"FGET {self.question} seen\n" if self.kind == "seen" else f"GET {self.question}\n"


def _answers(name: str, data: Questions) -> list[_Answer]:
    if lacking := [question for question, given in data.items() if not given.keys() >= {"type", "value"}]:
        raise TronaError(f"'{lacking[0]}' needs a `type` and a `value`.")
    return [_Answer.of(name, question, str(given["type"]), given["value"]) for question, given in data.items()]


def _check(_: Context, given: dict[str, Any]) -> None:
    _answers(given["name"], given["data"])


def _claims(given: dict[str, Any]) -> dict[str, object]:
    """Packages share questions, so the owner is no part of an answer's identity."""
    answers = _answers(given["name"], given["data"])
    return {f"the debconf question {one.question}": {one.query: one.value} for one in answers}


@state(check=_check, claims=_claims)
def set_(name: str, data: Questions) -> Plan:
    """Give answers for the package `name`. `data` maps each question to its `type` and `value`."""
    return _plan(name, _answers(name, data))


def _templates(context: Context, given: dict[str, Any]) -> Iterator[Callable[[], object]]:
    if given.get("template") and given["source"].startswith(SCHEME):
        yield lambda: _file_text(context, **given)


@renders(_templates)
def set_file(
    context: Context,
    name: str,
    source: str,
    template: str | None = None,
    context_: dict[Any, Any] | None = None,
    defaults: dict[Any, Any] | None = None,
) -> Plan:
    """Give the answers in a file, whose lines are PACKAGE QUESTION TYPE VALUE."""
    text = _file_text(context, name, source, template, context_, defaults)
    rows = [line.strip().split(None, 3) for line in text.replace("\\\n", "").split("\n")]
    rows = [row for row in rows if row and not row[0].startswith("#")]
    if any(len(row) < 3 for row in rows):
        raise TronaError(f"Each line of {source} needs a package, a question and a type.")
    return _plan(name, [_Answer.of(*row) for row in rows])


def _file_text(
    context: Context,
    name: str,
    source: str,
    template: str | None,
    context_: dict[Any, Any] | None = None,
    defaults: dict[Any, Any] | None = None,
) -> str:
    variables = template_variables(context, {"name": name, "source": source}, defaults, context_)
    return as_text(Source(source).rendered(context, template, variables).read(), source).replace("\r\n", "\n")


def _plan(name: str, answers: list[_Answer]) -> Plan:
    """Answers travel on standard input, since some are passwords."""
    # The last answer to a question holds. debconf-set-selections passes over errors, which have nothing to answer.
    if not (new := _differing({one.query: one for one in answers if one.kind != "error"}.values())):
        return Plan(f"Each answer for {name} is already set")
    changes = {one.question: "(password hidden)" if one.kind == "password" else one.value for one in reversed(new)}

    def act() -> None:
        lines = "".join(" ".join(one) + "\n" for one in new)
        tools.checked("debconf-set-selections", in_turn("debconf-set-selections", stdin=lines))

    return Plan(f"Each answer for {name} would be set", changes, act, f"Each answer for {name} was set")


def _differing(answers: Iterable[_Answer]) -> list[_Answer]:
    """Setting a value marks its question as seen, so the value and a `seen` flag are set together, in that order."""
    answers = sorted(answers, key=lambda one: one.kind == "seen")
    # The exit status is that of the last reply, and a question that is not known yet is no fault.
    asked = in_turn("debconf-communicate", stdin="".join(answer.query for answer in answers))
    if len(replies := asked.stdout.split("\n")[:-1]) != len(answers):
        raise tools.failure("debconf-communicate", asked._replace(stdout=""))
    questions = {
        one.question
        for one, reply in zip(answers, replies, strict=True)
        if reply.partition(" ")[::2] != ("0", one.value)
    }
    return [one for one in answers if one.question in questions]
