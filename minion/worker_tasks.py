"""What the minion's workers can be asked to do. The fork server imports this, and little else."""

from collections.abc import Iterator
from typing import Any

from ..common.codec import pack, unpack
from ..common.functions.execution import execute
from ..common.functions.finding import names_in
from ..common.functions.registry import built_in
from ..common.jobs.model import Job
from ..common.jobs.running import JobTasks
from ..common.records import decode, encode, to_plain
from ..common.service import logs
from .config import MinionConfig
from .context import MinionContext


def warm_up() -> None:
    """Do once, before any fork, what every job would otherwise do for itself."""
    logs.start_logging("info")
    for module in ("test", "cmd"):
        for function in built_in(MinionContext.package, module).values():
            _ = function.signature
    names_in(b"def __virtual__(): pass")  # compiles its patterns
    job = decode(encode(Job(jid="0" * 20, fun="test.echo", arg=["warm"], words=True)), Job)
    encode(execute(job, _context(job, [encode(MinionConfig()), pack({}), pack([])])))


def read_core_grains(packed_config: bytes) -> Iterator[list[dict[str, Any]]]:
    """The core grains, and those from synced modules."""
    from .grains.assembly import read_core
    from .grains.synced import read_synced

    config = decode(packed_config, MinionConfig)
    core = read_core(config.own_id)
    yield [core, read_synced(MinionContext(config, None, dict), core)]


def resolve_names(packed_config: bytes) -> Iterator[dict[str, Any]]:
    from .grains import assembly

    yield assembly.resolve_names(decode(packed_config, MinionConfig))


def run_beacon(assignment: bytes, setup: list[bytes]) -> Iterator[Any]:
    from .beacons import report, worker

    yield from map(to_plain, worker.run(decode(assignment, report.Assignment), _context(None, setup)))


def _context(job: Job | None, setup: list[bytes]) -> MinionContext:
    packed_config, packed_grains, packed_secrets = setup
    context = MinionContext(decode(packed_config, MinionConfig), job, lambda: unpack(packed_grains))
    context.secrets.add(*unpack(packed_secrets))
    return context


_jobs = JobTasks(_context)
run_job, return_result, retry_returners = _jobs.run_job, _jobs.return_result, _jobs.retry_returners
