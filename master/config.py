"""The master's settings."""

import importlib.util
import ipaddress
import socket
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from ..common.config.model import DEFAULT_PORT, DaemonConfig, Fault, Port, about
from ..common.errors import ConfigError, UsageError, suggestion
from ..common.functions.context import Context
from ..common.functions.registry import Registry
from ..common.returners.names import BUILT_IN, in_order
from ..common.scheduling.checking import schedule_faults
from ..common.targeting.target import Target
from .access import policy
from .files.remotes import Interval, Remote, parse_remote

MASTER_ID = ".master"  # no minion can have it


class MasterConfig(DaemonConfig, kw_only=True, frozen=True):
    """Settings of trona-master."""

    role = "master"
    fixed_at_start = (
        *DaemonConfig.fixed_at_start,
        "store",
        "interface",
        "ret_port",
        "metrics_interface",
        "metrics_port",
    )

    interface: Annotated[str, about("The IP address to listen on. '::' takes IPv4 and IPv6.")] = "0.0.0.0"
    ret_port: Annotated[Port, about("The one port that minions connect to.")] = DEFAULT_PORT
    store: Annotated[str, about("A postgresql:// URL that several masters share. Default: a SQLite file.")] = ""
    auto_accept: Annotated[bool, about("Accept every new key. Anyone who can reach the port can then enrol.")] = False
    max_pending_keys: Annotated[int, Meta(ge=0), about("The most keys to hold as pending or denied.")] = 10_000
    timeout: Annotated[float, Meta(gt=0, le=10**8), about("Seconds that a target has to take a job.")] = 5
    confirm_over: Annotated[int, Meta(ge=0), about("On a terminal, ask before changing more hosts at once.")] = 50
    publisher_acl: Annotated[dict[str, list[Any]], about("What other users and groups may do.")] = {}
    publisher_acl_blacklist: Annotated[
        dict[str, list[str | int]], about("The users who may run no job, and the modules that nobody may run.")
    ] = {}
    runner_dirs: Annotated[list[str], about("Folders of your own runner modules.")] = []
    pillar_timeout: Annotated[float, Meta(gt=0, le=3600), about("Seconds that one render of a pillar may take.")] = 30
    keep_jobs_seconds: Annotated[float, Meta(ge=0), about("How long to keep jobs and events. 0 is for ever.")] = (
        30 * 86400
    )
    keep_jobs_bytes: Annotated[int, Meta(ge=0), about("The store's size past which the oldest go. 0 is no limit.")] = (
        2**32
    )
    max_event_rate: Annotated[float, Meta(gt=0), about("Events and own jobs that one minion may store a second.")] = 500
    metrics_port: Annotated[Port | None, about("Serve Prometheus metrics on this port.")] = None
    metrics_interface: Annotated[str, about("The IP address to serve metrics on.")] = "127.0.0.1"
    event_return: Annotated[str | list[str], about("Returners to ship the event log to.")] = []
    event_return_whitelist: Annotated[list[str], about("Ship only tags that match one of these globs.")] = []
    event_return_blacklist: Annotated[list[str], about("Ship no tag that matches one of these globs.")] = []
    event_return_queue: Annotated[int, Meta(ge=0), about("Events to gather for one batch. 0 waits for none.")] = 0
    event_return_queue_max_seconds: Annotated[float, Meta(ge=0), about("The longest wait for a full batch.")] = 5
    reactor: Annotated[list[dict[str, str | list[str]]], about("Globs on events' tags, each with its SLS files.")] = []
    reactor_render_timeout: Annotated[float, Meta(gt=0, le=3600), about("Seconds that one render may take.")] = 5
    reactor_max_depth: Annotated[int, Meta(ge=1, le=1000), about("The longest chain of reactions to reactions.")] = 5
    reactor_max_rate: Annotated[
        float, Meta(ge=0), about("Actions a second, of one file for one minion, after a burst. 0 is no limit.")
    ] = 20
    reactor_loop_seconds: Annotated[
        float, Meta(ge=0), about("How long one event may keep coming back before it counts as a loop. 0 is for ever.")
    ] = 30
    reactor_worker_threads: Annotated[int, Meta(ge=1), about("The most reactions' runners at once.")] = 10
    reactor_worker_hwm: Annotated[int, Meta(ge=1), about("The most reactions' runners that may wait.")] = 10_000
    fileserver_backend: Annotated[
        list[Literal["roots", "gitfs", "git"]], about("Where files come from. The first that has a name wins.")
    ] = field(default_factory=lambda: ["roots", "gitfs"])
    gitfs_remotes: Annotated[
        list[str | dict[str, list[dict[str, Any]]]], about("Git repositories whose branches and tags are environments.")
    ] = []
    gitfs_base: Annotated[str, about("The branch or tag that is the base environment.")] = "master"
    gitfs_root: Annotated[str, about("The folder of each repository to serve.")] = ""
    gitfs_mountpoint: Annotated[str, about("The salt:// folder under which each repository appears.")] = ""
    gitfs_update_interval: Annotated[Interval, about("Seconds between fetches of a remote.")] = 60
    file_recv: Annotated[bool, about("Take files that minions send with cp.push.")] = False
    file_recv_max_size: Annotated[float, Meta(ge=0), about("The largest pushed file, in MiB.")] = 100
    file_recv_quota: Annotated[float, Meta(ge=0), about("The most that one minion's pushed files take, in MiB.")] = 1024

    @property
    def file_backends(self) -> list[str]:
        return list(dict.fromkeys("gitfs" if name == "git" else name for name in self.fileserver_backend))

    @property
    def git_remotes(self) -> list[Remote]:
        defaults = {key: getattr(self, f"gitfs_{key}") for key in ("base", "root", "mountpoint", "update_interval")}
        return [parse_remote(entry, defaults) for entry in self.gitfs_remotes]

    @property
    def reactions(self) -> list[tuple[str, list[str]]]:
        """Each glob on tags, with its files."""
        pairs = (pair for entry in self.reactor for pair in entry.items())
        return [(pattern, [files] if isinstance(files, str) else files) for pattern, files in pairs]

    @property
    def own_id(self) -> str:
        return MASTER_ID

    def options(self) -> dict[Any, Any]:
        return super().options() | {"store": ""}  # it may hold a password

    def check_host(self) -> None:
        if self.store:
            from .store.postgres import parse_url

            parse_url(self.store)
        else:
            from .store.opening import check_not_moved

            check_not_moved(self)
        _check_address(self.interface, "interface")
        if self.metrics_port:
            _check_address(self.metrics_interface, "metrics_interface")

    def start_faults(self) -> Iterator[Fault]:
        yield from super().start_faults()
        if self.store and not importlib.util.find_spec("psycopg"):
            yield ("store",), "PostgreSQL needs the package psycopg. Install Trona with its `postgres` extra"
        yield from schedule_faults(self.schedule, f"{__package__}.runners", self.folders(self.runner_dirs))
        if self.metrics_port and not importlib.util.find_spec("prometheus_client"):
            yield ("metrics_port",), "prometheus-client is missing. Install the extra: pip install '.[metrics]'"
        returners = Registry(BUILT_IN, self.folders(self.returner_dirs), Context(), kind="returners")
        for name in in_order(self.event_return):
            if name not in (known := returners.module_names()):
                yield ("event_return",), f"there is no returner '{name}'.{suggestion(name, known)}"
            elif not returners.is_users(name) and not returners.has(f"{name}.event_return"):
                yield ("event_return",), f"the returner '{name}' takes results, but not events"

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.store and not self.store.startswith(("postgresql://", "postgres://")):
            yield ("store",), "write a URL like postgresql://USER:PASSWORD@HOST/DATABASE, or leave it out for SQLite"
        for key in ("interface", "metrics_interface"):
            try:
                ipaddress.ip_address(getattr(self, key))
            except ValueError:
                yield (key,), f"'{getattr(self, key)}' is not an IP address"
        if self.metrics_port == self.ret_port:
            yield ("metrics_port",), "this is ret_port, which minions connect to. Choose another"
        try:
            _ = self.git_remotes
        except ConfigError as fault:
            yield ("gitfs_remotes",), str(fault)
        for file in (file for _, files in self.reactions for file in files):
            if not file.startswith(("/", "salt://")) or not file.isprintable():
                yield ("reactor",), f"{file!r} is neither an absolute path nor a salt:// name"
        expressions = self.nodegroup_expressions
        yield from policy.faults(self.publisher_acl, self.publisher_acl_blacklist, expressions)
        for name in expressions:
            try:
                Target(name, "nodegroup", expressions)
            except UsageError as fault:
                yield ("nodegroups", name), str(fault)


def _check_address(address: str, setting: str) -> None:
    """The port is not tried, since the running master holds it."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
    except OSError as error:
        raise ConfigError(f"The master could not listen on `{setting}: {address}`: {error.strerror}.") from None
