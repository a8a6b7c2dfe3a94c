"""The grains that describe the host itself, under Salt's names and with Salt's values."""

from typing import Any

from ..host.root import HOST, Root
from .distribution import distribution_grains
from .hardware import hardware_grains
from .network import network_grains, resolve_names
from .system import system_grains
from .virtual import virtual_grains

__all__ = ["collect", "resolve_names", "server_id"]


def collect(root: Root = HOST) -> dict[str, Any]:
    """Every core grain that needs no config. Asks DNS nothing: `resolve_names` improves the name grains."""
    return {
        **system_grains(root),
        **distribution_grains(root),
        **hardware_grains(root),
        **virtual_grains(root),
        **network_grains(root),
    }


def server_id(minion_id: str) -> int:
    """The `server_id` grain. MySQL replicas are numbered with it, so it must equal Salt's."""
    import hashlib  # loads OpenSSL, which `collect` does not need

    return int.from_bytes(hashlib.sha256(minion_id.encode()).digest()) % 2**31
