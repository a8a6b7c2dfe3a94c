"""Read and edit the hosts file: /etc/hosts, or what the setting `hosts.file` names."""

from typing import Any

from ...common.functions.context import Context
from ..host.hosts_file import read_hosts
from ..states import host as states


def list_hosts(context: Context) -> dict[str, dict[str, Any]]:
    """The `aliases` of each address, and its `comment` if it has one."""
    return read_hosts(context).entries()


def get_ip(context: Context, host: str) -> str:
    """A name's first address, or empty text."""
    return next(iter(read_hosts(context).addresses_of(host)), "")


def get_alias(context: Context, ip: str) -> list[str]:
    """The names of an address."""
    return read_hosts(context).names_of(ip)


def add_host(context: Context, ip: str, alias: str) -> bool:
    """Add a name to an address."""
    states.present(context, alias, [ip]).carry_out()
    return True


def set_host(context: Context, ip: str, alias: str) -> bool:
    """Replace the names of an address with those in `alias`, which spaces divide."""
    states.only(context, ip, [alias]).carry_out()
    return True


def rm_host(context: Context, ip: str, alias: str) -> bool:
    """Take a name from an address."""
    states.absent(context, alias, [ip]).carry_out()
    return True
