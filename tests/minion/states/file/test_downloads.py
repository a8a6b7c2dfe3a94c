import base64
import contextlib
import gzip
import hashlib
import http.server
import re
import select
import socket
import ssl
import subprocess
import threading

import pytest
from servers import program
from trona.minion.host.files.checksums import find_checksum

BODY = b"served\n"
DIGEST = hashlib.sha256(BODY).hexdigest()
LOGIN = "Basic " + base64.b64encode(b"me:hunter#2").decode()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins[self.path] = self.headers["Authorization"] or self.headers["Proxy-Authorization"]
        status, headers, body = self.server.answers.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.server.logins[self.path] = self.headers["Proxy-Authorization"]
        with socket.create_connection(("127.0.0.1", self.path.rpartition(":")[2])) as behind:
            self.send_response(200)
            self.end_headers()
            other = {behind: self.connection, self.connection: behind}
            with contextlib.suppress(ConnectionError):
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve():
    """Starts a server. `answers` holds a status, headers and a body for each path, and `logins` what each was sent."""

    def start(answers, tls=None):
        server = servers.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.answers, server.logins = {"/app": (200, {}, BODY)} | answers, {}
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.url_with_login = server.url.replace("//", "//me:hunter#2@")
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.callback(server.shutdown)
        return server

    with contextlib.ExitStack() as servers:
        yield start


def moved(location):
    return 302, {"Location": location.encode().decode("latin-1")}, b""


def fetch(area, sources):
    """The comment of each state that failed, by the name of its file."""
    state = "%s: {file.managed: [name: @/%s, source: %r, skip_verify: true]}\n"
    reports = area.apply("".join(state % (name, name, source) for name, source in sources.items()))
    assert "hunter" not in str(reports)
    failed = {name: report["comment"] for name, report in reports.items() if not report["result"]}
    assert area.names() == sorted(sources.keys() - failed.keys())
    return failed


def test_a_download_is_verified(area, serve):
    sums = f"{'0' * 64}  app.sig\n{'1' * 64}  other/app\n{DIGEST} *dist/app\n"
    url = serve({"/SUMS": (200, {}, sums.encode())}).url
    area.put({"listed": "old\n"})
    area.converges(f"""
@/hashed: {{file.managed: [source: "{url}/app", source_hash: sha256={DIGEST}]}}
@/listed: {{file.managed: [source: "{url}/app", source_hash: "{url}/SUMS", source_hash_name: dist/app]}}
""")
    assert {(area / name).read_bytes() for name in ("hashed", "listed")} == {BODY}
    reports = area.apply(f"""
wrong: {{file.managed: [name: @/wrong, source: "{url}/app", source_hash: {"a" * 64}]}}
unclear: {{file.managed: [name: @/unclear, source: "{url}/app", source_hash: "{url}/SUMS"]}}
current: {{file.managed: [name: @/hashed, source: "{url}/none", source_hash: {DIGEST}]}}
""")
    assert DIGEST in reports["wrong"]["comment"] and "source_hash_name" in reports["unclear"]["comment"]
    assert reports["current"]["result"] is True
    assert area.names() == ["hashed", "listed"]


def test_a_list_moves_on_only_from_a_true_absence(area, serve):
    url = serve({f"/{status}": (status, {}, b"") for status in (204, 403, 410, 503)}).url
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        firsts = {f"s{status}": f"{url}/{status}" for status in (204, 403, 404, 410, 503)}
        firsts["refused"] = f"http://127.0.0.1:{unheard.getsockname()[1]}/app"
        failed = fetch(area, {name: [first, f"{url}/app"] for name, first in firsts.items()})
    assert list(failed) == ["s204", "s403", "s503", "refused"]
    assert "503" in failed["s503"] and failed["refused"].endswith("/app: Connection refused.")


def test_odd_names_redirects_and_answers(area, serve):
    packed, other = gzip.compress(BODY), serve({})
    server = serve(
        {
            "/caf%C3%A9%20au%20lait.txt?a=%2F": (200, {}, BODY),
            "/within": moved("café au lait.txt?a=%2F"),
            "/across": moved(f"{other.url}/app"),
            "/loop": moved("/loop"),
            "/local": moved("file:///dev/null"),
            "/cut": (200, {"Content-Length": 1007}, BODY),
            "/packed": (200, {"Content-Encoding": "gzip"}, packed),
        }
    )
    sources = {"named": f"{server.url}/café au%20lait.txt?a=%2F"}
    sources |= {
        name: f"{server.url_with_login}/{name}" for name in ("within", "across", "loop", "local", "cut", "packed")
    }
    failed = fetch(area, sources)
    assert list(failed) == ["loop", "local", "cut"] and "1,000 bytes never came" in failed["cut"]
    assert [(area / name).read_bytes() for name in area.names()] == [BODY, BODY, packed, BODY]
    assert (set(server.logins.values()), other.logins) == ({LOGIN}, {"/app": None})


