"""Jobs that count their own runs."""

from fleet import wait_until


class Marked:
    """A command that adds a line to a file and prints `done`. If it is gated, it waits for `release` in between."""

    def __init__(self, path, gated=False):
        self._marks, self._gate = path.with_suffix(".marks"), path.with_suffix(".gate")
        self._marks.touch()
        wait = f"until [ -e {self._gate} ]; do sleep 0.05; done; " if gated else ""
        self.command = f"echo >> {self._marks}; {wait}echo done"

    @property
    def runs(self):
        return len(self._marks.read_bytes())

    def publish(self, fleet, minion, **options):
        """Its deadline is far off, so that only the ledger stands between it and a second run."""
        return fleet.client.cmd_async(minion, "cmd.run", [self.command], timeout=600, **options)

    def wait_started(self, fleet):
        """The jid, once the job runs and the master knows so. None if the test plays the master."""
        wait_until(lambda: self.runs, what="the job to start")
        if not fleet.master.process:
            return None
        published = fleet.client.events("salt/job/*/new", after=0, follow=False)
        [jid] = [event["data"]["jid"] for event in published if event["data"]["arg"] == [self.command]]
        wait_until(lambda: "running" in fleet.client.lookup(jid).states.values(), what="the acknowledgement")
        return jid

    def release(self):
        self._gate.touch()


def outcome(fleet, jid, minion):
    return fleet.wait_for_result(jid, minion)["outcome"]
