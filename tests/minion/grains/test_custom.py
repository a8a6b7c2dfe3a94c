"""Custom grains, from their sources to the master, and grains under slow DNS."""

import contextlib
import os

import pytest
from fleet import Fleet, wait_until


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("grains"))) as fleet:
        folder = fleet.add_minion("m", grains={"app": {"c": "config"}, "fixed": 1}, team="ops").folder
        (folder / "grains").write_text("# Kept by hand.\napp: {a: file, b: file, c: file}\nkernel: Mine\n")
        (folder / "grains.d").mkdir()
        (folder / "grains.d/10-first").write_text("app: {b: first, c: first}\n")
        (folder / "grains.d/20-second.conf").write_text("app: {b: second}\n")
        (folder / "grains.d/30-old.bak").write_text("app: {b: old}\n")
        yield fleet.start("m")


def call(fleet, *words, check=0):
    return fleet.trona("m", *words, "--out=json", check=check).json["m"]


def test_the_sources_merge_in_order_and_reach_the_master(own):
    expected = {"app": {"a": "file", "b": "second", "c": "config"}, "kernel": "Mine"}
    assert call(own, "grains.item", "app", "kernel") == expected
    assert own.runner("cache.grains", "m")["m"].items() >= expected.items()
    assert own.minions["m"].call("--local", "--out=json", "grains.items").json["local"].items() >= expected.items()
    assert {"app", "os"} <= set(call(own, "grains.ls"))


def test_config_get_reads_the_config_and_then_the_grains(own):
    assert [call(own, "config.get", key, "default=none") for key in ("team", "app:a", "x")] == ["ops", "file", "none"]


def test_the_master_has_a_change_by_the_time_the_job_returns(own):
    call(own, "grains.setval", "release", "3.10")
    assert own.client.preview("release:3.10", "grain") == ["m"]
    assert call(own, "grains.get", "release") == "3.10"
    call(own, "grains.append", "roles", "web")
    assert call(own, "grains.append", "roles", "[web, db]") == {"roles": ["web", "db"]}
    assert own.client.preview("roles:db", "grain") == ["m"]
    assert "force=True" in call(own, "grains.delkey", "roles", check=1)
    call(own, "grains.delkey", "roles", "force=True")
    assert own.client.preview("roles:*", "grain") == []
    own.minions["m"].call("--local", "grains.setval", "rack", "r7", check=0)
    assert own.client.preview("rack:r7", "grain") == ["m"]
    assert (own.minions["m"].folder / "grains").read_text().startswith("# Kept by hand.\n")


def test_changes_made_at_once_are_all_kept(own):
    jids = [own.client.cmd_async("m", "grains.append", ["burst", number]) for number in range(6)]
    assert all(own.wait_for_result(jid, "m")["success"] for jid in jids)
    assert sorted(call(own, "grains.get", "burst")) == list(range(6))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["grains.setval", "fixed", "2"], "the minion's config"),
        (["grains.setval", "id", "other"], "cannot be set"),
        (["grains.setval", "raw", "\udcff"], "UTF-8"),
        (["grains.append", "a", "b", "delimiter="], "is empty"),
        (["grains.delkey", "os"], "read from the host"),
        (["grains.append", "kernel", "x"], "convert=True"),
    ],
)
def test_a_change_that_cannot_hold_is_refused(own, words, said):
    before = (own.minions["m"].folder / "grains").read_bytes()
    assert said in call(own, *words, check=1)
    assert (own.minions["m"].folder / "grains").read_bytes() == before


def test_an_edited_file_reaches_the_master_and_a_broken_one_changes_nothing(own):
    minion = own.minions["m"]
    path = minion.folder / "grains.d/40-site"
    path.write_text("site: oslo\n")
    wait_until(lambda: own.client.preview("site:oslo", "grain"))
    path.write_text("site: [\n")
    minion.wait_for_log("40-site:")
    assert call(own, "grains.get", "site") == "oslo"
    path.unlink()
    wait_until(lambda: not own.client.preview("site:oslo", "grain"))


SLOW_RESOLVER = """
import os, socket, time
real = socket.getaddrinfo
def slow(host, *args, **options):
    if host == "127.0.0.1":
        return real(host, *args, **options)
    while not os.path.exists({gate!r}):
        time.sleep(0.02)
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "m.example.test", ("192.0.2.1", 0))]
socket.getaddrinfo = slow
"""


def test_slow_dns_delays_nothing_and_its_answer_arrives_later(fleet, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SLOW_RESOLVER.format(gate=str(tmp_path / "gate")))
    minion = fleet.add_minion("m")
    minion.env = minion.env | {"PYTHONPATH": str(tmp_path)}
    fleet.start("m")
    assert call(fleet, "grains.get", "fqdn") == os.uname().nodename
    assert minion.call("--out=json", "grains.get", "fqdn", timeout=30).json == {"local": os.uname().nodename}
    (tmp_path / "gate").touch()
    wait_until(lambda: fleet.client.preview("domain:example.test", "grain"))
