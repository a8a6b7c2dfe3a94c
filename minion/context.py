"""What a function on a minion is given."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common.codec import unpack
from ..common.data.nested import merge
from ..common.errors import NotStartedError, TronaError
from ..common.functions.context import Context
from ..common.jobs.model import Job
from ..common.local.caller import Caller, DaemonAwayError, NotRunningError
from ..common.secrets import secrets_in
from .config import MinionConfig
from .jobs.holds import HoldFiles, blackout_refusal

if TYPE_CHECKING:
    from ..common.states.plan import Fact
    from ..common.trees.tree import Trees

_DAEMON_RESTART_SECONDS = 30
_REQUESTS_A_CALL = 64  # keeps a call within what the daemon will decode


class Preview:
    """What a job that only looks sees in place of the minion's synced modules, and of the grains that they give."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}  # a private copy of each kind of module that differs
        self.live_grains: dict[str, Any] | None = None  # set aside, if the copies give others
        self.changed_grains: list[str] = []


class MinionContext(Context):
    package = f"{__package__}.modules"

    def __init__(self, config: MinionConfig, job: Job | None, read_grains: Callable[[], dict[str, Any]]) -> None:
        super().__init__(job)
        self.daemon = Caller(config.role, config.config_dir, config.instance)
        self.saltenv = config.saltenv or "base"
        self.on_progress: Callable[[list[tuple[bool, str]]], None] | None = None
        self.is_in_state_run = False
        self.has_synced = False
        self.preview: Preview | None = None
        self._config = config
        self._read_grains = read_grains
        self._pillarenv = config.default_pillarenv
        self._pillar_override: dict[str, Any] = {}
        self._pillars: dict[str | None, dict[Any, Any]] = {}

    @functools.cached_property
    def options(self) -> dict[Any, Any]:
        return self.config.options() | ({} if self.is_daemons_job else {"__cli": "salt-call"})

    @property
    def is_daemons_job(self) -> bool:
        return self.job is not None and (not self.job.local or self.job.schedule is not None)

    @property
    def config(self) -> MinionConfig:
        return self._config

    def synced_path(self, kind: str) -> Path:
        """Where this job finds the modules from `salt://_<kind>`."""
        return (self.preview and self.preview.folders.get(kind)) or self.config.synced_path(kind)

    @property
    def module_dirs(self) -> list[Path]:
        return [*self.config.folders(self.config.module_dirs), self.synced_path("modules")]

    @property
    def helper_dirs(self) -> list[Path]:
        return [self.synced_path("utils")]

    @property
    def state_dirs(self) -> list[Path]:
        return [*self.config.folders(self.config.states_dirs), self.synced_path("states")]

    @functools.cached_property
    def grains(self) -> dict[str, Any]:
        return self._read_grains()

    @property
    def grains_for_holds(self) -> dict[str, Any]:
        """No core grain sets a hold, so trona-call is spared reading them."""
        if self.is_daemons_job or "grains" in vars(self) or self.config.synced_path("grains").exists():
            return self.grains
        from .grains.custom import read_custom

        return read_custom(self.config)

    def admit(self) -> None:
        from_pillar = HoldFiles(self.config.state_path).blackouts()
        if self.job and (refusal := blackout_refusal(self.job, from_pillar, self.grains_for_holds)):
            raise NotStartedError(refusal)

    @functools.cached_property
    def files(self) -> "Trees":
        if self.config.file_client == "local":
            from ..common.trees.roots import LocalTrees

            return LocalTrees(self.config)
        from ..common.trees.served import ServedTrees

        return ServedTrees(self.config.cache_path, self.ask_master_many)

    @property
    def code_id(self) -> str | None:
        return self.files.code_id if "files" in vars(self) else None

    @property
    def pillar(self) -> dict[Any, Any]:
        return self.pillar_in(self._pillarenv)

    @property
    def pillar_override(self) -> dict[Any, Any]:
        return self._pillar_override

    def pillar_in(self, pillarenv: str | None) -> dict[Any, Any]:
        """As the tree stands when the job first asks, and the same from then on."""
        if pillarenv not in self._pillars:
            self._pillars[pillarenv] = merge(self._fetch_pillar(pillarenv), self._pillar_override)
        return self._pillars[pillarenv]

    def pillarenv_for(self, pillarenv: str | None, saltenv: str | None) -> str | None:
        if pillarenv == "" and self.called_directly:
            raise TronaError("pillarenv is blank. Name an environment, or leave it out.")
        return pillarenv or (saltenv if self._config.pillarenv_from_saltenv else None)

    @contextlib.contextmanager
    def using_pillar(
        self, pillarenv: str | None, saltenv: str | None, override: dict[str, Any] | None
    ) -> Iterator[None]:
        """Set what `pillar` is meanwhile. A template or a state may do so, in a run that goes on with its own."""
        outer_pillarenv, outer_override, outer_pillars = self._pillarenv, self._pillar_override, self._pillars
        self._pillarenv = self.pillarenv_for(pillarenv, saltenv) or self._pillarenv
        if override:
            self.secrets.add(*secrets_in(override))
            self._pillar_override = merge(self._pillar_override, override)
            self._pillars = {name: merge(pillar, override) for name, pillar in self._pillars.items()}
        try:
            yield
        finally:
            self._pillarenv, self._pillar_override, self._pillars = outer_pillarenv, outer_override, outer_pillars

    @contextlib.contextmanager
    def only_looking(self) -> Iterator[None]:
        """Meanwhile a sync serves this job alone, and leaves the minion's modules and grains as they are."""
        if self.preview:
            yield
            return
        preview, had_synced = Preview(), self.has_synced
        self.preview = preview
        try:
            yield
        finally:
            self.preview, self.has_synced = None, had_synced
            if preview.live_grains is not None:
                self._replace_grains(preview.live_grains)
            if preview.folders:
                self.reload(grains=False, pillar=preview.live_grains is not None)

    def grains_unknown_to_pillar(self) -> list[str]:
        """The grains that a preview has changed, if a master has rendered the pillar from those that it knows."""
        is_from_master = self._pillars and self.config.file_client != "local"
        return self.preview.changed_grains if self.preview and is_from_master else []

    def foresee(self, facts: "Mapping[Fact, Any]") -> None:
        from .host import foresight

        foresight.add(self, facts)

    def has_path(self, path: str) -> bool:
        from .host import foresight

        return bool(foresight.follow(self, path)[1]) if self.acts_here and self.foreseen else super().has_path(path)

    def ask_master(self, name: str, body: dict[str, Any]) -> Any:
        [answer] = self.ask_master_many(name, [body])
        return answer

    def ask_master_many(self, name: str, bodies: list[dict[str, Any]]) -> Iterator[Any]:
        """The answers in order, through a restart of the daemon. Several requests are in flight at a time."""
        if self.config.is_masterless:
            raise TronaError("This needs a master, and none is in use.")
        patience = _DAEMON_RESTART_SECONDS * self.is_daemons_job
        answered = 0
        while answered < len(bodies):
            request = {"name": name, "bodies": bodies[answered : answered + _REQUESTS_A_CALL]}
            first, rest = self.daemon.open("ask_master", request, patience=patience)
            answered += 1
            yield first
            with contextlib.suppress(DaemonAwayError):
                for answer in rest:
                    answered += 1
                    yield answer

    def reload(self, *, grains: bool, pillar: bool) -> None:
        super().reload(grains=grains, pillar=pillar)
        if grains and self.preview and self.preview.folders:
            self._preview_grains(self.preview)
        elif grains:
            self.announce_grains(core=True)
            self._replace_grains(self._daemons_grains() if self.is_daemons_job else self._read_grains())
        if pillar:
            self._pillars.clear()

    def compute_grains(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Read the core grains and those of users' modules. This context must start with no grains."""
        from .grains import assembly, synced

        core = assembly.read_core(self.config.own_id) | assembly.names_without_delay(self.config)
        return core, synced.read_synced(self, core)

    def _preview_grains(self, preview: Preview) -> None:
        from .grains import assembly, custom

        reader = type(self)(self.config, None, dict)
        reader.preview = preview
        core, from_modules = reader.compute_grains()
        fresh = assembly.assemble(self.config, core | from_modules, custom.read_custom(self.config))
        live = preview.live_grains = preview.live_grains or dict(self.grains)
        names = {*from_modules, *(live.keys() - fresh.keys())}
        preview.changed_grains = sorted(name for name in names if live.get(name) != fresh.get(name))
        self._replace_grains(fresh)

    def _replace_grains(self, fresh: dict[str, Any]) -> None:
        self.grains.clear()  # in place, since loaded modules hold this map
        self.grains.update(fresh)

    def before_rendering_states(self) -> None:
        """Raises if a state tree cannot be rendered soundly now."""

    def show_progress(self, lines: list[tuple[bool, str]]) -> None:
        """Lines for whoever waits for the job, each with whether it is news. They are not kept, and may be lost."""
        if self.on_progress:
            self.on_progress(lines)
        elif self.job and not self.job.local:
            with contextlib.suppress(TronaError):
                self.ask_master("Progress", {"jid": self.job.jid, "lines": lines})

    def announce_grains(self, *, core: bool) -> None:
        """Have the daemon read the grains again and tell the master. One that is not running will at its start."""
        with contextlib.suppress(NotRunningError):
            self.daemon.call("refresh_grains", {"core": core})

    def _daemons_grains(self) -> dict[str, Any]:
        return dict(unpack(self.daemon.call("grains", patience=_DAEMON_RESTART_SECONDS)))

    def _fetch_pillar(self, pillarenv: str | None) -> dict[Any, Any]:
        if self.config.file_client == "local":
            from ..common.pillar.local import compile_locally

            return compile_locally(self, pillarenv)
        is_default = pillarenv == self.config.default_pillarenv
        request = {"pillarenv": pillarenv, "is_default": is_default, "takes_spellings": True}
        answer = self.ask_master("GetPillar", request)
        self.secrets.add(*unpack(answer["secrets"]))
        return dict(unpack(answer["data"]))
