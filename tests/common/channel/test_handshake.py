"""Our Noise handshake against an independent implementation, and against tampering."""

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st
from noise.connection import Keypair, NoiseConnection
from trona.common.channel.greeting import GREETING
from trona.common.channel.noise import Handshake
from trona.common.errors import ProtocolError


def ours(initiator, prologue=GREETING):
    return Handshake(X25519PrivateKey.generate(), prologue, initiator=initiator)


@pytest.mark.parametrize("we_begin", [True, False])
def test_it_agrees_with_noiseprotocol(we_begin):
    our_key, their_key = X25519PrivateKey.generate(), X25519PrivateKey.generate()
    handshake = Handshake(our_key, GREETING, initiator=we_begin)
    theirs = NoiseConnection.from_name(b"Noise_XX_25519_AESGCM_SHA256")
    (theirs.set_as_responder if we_begin else theirs.set_as_initiator)()
    theirs.set_prologue(GREETING)
    theirs.set_keypair_from_private_bytes(Keypair.STATIC, their_key.private_bytes_raw())
    theirs.start_handshake()
    their_state = theirs.noise_protocol.handshake_state
    for step, payload in enumerate([b"", b"second", b"third"]):
        if (step % 2 == 0) == we_begin:
            assert theirs.read_message(handshake.write(payload)) == payload
        else:
            assert handshake.read(bytes(theirs.write_message(payload))) == payload
    assert handshake.remote_key == their_key.public_key().public_bytes_raw()
    assert their_state.rs.public_bytes == our_key.public_key().public_bytes_raw()
    sending, receiving = handshake.ciphers()
    for size in (*range(300), 65519):  # past 256 messages, so that the nonce's byte order shows
        assert theirs.decrypt(sending.encrypt(b"u" * size)) == b"u" * size
        assert receiving.decrypt(theirs.encrypt(b"d" * size)) == b"d" * size


def shake(writer, reader, alter=lambda step, message: message):
    for step in range(3):
        reader.read(alter(step, writer.write()))
        writer, reader = reader, writer


@given(st.integers(0, 2), st.integers(0, 1000), st.integers(0, 7), st.booleans())
def test_an_altered_handshake_fails(altered_step, place, bit, cut):
    def alter(step, message):
        at = place % len(message)
        rest = b"" if cut else bytes([message[at] ^ 1 << bit]) + message[at + 1 :]
        return message[:at] + rest if step == altered_step else message

    with pytest.raises(ProtocolError):
        shake(ours(True), ours(False), alter)


def test_the_version_is_bound_into_the_handshake():
    with pytest.raises(ProtocolError, match="authentication"):
        shake(ours(True), ours(False, b"TRONA\x02"))


def test_a_key_of_low_order_is_refused():
    responder = ours(False)
    responder.read(bytes(32))
    with pytest.raises(ProtocolError, match="not usable"):
        responder.write()
