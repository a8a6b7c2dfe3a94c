import base64
import http.server
import os
import stat
import threading

import pytest


class Area:
    """The folder that a test's states work in. `@` in an SLS stands for it."""

    def __init__(self, node, path):
        self.node, self.path = node, path
        path.mkdir()

    def __truediv__(self, name):
        return self.path / name

    def put(self, files):
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            (self / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def mode(self, name):
        return stat.S_IMODE((self / name).lstat().st_mode)

    def names(self, folder=""):
        return sorted(str(path.relative_to(self / folder)) for path in (self / folder).rglob("*"))

    def snapshot(self):
        def facts(path):
            status = path.lstat()
            content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            return status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns, content

        return {path: facts(path) for path in self.path.rglob("*")}

    def apply(self, sls, *words):
        return self.node.apply(sls.replace("@/", f"{self.path}/"), *words)

    def converges(self, sls):
        return self.node.converges(sls.replace("@/", f"{self.path}/"), self.snapshot)


@pytest.fixture
def area(node, tmp_path):
    return Area(node, tmp_path / "area")


@pytest.fixture
def downloads(tmp_path):
    """Serves its `folder` at `url`, which holds the login that it demands. `paths` are those that it has served."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic " + base64.b64encode(b"ann:open-sesame").decode():
                server.paths.append(self.path)
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            return self.end_headers()

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), lambda *given: Handler(*given, directory=server.folder)
    ) as server:
        server.folder, server.paths = tmp_path / "served", []
        server.url = f"http://ann:open-sesame@127.0.0.1:{server.server_port}"
        server.folder.mkdir()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
