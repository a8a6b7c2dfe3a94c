"""A proxy's settings: a minion's, with every folder its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...common.config.model import Fault
from ..config import MinionConfig


class ProxyConfig(MinionConfig, kw_only=True, frozen=True):
    """Settings of trona-proxy."""

    role = "proxy"

    @property
    def instance(self) -> str:
        return self.own_id

    @property
    def pki_path(self) -> Path:
        return super().pki_path / self.own_id

    @property
    def key_path(self) -> Path:
        return self.pki_path / "minion.pem"

    @property
    def cache_path(self) -> Path:
        return super().cache_path / self.own_id

    @property
    def state_path(self) -> Path:
        return super().state_path / self.own_id

    @property
    def grains_dir(self) -> Path:
        return Path(self.config_dir, "proxy.d", self.own_id)

    def built_in_beacon_refusal(self, name: str) -> str | None:
        from .allowed import beacon_refusal

        return beacon_refusal(name)

    def options(self) -> dict[Any, Any]:
        return super().options() | {"__role": "minion"}

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if not self.id:
            yield (), "Name the proxy with --proxyid ID."
        elif self.id.startswith(".") or "/" in self.id:
            yield ("id",), "a proxy's id names its folders, so it cannot start with a dot or hold a slash"
        if self.file_client == "local":
            yield ("file_client",), "a proxy takes its files and pillar from a master"