@pytest.fixture
def tls(tmp_path):
    """A server's context, with a certificate from the CA in the file `ca`."""

    def certificate(name, *more):
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        argv = [program("openssl", "openssl"), "req", "-x509", "-subj", f"/CN={name}", *new_key, "-out", name, *more]
        subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True)

    certificate("ca")
    certificate("server", "-CA", "ca", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server", tmp_path / "server.key")
    return tls


def test_https_trusts_a_plain_ca_and_is_never_left_for_http(area, serve, tls, tmp_path, monkeypatch):
    plain = serve({})
    secure = serve({"/down": moved(f"{plain.url}/app")}, tls)
    plain.answers["/up"] = moved(f"{secure.url}/app")
    sources = {"up": f"{plain.url_with_login}/up", "down": f"{secure.url}/down"}
    assert "certificate verify failed" in fetch(area, sources)["up"]
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca"))
    [(name, comment)] = fetch(area, sources).items()
    assert name == "down" and "from https to http" in comment
    assert (list(plain.logins), secure.logins["/app"]) == (["/up"], LOGIN)


def test_the_environment_chooses_the_proxy(area, serve, monkeypatch):
    behind, direct = serve({}), serve({})
    proxy = serve({f"{behind.url}/app": (200, {}, b"from the proxy")})
    monkeypatch.setenv("http_proxy", f"me:hunter%232@127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("no_proxy", f"127.0.0.1:{direct.server_port}")
    assert not fetch(area, {"behind": f"{behind.url}/app", "direct": f"{direct.url}/app"})
    assert [(area / name).read_bytes() for name in area.names()] == [b"from the proxy", BODY]
    assert (proxy.logins, direct.logins) == ({f"{behind.url}/app": LOGIN}, {"/app": None})


def test_https_goes_through_a_proxy_that_sees_only_its_own_login(area, serve, tls, tmp_path, monkeypatch):
    secure, proxy = serve({}, tls), serve({})
    monkeypatch.setenv("https_proxy", f"http://me:hunter%232@127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("no_proxy", "")
    assert "certificate verify failed" in fetch(area, {"app": f"{secure.url}/app"})["app"]
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca"))
    assert not fetch(area, {"app": f"{secure.url}/app"})
    assert (area / "app").read_bytes() == BODY
    assert (proxy.logins, secure.logins) == ({f"127.0.0.1:{secure.server_port}": LOGIN}, {"/app": None})


@pytest.mark.parametrize(
    ("listing", "listed_as", "source", "expected"),
    [
        ("A ./dir1/foo\nB ./dir2/foo", "./dir2/foo", "/foo", "B"),
        ("A dir1/foo\nB *dir2/foo", "./dir2/foo", "/foo", "B"),
        ("A dir1/foo\nB foo", "foo", "/dir1/foo", "B"),
        ("A dir1/foo\nB bar", "dir2/foo", "/foo", None),
        ("A dir1/foo\nB bar", "misspelt", "/foo", "A"),
        ("A arm/foo\nB x86/foo", None, "/1.0/x86/foo", "B"),
        ("A arm/foo\nB x86/foo", None, "/foo", None),
        ("A arm/foo\nB foo", None, "/foo", "B"),
        ("A  my foo\r\nB  foo\r\n", None, "/foo", "B"),
        ("A other\nB saved", None, "/download", "B"),
        ("SHA256 (foo.sig) = A\nSHA256 (foo) = B", None, "/foo", "B"),
        (f"Files:\n {'c' * 32} 12 foo\n A 12 bar\n B 12 foo", None, "/foo", "B"),
        ("bar A\nfoo B", None, "/foo", "B"),
        ("| bar | A |\n| foo | B |", None, "/foo", "B"),
        ("A", "dir/foo", "/foo", "A"),
        ("A one\nB two", None, "/foo", None),
    ],
)
def test_a_hash_is_found_by_its_files_name(listing, listed_as, source, expected):
    text = re.sub(r"\b[AB]\b", lambda letter: letter[0] * 64, listing)
    found = find_checksum(text, listed_as, [source, "/opt/saved"])
    assert (found and found.value[0].upper()) == expected
