"""What a proxy manages, as the pillar's `proxy` describes it."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from ...common.errors import TronaError, suggestion
from ...common.functions.context import describe_fault
from ...common.functions.function import Function
from ..transfers import extensions
from .allowed import ProxyRegistry

if TYPE_CHECKING:
    from .context import ProxyContext

log = logging.getLogger(__name__)


class Device(Protocol):
    def ping(self) -> bool: ...

    def grains(self) -> dict[str, Any]: ...

    def close(self) -> None: ...


def open_device(context: "ProxyContext") -> Device:
    if context.settings_fault:
        raise TronaError(context.settings_fault)
    if context.proxy_type == "ssh":
        from .ssh.host import SshHost

        return SshHost(context.settings, context.config.cache_path)
    return UsersDevice(context)


class UsersDevice:
    """Driven by a module from `_proxy`, whose `init` is called before any other of its functions."""

    def __init__(self, context: "ProxyContext") -> None:
        self._context, self._type = context, context.proxy_type
        if not self._registry().is_users(self._type):
            extensions.sync(context, ["utils", "proxy"], None, refresh=False)
        if not (registry := self._registry()).is_users(self._type):
            raise TronaError(
                f"The pillar's proxy:proxytype is '{self._type}', which is not built in, and there is no "
                f"salt://_proxy/{self._type}.py.{suggestion(self._type, ['ssh', *registry.module_names()])}"
            )
        self.functions: dict[str, Function] = registry.module(self._type)
        for needed in ("init", "ping"):
            if f"{self._type}.{needed}" not in self.functions:
                raise TronaError(f"The proxy module '{self._type}' needs a function {needed}.")
        self._is_started = False

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_started:
            self._start()
        return self.functions[name].call(self._context, args, kwargs)

    def ping(self) -> bool:
        return bool(self.call(f"{self._type}.ping"))

    def grains(self) -> dict[str, Any]:
        if (name := f"{self._type}.grains") not in self.functions:
            return {}
        if not isinstance(grains := self.call(name) or {}, dict):
            raise TronaError(f"{name} must return a map, not a {type(grains).__name__}.")
        return {str(key): value for key, value in grains.items()}

    def close(self) -> None:
        if self._is_started and (shutdown := self.functions.get(f"{self._type}.shutdown")):
            try:
                shutdown.call(self._context, [self._context.options][: len(shutdown.signature.positional)], {})
            except Exception as error:  # noqa: BLE001 - the job's own work is done, and its result stands
                log.warning("%s", describe_fault(error, shutdown.name))

    def _start(self) -> None:
        self._is_started = True  # `init` may call its own module through `__proxy__`
        try:
            if self.call(f"{self._type}.init", self._context.options) is False:
                raise TronaError(f"{self._type}.init returned False. Check the device, and the pillar's proxy.")
        except BaseException:
            self._is_started = False
            raise

    def _registry(self) -> ProxyRegistry:
        return ProxyRegistry(None, [self._context.synced_path("proxy")], self._context, kind="proxy")


class ProxyFunctions(Mapping[str, Callable[..., Any]]):
    """`__proxy__`: the functions of a user's proxy module, as in `__proxy__["switch.send"]`."""

    def __init__(self, context: "ProxyContext") -> None:
        self._context = context

    def __getitem__(self, name: str) -> Callable[..., Any]:
        device = self._context.device
        if not (isinstance(device, UsersDevice) and name in device.functions):
            raise KeyError(f"__proxy__ has no {name}")
        return lambda *args, **kwargs: device.call(name, *args, **kwargs)

    def __iter__(self) -> Iterator[str]:
        device = self._context.device
        return iter(device.functions if isinstance(device, UsersDevice) else ())

    def __len__(self) -> int:
        return sum(1 for _ in self)
