"""From a rendered reactor file to its actions. What the file printed is only ever a value in them."""

import re
from typing import Any

import msgspec

from ...common import limits, yamlfile
from ...common.clock import parse_duration
from ...common.codec import pack_for_daemon, unpack
from ...common.data.spelling import job_arguments
from ...common.errors import TronaError, UsageError, suggestion
from ...common.functions.conversion import Word, untyped
from ...common.records import Record
from ...common.rendering.placeholders import Bare, Placeholders, has_mark, read_plain
from ...common.returners.names import in_order
from ..requests import Publish
from .targets import literal_target, widening

# Long enough for a master to restart between a job's commit and its sending, and for its minions to come back.
_TIMEOUT_SECONDS = 60
_MOST_IDS = 1000
_KEY_FUNCTIONS = ("key.accept", "key.reject", "key.delete")
_TRUSTED = ("tgt", "fun", "args")
_PASSED_ON = ("timeout", "metadata", "maxrunning", "subset", "delimiter", "ret_config", "ret_kwargs")
_JOB_OPTIONS = ("tgt", "tgt_type", "expr_form", "ret", "queue", "batch", "batch_wait", "max_fail", *_PASSED_ON)
_KEYWORD = re.compile(r"([^\W\d][\w.-]*)=(?!=)(.*)", re.DOTALL)


class Action(Record):
    id: str
    on_master: bool  # a runner, for which only the function and its arguments count
    request: Publish


def actions_in(document: Any, printed: Placeholders, event: dict[str, Any]) -> list[Action]:
    """A file's actions stand or fall together. Raises UsageError."""
    if not isinstance(document, dict):
        raise UsageError("a reactor file is a map of ids, each with an action, and `{{ }}` cannot print those.")
    if len(document) > _MOST_IDS:
        raise UsageError(f"it gives over {_MOST_IDS:,} actions. One job can have many targets.")
    actions = []
    for marked_id, declarations in document.items():
        name = printed.text(str(marked_id))[:255]
        try:
            for marked_fun, options in _pairs(declarations, "an action").items():
                actions.append(_Reader(printed, event, _pairs(options, "an action's options")).read(name, marked_fun))
        except TronaError as fault:
            raise UsageError(f"in '{name}', {fault}") from None
    return actions


def _pairs(written: Any, what: str) -> dict[str, Any]:
    """From a map, or from Salt's list of maps."""
    pairs: dict[str, Any] = {}
    for entry in [] if written is None else written if isinstance(written, list) else [written]:
        if isinstance(entry, Bare):
            raise UsageError(f"`{{{{ }}}}` cannot print {what}. Write the keys, and print each value.")
        if not isinstance(entry, dict):
            raise UsageError(f"{what} must be lines of `- key: value`.")
        for key, value in entry.items():
            if key in pairs:
                raise UsageError(f"'{key}' appears twice.")
            pairs[str(key)] = value
    return pairs


