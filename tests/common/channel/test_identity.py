"""A minion speaks only as itself, obeys only its master, and nobody between them can read or repeat a message."""

import contextlib
import socket

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from fleet import Fleet
from peers import FakeMaster, FakeMinion, FakePeer, Relay, connect, framed, result_of, wait_for_hang_up
from trona.common.channel.greeting import GREETING
from trona.common.codec import pack
from trona.common.errors import DeniedError, TronaError

pytestmark = pytest.mark.xdist_group("identity")
JID = "20270101000000000002"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("identity"))) as fleet:
        yield fleet.start()


@pytest.fixture
def pair(running, request):
    """Two enrolled minions."""
    with (
        FakeMinion(running.port, f"rogue-{request.node.originalname}").join() as rogue,
        FakeMinion(running.port, f"victim-{request.node.originalname}").join() as victim,
    ):
        yield rogue, victim


def events(fleet, tag):
    return [event["data"] for event in fleet.client.events(tag, after=0, follow=False)]


def test_an_enrolled_key_cannot_claim_another_id(running, pair):
    rogue, victim = pair
    with FakeMinion(running.port, victim.id, rogue.key) as impostor:
        assert "another key under this id" in impostor.standing["reason"]
        with pytest.raises(TronaError, match="does not accept 'Hello'"):
            impostor.call("Hello", grains=pack({}), version="0", ledger="other")
    jid = running.client.cmd_async(victim.id, "test.ping")
    assert victim.expect("Run")["job"]["jid"] == jid


def test_no_field_changes_who_is_speaking(running, pair):
    rogue, victim = pair
    rogue.call("Grains", grains=pack({"id": victim.id, "forged": True}), id=victim.id, minion=victim.id)
    assert running.client.preview("forged:True", "grain") == [rogue.id]
    assert running.client.preview(victim.id) == [victim.id]
    rogue.call("SendEvent", tag="forged/x", data=pack({"id": victim.id}), token="t", id=victim.id)
    assert [data["id"] for data in events(running, "forged/x")] == [rogue.id]
    with pytest.raises(DeniedError):
        rogue.call("SendEvent", tag=f"salt/job/{JID}/ret/{victim.id}", data=pack({}), token="u")
    own = "20270101000000000001"
    rogue.call("Deliver", result=result_of(own, 1, job={"jid": own, "fun": "test.ping", "tgt": victim.id}))
    assert list(running.client.lookup(own).results) == [rogue.id]


def test_a_minion_neither_sees_nor_answers_a_job_that_it_was_not_sent(running, pair):
    rogue, victim = pair
    jid = running.client.cmd_async(victim.id, "test.ping", timeout=60)
    forged = result_of(jid, "forged", id=victim.id)
    rogue.notify("Taken", jid=jid)
    rogue.notify("Answer", result=forged)
    rogue.call("Deliver", result=forged)
    assert rogue.unread == []
    stored = running.client.lookup(jid)
    assert (stored.states, stored.results) == ({victim.id: "sent"}, {})
    with pytest.raises(ConnectionError):
        rogue.call("Deliver", result=forged | {"job": {"jid": jid, "fun": "test.ping"}})
    victim.call("Deliver", result=result_of(jid, "real"))
    victim.call("Deliver", result=result_of(jid, "second thoughts"))
    assert [data["return"] for data in events(running, f"salt/job/{jid}/ret/*")] == ["real"]


def test_a_list_target_does_not_show_a_minion_the_others(running, pair):
    rogue, victim = pair
    running.client.cmd_async([rogue.id, victim.id], "test.ping", tgt_type="list")
    assert victim.id not in str(rogue.expect("Run"))


def test_operators_calls_do_not_exist_on_the_port(running, pair):
    rogue, victim = pair
    job = {"tgt": victim.id, "fun": "test.ping", "token": "t"}
    for name in ("publish", "Publish", "watch", "events", "keys", "change_keys", "ChangeKeys", "Run", "__init__"):
        with pytest.raises(TronaError, match=f"does not accept '{name}'"):
            rogue.call(name, **job)
    victim.call("Ping")
    assert victim.unread == []


def test_a_replayed_frame_ends_the_session_and_changes_nothing(running, pair):
    rogue, _ = pair
    rogue.call("Grains", grains=pack({"step": "old"}))
    old = rogue.last_sent
    rogue.call("Grains", grains=pack({"step": "new"}))
    rogue.send_frame(old)
    rogue.wait_for_hang_up()
    running.master.wait_for_log(f"{rogue.id} has disconnected: a message failed authentication")
    assert running.client.preview("step:new", "grain") == [rogue.id]


def test_a_recording_shows_no_secret_and_cannot_be_played_back(running):
    with contextlib.closing(Relay(running.port)) as relay:
        running.start("recorded-minion", master_port=relay.port, grains={"vault": "grain-secret"})
        for padding in ("", "." * 100_000):
            answer = running.client.cmd("recorded-minion", "cmd.run", ["tr a-z A-Z"], {"stdin": "hunter2" + padding})
            assert answer == {"recorded-minion": "HUNTER2" + padding}
        running.minions["recorded-minion"].stop()
        running.wait_offline("recorded-minion")
    for recording in relay.recording.values():
        assert len(recording) > 100_000
        for secret in (b"hunter2", b"HUNTER2", b"cmd.run", b"recorded-minion", b"grain-secret", b"........"):
            assert secret not in recording
    first_frame_end = 2 + int.from_bytes(relay.recording["up"][:2])
    with connect(running.port) as replay:
        with contextlib.suppress(ConnectionError):
            replay.sendall(relay.recording["up"][:first_frame_end])
            assert GREETING in replay.recv(200)
            replay.sendall(relay.recording["up"][first_frame_end:])
        wait_for_hang_up(replay)
    assert len(events(running, "salt/minion/recorded-minion/start")) == 1


@pytest.mark.parametrize("claim", ["../../etc/passwd", "", ".master", "a\nb", "x" * 256, "*", 7])
def test_an_id_that_is_not_one_is_refused(running, claim):
    with pytest.raises(ConnectionError):
        FakeMinion(running.port, claim)


def test_the_master_names_a_version_mismatch(running):
    with FakePeer(connect(running.port)) as newer:
        newer.send_frame(b"TRONA\x09" + bytes(32))
        assert newer.read_frame() == GREETING
    running.master.wait_for_log("speaks protocol version 9 and this host speaks 1")


def test_a_minion_takes_jobs_only_from_the_key_that_it_pinned(fleet, tmp_path):
    key = X25519PrivateKey.generate()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        minion = fleet.add_minion("m", master_port=listener.getsockname()[1]).start()
        with FakeMaster(listener, key).welcome() as master:
            master.run(JID, "cmd.run", "echo ran")
            assert master.expect("Deliver")["result"]["value"] == pack("ran")
        with pytest.raises(ConnectionError):  # before the minion has said who it is, so no job can follow
            FakeMaster(listener, X25519PrivateKey.generate())
        minion.wait_for_log("its key has changed")
        with listener.accept()[0] as newer:
            newer.sendall(framed(b"TRONA\x09"))
            minion.wait_for_log("speaks protocol version 9 and this host speaks 1")
