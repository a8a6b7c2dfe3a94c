"""What a proxy's workers can be asked to do. Each task has a proxy's context, and none reads the host's grains."""

from collections.abc import Iterator

from ...common import limits
from ...common.codec import pack_for_daemon, unpack
from ...common.functions.context import describe_fault
from ...common.jobs.model import Job
from ...common.jobs.running import JobTasks
from ...common.records import decode, to_plain
from ...common.service import logs
from ..transfers import extensions
from .config import ProxyConfig
from .context import ProxyContext
from .ssh import commands as _warm  # noqa: F401 - so that no job pays for the import


def warm_up() -> None:
    logs.start_logging("info")


def read_device_grains(packed_config: bytes, is_first: bool) -> Iterator[bytes | str]:
    """The packed grains, or why there are none."""
    context = ProxyContext(decode(packed_config, ProxyConfig), None, dict)
    logs.mask_with(context.secrets.mask)
    outcome: bytes | str
    try:
        if is_first and not context.settings_fault:
            extensions.sync(context, [*extensions.KINDS, "proxy"], None, refresh=False)
        core, from_modules = context.compute_grains()
        outcome = pack_for_daemon(core | from_modules, limits.GRAINS_BYTES // 2, "The device's grains")
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a user's code, and of a device's answers
        outcome = context.secrets.mask(describe_fault(error, "Reading the grains"))
    context.close_device()
    yield outcome


def run_beacon(assignment: bytes, setup: list[bytes]) -> Iterator[object]:
    from ..beacons import report, worker

    context = _context(None, setup)
    yield from map(to_plain, worker.run(decode(assignment, report.Assignment), context))
    context.close_device()


def _context(job: Job | None, setup: list[bytes]) -> ProxyContext:
    packed_config, packed_grains, packed_secrets = setup
    context = ProxyContext(decode(packed_config, ProxyConfig), job, lambda: unpack(packed_grains))
    context.secrets.add(*unpack(packed_secrets))
    return context


_jobs = JobTasks(_context)
run_job, return_result, retry_returners = _jobs.run_job, _jobs.return_result, _jobs.retry_returners
