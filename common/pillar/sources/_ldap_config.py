"""The searches in a `pillar_ldap` file.

The template prints a token for each value. The YAML is parsed first, and each token then becomes its value, escaped for
the field that it is in. So no grain can change the shape of the file, a filter or a DN.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import jinja2
import msgspec
from jinja2 import meta, sandbox

from ...config.loading import explain_type_fault
from ...errors import TronaError
from ...rendering import formats
from ...rendering.source import Text, decode
from ..context import PillarContext

# Each has a default in the daemon's config, such as `ldap.server`.
_SHARED = {"dn": "basedn"} | {key: key for key in ("server", "port", "tls", "ca_file", "binddn", "bindpw", "scope")}


class Search(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    server: str = "localhost"
    port: int | None = None
    tls: bool = False
    ca_file: str | None = None
    binddn: str | None = None
    bindpw: str | None = None
    anonymous: bool = False
    referrals: bool = False
    dn: str
    filter: str
    scope: Literal[0, 1, 2] = 2
    mode: Literal["split", "map", "dict"] = "split"
    attrs: list[str] = []
    lists: list[str] = []
    dict_key_attr: str = "dn"
    ignore_missing: bool = False  # `dn` need not exist


def searches(context: PillarContext, path: Path) -> dict[str, Search]:
    """By name, in `search_order`."""
    values = _Values()
    config = formats.load("yaml", Text(str(path), _render(context, path, values)))
    if not isinstance(config, dict) or not isinstance(config.get("search_order"), list):
        raise TronaError(f"{path}: search_order must list the searches to run.")
    shared = {
        key: context.options[f"ldap.{name}"] for key, name in _SHARED.items() if f"ldap.{name}" in context.options
    }
    found = {}
    for token in map(str, config["search_order"]):
        name, fields = values.put_in(token), config.get(token)
        if not isinstance(fields, dict):
            raise TronaError(f"{path}: search_order names '{name}', but there is no such search.")
        filled = {key: values.put_in(value, _ESCAPES.get(key, str)) for key, value in fields.items()}
        is_minions_own = filled.get("dn") != fields.get("dn")
        try:
            found[name] = msgspec.convert({"ignore_missing": is_minions_own} | shared | filled, Search, strict=False)
        except msgspec.ValidationError as error:
            raise TronaError(f"{path}: {name}: {explain_type_fault(error)}.") from None
    return found


class _Values:
    def __init__(self) -> None:
        self._mark = f"value{os.urandom(8).hex()}"
        self._texts: list[str] = []

    def token_for(self, value: Any) -> Any:
        if hasattr(value, "__html__") and isinstance(value, str):  # marked with `| safe`
            return value
        self._texts.append(self.put_in(str(value)))  # a macro's output has tokens already
        return f"{self._mark}n{len(self._texts) - 1}n"

    def put_in(self, data: Any, escape: Callable[[str], str] = str) -> Any:
        if isinstance(data, list):
            return [self.put_in(member, escape) for member in data]
        if not isinstance(data, str):
            return data
        return re.sub(rf"{self._mark}n(\d+)n", lambda token: escape(self._texts[int(token[1])]), data)


def _render(context: PillarContext, path: Path, values: _Values) -> str:
    environment = sandbox.SandboxedEnvironment(undefined=jinja2.StrictUndefined, finalize=values.token_for)
    try:
        template = environment.parse(decode(str(path), path.read_bytes()))
        grains = {
            name: context.grains[name] for name in meta.find_undeclared_variables(template) if name in context.grains
        }
        return environment.from_string(template).render(grains | {"grains": context.grains, "pillar": context.pillar})
    except OSError as error:
        raise TronaError(f"pillar_ldap cannot read {path}: {error.strerror}.") from None
    except jinja2.TemplateError as error:
        line = f":{error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise TronaError(f"{path}{line}: {error.message}.") from None


def _escaped(text: str) -> str:
    """A backslash and two hex digits stand for a byte both in a filter (RFC 4515) and in a DN (RFC 4514)."""
    return re.sub(r"[^A-Za-z0-9._-]", lambda character: "".join(f"\\{b:02x}" for b in character[0].encode()), text)


_ESCAPES = dict.fromkeys(("filter", "dn", "binddn"), _escaped)
