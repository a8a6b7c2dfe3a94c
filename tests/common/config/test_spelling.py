"""Numbers in the config and the grains files that end up as text."""

from fleet import wait_until, write_tree

SETTINGS = """
    app: {mode: 0640}
    grains: {release: 1.10}
    schedule: {own: {function: test.echo, args: [2.50], minutes: 010}}
    """
TEMPLATE = "{{ salt.config.get('app:mode') }} {{ grains.release }} {{ grains.site.rack }} {{ grains.release * 10 }}"


def test_they_reach_jobs_as_they_were_written(fleet, tmp_path):
    minion = fleet.add_minion("010")
    write_tree(minion.folder, {"minion.d/app.conf": SETTINGS, "grains": "site: {rack: 007}"})
    write_tree(fleet.master.folder, {"master.d/groups.conf": "nodegroups: {numbered: [010]}"})
    schedule = "schedule: {given: {function: test.echo, args: [3.10], hours: 1.50}}"
    write_tree(fleet.pillar, {"top.sls": "base: {'*': [s]}", "s.sls": schedule})
    write_tree(fleet.files, {"t": TEMPLATE})
    fleet.start("010").trona("-N", "numbered", "cp.get_template", "salt://t", tmp_path / "t", check=0)
    assert (tmp_path / "t").read_text() == "0640 1.10 007 11.0"

    def arguments():
        return {name: entry["args"] for name, entry in fleet.client.cmd("010", "schedule.list")["010"].items()}

    wait_until(lambda: arguments() == {"own": ["2.50"], "given": ["3.10"]})
    fleet.trona("010", "grains.append", "site:roles", "web", check=0)
    assert "rack: 007" in (minion.folder / "grains").read_text()


def test_an_environment_keeps_its_name(node):
    write_tree(node.folder, {"minion.d/old.conf": "file_roots: {1.10: [old]}", "old/a.sls": "a: test.nop"})
    assert '"__env__": "1.10"' in node.call("state.show_sls", "a", "saltenv=1.10")
