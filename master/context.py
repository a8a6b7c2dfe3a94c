"""What a runner is given."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common.functions.context import Context
from .client import Client

if TYPE_CHECKING:
    from ..common.jobs.model import Job
    from .config import MasterConfig


class RunnerContext(Context):
    """A runner works through the same socket as any operator, with its caller's identity."""

    package = f"{__package__}.runners"

    def __init__(self, config_dir: str, job: "Job | None" = None) -> None:
        super().__init__(job)
        self.client = Client(config_dir)

    @functools.cached_property
    def config(self) -> "MasterConfig":
        from ..common.config.loading import load
        from .config import MasterConfig

        return load(MasterConfig, self.client.master.config_dir).config

    @functools.cached_property
    def module_dirs(self) -> list[Path]:
        return [Path(folder) for folder in self.client.master.call("runner_dirs")]

    @property
    def options(self) -> dict[Any, Any]:
        return self.config.options()
