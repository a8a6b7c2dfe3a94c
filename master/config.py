"""The master's settings."""

import ipaddress
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta

from ..common.config.model import DEFAULT_PORT, DaemonConfig, Fault, Port, about
from ..common.errors import UsageError
from ..common.targeting.target import Target, nodegroup_expression


class MasterConfig(DaemonConfig, kw_only=True, frozen=True):
    """Settings of trona-master."""

    role = "master"
    fixed_at_start = (*DaemonConfig.fixed_at_start, "interface", "ret_port")

    interface: Annotated[str, about("The IP address to listen on. '::' takes IPv4 and IPv6.")] = "0.0.0.0"
    ret_port: Annotated[Port, about("The one port that minions connect to.")] = DEFAULT_PORT
    auto_accept: Annotated[bool, about("Accept every new key. Anyone who can reach the port can then enrol.")] = False
    max_pending_keys: Annotated[int, Meta(ge=0), about("The most keys to hold as pending or denied.")] = 10_000
    timeout: Annotated[float, Meta(gt=0, le=10**8), about("Seconds that a target has to take a job.")] = 5
    nodegroups: Annotated[dict[str, str | list[Any]], about("Named compound targets, for -N and N@.")] = {}
    runner_dirs: Annotated[list[str], about("Folders of your own runner modules.")] = []

    @property
    def nodegroup_expressions(self) -> dict[str, str]:
        return {name: nodegroup_expression(definition) for name, definition in self.nodegroups.items()}

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        try:
            ipaddress.ip_address(self.interface)
        except ValueError:
            yield ("interface",), f"'{self.interface}' is not an IP address"
        expressions = self.nodegroup_expressions
        for name in expressions:
            try:
                Target(name, "nodegroup", expressions)
            except UsageError as fault:
                yield ("nodegroups", name), str(fault)
