"""A built-in returner's settings, from the keys that Salt reads."""

from collections.abc import Mapping
from typing import Any, TypeVar

from ..errors import ConfigError, suggestion
from ..functions.context import Context
from ..functions.conversion import MismatchError, convert, describe
from ..nested import lookup

S = TypeVar("S")
_CHOICE_FIELDS = ("ret_config", "ret_kwargs")


def settings_for(kind: type[S], prefix: str, context: Context, ret: Mapping[str, Any] | None = None) -> S:
    """Fill a NamedTuple. The last of these wins: `<prefix>.<field>`, `<return_config>.<prefix>.<field>`, and
    the job's `return_kwargs`. A key may be dotted, or nested as maps."""
    alternative, overrides = (ret or {}).get("ret_config"), (ret or {}).get("ret_kwargs") or {}
    fields = {name.removesuffix("_"): name for name in kind.__annotations__}
    for key in overrides.keys() - fields:
        # Several returners may share one return_kwargs, so only a near miss is a mistake.
        if hint := suggestion(key, fields):
            raise ConfigError(f"return_kwargs: {prefix} has no setting '{key}'.{hint}")
    values = {}
    for key, name in fields.items():
        paths = [f"{alternative}.{prefix}.{key}"] * bool(alternative) + [f"{prefix}.{key}"]
        found = [overrides.get(key), *(_option(context.options, path) for path in paths)]
        if (value := next((value for value in found if value is not None), None)) is not None:
            try:
                values[name] = convert(value, kind.__annotations__[name])
            except MismatchError:
                raise ConfigError(f"{prefix}.{key} must be {describe(kind.__annotations__[name])}.") from None
        elif name not in getattr(kind, "_field_defaults", ()):
            raise ConfigError(f"Set {prefix}.{key} in the config.")
    return kind(**values)


def stored_fields(ret: Mapping[str, Any]) -> dict[str, Any]:
    """A result without the choice of settings, which may hold a password."""
    return {name: value for name, value in ret.items() if name not in _CHOICE_FIELDS}


def _option(options: Mapping[Any, Any], path: str) -> Any:
    section, _, key = path.rpartition(".")
    found = (options.get(path), lookup(options.get(section), key, None), lookup(options, path, None, "."))
    return next((value for value in found if value is not None), None)
