"""What a runner is given."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common.errors import EXIT_FAILED
from ..common.functions.context import Context
from ..common.functions.registry import Registry
from ..common.local.caller import NotRunningError
from ..common.secrets import mask_all
from .client import Client

if TYPE_CHECKING:
    from ..common.jobs.model import Job
    from .config import MasterConfig


class RunnerContext(Context):
    """A runner works through the same socket as any operator, with its caller's identity."""

    package = f"{__package__}.runners"

    def __init__(self, config_dir: str, job: "Job | None" = None, config: "MasterConfig | None" = None) -> None:
        super().__init__(job)
        self.client = Client(config_dir)
        self.daemon = self.client.master
        if job and job.cause:
            from ..common.records import to_plain

            self.client.cause = to_plain(job.cause)
        self.prints_data = False  # the output is for a program, and not for a person
        self.on_progress: Callable[[str, list[tuple[bool, str]]], None] | None = None  # as a PublishedJob's
        self.is_step = False  # an orchestration has called the runner
        self.exit_code = EXIT_FAILED  # of trona-run, if the runner fails
        self._config = config

    @property
    def config(self) -> "MasterConfig":
        if self._config is None:
            from ..common.config.loading import load
            from .config import MasterConfig

            self._config = load(MasterConfig, self.daemon.config_dir).config
        return self._config

    @functools.cached_property
    def functions(self) -> Registry:
        """Without a look at the config, which the caller may be unable to read. It disables no runner."""
        return Registry(self.package, self.module_dirs, self, kind="runners")

    @functools.cached_property
    def options(self) -> dict[Any, Any]:
        """Empty for a user of publisher_acl who cannot read the config, so that users' runners still load."""
        return {} if self.is_config_hidden else self.config.options()

    @property
    def is_config_hidden(self) -> bool:
        return not self._config and not os.access(Path(self.daemon.config_dir, "master"), os.R_OK)

    def shown(self, pillar: Any) -> Any:
        """Pillar values to return: masked for a scheduled runner, whose value goes into the history."""
        return mask_all(pillar) if self.job else self.as_result(pillar)

    @functools.cached_property
    def module_dirs(self) -> list[Path]:
        if not self._config:
            with contextlib.suppress(NotRunningError):  # some runners, such as backup.restore, need no master
                return [Path(folder) for folder in self.daemon.call("runner_dirs")]
        return self.config.folders(self.config.runner_dirs)
