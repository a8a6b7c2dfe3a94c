"""The host's settings, in a container. It shares the kernel, so only its own network's sysctls are changed."""

import pytest
from container import FIRST_RUN_SECONDS

pytestmark = [pytest.mark.timeout(FIRST_RUN_SECONDS), pytest.mark.xdist_group("machine")]


def changes(reports):
    return {name: report["changes"] for name, report in reports.items()}


def output(machine, script):
    return lambda: machine.run(script, check=None).stdout


def test_alternatives_are_installed_chosen_and_removed(machine):
    link = output(machine, "readlink /etc/alternatives/pet")
    sls = """
        cat: {alternatives.install: [name: pet, link: /usr/bin/pet, path: /bin/cat, priority: 10]}
        tac: {alternatives.install: [name: pet, link: /usr/bin/pet, path: /bin/tac, priority: 20]}
        pet: {alternatives.set: [path: /bin/cat]}
    """
    assert changes(machine.converges(sls, link))["pet"] == {"path": "/bin/cat"}
    calls = ("show_current('pet')", "show_link('pet')", "show_current('no-pet')", "check_exists('pet', '/bin/ca')")
    assert machine.evaluate(*(f"alternatives.{call}" for call in calls)) == ["/bin/cat", "/usr/bin/pet", False, False]
    machine.converges("pet: alternatives.auto", link)
    assert link() == "/bin/tac\n"
    assert changes(machine.converges("pet: {alternatives.remove: [path: /bin/tac]}", link)) == {
        "pet": {"path": "/bin/cat"}
    }
