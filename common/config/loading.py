"""Reading a daemon's config files, with every fault reported at once by file, line and key."""

import glob
import os
import typing
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import msgspec.inspect

from .. import yamlfile
from ..errors import ConfigError, suggestion
from ..nested import merge
from ..yamlfile import KeyPath, Place, YamlError
from .model import LOADER_FIELDS, DaemonConfig, Fault

C = TypeVar("C", bound=DaemonConfig)


class Loaded(NamedTuple, Generic[C]):
    config: C
    notes: list[str]  # for the log: keys that were accepted and do nothing


def load(kind: type[C], config_dir: str, *, for_daemon: bool = False) -> Loaded[C]:
    main = Path(config_dir, kind.role)
    if for_daemon and not os.path.isdir(config_dir):
        raise ConfigError(f"The config folder {config_dir} does not exist.")
    places: dict[KeyPath, Place] = {}
    settings = _read_files(main, places)
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind) if field.name not in LOADER_FIELDS}
    extra = {key: value for key, value in settings.items() if key not in fields}
    faults, notes = _judge_unknown(extra, kind.role, list(fields), places)
    values = {}
    for key, field in fields.items():
        if settings.get(key) is not None:
            try:
                values[field.name] = _convert(settings[key], field.type, places.get((key,)))
            except ConfigError as fault:
                faults.append(((key,), str(fault)))
    config = kind(**values, config_dir=config_dir, extra=extra)
    faulty = {path[:1] for path, _ in faults}
    faults += [f for f in (*config.faults(), *(config.start_faults() if for_daemon else ())) if f[0][0] not in faulty]
    if faults:
        raise ConfigError("\n".join(_describe(fault, places, main) for fault in faults))
    return Loaded(config, notes)


def json_schema(kind: type[DaemonConfig]) -> dict[str, Any]:
    _, components = msgspec.json.schema_components([kind])
    schema: dict[str, Any] = components[kind.__name__]
    for name in LOADER_FIELDS:
        del schema["properties"][name]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _read_files(main: Path, places: dict[KeyPath, Place]) -> dict[Any, Any]:
    faults = []

    def read(path: Path) -> dict[Any, Any]:
        try:
            # A key with nothing after it is an empty section, and leaves what other files set.
            return {key: value for key, value in yamlfile.load_map(path, places).items() if value is not None}
        except YamlError as fault:
            faults.append(str(fault))
            return {}

    settings = read(main) if os.path.lexists(main) else {}
    include = settings.get("include", [])
    patterns = [settings.get("default_include", f"{main.name}.d/*.conf")]
    for pattern in patterns + (include if isinstance(include, list) else [include]):
        for name in sorted(glob.glob(str(pattern), root_dir=main.parent)):
            settings = merge(settings, read(main.parent / name))
    if faults:
        raise ConfigError("\n".join(faults))
    return settings


def _convert(value: Any, annotation: Any, place: Place | None) -> Any:
    """YAML's guess at a type gives way to the setting's: `id: 0042` is text, and `ret_port: "4507"` a number."""
    written = place.text if place else None
    if typing.get_origin(annotation) is typing.Annotated and written is not None and not isinstance(value, str):
        expected = msgspec.inspect.type_info(typing.get_args(annotation)[0])
        if any(isinstance(option, msgspec.inspect.StrType) for option in getattr(expected, "types", [expected])):
            value = written
    try:
        return msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError as error:
        choices = typing.get_args(typing.get_args(annotation)[0])
        if str(error).startswith("Invalid enum value"):
            raise ConfigError(f"'{value}' is not one of {', '.join(choices)}") from None
        raise ConfigError(explain_type_fault(error) + (f" (the value is '{written}')" if written else "")) from None


def explain_type_fault(error: msgspec.ValidationError) -> str:
    """msgspec's message in YAML's words."""
    text = str(error).replace("Expected", "expected").replace("`$", "`").replace(" | null", "")
    for name, word in {"object": "map", "array": "list", "str": "text", "bool": "true or false"}.items():
        text = text.replace(f"`{name}`", word)
    return text.replace("`", "")


def _judge_unknown(
    extra: dict[Any, Any], role: str, known: list[str], places: dict[KeyPath, Place]
) -> tuple[list[Fault], list[str]]:
    if not extra:
        return [], []
    from .salt_keys import SaltKeys  # most configs have no use for the table

    salt_keys = SaltKeys(role)
    faults: list[Fault] = []
    notes = []
    for key, value in extra.items():
        name, where = str(key), places.get((key,), "config")
        if salt_keys.is_refused(name, value):
            faults.append(((key,), "this Salt setting restricts access or changes results, and Trona lacks it"))
        elif salt_keys.is_known(name):
            notes.append(f"{where}: '{name}' is a Salt setting that has no effect here.")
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
