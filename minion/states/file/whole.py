"""file.managed: a file whose whole content is given."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ....common.data.nested import MISSING, lookup
from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.functions.function import takes_fields_of
from ....common.states.plan import Plan, renders, state
from ....common.trees.tree import SCHEME
from ...host.files.content import Content
from ...host.files.paths import absolute
from ...host.files.permissions import Permissions, parse_mode
from ...host.files.sources import Source, Sources, candidates, check_sources, first_of, render, template_variables
from ...host.foresight import follow, look
from .arguments import WINDOWS, Engine, checks, claim, is_keep, one_of
from .placing import Backup, Placement, encoded, instead_of_diff

_LACKS = f"""keep_source attrs tmp_dir tmp_ext encoding_errors selinux verify_ssl use_etag signature source_hash_sig
    signed_by_any signed_by_all keyring gnupghome sig_backend ignore_ordering ignore_whitespace
    ignore_comment_characters new_file_diff {WINDOWS}"""


class Managed(NamedTuple):
    name: str
    source: Sources | None = None
    source_hash: str | None = None
    source_hash_name: str | None = None
    skip_verify: bool = False
    contents: str | list[str | bytes | None] | bytes | None = None
    contents_pillar: list[str] | None = None
    contents_grains: list[str] | None = None
    contents_newline: bool = True
    contents_delimiter: str = ":"
    allow_empty: bool = True
    encoding: str | None = None
    template: Engine = None
    context_: dict[Any, Any] | None = None
    defaults: dict[Any, Any] | None = None
    user: str | None = None
    group: str | None = None
    mode: str | None = None
    makedirs: bool = False
    dir_mode: str | None = None
    replace: bool = True
    create: bool = True
    follow_symlinks: bool = True
    check_cmd: list[str] | None = None
    backup: Backup = None
    show_changes: bool = True
    show_diff: bool = True  # the older name of show_changes
    owner: str | None = None  # the older name of user

    def sources(self) -> list[Source]:
        return candidates(self.source or [], self.source_hash, self.source_hash_name, self.skip_verify, self.name)


def _check(context: Context, given: dict[str, Any]) -> None:
    file = Managed(**given)
    if file.name.endswith("/"):
        raise TronaError(f"'{file.name}' ends in a slash, so it names a folder. For that, see file.directory.")
    if file.source:
        check_sources(context, file.sources())
    elif is_keep(file.mode):
        raise TronaError("mode: keep needs a source to take the mode from.")
    else:
        _inline(context, file._replace(contents_pillar=None, contents_grains=None))
    encoded(Content.of(b""), file.encoding)


def _claims(given: dict[str, Any]) -> dict[str, object]:
    """Only content that is written out in the state: two sources or two templates may give the same."""
    if not (file := Managed(**given)).create:
        return {}
    is_literal = file.replace and not (file.template or file.encoding or file.check_cmd)
    contents = _joined(file, [file.contents]) if is_literal and file.contents is not None else None
    mode = None if is_keep(file.mode) else parse_mode(file.mode)
    return claim("file", file.name, contents=contents, mode=mode, user=file.user or file.owner, group=file.group)


def _templates(context: Context, given: dict[str, Any]) -> Iterator[Callable[[], object]]:
    file = Managed(**given)
    if file.template and all(source.url.startswith(SCHEME) for source in file.sources()):
        yield lambda: _content(context, file)


_ONE_CONTENT = one_of("source", "contents", "contents_pillar", "contents_grains")


@state(
    lacks=_LACKS,
    moot="clean recurse include_empty",
    claims=_claims,
    check=checks(_ONE_CONTENT, _check, modes="mode dir_mode", may_keep="mode"),
)
@renders(_templates)
@takes_fields_of(Managed)
def managed(context: Context, file: Managed) -> Plan:
    """Keep a file's content, owner and mode. The content is from `source`, `contents`, the pillar or the grains."""
    path = absolute(file.name)
    path, found = follow(context, path) if file.follow_symlinks else (path, look(context, path))
    if not found and not file.create:
        return Plan(f"File {path} is not present and is not set for creation")
    content = _content(context, file) if file.replace or not found else None
    mode = (content.mode if content else None) if is_keep(file.mode) else parse_mode(file.mode)
    hidden = instead_of_diff(context, file.show_changes and file.show_diff, file.contents_pillar, content)
    permissions = Permissions.of(context, file.user or file.owner, file.group, mode)
    placement = Placement(permissions, file.backup, file.check_cmd, hidden)
    return placement.plan(context, path, found, content, parse_mode(file.dir_mode), makedirs=file.makedirs)


def _content(context: Context, file: Managed) -> Content | None:
    source = first_of(context, file.sources()) if file.source else None
    own = {"name": file.name, "source": source and source.url, "user": file.user, "group": file.group}
    own["mode"] = file.mode and file.mode.zfill(4)
    variables = template_variables(context, own, file.defaults, file.context_)
    if source:
        content = source.rendered(context, file.template, variables)
        return encoded(content, file.encoding) if file.template else content
    if (data := _inline(context, file)) is None:
        return None
    if file.template:
        data = render(context, f"the contents of {file.name}", data, file.template, variables)
    return encoded(Content.of(data), file.encoding)


def _inline(context: Context, file: Managed) -> bytes | None:
    if keys := file.contents_pillar or file.contents_grains:
        where, data = ("pillar", context.pillar) if file.contents_pillar else ("grains", context.grains)
        values = [lookup(data, key, delimiter=file.contents_delimiter) for key in keys]
        for key, value in zip(keys, values, strict=True):
            if value is MISSING or value is None:
                raise TronaError(f"There is no '{key}' in the {where}.")
        return _joined(file, values)
    return None if file.contents is None else _joined(file, [file.contents])


def _joined(file: Managed, values: list[Any]) -> bytes:
    parts = [part for value in values for part in (value if isinstance(value, list) else [value])]
    content = b"".join(_as_lines(part) for part in parts)
    if not content and not file.allow_empty:
        raise TronaError("The contents are empty, and allow_empty is False.")
    return content if file.contents_newline or isinstance(parts[-1:] and parts[-1], bytes) else content.rstrip(b"\r\n")


def _as_lines(part: object) -> bytes:
    if isinstance(part, dict | list):
        raise TronaError(
            "The contents must be text or a list of lines. Quote a line that has ': ', or use file.serialize."
        )
    if isinstance(part, bytes):
        return part
    text = "" if part is None else str(part).replace("\r\n", "\n")
    return (text if not text or text.endswith("\n") else f"{text}\n").encode(errors="surrogateescape")
