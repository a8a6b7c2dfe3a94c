"""The settings that both daemons have."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta

from ..codec import pack_spelled
from ..data.spelling import with_plain_booleans
from ..jobs.model import Job
from ..records import to_plain
from ..returners.names import in_order

LogLevel = Literal["all", "garbage", "trace", "debug", "profile", "info", "warning", "error", "critical", "quiet"]
Port = Annotated[int, Meta(ge=1, le=65535)]
Text = Annotated[str, Meta(min_length=1)]
Roots = dict[str, list[str]]
Strategy = Literal["smart", "recurse", "overwrite", "aggregate", "none"]

DEFAULT_PORT = 4507
LOADER_FIELDS = ("config_dir", "extra")
# These hold the operator's own data, in which a number keeps its spelling.
DATA_FIELDS = ("extra", "ext_pillar", "grains", "mine_functions", "nodegroups")

# The path of a setting's key, and what is wrong. With no path, the text names its own place.
Fault = tuple[tuple[Any, ...], str]


def about(description: str) -> Meta:
    return Meta(description=description)


def _roots(folder: str) -> Any:
    return msgspec.field(default_factory=lambda: {"base": [folder]})


class DaemonConfig(msgspec.Struct, kw_only=True, frozen=True):
    role: ClassVar[str]
    fixed_at_start: ClassVar[tuple[str, ...]] = ("root_dir", "pki_dir", "cachedir", "log_file", "user")

    root_dir: Annotated[Text, about("Put in front of every path that the daemon writes.")] = "/"
    pki_dir: Annotated[Text | None, about("The daemon's keys. Default: /etc/trona/pki/<role>.")] = None
    cachedir: Annotated[Text | None, about("Files that need not last. Default: /var/cache/trona/<role>.")] = None
    log_level: Annotated[LogLevel, about("The least severe messages to log.")] = "info"
    log_file: Annotated[Text | None, about("A file to log to, beside standard error.")] = None
    user: Annotated[Text | None, about("The user to run as. Started by root, the daemon switches to it.")] = None
    default_include: Annotated[Text | None, about("Drop-in files. Default: <role>.d/*.conf.")] = None
    include: Annotated[str | list[str], about("More files or globs, merged after the drop-ins.")] = []
    schedule: Annotated[dict[str, Any], about("Jobs to run at set times, by name.")] = {}
    schedule_returner: Annotated[str | list[str], about("Returners for every scheduled job, after its own.")] = []
    returner_dirs: Annotated[list[str], about("Folders of your own returners.")] = []
    returner_timeout: Annotated[float, Meta(gt=0, le=3600), about("Seconds that one call of a returner may take.")] = 10
    module_dirs: Annotated[list[str], about("Folders of your own execution modules.")] = []
    nodegroups: Annotated[dict[str, str | list[Any]], about("Named compound targets, for -N and N@.")] = {}
    file_roots: Annotated[Roots, about("Folders of states and files, by environment.")] = _roots("/srv/salt")
    state_top: Annotated[Text, about("The name of the state top file in each environment.")] = "top.sls"
    state_top_saltenv: Annotated[str | None, about("The one environment whose top file is read.")] = None
    top_file_merging_strategy: Annotated[
        Literal["merge", "same", "merge_all"], about("Which top files speak for which environments.")
    ] = "merge"
    env_order: Annotated[list[str], about("The environments whose state top files are read, in order.")] = []
    default_top: Annotated[Text, about("With `same`, whose top file serves an environment that has none.")] = "base"
    file_ignore_glob: Annotated[list[str], about("Names in the file roots that are not served.")] = []
    file_ignore_regex: Annotated[list[str], about("The same, as regular expressions.")] = []
    pillar_roots: Annotated[Roots, about("Folders of pillar, by environment.")] = _roots("/srv/pillar")
    pillarenv: Annotated[Text | None, about("The one pillar environment to use. Default: all, merged.")] = None
    pillar_source_merging_strategy: Annotated[Strategy, about("How pillar files are merged.")] = "smart"
    pillar_merge_lists: Annotated[bool, about("Join lists when merging, rather than replace them.")] = False
    ext_pillar: Annotated[list[dict[str, Any]], about("Outside sources of pillar, merged in order.")] = []
    ext_pillar_first: Annotated[bool, about("Merge the outside sources before the pillar files.")] = False
    pillar_dirs: Annotated[list[str], about("Folders of your own ext_pillar modules.")] = []
    renderer: Annotated[Text, about("The pipeline for an SLS file that has no #! line.")] = "jinja|yaml"
    jinja_env: Annotated[dict[str, Any], about("Jinja's options for file templates.")] = {}
    jinja_sls_env: Annotated[dict[str, Any], about("Jinja's options for SLS files.")] = {}
    gpg_keydir: Annotated[Text, about("The gpg renderer's keyring folder.")] = "gpgkeys"
    extension_modules: Annotated[Text | None, about("A folder whose pillar/ holds more of them.")] = None

    config_dir: str = ""
    extra: dict[Any, Any] = {}  # the operator's own keys, for config.get and returners

    @property
    def pki_path(self) -> Path:
        return self.rooted(self.pki_dir or f"/etc/trona/pki/{self.role}")

    @property
    def key_path(self) -> Path:
        return self.pki_path / f"{self.role}.pem"

    @property
    def cache_path(self) -> Path:
        return self.rooted(self.cachedir or f"/var/cache/trona/{self.role}")

    @property
    def proc_path(self) -> Path:
        return self.cache_path / "proc"

    @property
    def state_path(self) -> Path:
        return self.rooted(f"/var/lib/trona/{self.role}")

    @property
    def own_id(self) -> str:
        """The `id` in the results of the jobs that run here."""
        raise NotImplementedError

    @property
    def instance(self) -> str:
        """Tells apart the daemons of one role that share a config folder."""
        return ""

    @property
    def nodegroup_expressions(self) -> dict[str, str]:
        from ..targeting.target import nodegroup_expression

        return {name: nodegroup_expression(definition) for name, definition in self.nodegroups.items()}

    def returners_for(self, job: Job) -> list[str]:
        return in_order(job.ret, self.schedule_returner if job.schedule else None)

    def function_refusal(self, name: str) -> str | None:
        """Why a module or a function is switched off here, if it is."""
        return None

    def function_ban(self, name: str) -> str | None:
        """As `function_refusal`, but only if the config names it, and not if a whitelist merely lacks it."""
        return None

    def returner_refusal(self, name: str) -> str | None:
        return None

    def for_workers(self) -> bytes:
        """Packed, and without the schedule, which may be long and which a job reads from the daemon."""
        data = {name: getattr(self, name) for name in DATA_FIELDS if hasattr(self, name)}
        return pack_spelled(to_plain(msgspec.structs.replace(self, schedule={})) | data)

    def rooted(self, path: str) -> Path:
        root = os.path.normpath(os.path.join(self.config_dir, self.root_dir)).rstrip("/") + "/"
        return Path(path if path.startswith(root) else root + path.lstrip("/"))

    def folders(self, paths: list[str]) -> list[Path]:
        """Folders to read. A relative one starts at the config folder."""
        return [Path(self.config_dir, path) for path in paths]

    def synced_path(self, kind: str) -> Path:
        """Where a minion keeps the modules that it has synced from `salt://_<kind>`."""
        return self.cache_path / "extmods" / kind

    @property
    def module_paths(self) -> list[Path]:
        return [*self.folders(self.module_dirs), self.synced_path("modules")]

    @property
    def returner_paths(self) -> list[Path]:
        return [*self.folders(self.returner_dirs), self.synced_path("returners")]

    def options(self) -> dict[Any, Any]:
        """Every setting by its key, as `config.get` sees them."""
        own = {name: getattr(self, name) for name in self.__struct_fields__ if name != "extra"}
        keyed = {name.rstrip("_"): value for name, value in own.items()}
        keyed["schedule"] = with_plain_booleans(self.schedule)
        program = {"__role": self.role, "__cli": f"salt-{self.role}"}  # formulas branch on Salt's names
        return self.extra | keyed | program | {"pki_dir": str(self.pki_path), "cachedir": str(self.cache_path)}

    def faults(self) -> Iterator[Fault]:
        """What is wrong beyond the types."""
        for key in ("root_dir", "pki_dir", "cachedir", "log_file"):
            path = getattr(self, key) or ""
            if path.startswith("~") or "\0" in path:  # ~ would differ between the daemon and its commands' users
                yield (key,), "write the full path, without ~ or control characters"
        for key in ("file_roots", "pillar_roots"):
            if "__env__" in getattr(self, key):
                yield (key, "__env__"), "Trona has no catch-all environment. Name each one"
        for pattern in self.file_ignore_regex:
            try:
                re.compile(pattern)
            except re.error as error:
                yield ("file_ignore_regex",), f"'{pattern}' is not a regular expression: {error}"

    def start_faults(self) -> Iterator[Fault]:
        """What stops the daemon, but not a command that only reads its config."""
        if self.ext_pillar:
            from ..pillar import sources

            yield from sources.faults(self)

    def check_host(self) -> None:
        """For `--check-config`: raise ConfigError for what else on this host would stop this daemon. Change nothing."""
