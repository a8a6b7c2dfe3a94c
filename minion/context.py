"""What a function on a minion is given."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..common.functions.context import Context
from ..common.jobs.model import Job
from ..common.local.caller import Caller, NotRunningError
from .config import MinionConfig


class MinionContext(Context):
    package = f"{__package__}.modules"

    def __init__(self, config: MinionConfig, job: Job | None, read_grains: Callable[[], dict[str, Any]]) -> None:
        super().__init__(job)
        self._config = config
        self.daemon = Caller(config.role, config.config_dir)
        self._read_grains = read_grains

    @property
    def module_dirs(self) -> list[Path]:
        return self.config.folders(self.config.module_dirs)

    @property
    def config(self) -> MinionConfig:
        return self._config

    @functools.cached_property
    def grains(self) -> dict[str, Any]:
        return self._read_grains()

    def announce_grains(self, *, core: bool) -> None:
        """Have the daemon read the grains again and tell the master. One that is not running will at its start."""
        with contextlib.suppress(NotRunningError):
            self.daemon.call("refresh_grains", {"core": core})
