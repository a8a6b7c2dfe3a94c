"""Two masters on one database act as one."""

import contextlib
import shutil

import pytest
from cluster import Cluster
from fleet import wait_until, write_tree

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def pair(tmp_path_factory, postgres):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("pair"), postgres, timeout=30)) as cluster:
        a, b = cluster.start().sites
        a.start("on-a", grains={"role": "web"})
        b.start("on-b", grains={"role": "db"})
        cluster.wait_online("on-a", "on-b")
        yield cluster


def gated(folder):
    return f"echo begun; echo x >> {folder}/ran; until [ -e {folder}/go ]; do sleep 0.02; done"


def outcomes(job):
    return {result["id"]: result["outcome"] for result in job.results()}


def test_a_job_through_either_master_reaches_both(pair):
    for site in pair.sites:
        assert site.client.cmd("on-*", "cmd.run", ["echo hi"]) == {"on-a": "hi", "on-b": "hi"}
        assert site.client.cmd("role:db", "test.ping", tgt_type="grain") == {"on-b": True}
    a, b = pair.sites
    jid = a.client.cmd_async("on-b", "cmd.run", ["echo once"])
    assert b.wait_for_result(jid, "on-b")["return"] == "once"


def test_output_cancelling_and_unmasked_values_cross_masters(pair, tmp_path):
    a, _ = pair.sites
    trona = a.spawn("trona", "on-b", "-v", "--follow", "cmd.run", gated(tmp_path))
    assert trona.stdout.readline() == "on-b: begun\n"
    assert a.runner("jobs.cancel", trona.stderr.readline().split()[1]) == {"on-b": "cancelled"}
    assert "Cancelled by" in trona.communicate()[0]
    secret = "s3cret" * 3000
    write_tree(pair.pillar, {"top.sls": "base: {'*': [p]}", "p.sls": f"password: {secret}\ntier: one"})
    assert a.client.cmd("on-b", "pillar.get", ["password"], {"unmask": True}) == {"on-b": secret}
    assert not pair.query("SELECT 1 FROM events WHERE position('s3cret' IN data) > 0")
    assert "on-b" in a.client.preview("tier:one", "pillar")
    write_tree(pair.pillar, {"p.sls": "tier: two"})
    a.client.cmd("on-b", "saltutil.refresh_pillar")
    wait_until(lambda: "on-b" in a.client.preview("tier:two", "pillar"))


def test_a_key_changed_on_one_master_holds_on_the_other(pair):
    a, b = pair.sites
    b.master.reload(auto_accept=False)
    newcomer = b.add_minion("newcomer").start()
    newcomer.wait_for_log("is pending")
    a.key("-a", "newcomer", "-y", check=0)
    pair.wait_online("newcomer")
    a.key("-r", "newcomer", "--include-accepted", "-y", check=0)
    newcomer.wait_for_log("removed or rejected")
    assert "newcomer" not in b.online()
    newcomer.stop()


def test_a_clone_on_another_master_is_refused(pair):
    a, b = pair.sites
    clone = b.add_minion("clone", id="on-a")
    shutil.copytree(a.minions["on-a"].pki, clone.pki)
    clone.start().wait_for_log("another host is connected")
    clone.stop()
    assert "on-a has disconnected" not in a.master.log


def test_minions_count_as_online_no_longer_than_their_master_runs(pair):
    a, b = pair.sites
    b.master.stop()
    b.minions["on-b"].stop()
    b.master.start()
    assert "on-b" not in b.online()
    wait_until(lambda: "on-b" not in a.online(), 10)
    assert outcomes(a.client.publish("on-b", "test.ping", timeout=0.1)) == {"on-b": "unreachable"}
    held = a.client.publish("on-b", "test.ping")
    b.start("on-b")
    assert outcomes(held) == {"on-b": "ok"}
    pair.wait_online("on-b")


def test_all_recovers_from_an_outage_of_the_database(pair, tmp_path):
    a, b = pair.sites
    job = a.client.publish("on-b", "cmd.run", [gated(tmp_path)])
    wait_until((tmp_path / "ran").exists)
    with pair.postgres.stopped():
        refused = a.trona("on-*", "test.ping", check=69)
        assert "cannot use its PostgreSQL store" in refused.stderr
        assert "secret" not in refused.stderr + a.master.log
        (tmp_path / "go").touch()
        wait_until(lambda: any((b.minions["on-b"].state / "spool").iterdir()))
        b.master.stop()
        b.master.start(wait=False).wait_for_log("Still trying")
    assert outcomes(job) == {"on-b": "ok"}
    assert a.client.cmd("on-*", "test.ping") == {"on-a": True, "on-b": True}
    assert (tmp_path / "ran").read_text() == "x\n"
