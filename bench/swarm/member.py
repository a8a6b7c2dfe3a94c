"""One minion of a swarm.

It has its own key, connection and grains, and the real link, handshake, pinning of the master's key, pings,
reconnection and target matching. It has no ledger, spool, fork server or job process: it runs no function, and has a
ready answer for each of three.
"""

import contextlib
import time
from typing import Any

from trona.common import VERSION
from trona.common.codec import pack
from trona.common.errors import TronaError
from trona.common.jobs.model import Job, Result, without_return
from trona.common.messages import Answer, Deliver, GetPillar, Hello, Ping, Run, Taken
from trona.common.targeting.population import OneHost
from trona.common.targeting.target import Target
from trona.common.tasks import Tasks
from trona.minion.config import MinionConfig
from trona.minion.link.link import Link
from trona.minion.link.session import MasterSession

ROLES = ("web", "db", "cache", "queue")
STATES = 300

_TRUE = pack(True)
_STATE_RUN = pack(
    {
        f"file_|-/etc/app/{number}.conf_|-/etc/app/{number}.conf_|-managed": {
            "name": f"/etc/app/{number}.conf",
            "changes": {},
            "result": True,
            "comment": f"File /etc/app/{number}.conf is in the correct state",
            "__sls__": "app.config",
            "__run_num__": number,
            "start_time": "12:00:00.000000",
            "duration": 0.25,
            "__id__": f"/etc/app/{number}.conf",
        }
        for number in range(STATES)
    }
)


def name_of(number: int) -> str:
    return f"{ROLES[number % len(ROLES)]}{number}.example.test"


class Member:
    def __init__(self, number: int, config: MinionConfig, host_grains: dict[str, Any]) -> None:
        name, address = name_of(number), f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"
        own = {"id": name, "fqdn": name, "host": name.partition(".")[0], "ipv4": [address], "server_id": number}
        self._grains = host_grains | own | {"role": ROLES[number % len(ROLES)], "rack": number // 40}
        self._name = name
        self._tasks = Tasks()
        self.link = Link(config, self._hello, self._on_run)

    def _hello(self) -> Hello:
        self._tasks.start(self._fetch_pillar())  # as a real minion does on each new session
        return Hello(grains=pack(self._grains), version=VERSION, ledger=self._name, names_resolved=True)

    async def _fetch_pillar(self) -> None:
        with contextlib.suppress(TronaError):
            await self.link.call_patiently(GetPillar(is_default=True))

    def _on_run(self, session: MasterSession, run: Run) -> None:
        job = run.job
        tgt = [self._name] if job.tgt_type == "list" else job.tgt
        if not Target(tgt, job.tgt_type, job.nodegroups, job.delimiter).select(OneHost(self._name, self._grains)):
            session.notify(Answer(result=without_return(job, "declined", "The target does not match.")))
        elif job.fun == "test.ping":
            session.notify(Answer(result=_result(job, _TRUE)))
        else:
            self._tasks.start(self._run(session, job))

    async def _run(self, session: MasterSession, job: Job) -> None:
        """With the messages of a job that has a process."""
        await session.read_clock(Ping())
        session.notify(Taken(jid=job.jid))
        if job.fun == "saltutil.refresh_pillar":
            await self.link.call_patiently(GetPillar(is_default=True))
        await self.link.call_patiently(Deliver(result=_result(job, _STATE_RUN if job.fun == "state.apply" else _TRUE)))


def _result(job: Job, value: bytes) -> Result:
    return Result(jid=job.jid, outcome="ok", value=value, retcode=0, started=time.time(), duration=0.0)
