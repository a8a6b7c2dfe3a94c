"""One master's way to the database breaks, or the master hangs on it, and the fleet stays right."""

import asyncio
import contextlib
import glob
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import Cluster
from fleet import wait_until
from trona.common.config.loading import load
from trona.common.database import StorageError
from trona.master.client import Client
from trona.master.cluster.membership import joined
from trona.master.config import MasterConfig
from trona.master.keys.keyring import Keyring
from trona.master.store import counters

pytestmark = pytest.mark.xdist_group("store faults")


@pytest.fixture(scope="module")
def pair(tmp_path_factory, postgres):
    """The second master reaches the database through `way`."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("pair"), postgres, timeout=30)) as cluster:
        a, b = cluster.sites
        cluster.divert(b)
        cluster.start()
        a.start("on-a")
        b.start("on-b")
        cluster.wait_online("on-a", "on-b")
        yield cluster


def test_a_job_whose_commit_was_not_confirmed_runs_once(pair, tmp_path):
    pair.way.lose_commit_of = b"echo doubtful"
    answers = pair.sites[1].client.cmd("on-?", "cmd.run", [f"echo doubtful >> {tmp_path}/ran"])
    assert answers == {"on-a": "", "on-b": ""} and not pair.way.lose_commit_of
    assert (tmp_path / "ran").read_text() == "doubtful\n" * 2
    assert pair.query("SELECT count(*) FROM jobs WHERE position('doubtful' IN spec) > 0") == [(1,)]


def test_a_revocation_whose_commit_was_not_confirmed_ends_the_session(pair):
    b = pair.sites[1]
    minion = b.start("doomed").minions["doomed"]
    pair.way.lose_commit_of = b"salt/key"
    assert b.key("-r", "doomed", "--include-accepted", "-y").returncode
    minion.wait_for_log("removed or rejected")
    minion.stop()


def test_a_master_that_loses_the_store_while_it_starts_tries_again(pair):
    b = pair.sites[1]
    b.master.stop()
    pair.way.lose_commit_of = b"FROM grains"
    b.master.start().wait_for_log("Still trying")
    pair.wait_online("on-b")


def test_jobs_cross_masters_while_notifications_are_missed(pair):
    a, b = pair.sites
    pair.way.is_deaf = True
    try:
        assert a.client.cmd("on-b", "cmd.run", ["echo there"]) == {"on-b": "there"}
        assert b.client.cmd("on-a", "cmd.run", ["echo back"]) == {"on-a": "back"}
    finally:
        pair.way.is_deaf = False


def test_a_master_that_is_paused_with_the_write_lock_holds_up_no_other(pair):
    a, b = pair.sites
    [(name,)] = pair.query(f"SELECT name FROM masters WHERE label LIKE '%:{a.port}'")
    locks = f"FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"

    def catch():
        """Its heartbeat takes the lock, and then waits for a table."""
        a.master.process.send_signal(signal.SIGCONT)
        with pair.postgres.psycopg.connect(pair.postgres.url(pair.database)) as blocker:
            blocker.execute("LOCK masters IN EXCLUSIVE MODE")
            wait_until(lambda: pair.query(f"SELECT 1 {locks} AND locktype = 'relation' AND NOT granted"))
            a.master.process.send_signal(signal.SIGSTOP)
        return pair.query(f"SELECT 1 {locks} AND locktype = 'advisory' AND granted")

    try:
        b.master.process.send_signal(signal.SIGSTOP)  # or it might be the one that waits
        wait_until(catch)
        b.master.process.send_signal(signal.SIGCONT)
        assert b.client.cmd("on-b", "cmd.run", ["echo past"]) == {"on-b": "past"}
    finally:
        for site in pair.sites:
            site.master.process.send_signal(signal.SIGCONT)
    wait_until(lambda: a.trona("on-?", "test.ping").returncode == 0)


def test_jids_stay_unique_and_rise_when_the_clocks_disagree(pair):
    if not (libraries := glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")):
        pytest.skip("needs libfaketime")
    b = pair.sites[1]
    b.master.stop()
    b.master.start(prefix=["env", f"LD_PRELOAD={libraries[0]}", "FAKETIME=-1h", "FAKETIME_DONT_FAKE_MONOTONIC=1"])

    def publish(site):
        return [Client(site.master.folder).cmd_async(["nobody"], "test.ping", tgt_type="list") for _ in range(25)]

    with ThreadPoolExecutor(4) as pool:
        series = list(pool.map(publish, pair.sites * 2))
    b.master.restart()
    assert len({jid for jids in series for jid in jids}) == 100
    assert all(jids == sorted(jids) for jids in series)


def test_a_leader_that_wakes_after_its_term_cannot_write(tmp_path, postgres):
    cluster = Cluster(tmp_path, postgres, 1)
    config = load(MasterConfig, str(cluster.sites[0].master.folder)).config

    async def scenario():
        keyring, stores = Keyring(config.pki_path), asyncio.Queue()

        async def duty(store):
            stores.put_nowait(store)
            await asyncio.Event().wait()

        sleeper = await joined(config, keyring)  # it never beats again, as if paused
        leading = asyncio.create_task(sleeper.lead(duty))
        store = await stores.get()
        await store.write(counters.raise_to, "duty", 1)
        successor = await joined(config, keyring)
        cluster.query("UPDATE masters SET seen = seen - 6 WHERE term > 0")
        await successor.join(keyring)
        with pytest.raises(StorageError, match="no longer leads"):
            await store.write(counters.raise_to, "duty", 2)
        assert await successor.store.read(counters.get, "duty") == 1
        leading.cancel()
        for member in (sleeper, successor):
            await member.store.close()

    asyncio.run(scenario())
