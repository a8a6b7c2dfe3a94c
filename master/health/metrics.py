"""Prometheus metrics. Imported only where `metrics_port` is set.

Scrapes are served on threads, and no label's value comes from a minion, so the number of series is fixed.
"""

import asyncio
import contextlib
import logging
import socket
import socketserver
import threading
import time
import typing
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from ...common import VERSION
from ...common.database import StorageError
from ...common.errors import TronaError
from ...common.jobs.outcomes import Outcome
from ..config import MasterConfig
from ..store import events, health
from ..store.keys import KeyState
from .checks import CHECKS
from .facts import Facts
from .survey import Survey

log = logging.getLogger(__name__)

_MOST_CONNECTIONS = 16
_PATIENCE_SECONDS = 10
_REUSE_SECONDS = 1  # however many scrape, the store is read at most this often


@contextlib.asynccontextmanager
async def serving_metrics(config: MasterConfig, survey: Survey) -> AsyncIterator[None]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_FleetCollector(survey, (await survey.store.read(events.extent))[1]))
    try:
        server = _Server(config.metrics_interface, config.metrics_port or 0, registry)
    except OSError as error:
        raise TronaError(
            f"Cannot serve metrics on {config.metrics_interface} port {config.metrics_port}: {error.strerror}. "
            "See metrics_interface and metrics_port."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        try:
            yield
        finally:
            await asyncio.to_thread(server.shutdown)


class _Server(socketserver.ThreadingTCPServer):
    """The library's own server gives each connection a thread for ever, which a stranger could pile up."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = _MOST_CONNECTIONS

    def __init__(self, interface: str, port: int, registry: CollectorRegistry) -> None:
        self.address_family = socket.AF_INET6 if ":" in interface else socket.AF_INET
        self._slots = threading.Semaphore(_MOST_CONNECTIONS)
        handler = type("Handler", (MetricsHandler,), {"registry": registry, "timeout": _PATIENCE_SECONDS})
        super().__init__((interface, port), handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except Exception as error:  # noqa: BLE001 - the edge of a connection
            log.debug("A scrape from %s failed: %r", client_address[0], error)
        finally:
            self._slots.release()


class _FleetCollector(Collector):
    def __init__(self, survey: Survey, latest_event: int) -> None:
        self._survey = survey
        self._loop = asyncio.get_running_loop()
        self._turn = threading.Lock()
        self._last: list[Metric] = []
        self._stale_at = 0.0
        self._counted_to = latest_event
        self._published = 0
        self._outcomes = Counter(_zeros(typing.get_args(Outcome)))

    def collect(self) -> list[Metric]:
        with self._turn:
            if time.monotonic() >= self._stale_at:
                stored = self._stored_series()
                is_up = GaugeMetricFamily("trona_store_up", "Whether this master can read its store.", bool(stored))
                sessions = len(self._survey.fleet.online)
                self._last = [*stored, is_up, GaugeMetricFamily("trona_sessions", "Minions on this master.", sessions)]
                self._stale_at = time.monotonic() + _REUSE_SECONDS
            return self._last

    def _stored_series(self) -> list[Metric]:
        reading = asyncio.run_coroutine_threadsafe(self._read(), self._loop)
        try:
            facts, open_targets, activity = reading.result(_PATIENCE_SECONDS)
        except StorageError:
            return []
        name = self._survey.fleet.cluster.name
        leads = not facts.masters or any(master.leads and master.name == name for master in facts.masters)
        leader = GaugeMetricFamily("trona_leader", "Whether this master leads.", leads)
        return [*_fleet_series(facts), *self._job_series(open_targets, activity), *self._sizes(facts), leader]

    async def _read(self) -> tuple[Facts, dict[str, int], health.Activity]:
        store = self._survey.store
        return (
            await self._survey.facts(),
            await store.read(health.open_targets),
            await store.read(health.activity_after, self._counted_to),
        )

    def _job_series(self, open_targets: dict[str, int], activity: health.Activity) -> Iterator[Metric]:
        self._counted_to = activity.up_to
        self._published += activity.published
        self._outcomes.update(activity.outcomes)
        yield CounterMetricFamily("trona_jobs_published", "Jobs published since the master started.", self._published)
        about = "Results stored since the master started."
        yield _by("outcome", self._outcomes, "trona_results", about, CounterMetricFamily)
        states = _zeros(["waiting", "queued", "sent", "running"]) | open_targets
        yield _by("state", states, "trona_open_targets", "Targets of jobs that have yet to end.")

    def _sizes(self, facts: Facts) -> Iterator[Metric]:
        yield GaugeMetricFamily("trona_store_bytes", "The store's size.", facts.store_bytes)
        free, size = {disk.use: disk.free for disk in facts.disks}, {disk.use: disk.size for disk in facts.disks}
        yield _by("folder", free, "trona_disk_free_bytes", "Room on the disks of the master's folders.")
        yield _by("folder", size, "trona_disk_size_bytes", "The sizes of those disks.")


def _fleet_series(facts: Facts) -> Iterator[Metric]:
    yield InfoMetricFamily("trona_build", "The master's version.", {"version": VERSION})
    online = sum(member.online for member in facts.members)
    presence = {"online": online, "offline": len(facts.members) - online}
    yield _by("state", presence, "trona_minions", "Accepted minions.")
    keys = _zeros(typing.get_args(KeyState)) | Counter(state for _, state in facts.unaccepted_keys)
    yield _by("state", keys | {"accepted": len(facts.members)}, "trona_keys", "Minions' keys.")
    problems = {check.__name__: sum(len(finding.minions) or 1 for finding in check(facts)) for check in CHECKS}
    yield _by("check", problems, "trona_health_problems", "What manage.health finds, counted once for each host.")
    lags = {each.returner: each.lag.seconds for each in facts.shipping}
    yield _by("returner", lags, "trona_event_return_lag_seconds", "The age of the oldest event not yet shipped.")


def _by(
    label: str,
    values: Mapping[str, float],
    name: str,
    about: str,
    kind: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily,
) -> Metric:
    family = kind(name, about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _zeros(keys: Iterable[str]) -> dict[str, int]:
    """A series that exists from the start lets a rule see its first rise."""
    return dict.fromkeys(keys, 0)
