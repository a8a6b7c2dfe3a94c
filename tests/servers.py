"""Real servers from Debian's packages, each on loopback or a private socket, and fixtures that start them."""

import atexit
import contextlib
import functools
import glob
import http.server
import json
import os
import shutil
import signal
import ssl
import subprocess
import tempfile
import threading
import urllib.parse
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from fleet import STORE_VARIABLE, free_port, wait_until


def program(name, package):
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"needs Debian's package {package}")


class Server:
    """It can be stopped and started again at the same address. `close` also removes its files."""

    user = None
    stop_signal = signal.SIGTERM

    def __init__(self, parent=None):
        # Not under pytest's folder, which is closed to other users and too deep for a socket's path.
        self.folder = Path(tempfile.mkdtemp(prefix="trona-test-", dir=parent))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.process = None

    def start(self):
        log = self.folder / "output"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, user=self.user, cwd=self.folder
            )

        def has_started():
            assert self.process.poll() is None, log.read_text()
            return self.is_ready()

        wait_until(has_started, what=f"{self.argv[0]} to start")
        return self

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(30)

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def close(self):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder)


class Postgres(Server):
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGINT
    password = "it's a secret"

    def __init__(self, host="127.0.0.1", parent=None):
        self.psycopg = pytest.importorskip("psycopg")
        initdb, postgres = program("initdb", "postgresql"), program("postgres", "postgresql")
        super().__init__(parent)
        self.host, self.port = host, free_port()
        options = ["--username=admin", "--auth-local=trust", "--auth-host=scram-sha-256", "--encoding=UTF8"]
        subprocess.run(
            [initdb, *options, "--no-locale", "--no-sync", "data"],
            check=True,
            stdout=subprocess.DEVNULL,
            user=self.user,
            cwd=self.folder,
        )
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")
        self.argv = [postgres, "-D", "data", "-F", "-h", host, "-p", str(self.port), "-k", self.folder]

    def is_ready(self):
        with contextlib.suppress(self.psycopg.OperationalError):
            return self.query("SELECT 1")

    def query(self, sql, db="postgres"):
        """Run statements as the superuser, and give the first one's rows."""
        address = {"host": str(self.folder), "port": self.port}
        with self.psycopg.connect(**address, user="admin", dbname=db, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        """The name of an empty database, and of the role that owns it, whose password is `password`."""
        name = f"db_{os.urandom(4).hex()}"
        self.query(f"CREATE ROLE {name} LOGIN PASSWORD $${self.password}$$")
        self.query(f"CREATE DATABASE {name} OWNER {name}")
        return name

    def url(self, name):
        return f"postgresql://{name}:{urllib.parse.quote(self.password)}@{self.host}:{self.port}/{name}"


@functools.cache
def shared_postgres():
    """The one server of this test process."""
    atexit.register((server := Postgres()).close)
    return server.start()


class Redis(Server):
    password = "it's a secret"

    def __init__(self, *options):
        self.redis = pytest.importorskip("redis")
        server = program("redis-server", "redis-server")
        super().__init__()
        self.port, self.socket = free_port(), str(self.folder / "socket")
        address = ["--bind", "127.0.0.1", "--port", str(self.port), "--unixsocket", self.socket]
        self.argv = [server, *address, "--save", "", "--requirepass", self.password, *map(str, options)]

    def is_ready(self):
        return os.path.exists(self.socket) and self.client().ping()

    def client(self, db=0):
        return self.redis.Redis(unix_socket_path=self.socket, db=db, password=self.password, decode_responses=True)


class Rsyslog(Server):
    def __init__(self):
        rsyslogd = program("rsyslogd", "rsyslog")
        super().__init__()
        self.socket, self._messages = str(self.folder / "socket"), self.folder / "messages"
        self._messages.touch()
        (self.folder / "conf").write_text(f"""
            module(load="imuxsock" SysSock.Use="off")
            input(type="imuxsock" Socket="{self.socket}")
            template(name="fields" type="string" string="%pri-text% %syslogtag%%msg%\\n")
            if $inputname == "imuxsock" then action(type="omfile" file="{self._messages}" template="fields")
        """)
        self.argv = [rsyslogd, "-n", "-f", self.folder / "conf", "-i", self.folder / "pid"]

    def is_ready(self):
        return os.path.exists(self.socket)

    def messages(self, containing):
        """The priority, tag and text of each message that holds this text."""
        return [line.split(" ", 2) for line in self._messages.read_text().split("\n")[:-1] if containing in line]


class Sshd(Server):
    """Lets the test's own user in with the private key `identity`. `host_keys` has the public lines, by type."""

    def __init__(self):
        sshd, keygen = program("sshd", "openssh-server"), program("ssh-keygen", "openssh-client")
        super().__init__()
        self.port, self.identity = free_port(), self.folder / "identity"
        for name, kind in {"ed25519": "ed25519", "ecdsa": "ecdsa", "identity": "ed25519"}.items():
            subprocess.run([keygen, "-q", "-t", kind, "-N", "", "-C", "", "-f", self.folder / name], check=True)
        self.host_keys = {kind: (self.folder / f"{kind}.pub").read_text().strip() for kind in ("ed25519", "ecdsa")}
        (self.folder / "conf").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {self.folder}/ed25519
            HostKey {self.folder}/ecdsa
            AuthorizedKeysFile {self.identity}.pub
            PidFile {self.folder}/pid
            AuthenticationMethods publickey
            StrictModes no
            UsePAM yes
        """)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", 0o755, exist_ok=True)  # its empty chroot, which its unit would make
        self.argv = [sshd, "-D", "-e", "-f", self.folder / "conf"]

    def is_ready(self):
        return "Server listening" in (self.folder / "output").read_text()


class Request(NamedTuple):
    path: str
    headers: Any
    json: Any


class WebServer(http.server.ThreadingHTTPServer):
    """Answers every request with `status`, and keeps it. With a folder for its certificate, it speaks TLS."""

    def __init__(self, certificate_folder=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.requests, self.accepted = 200, [], []
        self.url = f"{'https' if certificate_folder else 'http'}://127.0.0.1:{self.server_port}"
        if certificate_folder:
            self.certificate, key = certificate_folder / "certificate.pem", certificate_folder / "key.pem"
            subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
            new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
            argv = [program("openssl", "openssl"), "req", "-x509", *subject, *new_key, "-out", self.certificate]
            subprocess.run(argv, check=True, capture_output=True)
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(self.certificate, key)
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.server.status
        request = Request(self.path, self.headers, json.loads(body or "null"))
        self.server.requests.append(request)
        if status // 100 == 2:
            self.server.accepted.append(request.json)
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def postgres():
    return shared_postgres()


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def each_store(request):
    """Runs a test twice. The master of a Fleet that is made meanwhile is on this kind of store."""
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Set for one test at a time: `each_store` outlives its test, and must not decide for the next."""
    with pytest.MonkeyPatch.context() as patch:
        if "each_store" in item.fixturenames:
            patch.setenv(STORE_VARIABLE, item.callspec.params["each_store"])
        return (yield)


@pytest.fixture(scope="session")
def redis():
    with contextlib.closing(Redis()) as server:
        yield server.start()


@pytest.fixture(scope="session")
def rsyslog():
    with contextlib.closing(Rsyslog()) as server:
        yield server.start()


@pytest.fixture(scope="session")
def sshd():
    with contextlib.closing(Sshd()) as server:
        yield server.start()


@pytest.fixture
def web():
    with contextlib.closing(WebServer()) as server:
        yield server


@pytest.fixture
def secure_web(tmp_path):
    with contextlib.closing(WebServer(tmp_path)) as server:
        yield server
