"""The master stays quick and small beside peers that misbehave."""

import contextlib
import random
import resource
import select
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from fleet import Fleet, wait_until
from peers import REPLY, REQUEST, FakeMinion, connect, framed, result_of, wait_for_hang_up
from trona.common import limits
from trona.common.channel.greeting import GREETING
from trona.common.codec import pack
from trona.common.errors import TronaError, UnavailableError

pytestmark = pytest.mark.xdist_group("guards")
MOST_HANDSHAKES = 2048
PING = b"W" + pack([REQUEST, 1, "Ping", {}])


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("guards"))) as fleet:
        fleet.master.start(
            prefix=["prlimit", f"--nofile={min(2 * MOST_HANDSHAKES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])}"]
        )
        yield fleet.start("honest")


@pytest.fixture
def rogue(running, request):
    with FakeMinion(running.port, request.node.name.replace("[", "-").strip("]")).join() as minion:
        yield minion


def check_unharmed(fleet, misbehave, most_growth=100 * limits.MIB):
    """Ping the honest minion and watch the master's memory for as long as `misbehave` runs."""
    master, delays = psutil.Process(fleet.master.process.pid), []
    before = peak = master.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        trouble = pool.submit(misbehave)
        while not delays or not trouble.done():
            began = time.monotonic()
            assert fleet.client.cmd("honest", "test.ping", timeout=30) == {"honest": True}
            delays.append(time.monotonic() - began)
            peak = max(peak, master.memory_info().rss)
        trouble.result()
    median = statistics.median(delays)
    print(f"ping: median {median * 1000:.0f} ms, worst {max(delays) * 1000:.0f} ms; grew {(peak - before) >> 20} MiB")
    assert median < 2  # room for a busy test machine; docs/limits.md has the usual figures
    assert peak - before < most_growth


def test_junk_is_hung_up_on(running):
    chance = random.Random(1)
    openings = [b"GET / HTTP/1.1\r\n\r\n", b"\xff" + bytes(8) + b"\x7f", framed(b""), framed(GREETING), bytes(10**7)]
    openings += [framed(GREETING + chance.randbytes(32)) + framed(chance.randbytes(n)) for n in range(200)]
    openings += [b"\xff" + chance.randbytes(n) for n in range(1, 200)]

    def send_junk():
        for junk in openings:
            with connect(running.port) as connection, contextlib.suppress(ConnectionError):
                connection.sendall(junk)
                wait_for_hang_up(connection)

    check_unharmed(running, send_junk)
    assert 0 < running.master.log.count("Refused a connection") < 40


