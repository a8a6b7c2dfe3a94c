"""States that change a part of a file's text."""

import datetime
import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Plan, combined, renders, state
from ....common.trees.tree import SCHEME
from ...host.edit_locks import locked_plan
from ...host.files import edits
from ...host.files.blocks import Block
from ...host.files.content import Content
from ...host.files.key_values import KeyValues
from ...host.files.line_edits import LineEdit, Mode
from ...host.files.paths import absolute
from ...host.files.patterns import Flags, compiled, refuse_catch_all
from ...host.files.permissions import Permissions, parse_mode
from ...host.files.sources import Source, check_sources, template_variables
from ...host.files.steps import Steps
from ...host.foresight import follow
from ...host.writing import HIDDEN_DIFF, as_text, diff, edited, ending_for, unlocked_edit_plan
from .arguments import Check, checks, one_of

Ending = bool | str | None  # of the backup's name
TextEngine = Literal["jinja", "py", False] | None
_NOT_FOUND = ("append_if_not_found", "prepend_if_not_found")


def _regexes(*keys: str) -> Check:
    def check(context: Context, given: dict[str, Any]) -> None:
        for key in keys:
            compiled(given.get(key) or "")

    return check


def _not_blank(*keys: str) -> Check:
    def check(context: Context, given: dict[str, Any]) -> None:
        for key in keys:
            if key in given and not (given[key] or "").strip():
                raise TronaError(f"{key} must not be blank.")

    return check


def _check_source(context: Context, given: dict[str, Any]) -> None:
    if given.get("source"):
        check_sources(context, [Source(given["source"], given.get("source_hash"))])


def _check_text(context: Context, given: dict[str, Any]) -> None:
    if given.get("text") is None and not given.get("source"):
        raise TronaError("Give text or source.")


def _peers(context: Context, name: str, place: str) -> set[str]:
    """The lines that the run's states want at a place in a file. Every state is checked before the first is planned."""
    peers: set[str] = context.cache.setdefault(f"lines wanted in {absolute(name)}: {place}", set())
    return peers


def _templates(context: Context, given: dict[str, Any]) -> Iterator[Callable[[], object]]:
    if (url := given.get("source") or "").startswith(SCHEME):
        engine = given.get("template", "jinja")
        yield lambda: _text_of(context, url, None, engine, given.get("defaults"), given.get("context_"))


_ADDING = checks(one_of("text", "source"), _check_text, _check_source)


@state(lacks="sources source_hashes", check=_ADDING)
@renders(_templates)
def append(
    context: Context,
    name: str,
    text: list[str] | None = None,
    makedirs: bool = False,
    source: str | None = None,
    source_hash: str | None = None,
    template: TextEngine = "jinja",
    defaults: dict[Any, Any] | None = None,
    context_: dict[Any, Any] | None = None,
    ignore_whitespace: bool = True,
    show_changes: bool = True,
) -> Plan:
    """Add each text to the end of a file, unless it is somewhere in it. A missing file is created."""
    chunks = text or [_text_of(context, source, source_hash, template, defaults, context_)]

    def edit(old: str) -> str:
        return edits.add_missing(old, chunks, "end", ignore_whitespace=ignore_whitespace)

    return _plan(context, name, edit, show_changes, create=Permissions(), makedirs=makedirs)


@state(lacks="sources source_hashes", check=_ADDING)
@renders(_templates)
def prepend(
    context: Context,
    name: str,
    text: list[str] | None = None,
    makedirs: bool = False,
    source: str | None = None,
    source_hash: str | None = None,
    template: TextEngine = "jinja",
    defaults: dict[Any, Any] | None = None,
    context_: dict[Any, Any] | None = None,
    header: bool = False,
    show_changes: bool = True,
) -> Plan:
    """Add each text to the start of a file, unless it is somewhere in it or, with `header`, at its very start."""
    chunks = text or [_text_of(context, source, source_hash, template, defaults, context_)]

    def edit(old: str) -> str:
        return edits.add_header(old, chunks) if header else edits.add_missing(old, chunks, "start")

    return _plan(context, name, edit, show_changes, create=Permissions(), makedirs=makedirs)


def _check_replace(context: Context, given: dict[str, Any]) -> None:
    pattern = compiled(given["pattern"], given.get("flags", 0))
    edits.Substitution(pattern, given["repl"], is_literal=given.get("backslash_literal", False)).check()


@state(lacks="encoding", check=checks(one_of(*_NOT_FOUND), _check_replace))
def replace(
    context: Context,
    name: str,
    pattern: str,
    repl: str,
    count: int = 0,
    flags: Flags = 8,
    append_if_not_found: bool = False,
    prepend_if_not_found: bool = False,
    not_found_content: str | None = None,
    backup: Ending = ".bak",
    show_changes: bool = True,
    ignore_if_missing: bool = False,
    backslash_literal: bool = False,
    bufsize: int | str = 1,
) -> Plan:
    """Replace what a regular expression matches. The whole file is searched at once, whatever `bufsize` is."""
    otherwise = edits.end_for(append_if_not_found, prepend_if_not_found)
    edit = edits.Substitution(compiled(pattern, flags), repl, count, backslash_literal, otherwise, not_found_content)
    return _plan(context, name, edit.apply, show_changes, backup, ignore_if_missing=ignore_if_missing, shown=edit.shown)


