import contextlib
import uuid

import pytest
from fleet import Fleet, write_tree


class Stage(Fleet):
    def sls(self, text):
        """The name of a new SLS."""
        write_tree(self.files, {f"{(name := f'sls{uuid.uuid4().hex[:8]}')}.sls": text})
        return name

    def orchestrate(self, text, *words, check=0):
        return self.command("trona-run", "state.orchestrate", self.sls(text), *words, check=check)

    def steps(self, text, *words, check=0):
        """Each step's report, by id, in the order that they ended."""
        self.last = self.orchestrate(text, "--out=json", *words, check=check).json
        return {report["__id__"]: report for report in self.last["data"]["master"].values()}


@pytest.fixture(scope="session")
def stage(tmp_path_factory):
    """db1, web1 and web2 are online, and gone1 is not."""
    acl = {"nobody": [{"web*": ["test.*"]}, {"@runner": ["state.orchestrate"]}], "daemon": ["test.*"]}
    with contextlib.closing(Stage(tmp_path_factory.mktemp("stage"), publisher_acl=acl)) as fleet:
        write_tree(fleet.pillar, {"top.sls": "base: {db1: [db]}", "db.sls": "db: {password: from-the-pillar}"})
        fleet.start("db1", "web1", "web2", "gone1")
        fleet.minions["gone1"].stop()
        fleet.wait_offline("gone1")
        yield fleet