def test_idle_connections_past_the_limit_are_closed_and_a_minion_still_gets_in(running):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 2 * MOST_HANDSHAKES:
        pytest.skip("needs more open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * MOST_HANDSHAKES), hard))

    def gets_in():
        with contextlib.suppress(ConnectionError), FakeMinion(running.port, "latecomer").join():
            return True

    def crowd():
        with contextlib.ExitStack() as stack:
            closed = select.poll()
            for _ in range(MOST_HANDSHAKES + 500):
                closed.register(stack.enter_context(connect(running.port)), select.POLLIN)
            wait_until(lambda: len(closed.poll(0)) >= 500)
            wait_until(gets_in)

    check_unharmed(running, crowd, 150 * limits.MIB)


def test_a_peer_that_asks_and_never_reads_is_hung_up_on(running, rogue):
    def flood():
        with contextlib.suppress(ConnectionError):
            while f"{rogue.id} has disconnected: the peer has stopped reading" not in running.master.log:
                rogue.socket.sendall(b"".join(framed(rogue.sending.encrypt(PING)) for _ in range(1000)))

    check_unharmed(running, flood)
    running.master.wait_for_log(f"{rogue.id} has disconnected: the peer has stopped reading")


def test_too_many_requests_at_once_end_the_session(running, rogue):
    deliver = b"W" + pack([REQUEST, 1, "Deliver", {"result": result_of("20270101000000000002", 1)}])
    with contextlib.suppress(ConnectionError):
        rogue.socket.sendall(b"".join(framed(rogue.sending.encrypt(deliver)) for _ in range(5000)))
    running.master.wait_for_log(f"{rogue.id} has disconnected: too many requests at once")


BREACHES = {
    "offers": ([b"O" + (10**6).to_bytes(4)] * 2, "a frame is out of place"),
    "oversize": ([b"O" + (limits.MESSAGE_BYTES + 1).to_bytes(4)], "a message of 84,934,657 bytes was offered"),
    "part": ([b"P" + bytes(1000)], "a part was not granted"),
    "grant": ([b"G\xff"], "a frame is out of place"),
    "reply": ([b"W" + pack([REPLY, 9, None])], "a reply answers no request"),
    "shape": ([b"W" + pack({"a": 1})], "a message has no known form"),
    "types": ([b"W" + pack([REQUEST, 1, "Deliver", {"result": 1}])], "malformed Deliver"),
    "promises": ([b"W" + b"\xdc\xff\x00" * 1000 + bytes(62_400)], "the data has more than 200,000 items"),
    "depth": ([b"W" + b"\x91" * 60_000 + b"\x90"], "malformed data"),
}


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_of_the_protocol_ends_the_session(running, rogue, breach):
    plaintexts, reason = BREACHES[breach]
    for plaintext in plaintexts:
        rogue.send_plaintext(plaintext)
    wait_for_hang_up(rogue.socket)
    running.master.wait_for_log(f"{rogue.id} has disconnected: {reason}")


def test_a_large_bomb_costs_no_more_than_its_bytes(running, rogue):
    def send_bomb():
        rogue.send_packed((b"\xdd" + (150_001).to_bytes(4) + b"\x90" * 150_000) * 100)
        rogue.wait_for_hang_up()

    check_unharmed(running, send_bomb)


def test_a_flood_of_the_costliest_valid_messages_only_slows_the_master(running, rogue):
    def flood():
        for number in range(3):
            rogue.call("Grains", grains=pack({"many": [[]] * 199_000, "number": number}))

    check_unharmed(running, flood)


def test_stalled_offers_give_way_to_a_real_result(running):
    with FakeMinion(running.port, "hog1").join() as one, FakeMinion(running.port, "hog2").join() as two:
        for hog in (one, two):
            hog.send_plaintext(b"O" + limits.MESSAGE_BYTES.to_bytes(4))
            assert hog.read_plaintext()[:1] == b"G"
        assert running.client.cmd("honest", "test.ping") == {"honest": True}
        assert running.client.cmd("honest", "cmd.run", ["seq 100000"])["honest"].endswith("\n100000")
        assert "has stalled" not in running.master.log  # a result under 1 MiB has room of its own
        assert running.client.cmd("honest", "cmd.run", ["seq 300000"])["honest"].endswith("\n300000")
        assert "its large message has stalled, and others are waiting" in running.master.log


def test_a_minions_events_and_grains_are_checked_by_the_master(running, rogue):
    deep = b"\x91" * 101 + b"\x90"
    for name, fields, said in [
        ("SendEvent", {"tag": "t", "token": "1", "data": pack("x" * limits.EVENT_BYTES)}, "at most 1 MiB"),
        ("SendEvent", {"tag": "t" * 1001, "token": "1", "data": pack(1)}, "1 to 1000 printable"),
        ("SendEvent", {"tag": "t", "token": "1", "data": deep}, "nested more than 100"),
        ("Grains", {"grains": pack({"a": "x" * limits.GRAINS_BYTES})}, "over 1 MiB"),
        ("Grains", {"grains": pack({str(n): n for n in range(2001)})}, "at most 2,000 names"),
        ("Grains", {"grains": b"\x81\xa1a" + deep}, "nested more than 100"),
    ]:
        with pytest.raises(TronaError, match=said):
            rogue.call(name, **fields)


def test_keys_that_are_not_accepted_are_few_and_may_only_ping(fleet):
    fleet.master.configure(auto_accept=False, max_pending_keys=3)
    with contextlib.ExitStack() as stack:
        fleet.start()
        *waiting, extra = (stack.enter_context(FakeMinion(fleet.port, f"m{n}")) for n in range(4))
        assert [minion.standing["state"] for minion in waiting] == ["pending"] * 3
        assert "max_pending_keys" in extra.standing["reason"]
        with pytest.raises(TronaError, match="does not accept 'Hello'"):
            waiting[0].call("Hello", grains=pack({}), version="0", ledger="a")
        for minion, plaintexts in zip(waiting, ([PING] * 50, [PING + bytes(1000)], [b"O\0\1\0\0"]), strict=True):
            minion.socket.sendall(b"".join(framed(minion.sending.encrypt(plaintext)) for plaintext in plaintexts))
            minion.socket.settimeout(20)  # sooner than silence would end it
            wait_for_hang_up(minion.socket)
    assert fleet.key("--out=json", check=0).json["minions_pre"] == ["m0", "m1", "m2"]


def test_the_event_rate_is_counted_by_minion_across_sessions(fleet):
    fleet.master.configure(max_event_rate=0.01)
    event = {"tag": "t", "data": pack(1), "token": "1"}
    with FakeMinion(fleet.start().port, "busy").join() as first:
        first.call("SendEvent", **event)
    with FakeMinion(fleet.port, "busy", first.key).join() as second, FakeMinion(fleet.port, "calm").join() as other:
        with pytest.raises(UnavailableError, match="max_event_rate"):
            second.call("SendEvent", **event)
        other.call("SendEvent", **event)