_ANCHORS = ("insert_before_match", "insert_after_match")


def _check_block(context: Context, given: dict[str, Any]) -> None:
    if given.get("content", "") is None and not given.get("source"):
        raise TronaError("content has no value. To empty the block, write `content: ''`.")
    _check_source(context, given)
    _peers(context, given["name"], "block markers").add(given.get("marker_start", "").strip())


def _block_claims(given: dict[str, Any]) -> dict[str, object]:
    origin = [given["source"], given["defaults"], given["context_"]] if given["source"] else None
    block = f"the block '{given['marker_start'].strip()}' of {absolute(given['name'])}"
    return {block: ((given["content"] or "").rstrip("\n"), origin)}


@state(
    lacks="sources source_hashes",
    check=checks(
        one_of(*_NOT_FOUND, *_ANCHORS), _regexes(*_ANCHORS), _not_blank("marker_start", "marker_end"), _check_block
    ),
    claims=_block_claims,
)
@renders(_templates)
def blockreplace(
    context: Context,
    name: str,
    marker_start: str | None = "#-- start managed zone --",
    marker_end: str | None = "#-- end managed zone --",
    content: str | None = "",
    source: str | None = None,
    source_hash: str | None = None,
    template: TextEngine = "jinja",
    defaults: dict[Any, Any] | None = None,
    context_: dict[Any, Any] | None = None,
    append_if_not_found: bool = False,
    prepend_if_not_found: bool = False,
    insert_before_match: str | None = None,
    insert_after_match: str | None = None,
    append_newline: bool | None = None,
    backup: Ending = ".bak",
    show_changes: bool = True,
) -> Plan:
    """Keep the lines between two markers."""
    content = (content or "") + _text_of(context, source, source_hash, template, defaults, context_)
    before, after = (compiled(anchor) if anchor else None for anchor in (insert_before_match, insert_after_match))
    otherwise = edits.end_for(append_if_not_found, prepend_if_not_found)
    edit = Block(marker_start or "", marker_end or "", content, append_newline, otherwise, before, after)
    edit = edit._replace(peers=_peers(context, name, "block markers"))
    return _plan(context, name, edit.apply, show_changes, backup)


def _line_edit(given: dict[str, Any]) -> LineEdit:
    return LineEdit(**{key: value for key, value in given.items() if key in LineEdit._fields})


def _check_line(context: Context, given: dict[str, Any]) -> list[str]:
    checks(modes="file_mode")(context, given)
    (edit := _line_edit(given)).check()
    if edit.mode in ("ensure", "insert"):
        _peers(context, given["name"], edit.place).update(edit.wanted)
    return list(edit.warnings())


def _line_claims(given: dict[str, Any]) -> dict[str, str]:
    """Between two anchors, `ensure` has room for one line."""
    if not (given["mode"] == "ensure" and given["before"] and given["after"]):
        return {}
    return {f"the line {_line_edit(given).place} of {absolute(given['name'])}": given["content"].strip()}


@state(check=_check_line, claims=_line_claims)
def line(
    context: Context,
    name: str,
    mode: Mode,
    content: str | None = None,
    match: str | None = None,
    location: edits.End | None = None,
    before: str | None = None,
    after: str | None = None,
    indent: bool = True,
    show_changes: bool = True,
    backup: bool = False,
    quiet: bool = False,
    create: bool = False,
    user: str | None = None,
    group: str | None = None,
    file_mode: str | None = None,
) -> Plan:
    """Ensure, replace, delete or insert a line, and give the file the owner and `file_mode` that are named."""
    edit = LineEdit(mode, content, match, before, after, location, indent)
    edit = edit._replace(peers=_peers(context, name, edit.place))
    ending = f".{datetime.datetime.now():%Y-%m-%d-%H-%M-%S}" if backup else None
    path, found = follow(context, absolute(name))
    if not found and quiet and not create:
        return _left_missing(name)
    permissions = Permissions.of(context, user, group, parse_mode(file_mode))
    plan = _plan(context, name, edit.apply, show_changes, ending, create=permissions if create else None)
    if not found or not (adjusted := (steps := Steps(context)).adjust(path, found, permissions)):
        return plan
    # The mode comes first, since it may be meant to hide the new line.
    both = combined(name, "changed", steps.plan(name, adjusted), plan)
    both.provides = {fact: permissions.applied_to(info) for fact, info in both.provides.items()}
    return both


def _key_values(given: dict[str, Any]) -> dict[str, str]:
    if not given.get("key_values") and None in (given.get("key"), given.get("value")):
        raise TronaError("Give key and value, or key_values.")
    return given.get("key_values") or {given["key"]: given["value"]}


