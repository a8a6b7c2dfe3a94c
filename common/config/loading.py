"""Reading a daemon's config files, with every fault reported at once by file, line and key."""

import os
import re
import typing
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import msgspec.inspect

from ..data.spelling import plain, with_plain_booleans
from ..errors import ConfigError, suggestion
from ..returners.names import SECTIONS as RETURNER_SECTIONS
from ..yamlfile import KeyPath, Place
from .files import ConfigFiles
from .model import DATA_FIELDS, LOADER_FIELDS, DaemonConfig, Fault
from .salt_paths import INSTEAD, paths_of_salt

C = TypeVar("C", bound=DaemonConfig)
_TYPE_WORDS = {
    "array": "a list",
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "null": "nothing",
    "object": "a map",
    "str": "text",
}


class Loaded(NamedTuple, Generic[C]):
    config: C
    notes: list[str]  # for the log: keys that were accepted and do nothing


class Review(NamedTuple, Generic[C]):
    """What became of every key. With any fault, the config is not to be used."""

    config: C
    in_force: dict[str, Place]
    notes: list[str]
    faults: list[str]


def load(kind: type[C], config_dir: str, *, for_daemon: bool = False, instance: str = "") -> Loaded[C]:
    config, _, notes, faults = review(kind, config_dir, for_daemon=for_daemon, instance=instance)
    if faults:
        raise ConfigError("\n".join(faults))
    return Loaded(config, notes)


def review(kind: type[C], config_dir: str, *, for_daemon: bool, instance: str = "") -> Review[C]:
    """`instance` is the id of one of several daemons that share the files."""
    main = Path(config_dir, kind.role)
    if for_daemon and not os.path.isdir(config_dir):
        raise ConfigError(f"There is no config folder {config_dir}. Make it, or name another with -c.")
    files = ConfigFiles(main)
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind) if field.name not in LOADER_FIELDS}
    extra = with_plain_booleans({key: value for key, value in files.settings.items() if key not in fields})
    faults, notes = _judge_unknown(extra, kind.role, list(fields), files.places)
    places = {key: files.places.get((key,), Place(str(main), 1)) for key in files.settings}
    values = {}
    for key, field in fields.items():
        if key in files.settings:
            try:
                values[field.name] = _convert(
                    _with_its_spellings(key, files.settings[key]), field.type, (key,), files.places
                )
            except _BadValueError as bad:
                faults += bad.args
    values |= {"id": instance} if instance else {}
    config = kind(**values, config_dir=config_dir, extra=extra)
    if salts := paths_of_salt(config):
        config = msgspec.structs.replace(config, **dict.fromkeys(salts))
        notes += [f"{places[key]}: '{key}' is Salt's, and is left alone. {INSTEAD[key](config)}." for key in salts]
    faulty = {path[:1] for path, _ in faults}
    # What seems to be missing may stand in a file that could not be read.
    further = (*config.faults(), *(config.start_faults() if for_daemon and not files.faults else ()))
    faults += [(path, problem) for path, problem in further if path[:1] not in faulty]
    unused = {*salts, *(path[0] for path, _ in faults if path)}
    in_force = {key: place for key, place in places.items() if key in fields and key not in unused}
    described = [*dict.fromkeys(files.faults), *(_describe(fault, files.places, main) for fault in faults)]
    return Review(config, in_force, files.notes + notes, described)


def json_schema(kind: type[DaemonConfig]) -> dict[str, Any]:
    _, components = msgspec.json.schema_components([kind])
    schema: dict[str, Any] = components.pop(kind.__name__)
    for name in LOADER_FIELDS:
        del schema["properties"][name]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "$defs": components}


def _with_its_spellings(key: str, value: Any) -> Any:
    """A schedule's booleans keep theirs too, since its arguments are yet to meet a function's parameters."""
    return value if key == "schedule" else with_plain_booleans(value) if key in DATA_FIELDS else plain(value)


class _BadValueError(Exception):
    """Each argument is a Fault."""


def _convert(value: Any, annotation: Any, path: KeyPath, places: dict[KeyPath, Place]) -> Any:
    """YAML's guess at a type gives way to the setting's: `id: 0042` is text, and `ret_port: "4507"` a number."""
    bare = typing.get_args(annotation)[0] if typing.get_origin(annotation) is typing.Annotated else annotation
    if isinstance(value, dict) and typing.get_origin(bare) is dict and typing.get_args(bare)[0] is str:
        return _convert_members(value, typing.get_args(bare)[1], path, places)
    expected = msgspec.inspect.type_info(bare)
    written = places[path].text if path in places else None
    options = getattr(expected, "types", [expected])
    if written and isinstance(value, int | float) and any(isinstance(o, msgspec.inspect.StrType) for o in options):
        value = written
    try:
        return msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError as error:
        if isinstance(expected, msgspec.inspect.LiteralType):
            raise _BadValueError((path, f"'{value}' is not one of {', '.join(map(str, expected.values))}")) from None
        shown = f" (the value is '{written}')" if written else ""
        raise _BadValueError((path, explain_type_fault(error) + shown)) from None


def _convert_members(members: dict[Any, Any], kind: Any, path: KeyPath, places: dict[KeyPath, Place]) -> dict[str, Any]:
    """One by one, so that a fault has its own key and line."""
    converted = {}
    faults: list[Fault] = []
    for name, member in members.items():
        try:
            converted[str(name)] = _convert(member, kind, (*path, name), places)
        except _BadValueError as bad:
            faults += bad.args
    if faults:
        raise _BadValueError(*faults)
    return converted


def explain_type_fault(error: msgspec.ValidationError) -> str:
    """msgspec's message in YAML's words."""
    text = str(error).replace("Expected", "expected").replace("`$", "`").replace(" | null", "")
    text = re.sub(r"Invalid enum value (.*?)( - at .*|$)", r"\1 is not supported\2", text)
    text = re.sub(
        r"`([a-z |]+)`", lambda types: " or ".join(_TYPE_WORDS.get(t, t) for t in types[1].split(" | ")), text
    )
    return text.replace("`", "")


def _judge_unknown(
    extra: dict[Any, Any], role: str, known: list[str], places: dict[KeyPath, Place]
) -> tuple[list[Fault], list[str]]:
    if not extra:
        return [], []
    from .salt_keys import SaltKeys  # most configs have no use for the table

    salt_keys = SaltKeys("minion" if role == "proxy" else role)
    faults: list[Fault] = []
    notes = []
    for key, value in extra.items():
        name, where = str(key), places.get((key,), "config")
        if name in RETURNER_SECTIONS and isinstance(value, dict):
            continue
        if salt_keys.is_refused(name, value):
            faults.append(
                ((key,), "Trona lacks this Salt setting, which restricts access or changes results. Remove it")
            )
        elif salt_keys.is_known(name):
            notes.append(f"{where}: '{name}' is a Salt setting that has no effect here. {salt_keys.why_ignored(name)}.")
        elif meant := salt_keys.misspelling_of(name, known):
            faults.append(((key,), f"unknown setting.{suggestion(meant, [meant])}"))
        elif "." not in name:
            notes.append(f"{where}: '{name}' is not a Trona setting. It is kept for config.get.")
    return faults, notes


def _describe(fault: Fault, places: dict[KeyPath, Place], main: Path) -> str:
    path, problem = fault
    if not path:
        return problem
    place = next((places[path[:n]] for n in range(len(path), 0, -1) if path[:n] in places), main)
    return f"{place}: {':'.join(map(str, path))}: {problem}{'' if problem.endswith(('.', '?')) else '.'}"
