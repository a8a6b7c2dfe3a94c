import os
import stat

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
