"""What the master's workers can be asked to do."""

import importlib
import os
from collections.abc import Iterator
from typing import Any

from ..common.codec import pack, unpack
from ..common.errors import TronaError
from ..common.functions.registry import built_in
from ..common.jobs.model import Job
from ..common.jobs.running import JobTasks
from ..common.pillar.context import PillarContext
from ..common.records import decode, encode
from ..common.rendering.compiled import CompiledTemplates
from ..common.returners.calling import Returners
from ..common.service import logs
from .config import MasterConfig
from .context import RunnerContext
from .events.shapes import events_in
from .jobs.sealing import Sealer
from .pillar.rendering import render

REPEATED = ("render_pillar", "render_reactions")


def warm_up() -> None:
    logs.start_logging("info")
    for module in ("common.pillar.compiler", "common.rendering.jinja"):
        importlib.import_module(f"..{module}", __package__)
    CompiledTemplates.seal = Sealer(os.urandom(32))  # pillar templates may hold secrets
    for module in ("grains", "pillar", "config"):
        built_in(PillarContext.package, module)


def render_pillar(packed_config: bytes, minion: str, packed_grains: bytes, *request: Any) -> Iterator[bytes]:
    yield encode(render(decode(packed_config, MasterConfig), minion, unpack(packed_grains), *request))


def find_grains_states(packed_config: bytes, packed_request: bytes) -> Iterator[bytes]:
    from .pillar.named_by_states import grains_states

    try:
        yield pack(grains_states(decode(packed_config, MasterConfig), *unpack(packed_request)))
    except TronaError:
        yield pack([])


def render_reactions(packed_config: bytes, *request: Any) -> Iterator[Any]:
    from .reactor.rendering import render_page

    return render_page(packed_config, *request)


def ship_events(packed_config: bytes, returner: str, page: list[Any]) -> Iterator[str | None]:
    """Yields what went wrong, if anything."""
    failure = Returners(_context(None, packed_config)).call(returner, "event_return", list(events_in(page)))
    yield failure.text if failure else None


def _context(job: Job | None, packed_config: bytes) -> RunnerContext:
    config = decode(packed_config, MasterConfig)
    return RunnerContext(config.config_dir, job, config)


_jobs = JobTasks(_context)
run_job, return_result, retry_returners = _jobs.run_job, _jobs.return_result, _jobs.retry_returners
