"""Hosts that enrol by themselves, and hosts that are rebuilt."""

import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from fleet import Fleet, run, wait_until
from peers import FakeMaster, FakeMinion
from trona.common.channel import join_token
from trona.common.channel.keyfiles import fingerprint
from trona.common.codec import pack


@pytest.fixture(scope="module")
def fleet(each_store, tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("tokens"), auto_accept=False)) as fleet:
        yield fleet.start()


def make_token(fleet, *options):
    return fleet.key("--token", "--out=json", *options, check=0).json


def knock(fleet, minion, token=None, key=None):
    """What the master says to one connection."""
    claim = {"join_secret": join_token.parse(token["token"]).secret} if token else {}
    with FakeMinion(fleet.port, minion, key, **claim) as peer:
        return peer.standing


def listed(fleet, token):
    return next(each for each in fleet.key("--list-tokens", "--out=json").json if each["id"] == token["id"])


def finger(key):
    return fingerprint(key.public_key().public_bytes_raw())


def test_a_host_joins_unattended_and_the_secret_shows_nowhere(fleet):
    text = fleet.key("--token", "--ids", "web*", check=0).stdout.strip()
    minion = fleet.start("web1", join_token=text, log_level="debug").minions["web1"]
    assert fleet.client.cmd("web1", "config.get", ["join_token"]) == {"web1": ""}
    (minion.folder / "template").write_text("{{ opts | string }}")
    rendering = ("file.managed", f"name={minion.folder}/out", f"source={minion.folder}/template", "template=jinja")
    minion.call("state.single", *rendering, check=0)
    assert "join_token" in (minion.folder / "out").read_text()
    written = [minion.folder / "out", *(daemon.folder / "log" for daemon in (minion, fleet.master))]
    for path in [*written, *fleet.master.state.glob("store*"), *minion.state.glob("ledger*")]:
        assert text[-30:].encode() not in path.read_bytes(), path
        assert join_token.parse(text).secret not in path.read_bytes(), path
    minion.restart().wait_for_log("Connected", 2)  # the spent token does no harm
    minion.stop()


def test_the_minion_logs_what_is_wrong_with_its_token(fleet):
    expired, spent, revoked = make_token(fleet, "--expires", "0.01"), make_token(fleet), make_token(fleet)
    assert knock(fleet, "first", spent)["state"] == "accepted"
    fleet.key("--revoke-token", revoked["id"], check=0)
    fleet.key("--revoke-token", revoked["id"], check=2)
    wait_until(lambda: time.time() > expired["expires"])
    minion = fleet.add_minion("late").start()
    for token, fault in [
        (expired, "expired at 20"),
        (spent, "is used up"),
        (revoked, "is unknown to the master, or was revoked"),
        (make_token(fleet, "--ids", "db*"), "is for ids that match 'db*', and not for late"),
    ]:
        minion.reload(join_token=token["token"])
        minion.wait_for_log(f"The join token {fault}")
    assert [listed(fleet, token)["state"] for token in (expired, spent)] == ["expired", "used up"]
    assert "late" in fleet.key("-l", "unaccepted").stdout
    minion.reload(join_token=make_token(fleet)["token"])
    fleet.wait_online("late")
    minion.stop()


def test_a_damaged_token_is_named_and_not_shown(fleet):
    text = make_token(fleet)["token"]
    for damaged in (text[:-1], text[:20] + ("A" if text[20] != "A" else "B") + text[21:]):
        minion = fleet.add_minion("damaged", join_token=damaged)
        said = run("trona-minion", "-c", minion.folder, check=78, timeout=30).stderr
        assert "the join token is damaged" in said
        assert damaged[-20:] not in said


def test_another_master_never_gets_the_secret(fleet):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings = {"master_port": listener.getsockname()[1], "join_token": make_token(fleet)["token"]}
        minion, other = fleet.add_minion("wary", **settings).start(), X25519PrivateKey.generate()
        with pytest.raises(ConnectionError):
            FakeMaster(listener, other)
        minion.wait_for_log("which is not the one in join_token")
        assert not (minion.pki / "minion_master.pub").exists()
        minion.reload(master_finger=finger(other))
        with FakeMaster(listener, other) as master:
            assert master.claim == {"id": "wary"}
            master.notify("Standing", state="pending")
            minion.wait_for_log("The join token was not sent")
        minion.stop()


def test_hosts_that_race_get_no_more_than_the_uses(fleet):
    token = make_token(fleet, "--uses", 3)
    with ThreadPoolExecutor(10) as threads:
        states = list(threads.map(lambda n: knock(fleet, f"racer{n}", token)["state"], range(10)))
    assert sorted(states) == ["accepted"] * 3 + ["pending"] * 7
    assert listed(fleet, token)["used"] == 3


def test_a_token_displaces_only_a_waiting_key_and_enrols_a_key_once(fleet):
    token, key = make_token(fleet, "--uses", 9), X25519PrivateKey.generate()
    assert knock(fleet, "taken")["state"] == "pending"
    assert knock(fleet, "taken", token, key)["state"] == "accepted"
    assert "cannot replace" in knock(fleet, "taken", token)["token_fault"]
    fleet.key("-d", "taken", "-y", check=0)
    assert "enrolled before" in knock(fleet, "taken", token, key)["token_fault"]
    fleet.key("-r", "taken", "-y", check=0)
    assert [knock(fleet, "taken", token, each)["state"] for each in (key, None)] == ["refused"] * 2
    assert listed(fleet, token)["used"] == 1


@pytest.mark.parametrize("words", ["--token --uses 0", "--token --expires soon", "--token --ids a,b", "--uses 2"])
def test_bad_terms_are_refused(fleet, words):
    fleet.key(*words.split(), check=64)


def test_replacing_a_host_takes_the_named_key_and_drops_what_the_old_one_left(fleet):
    old, new, stranger = (X25519PrivateKey.generate() for _ in range(3))
    knock(fleet, "db1", make_token(fleet), old)
    with FakeMinion(fleet.port, "db1", old).join(role="old") as minion:
        minion.call("MineSend", entries={"address": {"value": pack("old")}})
    fleet.wait_offline("db1")
    assert fleet.runner("mine.get", "db1", "address") == {"db1": "old"}
    jid = fleet.trona("db1", "test.ping", "--queue", "1h", "--async").stdout.split()[-1]
    assert "No new key is waiting" in fleet.key("--replace", "db1", "-y", check=2).stderr

    knock(fleet, "db1", key=new)
    assert finger(new) in fleet.key("--replace", "db1", input="\n", check=1).stderr
    knock(fleet, "db1", key=stranger)
    several = fleet.key("--replace", "db1", "-y", check=64).stderr
    assert finger(new) in several
    assert finger(stranger) in several
    fleet.key("--replace", "db1", "-y", "--new-key", finger(old), check=2)
    replaced = fleet.key("--replace", "db1", "-y", "--new-key", finger(new), "--out=json", check=0)

    assert replaced.json == {"id": "db1", "old": finger(old), "new": finger(new)}
    assert fleet.wait_for_result(jid, "db1")["outcome"] == "cancelled"
    assert fleet.runner("mine.get", "db1", "address") == {}
    assert fleet.key("-f", "db1", "--out=json").json == {"minions": {"db1": finger(new)}}
    assert [knock(fleet, "db1", key=key)["state"] for key in (old, new)] == ["refused", "accepted"]
