"""Applying states with trona-call, and the contract that every resource keeps."""

import contextlib
import json
import shlex
import sys
import sysconfig
from pathlib import Path

from container import HOST_SUITE, SUITE, booted
from fleet import BIN, run, write_tree

# A virtual environment links to /usr/bin/python3, which is another version of Python in another release.
_RELINK_PYTHON = """
cp --archive "$BIN" /opt/relinked
for link in /opt/relinked/python*; do ln --symbolic --force "$PYTHON" "$link"; done
mount --bind /opt/relinked "$BIN"
"""


class Node:
    """The `node` fixture: a masterless minion in one folder."""

    def __init__(self, folder):
        self.folder = folder
        self.files, self.pillar = folder / "files", folder / "pillar"
        write_tree(
            folder, {"minion": "root_dir: .\nid: node1\nfile_roots: {base: [files]}\npillar_roots: {base: [pillar]}\n"}
        )

    def call(self, *words):
        return run("trona-call", "-c", self.folder, "--local", "--out=json", *words).stdout

    def apply(self, sls, *words):
        """The reports by id, in the order that they ran, or the list of faults."""
        write_tree(self.files, {"it.sls": sls})
        returned = json.loads(self.call("state.apply", "it", *words))["local"]
        if not isinstance(returned, dict):
            return returned
        return {report["__id__"]: report for report in sorted(returned.values(), key=lambda r: r["__run_num__"])}

    def evaluate(self, *calls):
        """What execution functions return when one job calls them in turn. Each is written as in `test.echo('a')`."""
        values = ", ".join(f"salt.{call}" for call in calls)
        reports = self.apply(f"it: {{test.show_notification: [text: {{{{ [{values}] | tojson | tojson }}}}]}}")
        assert isinstance(reports, dict), reports
        return json.loads(reports["it"]["comment"])

    def converges(self, sls, snapshot):
        """The dry run changes nothing and predicts the run, the run changes something, and a second run nothing.

        `snapshot` gives all of the host that the states touch. Returns the reports of the real run.
        """
        before = snapshot()
        dry = self.apply(sls, "test=True")
        assert isinstance(dry, dict), dry
        assert snapshot() == before, "the dry run changed the host"
        real = self.apply(sls)
        assert all(report["result"] is True for report in real.values()), real
        for name, report in real.items():
            # A prediction that only assumes that an earlier command has left the thing alone must hold too.
            if not dry[name].get("uncertain") or dry[name]["comment"].endswith("leaves it as it is.)"):
                assert dry[name]["changes"] == report["changes"], (dry[name], report)
                assert (dry[name]["result"] is None) == bool(report["changes"]), dry[name]
        assert (after := snapshot()) != before, "the run changed nothing"
        again = self.apply(sls)
        assert not {name: r for name, r in again.items() if r["changes"] or r["result"] is not True}
        assert snapshot() == after, "the second run changed the host"
        return real


class Machine(Node):
    """The `machine` fixture: a masterless minion in a booted container, which reads `folder` under the same path."""

    def __init__(self, folder, container):
        super().__init__(folder)
        self.container = container
        self.run, self.succeeds, self.write = container.run, container.succeeds, container.write
        self.unit_property = container.unit_property
        roots = {"file_roots": {"base": [str(self.files)]}, "pillar_roots": {"base": [str(self.pillar)]}}
        self.write("/etc/trona/minion", json.dumps({"id": "node1", **roots}))

    def call(self, *words):
        command = shlex.join(map(str, [BIN / "trona-call", "--local", "--out=json", *words]))
        # The checkout is read-only in there, so compiled modules need another place.
        done = self.run(command, check=None, env={"PYTHONPYCACHEPREFIX": "/var/cache/python"})
        assert done.stdout and "Traceback" not in done.stderr, done.stderr
        return done.stdout


@contextlib.contextmanager
def booted_machine(folder):
    """The container runs this checkout with this interpreter. If that is the system's, the same release has it too."""
    shared = {folder, Path(__file__).resolve().parent.parent, Path(sys.prefix), Path(sys.base_prefix)} - {Path("/usr")}
    interpreter = Path(sys.executable).resolve()
    if lends_python := sys.base_prefix == "/usr" and SUITE != HOST_SUITE:
        shared |= {interpreter, Path(sysconfig.get_path("stdlib"))}
    with booted({path: path for path in shared}) as container:
        if lends_python:
            container.run(_RELINK_PYTHON, env={"BIN": str(BIN), "PYTHON": str(interpreter)})
        yield Machine(folder, container)
