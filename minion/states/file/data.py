"""file.serialize."""

import codecs
from collections.abc import Iterator
from typing import Any, NamedTuple

from ....common.data.nested import lookup, merge
from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.functions.conversion import AsWritten
from ....common.functions.function import takes_fields_of
from ....common.states.plan import Plan, state
from ...host.edit_locks import locked_plan
from ...host.files.content import Content
from ...host.files.paths import absolute
from ...host.files.permissions import Permissions, parse_mode
from ...host.foresight import content_of, follow
from ...host.writing import edited
from .arguments import checks, claim, one_of
from .placing import Backup, Placement, encoded, instead_of_diff


class Serialized(NamedTuple):
    name: str
    dataset: AsWritten | None = None
    dataset_pillar: str | None = None
    serializer: str | None = None
    formatter: str | None = None  # the older name of serializer
    serializer_opts: list[dict[str, Any]] | dict[str, Any] | None = None
    merge_if_exists: bool = False
    encoding: str | None = None
    user: str | None = None
    group: str | None = None
    mode: str | None = None
    makedirs: bool = False
    create: bool = True
    check_cmd: list[str] | None = None
    backup: Backup = None
    show_changes: bool = True

    @property
    def form(self) -> str:
        return (self.serializer or self.formatter or "yaml").lower()


def _check(context: Context, given: dict[str, Any]) -> None:
    file = Serialized(**given)
    if file.dataset is None and not file.dataset_pillar:
        raise TronaError("Give dataset or dataset_pillar.")
    _written(file, {})


def _claims(given: dict[str, Any]) -> dict[str, object]:
    """A state that merges claims each of its values, and any other the whole file."""
    file = Serialized(**given)
    path = absolute(file.name)
    claims = claim("file", path, mode=parse_mode(file.mode), user=file.user, group=file.group)
    if not file.merge_if_exists:
        return claims | {f"the dataset of {path}": (file.dataset, file.dataset_pillar)}
    return claims | {f"the key {key} of {path}": value for key, value in _leaves(file.dataset)}


def _leaves(data: Any) -> Iterator[tuple[str, object]]:
    for key, value in data.items() if isinstance(data, dict) else ():
        if isinstance(value, dict):
            yield from ((f"'{key}':{path}", leaf) for path, leaf in _leaves(value))
        else:
            yield f"'{key}'", value


@state(
    lacks="encoding_errors deserializer_opts tmp_dir tmp_ext",
    check=checks(one_of("dataset", "dataset_pillar"), one_of("serializer", "formatter"), _check, modes="mode"),
    claims=_claims,
)
@takes_fields_of(Serialized)
def serialize(context: Context, file: Serialized) -> Plan:
    """Keep a file that holds some data as YAML, JSON or another format."""
    if file.merge_if_exists:
        return locked_plan(context, absolute(file.name), lambda: _plan(context, file))
    return _plan(context, file)


def _plan(context: Context, file: Serialized) -> Plan:
    from ....common.rendering.serializers import as_data

    path, found = follow(context, absolute(file.name))
    if not found and not file.create:
        return Plan(f"File {path} is not present and is not set for creation")
    data = lookup(context.pillar, file.dataset_pillar, None) if file.dataset_pillar else file.dataset
    if data is None:
        raise TronaError(f"There is no '{file.dataset_pillar}' in the pillar.")
    if file.dataset is not None and file.form != "configparser":
        data = as_data(data)
    content = _written(file, data)
    if file.merge_if_exists and (present := content_of(context, path) or b"").removeprefix(codecs.BOM_UTF8).strip():
        content = _merged(file, present, data)._replace(is_edit=True)
    hidden = instead_of_diff(context, file.show_changes, [file.dataset_pillar or ""], content)
    permissions = Permissions.of(context, file.user, file.group, parse_mode(file.mode))
    placement = Placement(permissions, file.backup, file.check_cmd, hidden)
    return placement.plan(context, path, found, content, None, makedirs=file.makedirs)


def _merged(file: Serialized, present: bytes, data: Any) -> Content:
    from ....common.rendering.serializers import deserialize
    from ...host.files.merging import Merger, merged_ini

    if not isinstance(data, dict):
        raise TronaError("merge_if_exists needs a map as the dataset.")
    if file.form == "msgpack":
        if not isinstance(old := deserialize(file.form, present), dict):
            raise TronaError(f"merge_if_exists needs a map in {file.name}.")
        return Content.of(present) if (merged := merge(old, data)) == old else _written(file, merged)
    try:
        before = present.decode(file.encoding).encode() if file.encoding else present
    except UnicodeError as error:
        raise TronaError(f"{file.name} is not in {file.encoding}: {error}.") from None
    merge_text = merged_ini if file.form == "configparser" else Merger(file.name, file.form, _options(file)).merged
    after = edited(before, lambda text: merge_text(text, data), file.name)
    return Content.of(present) if after == before else encoded(Content.of(after), file.encoding)


def _options(file: Serialized) -> dict[str, Any]:
    usual: dict[str, dict[str, Any]] = {
        "yaml": {"default_flow_style": False, "allow_unicode": bool(file.encoding)},
        "json": {"indent": 2, "sort_keys": True},
    }
    options, given = usual.get(file.form, {}), file.serializer_opts or []
    for more in given if isinstance(given, list) else [given]:
        options |= more
    return options


def _written(file: Serialized, data: Any) -> Content:
    from ....common.rendering import serializers

    text = serializers.serialize(file.form, data, **_options(file))
    return Content.of(text) if isinstance(text, bytes) else encoded(Content.of(f"{text}\n".encode()), file.encoding)
