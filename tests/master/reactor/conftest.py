import pytest
from fleet import Fleet, wait_until, write_tree


class Reacting(Fleet):
    """A fleet whose master maps the tag `NAME` and `NAME/*` to the file NAME.sls."""

    def react(self, files, **settings):
        write_tree(self.folder / "reactor", {f"{name}.sls": text for name, text in files.items()})
        entries = [{tag: [self.path(name)]} for name in files for tag in (name, f"{name}/*")]
        settings = {"reactor": entries} | settings
        (self.master.reload if self.master.process else self.master.configure)(**settings)
        return self

    def path(self, name):
        return str(self.folder / "reactor" / f"{name}.sls")

    def send(self, tag, minion="m1", **data):
        assert self.client.cmd(minion, "event.send", [tag, data]) == {minion: True}

    def reactions(self, tag=None):
        """The reactor's jobs, oldest first."""
        jobs = [entry["job"] for entry in self.client.master.call("jobs", {"user": ["Reactor"], "limit": 10_000})]
        return [job for job in sorted(jobs, key=lambda job: job["jid"]) if tag in (None, job["cause"]["tag"])]

    def result(self, tag, minion="m1"):
        return self.wait_for_result(wait_until(lambda: self.reactions(tag))[-1]["jid"], minion)

    def fault(self, kind, name):
        def found():
            events = self.client.events(f"salt/event/reactor/{kind}", after=0, follow=False)
            return [each["data"] for each in events if each["data"]["file"] == (name and self.path(name))]

        return wait_until(found, what=f"a {kind} fault")[-1]["message"]


@pytest.fixture
def reacting(tmp_path):
    fleet = Reacting(tmp_path)
    yield fleet
    fleet.close()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    fleet = Reacting(tmp_path_factory.mktemp("reacting"))
    yield fleet.start("m1", "m2")
    fleet.close()
