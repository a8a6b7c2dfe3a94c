import contextlib

import pytest
from fleet import Fleet
from peers import Relay


class Served(Fleet):
    """A master with two environments, and the minion web1, whose traffic is recorded."""

    def __init__(self, folder):
        super().__init__(folder)
        self.second, self.dev = folder / "second", folder / "dev"
        roots = {"base": [str(self.files), str(self.second)], "dev": [str(self.dev), str(self.second)]}
        self.master.configure(file_roots=roots, file_recv=True, file_recv_max_size=3, file_recv_quota=8)
        self.master.start()
        self.relay = Relay(self.port)
        self.web1 = self.add_minion("web1", master_port=self.relay.port, grains={"role": "web"})
        self.start("web1")

    def job(self, fun, *arg, **kwarg):
        [result] = self.client.cmd_iter("web1", fun, arg, kwarg, timeout=30)
        return result

    def ok(self, fun, *arg, **kwarg):
        result = self.job(fun, *arg, **kwarg)
        assert result["outcome"] == "ok", result["return"]
        return result["return"]

    def fails(self, fun, *arg, **kwarg):
        result = self.job(fun, *arg, **kwarg)
        assert result["outcome"] == "failed", result["return"]
        assert " raised " not in result["return"]
        return result["return"]

    def traffic(self, direction="down"):
        return len(self.relay.recording[direction])


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """Each test uses names of its own."""
    with contextlib.closing(Served(tmp_path_factory.mktemp("served"))) as fleet, contextlib.closing(fleet.relay):
        yield fleet
