"""file.serialize."""

from typing import Any, NamedTuple

from ....common.data.nested import lookup, merge
from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.functions.function import takes_fields_of
from ....common.states.plan import Plan, state
from ...host.files.content import Content
from ...host.files.paths import absolute
from ...host.files.permissions import Permissions, parse_mode
from ...host.foresight import content_of, follow
from .arguments import checks, one_of
from .placing import Backup, Placement, encoded, instead_of_diff


class Serialized(NamedTuple):
    name: str
    dataset: Any = None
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


@state(
    lacks="encoding_errors deserializer_opts tmp_dir tmp_ext",
    check=checks(one_of("dataset", "dataset_pillar"), one_of("serializer", "formatter"), _check, modes="mode"),
)
@takes_fields_of(Serialized)
def serialize(context: Context, file: Serialized) -> Plan:
    """Keep a file that holds some data as YAML, JSON or another format."""
    path, found = follow(context, absolute(file.name))
    if not found and not file.create:
        return Plan(f"File {path} is not present and is not set for creation")
    data = lookup(context.pillar, file.dataset_pillar, None) if file.dataset_pillar else file.dataset
    if data is None:
        raise TronaError(f"There is no '{file.dataset_pillar}' in the pillar.")
    present = content_of(context, path) if file.merge_if_exists else None
    content = _merged(file, present, data) if present and present.strip() else _written(file, data)
    hidden = instead_of_diff(context, file.show_changes, [file.dataset_pillar or ""], content)
    permissions = Permissions.of(context, file.user, file.group, parse_mode(file.mode))
    placement = Placement(permissions, file.backup, file.check_cmd, hidden)
    return placement.plan(context, path, found, content, None, makedirs=file.makedirs)


def _merged(file: Serialized, present: bytes, data: Any) -> Content:
    from ....common.rendering.serializers import deserialize

    old = deserialize(file.form, present.decode(file.encoding) if file.encoding else present) or {}
    if not (isinstance(old, dict) and isinstance(data, dict)):
        raise TronaError(f"merge_if_exists needs a map, both in {file.name} and as the dataset.")
    # Through the format and back, so that a key such as 80 meets the "80" that JSON made of it.
    merged = merge(old, deserialize(file.form, _written(file._replace(encoding=None), data).read()))
    return Content.of(present) if merged == old else _written(file, merged)


def _written(file: Serialized, data: Any) -> Content:
    from ....common.rendering import serializers

    usual: dict[str, dict[str, Any]] = {
        "yaml": {"default_flow_style": False, "allow_unicode": bool(file.encoding)},
        "json": {"indent": 2, "sort_keys": True},
    }
    options, given = usual.get(file.form, {}), file.serializer_opts or []
    for more in given if isinstance(given, list) else [given]:
        options |= more
    text = serializers.serialize(file.form, data, **options)
    return Content.of(text) if isinstance(text, bytes) else encoded(Content.of(f"{text}\n".encode()), file.encoding)