class _Reader:
    def __init__(self, printed: Placeholders, event: dict[str, Any], options: dict[str, Any]) -> None:
        self._printed = printed
        self._event = event
        self._options = options
        trusted = options.pop("trust", [])
        self._trusted = trusted if isinstance(trusted, list) else [trusted]
        if not all(part in _TRUSTED for part in self._trusted):
            raise UsageError(f"`trust` takes any of {', '.join(_TRUSTED)}, written out.")
        if any(map(has_mark, options)):
            raise UsageError("an option's name cannot be printed.")

    def read(self, name: str, marked_fun: str) -> Action:
        kind, _, fun = marked_fun.partition(".")
        if has_mark(kind) or (has_mark(fun) and "fun" not in self._trusted):
            raise UsageError("the function is printed. Choose among written ones with {% if %}, or add `trust: fun`.")
        fun = self._printed.text(fun)
        if kind == "caller":
            raise UsageError(
                f"caller.{fun} is for a minion's own reactor, which Trona lacks. Write local.{fun}, with a `tgt`."
            )
        if kind not in ("local", "cmd", "runner", "wheel") or "." not in fun:
            raise UsageError(f"'{kind}.{fun}' is not local.MODULE.FUNCTION, runner.MODULE.FUNCTION or wheel.key.*.")
        if kind == "wheel" and fun not in _KEY_FUNCTIONS:
            raise UsageError(f"there is no wheel.{fun}. There are {', '.join(_KEY_FUNCTIONS)}.")
        on_master = kind in ("runner", "wheel")
        arg, kwarg = self._arguments(takes_options=on_master)
        if on_master and fun in _KEY_FUNCTIONS:
            self._narrow_keys(arg, kwarg)
        plain = {"fun": fun, "token": ""} | job_arguments(self._printed.restore(arg), self._printed.restore(kwarg))
        packed = pack_for_daemon(plain if on_master else plain | self._job_options(), limits.JOB_BYTES, "the job")
        try:
            return Action(id=name, on_master=on_master, request=msgspec.convert(unpack(packed), Publish, strict=False))
        except (msgspec.ValidationError, UnicodeError) as error:
            raise UsageError(f"an option is wrong: {str(error).replace('$.', '')}.") from None

    def _arguments(self, *, takes_options: bool) -> tuple[list[Any], dict[str, Any]]:
        """With their marks. A runner's arguments may also stand among the options."""
        arg, named = [], [self._opened(self._options.pop(key, None)) for key in ("args", "kwarg")]
        written = self._opened(self._options.pop("arg", None))
        for member in [] if written is None else written if isinstance(written, list) else [written]:
            # Only a name that the author wrote: a mark is no letter, and printed text is not looked at.
            if isinstance(member, str) and (keyword := _KEYWORD.fullmatch(member)):
                named.append({keyword[1]: _keyword_value(keyword[2])})
            else:
                arg.append(member)
        if takes_options:
            named.append(self._options)
        kwarg = _pairs([_pairs(each, "arguments") for each in named], "arguments")
        if any(map(has_mark, kwarg)) and "args" not in self._trusted:
            raise UsageError("an argument's name is printed. Write it, or add `trust: args`.")
        return arg, kwarg

    def _opened(self, written: Any) -> Any:
        """A whole list or map of arguments may be printed only where that is trusted."""
        if not isinstance(written, Bare) or not isinstance(value := self._printed.restore(written), dict | list):
            return written
        if "args" not in self._trusted:
            raise UsageError("the event would choose the arguments. Print each one's value, or add `trust: args`.")
        return value

    def _narrow_keys(self, arg: list[Any], kwarg: dict[str, Any]) -> None:
        if arg and "match" not in kwarg:
            kwarg["match"] = arg.pop(0)
        if "match" in kwarg:
            kwarg["match"] = self._target(kwarg["match"], "glob")
        data = self._event["data"]
        if self._event["tag"] == "salt/auth" and kwarg.get("match") == data.get("id"):
            kwarg.setdefault("finger", data.get("finger"))  # by now another key may have taken the id

    def _job_options(self) -> dict[str, Any]:
        marked = self._options
        if unknown := next((key for key in marked if key not in _JOB_OPTIONS), None):
            hint = suggestion(unknown, (*_JOB_OPTIONS, "args")) or " A function's arguments go under `args`."
            raise UsageError(f"there is no option '{unknown}'.{hint}")
        if marked.get("tgt") is None:
            raise UsageError("`tgt` is missing.")
        tgt_type = marked.get("tgt_type", marked.get("expr_form", "glob"))
        if "tgt" not in self._trusted and (has_mark(tgt_type) or has_mark(marked.get("delimiter"))):
            raise widening(self._printed.restore(tgt_type))
        tgt_type, options = self._printed.text(str(tgt_type)), self._printed.restore(marked)
        if blank := next((key for key in ("batch", "subset") if options.get(key, key) in (None, "")), None):
            raise UsageError(
                f"`{blank}` is blank, and the job would run on every target at once. Leave it out for that."
            )
        if "batch" not in options and (idle := {"batch_wait", "max_fail"} & options.keys()):
            raise UsageError(f"`{min(idle)}` needs a `batch`.")
        if options.get("max_fail", 0) is None:
            raise UsageError("`max_fail` is blank, and no failure would stop the rollout. Leave it out for that.")
        job = {"timeout": _TIMEOUT_SECONDS} | {key: options[key] for key in _PASSED_ON if key in options}
        job |= {"tgt": self._target(marked["tgt"], tgt_type), "tgt_type": tgt_type}
        if ret := options.get("ret"):
            job["ret"] = in_order(ret if isinstance(ret, str) else _texts(ret))
        if queue := options.get("queue"):
            job["queue"] = parse_duration(str(queue))
        if "batch" in options:
            most = None if options.get("max_fail") is None else str(options["max_fail"])
            job["batches"] = {"sizes": str(options["batch"]), "wait": options.get("batch_wait", 0), "max_fail": most}
        return job

    def _target(self, marked: Any, tgt_type: str) -> str | list[str]:
        value = self._printed.restore(marked)
        if isinstance(marked, list):
            return _texts([self._target(member, tgt_type) for member in marked])
        if isinstance(value, list) and "tgt" in self._trusted:
            return _texts(value)
        if isinstance(value, list | tuple | dict | None):
            raise widening(value)
        if "tgt" in self._trusted or not has_mark(marked):
            return str(value)
        # Printed anew, so that a serializer's quotes are no part of it.
        return literal_target(
            self._printed.mark(value) if isinstance(marked, Bare) else marked, tgt_type, self._printed
        )


def _texts(value: Any) -> list[str]:
    return [str(member) for member in (value if isinstance(value, list) else [value])]


def _keyword_value(marked: str) -> Any:
    """What follows `key=`, typed as on a command line."""
    if not has_mark(marked):
        return untyped(Word(marked))
    if marked[0] + marked[-1] in ("[]", "{}", "''", '""'):
        return yamlfile.load(marked, "the argument", read_plain=read_plain)
    return read_plain(marked)
