"""All that a proxy may call. Whatever is not named here would act on the proxy's own host, and is refused.

Jobs, templates, schedules, the mine, beacons, states and their conditions all find their functions through
`ProxyRegistry`.
"""

import ast
import importlib.util
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...common.errors import TronaError, UsageError
from ...common.functions.finding import Source
from ...common.functions.function import Function
from ...common.functions.registry import Registry, built_in
from ...common.functions.user_modules import DeclinedError, UserModule

if TYPE_CHECKING:
    from .context import ProxyContext

_ANY = "*"
# Built-ins, by kind and proxy type. Those of `cmd` go through `ProxyContext.run_command`.
_ALLOWED = {
    ("modules", _ANY): """
        beacons.* config.* defaults.* event.* grains.* key.* log.* match.* mine.* pillar.* saltutil.* schedule.*
        state.* sys.* test.* cp.list_* hashutil.digest hashutil.*_digest hashutil.base64_b64*
        hashutil.base64_*string hashutil.hmac_* hashutil.github_signature slsutil.banner slsutil.boolstr
        slsutil.*serialize slsutil.*_exists slsutil.findup slsutil.merge slsutil.merge_all slsutil.update
    """,
    ("modules", "ssh"): "cmd.run cmd.run_all cmd.run_stdout cmd.run_stderr cmd.retcode cmd.shell",
    ("states", _ANY): "beacon.* grains.* module.* schedule.* test.*",
    ("states", "ssh"): "cmd.run cmd.wait cmd.watch",
}
# The execution modules that are written for proxies, by proxy type: their package, and their names.
_OWN = {_ANY: ("modules", ("saltutil", "test")), "ssh": ("ssh.modules", ("cmd", "cp"))}


def beacon_refusal(name: str) -> str:
    """No built-in beacon is allowed."""
    return f"the built-in beacon '{name}' is refused, since it would watch the proxy's own host"


class ProxyRegistry(Registry):
    """Has the allowed built-ins, the proxies' own functions, and the users' modules that ask for this type of proxy."""

    _context: "ProxyContext"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.share(__proxy__=self._context.proxy)

    def get(self, name: str) -> Function:
        module = name.partition(".")[0]
        self._check_enabled(name)
        if name not in self.module(module) and name in super()._built_in(module):
            why = self._context.settings_fault or f"The proxy type '{self._context.proxy_type}' does not provide it."
            raise UsageError(f"'{name}' is refused, since it would act on the proxy's own host. {why}")
        return super().get(name)

    def _built_in(self, name: str) -> dict[str, Function]:
        functions: dict[str, Function] = {}
        # Only `cmd` and `cp` differ by type, so the rest work whatever state the pillar is in.
        for proxy_type in (_ANY, self._context.proxy_type) if name in _OWN["ssh"][1] else (_ANY,):
            listed = _ALLOWED.get((self._kind or "", proxy_type), "").split()
            if patterns := [pattern for pattern in listed if pattern.startswith(f"{name}.")]:
                everything = super()._built_in(name)
                functions |= {key: everything[key] for key in everything if any(fnmatchcase(key, p) for p in patterns)}
            package, modules = _OWN.get(proxy_type, ("", ()))
            if self._kind == "modules" and name in modules:
                functions |= built_in(f"{__package__}.{package}", name)
        return functions

    def _outcome(self, source: Source) -> UserModule | TronaError:
        if source not in self._loaded and (reason := self._why_not_for_us(source)):
            self._loaded[source] = DeclinedError(f"{source.location}: the module is refused on this proxy. {reason}")
        return super()._outcome(source)

    def _why_not_for_us(self, source: Source) -> str:
        types, context = _enabled_types(source), self._context
        if _ANY in types or (types and context.proxy_type in types):
            return ""
        remedy = f"If it is written for this proxy, give it the line: __proxyenabled__ = [{context.proxy_type!r}]"
        return context.settings_fault or remedy


def _enabled_types(source: Source) -> list[Any]:
    """Read from the text, since a module for ordinary minions may act as it loads."""
    path = source.location
    try:
        if isinstance(path, str):
            path = Path(getattr(importlib.util.find_spec(path), "origin", None) or "")
        if b"__proxyenabled__" not in (text := path.read_bytes()):
            return []
        for statement in ast.parse(text, path).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id="__proxyenabled__")], value=value):
                    types = ast.literal_eval(value)
                    return list(types) if isinstance(types, list | tuple | set) else [types]
    except SyntaxError:
        return [_ANY]  # it cannot run, and loading it says where the mistake is
    except (OSError, ImportError, ValueError):
        pass
    return []
