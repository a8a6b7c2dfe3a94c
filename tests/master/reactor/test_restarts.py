"""Each event is reacted to once, whatever becomes of the master and its commits."""

import asyncio
import signal

import psutil
import pytest
from fleet import wait_until, write_tree
from trona.common.codec import pack
from trona.common.config.loading import load
from trona.common.database import StorageError
from trona.common.jobs.model import Cause, Job
from trona.master.config import MasterConfig
from trona.master.daemon import open_master
from trona.master.store import events, reactions, retention

PING = "a: {local.test.ping: [tgt: m1]}"


def add_events(db, tag, numbers):
    for number in numbers:
        events.append_from_minion(db, "m1", tag, pack({"n": number}), f"{tag}{number}")


def test_kills_neither_miss_nor_repeat_and_minions_are_waited_for(reacting):
    reacting.react({"ping": PING}).start("m1")
    reacting.master.kill()
    reacting.minions["m1"].process.send_signal(signal.SIGSTOP)
    with reacting.store() as db:
        add_events(db, "ping", range(450))
    reacting.master.start()
    wait_until(reacting.reactions)
    reacting.master.restart(signal.SIGKILL)
    wait_until(lambda: len(reacting.reactions()) >= 450)
    reacting.minions["m1"].process.send_signal(signal.SIGCONT)
    jobs = reacting.reactions()
    assert len({job["cause"]["event"] for job in jobs}) == len(jobs) == 450
    assert {reacting.wait_for_result(job["jid"], "m1")["outcome"] for job in jobs} == {"ok"}


def test_a_runner_is_never_run_again_and_one_that_waits_is_kept(each_store, reacting):
    marks = reacting.folder / "marks"
    code = f"import os, time\ndef mark(seconds: int):\n    print(os.getpid(), file=open('{marks}', 'a'), flush=True)\n"
    write_tree(reacting.folder / "runners", {"own.py": code + "    time.sleep(seconds)"})
    files = {"runs": "a: {runner.own.mark: [seconds: {{ data.data.seconds }}]}"}
    reacting.react(files, runner_dirs=[str(reacting.folder / "runners")], reactor_worker_threads=1).start("m1")
    reacting.send("runs/cut", seconds=600)
    pid = int(wait_until(lambda: marks.exists() and marks.read_text()))
    reacting.send("runs/waits", seconds=0)
    reacting.master.kill()
    psutil.Process(pid).kill()
    with reacting.store() as db:  # as if the master had died between giving a turn and starting the process
        cause = Cause(event=0, tag="runs/never", file="/never.sls", action="a", depth=1)
        job = Job(jid="0" * 20, fun="own.mark", arg=[0], user="Reactor", local=True, cause=cause)
        reactions.note_runners(db, [reactions.Noted(job, None)], 10)
        reactions.give_turns(db, 1)
    reacting.master.start()
    assert "cut short" in reacting.result("runs/cut", ".master")["return"]
    assert reacting.result("runs/never", ".master")["outcome"] == "unknown"
    assert reacting.result("runs/waits", ".master")["outcome"] == "ok"
    assert "cut short" in reacting.fault("runner", "runs")
    assert "not run again" in reacting.master.log
    assert len(marks.read_text().split()) == 2


def test_unread_events_do_not_expire_and_a_gap_is_reported(each_store, reacting):
    reacting.react({"ping": PING}).start("m1")
    reacting.master.stop()
    with reacting.store() as db:
        add_events(db, "ping", range(3))
        db.execute("UPDATE events SET time = time - 3600")
        retention.drop_some(db, 1, 0)
        assert db.execute("SELECT count(*) FROM events WHERE tag = 'ping'").fetchone() == (3,)
        retention.drop_some(db, 0, 1)
    reacting.master.start()
    assert "before the reactor read them" in reacting.fault("gap", "")


class Unreliable:
    """A store that loses the first commit of a page, or only the news of it."""

    def __init__(self, store, commits):
        self.read, self.next_commit = store.read, store.next_commit
        self._store, self._commits, self.faults = store, commits, 0

    def write(self, operation, *args):
        if operation.__name__ != "commit" or self.faults:
            return self._store.write(operation, *args)
        self.faults += 1
        return asyncio.ensure_future(self._fail(operation))

    async def _fail(self, operation):
        if self._commits:
            await self._store.write(operation)
        raise StorageError("The connection was lost.")


@pytest.mark.parametrize("commits", [True, False])
def test_the_place_settles_a_commit_of_unknown_fate_and_a_rival(reacting, commits):
    reacting.react({"ping": "a: {local.test.ping: [tgt: m1, tgt_type: list]}"})
    reacting.master.state.mkdir(parents=True)

    def count(db):
        return db.execute("SELECT count(*) FROM jobs").fetchone()[0]

    async def react(master, stores, numbers):
        runs = [asyncio.create_task(master._reactor.run(store)) for store in stores]
        await master._cluster.store.write(add_events, "ping", numbers)
        while await master._cluster.store.read(reactions.unread_since):
            await asyncio.sleep(0.02)
        for run in runs:
            run.cancel()
        await asyncio.wait(runs)
        return await master._cluster.store.read(count)

    async def scenario():
        async with open_master(load(MasterConfig, str(reacting.master.folder)).config) as master, asyncio.timeout(60):
            store = master._cluster.store
            await store.write(reactions.take_place)
            assert await react(master, [unreliable := Unreliable(store, commits)], range(5)) == 5
            assert unreliable.faults
            assert await react(master, [store, store], range(5, 10)) == 10

    asyncio.run(scenario())
