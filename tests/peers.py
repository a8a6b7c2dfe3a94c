"""A minion, a master and a relay that a test drives step by step, so that they can also break the rules.

    with FakeMinion(fleet.port, "web9").join(role="web") as minion:
        jid = fleet.client.cmd_async("web9", "test.ping")
        minion.expect("Run")
        minion.call("Deliver", result=result_of(jid, True))

Messages are plain names and fields, as docs/protocol.md gives them. All sockets are on loopback.
"""

import contextlib
import itertools
import socket
import threading
import time

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from trona.common.channel.greeting import GREETING, strip_greeting
from trona.common.channel.noise import Handshake
from trona.common.channel.session import Offer, Session
from trona.common.clock import uptime
from trona.common.codec import pack, unpack
from trona.common.errors import error_for

NOTICE, REQUEST, REPLY, REFUSAL = range(4)
_PATIENCE_SECONDS = 30


def result_of(jid, value, **fields):
    return {"jid": jid, "outcome": "ok", "retcode": 0, "value": pack(value)} | fields


def framed(frame):
    return len(frame).to_bytes(2) + frame


def connect(port):
    return socket.create_connection(("127.0.0.1", port), _PATIENCE_SECONDS)


def wait_for_hang_up(connection):
    """Raises TimeoutError if the other end keeps the connection open."""
    with contextlib.suppress(ConnectionError):
        while connection.recv(1 << 16):
            pass


class FakePeer:
    """One end of a session. It answers pings whenever it reads. A closed connection raises ConnectionError."""

    def __init__(self, connection):
        connection.settimeout(_PATIENCE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self.clock = uptime
        self.unread = []  # messages that `call` and `expect` have passed over
        self.last_sent = b""
        self._numbers = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def call(self, name, /, **fields):
        """The answer. A refusal is raised."""
        number = next(self._numbers)
        self.send([REQUEST, number, name, fields])
        kind, _, *answer = self._find(lambda message: message[0] in (REPLY, REFUSAL) and message[1] == number)
        if kind == REFUSAL:
            raise error_for(*answer)
        return answer[0]

    def notify(self, name, /, **fields):
        self.send([NOTICE, 0, name, fields])

    def expect(self, name, answer=None):
        """The fields of the next message of this name. A request is given `answer`."""
        kind, number, _, fields = self._find(lambda message: message[0] in (NOTICE, REQUEST) and message[2] == name)
        if kind == REQUEST:
            self.send([REPLY, number, answer])
        return fields

    def send(self, message):
        self.send_packed(pack(message))

    def send_packed(self, packed):
        """The parts of a large message leave as the peer's grants are read."""
        self.session.send(packed)
        self._flush()

    def send_plaintext(self, plaintext):
        """One authentic frame, whatever the session's rules say."""
        self.send_frame(self.sending.encrypt(plaintext))

    def send_frame(self, frame):
        self.last_sent = frame
        self.socket.sendall(framed(frame))

    def read_frame(self):
        return self._read(int.from_bytes(self._read(2)))

    def read_plaintext(self):
        return self.receiving.decrypt(self.read_frame())

    def wait_for_hang_up(self):
        with contextlib.suppress(ConnectionError):
            self._find(lambda message: False)

    def _begin_session(self, handshake):
        self.sending, self.receiving = handshake.ciphers()
        self.session = Session(self.sending, self.receiving)

    def _find(self, is_wanted):
        while (found := next(filter(is_wanted, self.unread), None)) is None:
            received = self.session.receive(self.read_frame())
            if isinstance(received, Offer):
                self.session.accept_offer()
            elif received is not None:
                match unpack(received):
                    case [kind, number, "Ping", _] if kind == REQUEST:
                        self.send([REPLY, number, self.clock()])
                    case message:
                        self.unread.append(message)
            self._flush()
        self.unread.remove(found)
        return found

    def _flush(self):
        while frame := self.session.next_frame():
            self.send_frame(frame)

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the peer has hung up")
            data += more
        return data


class FakeMinion(FakePeer):
    """Connects and shakes hands. `standing` is what the master then says of its key."""

    def __init__(self, port, minion_id, key=None, **claim):
        super().__init__(connect(port))
        self.id, self.key = minion_id, key or X25519PrivateKey.generate()
        handshake = Handshake(self.key, GREETING, initiator=True)
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self)
            self.send_frame(GREETING + handshake.write())
            handshake.read(strip_greeting(self.read_frame()))
            self.master_key = handshake.remote_key
            self.send_frame(handshake.write(pack({"id": minion_id} | claim)))
            self._begin_session(handshake)
            self.standing = self.expect("Standing")
            on_failure.pop_all()

    def join(self, ledger="first", **grains):
        """Become ready for jobs."""
        assert self.standing["state"] == "accepted", self.standing
        self.call("Hello", grains=pack({"id": self.id} | grains), version="0", ledger=ledger)
        return self


class FakeMaster(FakePeer):
    """Takes the next connection of a listening socket and shakes hands. `claim` is what the minion says it is."""

    def __init__(self, listener, key):
        listener.settimeout(_PATIENCE_SECONDS)
        super().__init__(listener.accept()[0])
        handshake = Handshake(key, GREETING, initiator=False)
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self)
            handshake.read(strip_greeting(self.read_frame()))
            self.send_frame(GREETING + handshake.write())
            self.claim = unpack(handshake.read(self.read_frame()))
            self._begin_session(handshake)
            on_failure.pop_all()

    def welcome(self):
        self.notify("Standing", state="accepted")
        self.hello = self.expect("Hello", answer=self.clock())
        self.expect("GetPillar", answer={"data": pack({}), "secrets": pack([])})  # jobs wait for it
        return self

    def run(self, jid, fun, *arg, seconds=30.0):
        self.notify("Run", job={"jid": jid, "tgt": "*", "fun": fun, "arg": arg}, expires=self.clock() + seconds)


class Relay:
    """Stands between minions and a master's port. It records all that passes, and can fall silent."""

    def __init__(self, master_port):
        self.recording = {"up": bytearray(), "down": bytearray()}
        self.connected_at = []
        self._master_port = master_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._silenced = [self._listener], set()
        threading.Thread(target=self._serve, daemon=True).start()

    def silence(self):
        """Swallow all that is sent on the present connections, and their ends too. New ones work."""
        self._silenced.update(self._sockets)

    def close(self):
        for each in self._sockets:
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                minion, master = self._listener.accept()[0], connect(self._master_port)
                master.settimeout(None)
                self.connected_at.append(time.time())
                self._sockets += [minion, master]
                for ends in ((minion, master, "up"), (master, minion, "down")):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink, direction):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._silenced:
                    self.recording[direction] += data
                    sink.sendall(data)
            if source not in self._silenced:
                sink.shutdown(socket.SHUT_RDWR)
