"""The example in examples/reactor, with its paths moved into the test's folder."""

from pathlib import Path

import yaml
from fleet import wait_until, write_tree

EXAMPLE = Path(__file__).parents[3] / "examples/reactor"


def test_an_edit_by_hand_is_put_back_unless_the_host_is_on_hold(reacting):
    motd = reacting.folder / "motd"

    def example(name):
        return (EXAMPLE / name).read_text().replace("/etc/motd", str(motd)).replace("/srv/reactor", str(EXAMPLE))

    def edit_and_see(outcome):
        """An edit before the beacon is watching goes unseen, so it is made until there is a reaction."""
        motd.write_text("edited")
        return outcome in {
            entry for job in reacting.runner("jobs.list_jobs", "user=Reactor").values() for entry in job["Outcomes"]
        }

    write_tree(reacting.files, {"motd.sls": example("motd.sls")})
    reacting.master.configure(**yaml.safe_load(example("repair.master.conf")))
    reacting.start("m1", **yaml.safe_load(example("repair.minion.conf")))
    reacting.trona("m1", "state.disable", "motd", "reason=drill", check=0)
    wait_until(lambda: edit_and_see("skipped"))
    assert motd.read_text() == "edited"

    reacting.trona("m1", "state.enable", "motd", check=0)
    motd.write_text("edited again")
    wait_until(lambda: motd.read_text() == "This host is managed by Trona.\n")
