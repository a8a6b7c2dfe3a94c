"""A disabled module cannot be reached by any road."""

import contextlib
import json
from pathlib import Path

import pytest
from fleet import Fleet, wait_until, write_tree
from trona.common.functions.finding import modules_in
from trona.minion import modules as built_in_modules
from trona.minion import states as built_in_states
from trona.minion.jobs.disabling import state_refusal

DISABLED = "disable_modules has 'cmdmod'"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("disabled"))) as fleet:
        write_tree(fleet.folder, {"modules/own.py": f"open('{fleet.folder}/ran', 'w')\ndef it(): return 1"})
        yield fleet.start(
            "web1",
            disable_modules=["cmdmod", "test.echo", "grains", "own", "pkg", "solr"],
            disable_returners=["rawfile_json"],
            module_dirs=[str(fleet.folder / "modules")],
            schedule={"it": {"function": "cmd.run", "args": [f"touch {fleet.folder}/ran"], "hours": 24}},
        )
        assert not (fleet.folder / "ran").exists()


def fault(fleet, fun, *words):
    [result] = fleet.client.cmd_iter("web1", fun, words, words=True, timeout=30)
    assert result["outcome"] == "failed", result
    return str(result["return"])


def test_jobs_are_refused_in_a_process_in_the_daemon_and_in_trona_call(fleet):
    assert DISABLED in fault(fleet, "cmd.run", "true")
    assert "has 'grains'" in fault(fleet, "grains.items")
    assert "has 'test.echo'" in fault(fleet, "test.echo", "a")
    assert "has 'own'" in fault(fleet, "own.it")
    assert DISABLED in fault(fleet, "mine.send", "cmd.run", "true")
    assert DISABLED in fleet.minions["web1"].call("cmd.run", "true", check=1).stdout
    assert fleet.client.cmd("web1", "test.ping") == {"web1": True}


@pytest.mark.parametrize(
    "sls",
    [
        "{{ salt['cmd.run']('true') }}",
        "{{ salt.cmd.run('true') }}",
        "a: {cmd.run: [name: 'true']}",
        "a: {module.run: [{cmd.run: ['true']}]}",
        "a: {test.nop: [onlyif: 'true']}",
        "a: {test.nop: [unless: [{fun: cmd.run, args: ['true']}]]}",
        "a: {test.nop: [check_cmd: ['true']]}",
    ],
)
def test_a_tree_that_needs_it_is_refused_before_any_change(fleet, sls):
    write_tree(fleet.files, {"it.sls": f"{fleet.folder}/ran: file.touch\n{sls}"})
    assert DISABLED in fault(fleet, "state.apply", "it")
    assert not (fleet.folder / "ran").exists()


def test_a_state_of_another_name_goes_with_its_module(fleet):
    assert "has 'pkg'" in fault(fleet, "state.single", "pkgrepo.absent", "x", "test=True")


def test_a_schedule_cannot_call_it(fleet):
    assert DISABLED in fault(fleet, "schedule.add", "new", "function=cmd.run", "job_args=[ls]", "hours=1")
    fleet.client.cmd("web1", "schedule.run_job", ["it"])
    wait_until(lambda: "last_outcome: failed" in fleet.trona("--out=yaml", "web1", "schedule.list").stdout)


def test_the_manual_leaves_it_out(fleet):
    listed = fleet.client.cmd("web1", "sys.list_functions")["web1"]
    assert "test.ping" in listed and not {"cmd.run", "test.echo", "own.it"} & set(listed)
    assert DISABLED in fault(fleet, "sys.doc", "cmd.run")
    assert "has 'test.echo'" in fault(fleet, "sys.doc", "test.echo")


def test_a_disabled_returner_is_named(fleet):
    [result] = fleet.client.cmd_iter("web1", "test.ping", ret=["rawfile_json"])
    wait_until(lambda: "disable_returners" in str(fleet.client.lookup(result["jid"]).results["web1"]))


def test_a_whitelist_leaves_only_what_it_names(node):
    write_tree(node.folder, {"minion.d/only.conf": "whitelist_modules: [state, test.ping]"})
    assert "true" in node.call("test.ping")
    assert "whitelist_modules lacks 'test.echo'" in node.call("test.echo", "a")
    assert node.apply("a: test.nop")["a"]["result"]
    assert "whitelist_modules lacks" in node.apply("'true': cmd.run")[0]


def test_salts_file_names_stop_the_modules_and_their_states(node):
    states = {
        "aliases": "alias",
        "beacons": "beacon",
        "debconfmod": "debconf",
        "hosts": "host",
        "linux_sysctl": "sysctl",
        "localemod": "locale",
        "ssh": "ssh_known_hosts",
        "virtualenv_mod": "virtualenv",
    }
    write_tree(
        node.folder, {"minion.d/off.conf": f"disable_modules: {[*states, 'logmod', 'mod_random', 'rh_service']}"}
    )
    faults = node.apply("\n".join(f"{state}: {state}.present" for state in states.values()), "test=True")
    assert [fault.rpartition(" has ")[2] for fault in faults] == [f"'{entry}'." for entry in states]
    listed = set(json.loads(node.call("sys.list_modules"))["local"])
    assert "service" in listed and not listed & {
        "aliases",
        "debconf",
        "locale",
        "log",
        "random",
        "sysctl",
        "virtualenv",
    }


def test_every_built_in_state_goes_with_some_module():
    modules, states = (list(modules_in(Path(package.__path__[0]))) for package in (built_in_modules, built_in_states))
    assert {state for state in states if not state_refusal(state, modules, [])} == {"module", "test"}
