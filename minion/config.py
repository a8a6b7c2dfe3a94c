"""The minion's settings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ..common.config.model import DEFAULT_PORT, DaemonConfig, Fault, Port, Text, about
from ..common.jobs.model import Job
from ..common.messages import MINION_ID_RULE, is_minion_id
from ..common.returners.names import in_order


class MinionConfig(DaemonConfig, kw_only=True, frozen=True):
    """Settings of trona-minion."""

    role = "minion"
    fixed_at_start = (*DaemonConfig.fixed_at_start, "id")

    master: Annotated[
        Text | list[Text] | None, about("The master's host name or address, or a list of them. The daemon needs it.")
    ] = None
    master_type: Annotated[Literal["str", "failover"], about("With either, a list is used one at a time.")] = "str"
    random_master: Annotated[bool, about("Try a list of masters in a random order, which spreads the load.")] = True
    master_port: Annotated[Port, about("The master's ret_port.")] = DEFAULT_PORT
    master_finger: Annotated[str, about("The master's fingerprint. Default: trust the first key seen.")] = ""
    join_token: Annotated[str, about("A token from trona-key --token, with which this host enrols by itself.")] = ""
    id: Annotated[Text | None, about("This minion's name. Default: the host's full name at the first start.")] = None
    append_domain: Annotated[str, about("A domain to add to an id that is made from the host's name.")] = ""
    minion_id_lowercase: Annotated[bool, about("Put such an id in lower case.")] = False
    minion_id_remove_domain: Annotated[bool | str, about("Take this domain, or with true any, off such an id.")] = False
    grains: Annotated[dict[str, Any], about("Custom grains. They win over those in the grains files.")] = {}
    grains_refresh_every: Annotated[float, Meta(ge=0), about("Minutes between readings of the core grains.")] = 0
    file_client: Annotated[Literal["remote", "local"], about("With local, files and pillar come from this host.")] = (
        "remote"
    )
    saltenv: Annotated[Text | None, about("The one file environment to use. Default: base, and all for top files.")] = (
        None
    )
    environment: Annotated[Text | None, about("The older name of saltenv.")] = None
    startup_states: Annotated[
        Literal["", "highstate", "sls", "top"], about("A state run at each start of the daemon.")
    ] = ""
    sls_list: Annotated[list[Text], about("The SLS for `startup_states: sls`.")] = []
    top_file: Annotated[str, about("The top file for `startup_states: top`.")] = ""
    pillarenv_from_saltenv: Annotated[bool, about("Use a job's saltenv as its pillarenv.")] = False
    pillar_raise_on_missing: Annotated[bool, about("Make pillar.get fail if it has no value and no default.")] = False
    grains_dirs: Annotated[list[str], about("Folders of your own grain modules.")] = []
    states_dirs: Annotated[list[str], about("Folders of your own state modules.")] = []
    test: Annotated[bool, about("Make every state run a dry run, unless it says test=False.")] = False
    failhard: Annotated[bool, about("Stop a state run at its first failure.")] = False
    beacons: Annotated[dict[str, Any], about("What to watch on this host and send events about, by name.")] = {}
    beacons_dirs: Annotated[list[str], about("Folders of your own beacon modules.")] = []
    mine_functions: Annotated[dict[str, Any], about("Functions whose values are published in the mine.")] = {}
    mine_interval: Annotated[float, Meta(ge=0.002, le=10**6), about("Minutes between updates of the mine.")] = 60
    mine_enabled: Annotated[bool, about("Whether the mine is updated on a schedule.")] = True
    mine_return_job: Annotated[bool, about("Keep each scheduled update of the mine in the history.")] = False
    process_count_max: Annotated[int, Meta(ge=-1), about("The most jobs at once. -1 or 0 is no limit.")] = -1
    disable_modules: Annotated[list[Text], about("Modules and functions that nothing may call.")] = []
    whitelist_modules: Annotated[list[Text], about("If set, the only modules and functions that may be called.")] = []
    disable_returners: Annotated[list[Text], about("Returners that no job may use.")] = []
    return_: Annotated[str | list[str], about("Returners for every job, after its own.")] = msgspec.field(
        default_factory=list, name="return"
    )

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "saltenv", self.saltenv or self.environment)
        msgspec.structs.force_setattr(self, "master", self.master or None)

    @property
    def own_id(self) -> str:
        return self.id or ""

    @property
    def is_masterless(self) -> bool:
        return self.file_client == "local" and not self.master

    @property
    def default_pillarenv(self) -> str | None:
        return self.pillarenv or (self.saltenv if self.pillarenv_from_saltenv else None)

    def returners_for(self, job: Job) -> list[str]:
        return in_order(super().returners_for(job), self.return_)

    def for_workers(self) -> bytes:
        return DaemonConfig.for_workers(msgspec.structs.replace(self, join_token=""))

    def options(self) -> dict[Any, Any]:
        return super().options() | {"join_token": ""}

    def function_refusal(self, name: str) -> str | None:
        if not (self.disable_modules or self.whitelist_modules):
            return None
        from .jobs.disabling import function_refusal

        return function_refusal(name, self.disable_modules, self.whitelist_modules)

    def function_ban(self, name: str) -> str | None:
        if not self.disable_modules:
            return None
        from .jobs.disabling import function_refusal

        return function_refusal(name, self.disable_modules, [])

    def built_in_beacon_refusal(self, name: str) -> str | None:
        return None

    def returner_refusal(self, name: str) -> str | None:
        return "this minion's disable_returners has it" if name in self.disable_returners else None

    @property
    def grains_dir(self) -> Path:
        """Holds `grains` and `grains.d`."""
        return Path(self.config_dir)

    @property
    def master_key_path(self) -> Path:
        return self.pki_path / "minion_master.pub"

    @property
    def beacon_paths(self) -> list[Path]:
        return [*self.folders(self.beacons_dirs), self.synced_path("beacons")]

    def synced_names_path(self, kind: str) -> Path:
        """Lists the synced modules, so that a config which names one is valid after cachedir is cleared."""
        return self.state_path / f"synced_{kind}"

    def synced_names(self, kind: str) -> list[str]:
        path = self.synced_names_path(kind)
        return path.read_text("utf-8").split() if path.exists() else []

    @property
    def master_names(self) -> list[str]:
        return [self.master] if isinstance(self.master, str) else self.master or []

    @property
    def master_addresses(self) -> list[tuple[str, int]]:
        return list(dict.fromkeys(map(self._address_of, self.master_names)))

    def _address_of(self, name: str) -> tuple[str, int]:
        """A name may carry a port, as in `host:4507` and `[::1]:4507`."""
        if match := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", name):
            return match[1].strip("[]"), int(match[2])
        return name.strip("[]"), self.master_port

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.id is not None and not is_minion_id(self.id):
            yield ("id",), f"an id has {MINION_ID_RULE}"
        for name in self.master_names:
            host, port = self._address_of(name)
            if not (re.fullmatch(r"[\w.-]{1,253}|[0-9A-Fa-f:.]+(%\w+)?", host) and 0 < port < 65536):
                yield ("master",), f"'{name}' is not a host name or an IP address"
        if (needed := {"sls": "sls_list", "top": "top_file"}.get(self.startup_states)) and not getattr(self, needed):
            yield ("startup_states",), f"'{self.startup_states}' needs the setting {needed}"
        if self.master_finger and not re.fullmatch(r"[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){31}", self.master_finger):
            yield ("master_finger",), "a fingerprint is 32 pairs of hex digits, as `trona-key -F` prints it"

    def start_faults(self) -> Iterator[Fault]:
        from ..common.channel import join_token
        from .grains.custom import grain_file_faults

        yield from super().start_faults()
        yield from grain_file_faults(self)
        if self.schedule:
            from ..common.scheduling.checking import schedule_faults

            synced = self.synced_names("modules")
            yield from schedule_faults(self.schedule, f"{__package__}.modules", self.module_paths, synced)
        if self.beacons:
            from .beacons.settings import config_faults

            yield from config_faults(self)
        if self.join_token and not join_token.parse(self.join_token):
            yield ("join_token",), "the join token is damaged. Copy all of what `trona-key --token` printed"
        if not self.master:
            yield ("master",), "set this to the master's host name or address. It has no default"

    def check_host(self) -> None:
        from .grains.assembly import minion_id

        minion_id(self, keep=False)
