"""A built-in returner's settings, from the keys that Salt reads."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..data.nested import lookup
from ..errors import ConfigError, suggestion
from ..functions.context import Context
from ..functions.conversion import MismatchError, convert, describe
from ..functions.registry import Registry
from .names import BUILT_IN

S = TypeVar("S")
_CHOICE_FIELDS = ("ret_config", "ret_kwargs")


class ReturnKwargsError(ConfigError):
    """The fault is in the job, so no retry can mend it."""


def settings_for(kind: type[S], prefix: str, context: Context, ret: Mapping[str, Any] | None = None) -> S:
    """Fill a NamedTuple. The last of these wins: `<prefix>.<field>`, `<return_config>.<prefix>.<field>`, and
    the job's `return_kwargs`. A key may be dotted, or nested as maps."""
    alternative, overrides = (ret or {}).get("ret_config"), (ret or {}).get("ret_kwargs") or {}
    fields = _fields_by_key(kind)
    for key in overrides.keys() - fields:
        # Several returners may share one return_kwargs, so only a near miss is a mistake.
        if (hint := suggestion(key, fields)) and key not in _built_in_keys(context):
            raise ReturnKwargsError(f"return_kwargs: {prefix} has no setting '{key}'.{hint}")
    if alternative and not _has_section(context.options, alternative):  # the result would go to the usual place
        raise ConfigError(f"return_config: the config has no settings under '{alternative}'.")
    values = {}
    for key, name in fields.items():
        annotation = kind.__annotations__[name]
        paths = [f"{alternative}.{prefix}.{key}"] * bool(alternative) + [f"{prefix}.{key}"]
        if overrides.get(key) is not None:
            values[name] = setting(overrides[key], annotation, f"return_kwargs: {key}", ReturnKwargsError)
        elif found := [(path, value) for path in paths if (value := option_at(context.options, path)) is not None]:
            values[name] = setting(found[0][1], annotation, found[0][0])
        elif name not in getattr(kind, "_field_defaults", ()):
            raise ConfigError(f"Set {prefix}.{key} in the config.")
    return kind(**values)


def setting(value: Any, annotation: Any, key: str, fault: type[ConfigError] = ConfigError) -> Any:
    try:
        return convert(value, annotation)
    except MismatchError:
        raise fault(f"{key} must be {describe(annotation)}.") from None


def file_path(context: Context, path: str) -> Path:
    """A relative path starts at the config folder, so the daemon and trona-call mean the same file."""
    return Path(context.config.config_dir, path)


def stored_fields(ret: Mapping[str, Any]) -> dict[str, Any]:
    """A result without the choice of settings, which may hold a password."""
    return {name: value for name, value in ret.items() if name not in _CHOICE_FIELDS}


def _fields_by_key(kind: type) -> dict[str, str]:
    """`__` in a field's name stands for a dot."""
    return {name.replace("__", "."): name for name in kind.__annotations__}


def _built_in_keys(context: Context) -> set[str]:
    modules = [importlib.import_module(f"{BUILT_IN}.{name}") for name in Registry(BUILT_IN, [], context).module_names()]
    return {key for module in modules for key in _fields_by_key(module.Settings)}


def _has_section(options: Mapping[Any, Any], name: str) -> bool:
    return option_at(options, name) is not None or any(str(key).startswith(f"{name}.") for key in options)


def option_at(options: Mapping[Any, Any], path: str) -> Any:
    """The path's first steps may be one dotted key, and the rest maps within it."""
    steps = path.split(".")
    for count in range(len(steps), 0, -1):
        value = options.get(".".join(steps[:count]))
        if steps[count:]:
            value = lookup(value, ".".join(steps[count:]), None, ".")
        if value is not None:
            return value
    return None
