"""Answer the questions of Debian's packages before they ask."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan, combined, renders, state
from ...common.trees.tree import SCHEME
from ..host import tools
from ..host.files.sources import Source, template_variables
from ..host.setting_files import matching, one_line

_TYPES = "boolean|error|multiselect|note|password|seen|select|string|text|title"


class _Answer(NamedTuple):
    owner: str
    question: str
    kind: str
    value: str

    @classmethod
    def of(cls, owner: str, question: str, kind: str, value: Any = "") -> "_Answer":
        if kind in ("boolean", "seen"):
            value = "true" if value and str(value).lower() not in ("false", "no") else "false"
        elif isinstance(value, list):
            value = ", ".join(map(str, value))
        return cls(
            matching(r"[^\s#]+", owner, "a package's name"),
            matching(r"[^\s#]+", question, "the name of a question"),
            matching(_TYPES, kind, f"a type of question: {_TYPES.replace('|', ', ')}"),
            one_line("" if value is None else str(value), f"The answer to {question}"),
        )

    @property
    def query(self) -> str:
        return f"FGET {self.question} seen\n" if self.kind == "seen" else f"GET {self.question}\n"


def _answers(name: str, data: dict[str, dict[str, Any]]) -> list[_Answer]:
    if lacking := [question for question, given in data.items() if not given.keys() >= {"type", "value"}]:
        raise TronaError(f"'{lacking[0]}' needs a `type` and a `value`.")
    return [_Answer.of(name, question, str(given["type"]), given["value"]) for question, given in data.items()]


def _check(_: Context, given: dict[str, Any]) -> None:
    _answers(given["name"], given["data"])


@state(check=_check)
def set_(name: str, data: dict[str, dict[str, Any]]) -> Plan:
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
    rows = [line.split(None, 3) for line in text.replace("\\\n", " ").splitlines()]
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
    return Source(source).rendered(context, template, variables).read().decode(errors="surrogateescape")


def _plan(name: str, answers: list[_Answer]) -> Plan:
    """Answers travel on standard input, since some are passwords."""
    # The exit status is that of the last reply, and a question that is not known yet is no fault.
    asked = tools.ask("debconf-communicate", stdin="".join(answer.query for answer in answers))
    if len(replies := asked.stdout.split("\n")[:-1]) != len(answers):
        raise tools.failure("debconf-communicate", asked._replace(stdout=""))
    new = [one for one, reply in zip(answers, replies, strict=True) if reply.strip() != f"0 {one.value}".strip()]
    changes = {one.question: "(password hidden)" if one.kind == "password" else one.value for one in new}
    step = tools.command_step(changes, "debconf-set-selections", stdin="".join(" ".join(one) + "\n" for one in new))
    return combined(f"Each answer for {name}", "set", *[step] * bool(new))
