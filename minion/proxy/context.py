"""What a function on a proxy is given."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...common.codec import unpack
from ...common.data.grain_names import PROXY_TYPE
from ...common.errors import TronaError
from ...common.jobs.model import Job
from ..config import MinionConfig
from ..context import MinionContext
from ..host.commands import OnOutput
from ..host.shell_command import ShellCommand
from .allowed import ProxyRegistry
from .device import Device, ProxyFunctions, open_device

if TYPE_CHECKING:
    from .ssh.host import SshHost

_DAEMON_RESTART_SECONDS = 30


class ProxyContext(MinionContext):
    acts_here = False

    def __init__(
        self, config: MinionConfig, job: Job | None, read_grains: Callable[[], dict[str, Any]] | None = None
    ) -> None:
        super().__init__(config, job, read_grains or self._daemons_grains)
        self.proxy = ProxyFunctions(self)

    @property
    def registry_type(self) -> type[ProxyRegistry]:
        return ProxyRegistry

    @functools.cached_property
    def options(self) -> dict[Any, Any]:
        return super().options | {"proxy": self.settings}

    @property
    def settings(self) -> dict[str, Any]:
        """The pillar's `proxy`, or nothing if `settings_fault` says why."""
        return self._settings_and_fault[0]

    @property
    def settings_fault(self) -> str:
        return self._settings_and_fault[1]

    @property
    def proxy_type(self) -> str:
        return str(self.settings.get("proxytype", ""))

    @functools.cached_property
    def device(self) -> Device:
        return open_device(self)

    @property
    def ssh(self) -> "SshHost":
        from .ssh.host import SshHost

        if not isinstance(self.device, SshHost):
            raise TronaError(f"The proxy type '{self.proxy_type}' runs no commands.")
        return self.device

    def close_device(self) -> None:
        if "device" in vars(self):
            self.device.close()
            del self.device

    def run(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], *, words: bool) -> Any:
        try:
            return super().run(name, args, kwargs, words=words)
        finally:
            self.close_device()

    def run_command(self, command: ShellCommand, on_output: OnOutput) -> dict[str, Any]:
        from .ssh.commands import run

        return run(self.ssh, command, on_output)

    def compute_grains(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The device's grains take the place of the core ones."""
        from ..grains.core import server_id
        from ..grains.synced import read_synced
        from ..grains.system import own_versions

        self.grains.update(own_versions(), id=self.config.id, server_id=server_id(self.config.own_id))
        try:
            core = self.grains | self.device.grains()
            return core, read_synced(self, core) | {PROXY_TYPE: self.proxy_type}
        finally:
            self.close_device()

    def before_rendering_states(self) -> None:
        """A tree that branches on grains would take the wrong branch without the device's."""
        if self.grains.get(PROXY_TYPE) is None:
            self.reload(grains=True, pillar=True)
        if self.grains.get(PROXY_TYPE) is None:
            self.device.grains()  # raises the reason
            raise TronaError("The device's grains have not been read yet. The proxy's log says why.")

    @functools.cached_property
    def _settings_and_fault(self) -> tuple[dict[str, Any], str]:
        """From the daemon and not from `pillar`, so that a job's `pillar=` cannot point the proxy elsewhere."""
        try:
            answer = self.daemon.call("device_settings", patience=_DAEMON_RESTART_SECONDS * self.is_daemons_job)
        except TronaError as fault:
            return {}, f"The proxy cannot tell what its device is without the pillar. {fault}"
        self.secrets.add(*unpack(answer["secrets"]))
        settings = answer["settings"]
        if isinstance(settings, dict) and isinstance(settings.get("proxytype"), str) and settings["proxytype"]:
            return settings, ""
        lacking = "`proxy`" if settings is None else "`proxytype` under `proxy`"
        return {}, (
            f"The pillar of {self.config.id} has no {lacking}. Give it one, such as: "
            "proxy: {proxytype: ssh, host: HOST, user: USER}"
        )
