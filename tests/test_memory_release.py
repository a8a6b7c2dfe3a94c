"""Large values are freed when their work ends. Python's cycle collector counts objects, not bytes, so it comes late."""

import asyncio
import contextlib
import gc
import os
import sys
import tracemalloc
from types import SimpleNamespace

import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from fleet import wait_until
from trona.common.channel.endpoint import ConnectionLostError, Endpoint
from trona.common.channel.noise import Handshake
from trona.common.channel.session import Session
from trona.common.channel.wire import Connection
from trona.common.jobs.model import Job, without_return
from trona.common.jobs.processes import ProcessId
from trona.common.jobs.procfiles import ProcFolder, Running
from trona.common.jobs.spool import Spool
from trona.common.limits import MIB
from trona.common.messages import Grains


def test_the_daemons_keep_nothing_of_finished_jobs(fleet):
    for daemon in (fleet.master, fleet.add_minion("m1")):
        daemon.env = daemon.env | {"MALLOC_MMAP_THRESHOLD_": str(MIB)}  # so that what is freed leaves RSS at once
    fleet.start("m1")
    daemons = [psutil.Process(daemon.process.pid) for daemon in (fleet.master, fleet.minions["m1"])]
    text = "x" * 4 * MIB

    def echo(times):
        for _ in range(times):
            assert fleet.client.cmd("m1", "test.echo", [text], timeout=60) == {"m1": text}

    echo(3)
    bounds = {daemon: daemon.memory_info().rss + 16 * MIB for daemon in daemons}
    echo(8)
    wait_until(lambda: all(daemon.memory_info().rss < bounds[daemon] for daemon in daemons), 3, "memory to be freed")


class Quiet(Endpoint):
    def on_close(self, reason):
        pass


def joined_endpoints():
    """Two ends in memory, and the frames on their way, each with the connection that is to get it."""
    first, second = (Handshake(X25519PrivateKey.generate(), b"", initiator=flag) for flag in (True, False))
    for writer, reader in ((first, second), (second, first), (first, second)):
        reader.read(writer.write())
    frames = []
    wire = SimpleNamespace(send=lambda route, data: frames.append((route, data)) or True, hang_up=lambda route: None)
    ends = [Quiet(Connection(wire, 1 - n, ""), Session(*side.ciphers())) for n, side in enumerate((first, second))]
    return ends, frames


@pytest.fixture
def traced_without_collector():
    gc.disable()
    tracemalloc.start()
    yield
    tracemalloc.stop()
    gc.enable()


def test_a_connection_lost_in_mid_message_frees_it_at_both_ends(traced_without_collector):
    async def cut_a_transfer():
        ends, frames = joined_endpoints()

        async def send():
            with contextlib.suppress(ConnectionLostError):
                await ends[0].call(Grains(grains=bytes(8 * MIB)))

        sending = asyncio.create_task(send())
        await asyncio.sleep(0)
        for _ in range(100):
            route, data = frames.pop(0)
            ends[route].connection.feed(data)
        assert tracemalloc.get_traced_memory()[0] > 20 * MIB
        for end in ends:
            end.close("cut")
        frames.clear()
        await sending

    asyncio.run(cut_a_transfer())
    assert tracemalloc.get_traced_memory()[0] < MIB


def test_an_abandoned_event_stream_closes_its_connection(shared, traced_without_collector):
    before = psutil.Process().num_fds()
    events = shared.client.events("salt/job/*")
    shared.client.cmd("web1", "test.ping")
    next(events)
    del events
    assert psutil.Process().num_fds() <= before


def test_jids_and_pids_stay_out_of_the_table_of_interned_strings(tmp_path, monkeypatch):
    """pathlib interns each part of a path. Ever new names make Python rebuild that table, a megabyte at a time."""
    job, process = Job(jid="20270101000000000000", fun="test.ping"), ProcessId.of(os.getpid())
    spool, proc, interned = Spool(tmp_path), ProcFolder(tmp_path / "proc"), []
    spool.prepare()
    monkeypatch.setattr(sys, "intern", lambda text: interned.append(text) or text)
    spool.put(without_return(job, "failed", "no reason"))
    proc.add(Running(job=job, process=process))
    assert spool.has(job.jid) and spool.read(job.jid) and proc.find(job.jid) and not proc.cancellation(job.jid)
    process.tree().send(0)
    assert [text for text in interned if job.jid in text or text.isdecimal()] == []
