"""Two sessions wired together in memory."""

import contextlib
import random
from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st
from trona.common import limits
from trona.common.channel.noise import MAX_MESSAGE, Cipher
from trona.common.channel.session import PART_BYTES, WINDOW_PARTS, Offer, Session
from trona.common.errors import ProtocolError

UP, DOWN = b"u" * 32, b"d" * 32
NOISE = random.Random(0).randbytes(40 * PART_BYTES)
sizes = st.integers(0, 100) | st.builds(
    lambda parts, more: parts * PART_BYTES + more, st.sampled_from([1, 2, 3, 16, 17, 35]), st.integers(-1, 1)
)


class End:
    def __init__(self, sending, receiving):
        self.session = Session(Cipher(sending), Cipher(receiving))
        self.sent, self.received, self.wire, self.is_offered = [], [], deque(), False

    def send(self, size):
        self.sent.append(NOISE[len(self.sent) :][:size])
        self.session.send(self.sent[-1])

    def write(self):
        if frame := self.session.next_frame():
            assert len(frame) <= MAX_MESSAGE
            self.wire.append(frame)
            assert sum(len(frame) == MAX_MESSAGE for frame in self.wire) <= WINDOW_PARTS + self.full_wholes()
        return bool(frame)

    def full_wholes(self):
        return sum(len(message) == PART_BYTES for message in self.sent)

    def read(self, other):
        if not other.wire:
            return False
        received = self.session.receive(other.wire.popleft())
        if isinstance(received, Offer):
            self.is_offered = True
        elif received is not None:
            self.received.append(received)
        return True

    def accept(self):
        was_offered, self.is_offered = self.is_offered, False
        if was_offered:
            self.session.accept_offer()
        return was_offered


def by_size(messages):
    return [[message for message in messages if (len(message) > PART_BYTES) == large] for large in (False, True)]


@given(st.lists(st.tuples(st.booleans(), sizes), max_size=10), st.integers())
def test_every_message_arrives_whole_and_in_order_under_any_timing(messages, seed):
    a, b, chance = End(UP, DOWN), End(DOWN, UP), random.Random(seed)
    steps = [a.write, b.write, lambda: a.read(b), lambda: b.read(a), a.accept, b.accept]
    for from_a, size in messages:
        (a if from_a else b).send(size)
        for step in chance.choices(steps, [chance.random() + 0.01 for _ in steps], k=chance.randrange(80)):
            step()
    while any(step() for step in steps):
        pass
    assert by_size(b.received) == by_size(a.sent)
    assert by_size(a.received) == by_size(b.sent)
    assert not a.session.has_backlog
    assert not b.session.has_backlog


def test_a_small_message_passes_a_large_one_that_waits():
    a, b = End(UP, DOWN), End(DOWN, UP)
    a.send(3 * PART_BYTES)
    a.send(5)
    while a.write() or b.read(a):
        pass
    assert b.received == [a.sent[1]]


@given(st.sampled_from(["flip", "cut", "drop", "repeat", "swap", "reflect"]), st.integers(0, 3), st.integers(0, 99))
def test_nothing_is_taken_from_the_first_tampered_frame(how, at, place):
    a, b = End(UP, DOWN), End(DOWN, UP)
    for end in (a, b) * 6:
        end.send(100)
        end.write()
    frame, at = a.wire[at + 1], at + 1
    a.wire[at] = {
        "flip": frame[:place] + bytes([frame[place] ^ 1]) + frame[place + 1 :],
        "cut": frame[:place],
        "drop": a.wire[at + 1],
        "repeat": a.wire[at - 1],
        "swap": a.wire[-1],
        "reflect": b.wire[at],
    }[how]
    for _ in range(at):
        b.read(a)
    with pytest.raises(ProtocolError, match="authentication"):
        b.read(a)
    assert b.received == a.sent[:at]


plaintexts = (
    st.builds(bytes.__add__, st.sampled_from([b"W", b"O", b"G", b"P", b""]), st.binary(max_size=5))
    | st.integers(0, 2**32 - 1).map(lambda size: b"O" + size.to_bytes(4))
    | st.just(b"P" + bytes(PART_BYTES))
)


@given(st.lists(plaintexts, max_size=8))
def test_a_peer_with_the_key_cannot_make_a_session_hold_what_it_has_not_accepted(frames):
    peer, session = Cipher(UP), Session(Cipher(DOWN), Cipher(UP))
    with contextlib.suppress(ProtocolError):
        for plaintext in frames:
            received = session.receive(peer.encrypt(plaintext))
            if isinstance(received, Offer):
                assert 0 < received.size <= limits.MESSAGE_BYTES
            else:
                assert b"W" + received == plaintext


def test_the_queue_for_a_peer_that_does_not_read_is_bounded():
    session = Session(Cipher(UP), Cipher(DOWN))
    for _ in range(250):
        session.send(bytes(PART_BYTES))
    with pytest.raises(ProtocolError, match="stopped reading"):
        [session.send(bytes(PART_BYTES)) for _ in range(10)]