def _check_keyvalue(context: Context, given: dict[str, Any]) -> None:
    KeyValues(_key_values(given), given.get("separator", "=")).check()


def _keyvalue_claims(given: dict[str, Any]) -> dict[str, str]:
    """With `count: 0` a state may clear a key for another to write anew, so it claims nothing."""
    return {
        f"the key {key.strip()} of {absolute(given['name'])}": value.strip()
        for key, value in _key_values(given).items()
        if given["count"] and not given["value_ignore_case"]
    }


@state(
    lacks="search_only prune",
    check=checks(one_of("key", "key_values"), one_of("value", "key_values"), one_of(*_NOT_FOUND), _check_keyvalue),
    claims=_keyvalue_claims,
)
def keyvalue(
    context: Context,
    name: str,
    key: str | None = None,
    value: str | None = None,
    key_values: dict[str, str] | None = None,
    separator: str = "=",
    append_if_not_found: bool = False,
    prepend_if_not_found: bool = False,
    show_changes: bool = True,
    ignore_if_missing: bool = False,
    create_if_missing: bool = False,
    count: int = 1,
    uncomment: str | None = None,
    key_ignore_case: bool = False,
    value_ignore_case: bool = False,
) -> Plan:
    """Set values in a file of `key=value` lines. A key's lines beyond the first `count` are removed."""
    is_new = create_if_missing and not follow(context, absolute(name))[1]
    otherwise = edits.end_for(append_if_not_found or is_new, prepend_if_not_found)
    values = key_values or {str(key): str(value)}
    edit = KeyValues(values, separator, count, otherwise, uncomment, key_ignore_case, value_ignore_case)
    absent: list[str] = []

    def apply(text: str) -> str:
        absent[:] = edit.absent_from(text := edit.apply(text))
        return text

    create = Permissions() if is_new else None
    plan = _plan(context, name, apply, show_changes, create=create, ignore_if_missing=ignore_if_missing and not is_new)
    if absent:
        note = f". It has no line for {', '.join(absent)}; append_if_not_found=True would add that."
        plan.comment, plan.done = plan.comment + note, plan.done + note
    return plan


_COMMENTING = checks(_not_blank("regex", "char"), lambda _, given: refuse_catch_all(compiled(given["regex"])))


def _commented_claims(given: dict[str, Any], *, is_commented: bool) -> dict[str, bool]:
    return {f"the comment mark before '{given['regex']}' in {absolute(given['name'])}": is_commented}


@state(check=_COMMENTING, claims=functools.partial(_commented_claims, is_commented=True))
def comment(
    context: Context, name: str, regex: str, char: str = "#", backup: Ending = ".bak", ignore_missing: bool = False
) -> Plan:
    """Put `char` before each line that matches from its start."""

    def edit(text: str) -> str:
        return edits.comment(text, compiled(regex), char, ignore_missing=ignore_missing)

    return _plan(context, name, edit, True, backup)


@state(check=_COMMENTING, claims=functools.partial(_commented_claims, is_commented=False))
def uncomment(context: Context, name: str, regex: str, char: str = "#", backup: Ending = ".bak") -> Plan:
    """Take `char` from the start of each line whose rest matches."""
    return _plan(context, name, lambda text: edits.uncomment(text, compiled(regex), char), True, backup)


def _text_of(
    context: Context,
    url: str | None,
    source_hash: str | None,
    engine: TextEngine,
    defaults: dict[Any, Any] | None,
    given: dict[Any, Any] | None,
) -> str:
    if not url:
        return ""
    content = Source(url, source_hash).rendered(
        context, engine or None, template_variables(context, {}, defaults, given)
    )
    return as_text(content.read(), "The source")


def _plan(
    context: Context,
    name: str,
    edit: Callable[[str], str],
    show_changes: bool,
    backup: Ending = None,
    *,
    create: Permissions | None = None,
    makedirs: bool = False,
    ignore_if_missing: bool = False,
    shown: str = "",
) -> Plan:
    edit = functools.lru_cache(1)(edit)  # under the lock, the text is nearly always the same

    def make_plan() -> Plan:
        path, found = follow(context, absolute(name))
        if not found and ignore_if_missing:
            return _left_missing(name)
        if found or create is None:
            ending = ending_for(backup)
            return unlocked_edit_plan(context, path, edit, show_diff=show_changes, backup=ending, shown=shown)
        steps, data = Steps(context), edited(b"", edit, path)
        steps.need_parent(path, makedirs, Permissions())
        steps.write(path, Content.of(data), create.applied_to(steps.default("file", path)))
        return steps.plan(name, {"diff": (diff(b"", data) or "New file") if show_changes else HIDDEN_DIFF}, "created")

    return locked_plan(context, absolute(name), make_plan)


def _left_missing(name: str) -> Plan:
    return Plan(f"{name} does not exist, and is left so")
