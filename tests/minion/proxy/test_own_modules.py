"""Proxies with a module from `_proxy`, under a master that pins grains, beside a minion in one config folder."""

import contextlib

import pytest
from fleet import Fleet, run, wait_until, write_tree
from proxies import Proxy

TREE = {
    "_proxy/lamp.py": """
        import os
        import salt.utils.platform

        __proxyenabled__ = ["lamp"]
        DETAILS = {}

        def __virtual__():
            return salt.utils.platform.is_proxy()

        def note(what):
            with open(DETAILS["wire"], "a") as wire:
                print(what, file=wire)

        def init(opts):
            DETAILS.update(opts["proxy"])
            note("init")

        def ping():
            return not os.path.exists(DETAILS["wire"] + ".cut")

        def grains():
            return {"os": "LampOS", "host": "lamp", "model": DETAILS.get("model", "L1")}

        def shutdown(opts):
            note("shutdown")
    """,
    "_modules/light.py": """
        __proxyenabled__ = ["lamp"]

        def on():
            __proxy__["lamp.note"]("on")
            return __opts__["proxy"]["proxytype"]
    """,
    "_modules/for_hosts.py": "def act():\n    return 'acted'",
    "_beacons/glow.py": """
        __proxyenabled__ = ["lamp"]

        def beacon(config):
            return [{"lit": __proxy__["lamp.ping"]()}]
    """,
    "_grains/for_hosts.py": "def main():\n    return {'of_the_host': True}",
    "_grains/bulbs.py": "__proxyenabled__ = ['*']\ndef main(proxy):\n    return {'lit': proxy['lamp.ping']()}",
}
TOP = """
    base:
      '*': [{ignore_missing: true}, 'of_{{ grains.id }}']
      'G@os:LampOS and G@model:L1 and G@host:lamp': [lamps]
      'G@os:Posing': [lamps]
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("own"), auto_accept=False)) as fleet:
        write_tree(fleet.files, TREE)
        write_tree(fleet.pillar, {"top.sls": TOP, "lamps.sls": "for_lamps: true"})
        write_tree(fleet.folder, {"host/grains": "role: host", "host/proxy.d/one/grains": "room: hall"})
        yield fleet.start()


def enrol(daemon, fleet, name):
    daemon.start()
    wait_until(lambda: name in fleet.key("-l", "pre").stdout)
    fleet.key("-y", "-a", name, check=0)
    fleet.wait_online(name)
    return daemon


def lamp(fleet, name, **more):
    return {"proxytype": "lamp", "wire": str(fleet.folder / f"{name}.wire"), **more}


@pytest.fixture(scope="module")
def one(fleet):
    return enrol(Proxy(fleet, "one", lamp(fleet, "one"), folder="host"), fleet, "one").wait_for_device()


def test_grains_come_from_the_device_and_none_from_the_host(one):
    grains = one.ok("grains.items")
    own = {"id", "master", "server_id", "tronaversion", "saltversion", "saltversioninfo"}
    expected = {"os": "LampOS", "host": "lamp", "model": "L1", "lit": True, "room": "hall", "proxytype": "lamp"}
    assert {name: value for name, value in grains.items() if name not in own} == expected


def test_each_job_that_uses_the_device_opens_and_closes_it(one, fleet):
    (wire := fleet.folder / "one.wire").write_text("")
    assert one.ok("light.on") == "lamp"
    one.ok("pillar.ls")
    assert wire.read_text().split() == ["init", "on", "shutdown"]


def test_ping_says_whether_the_device_answers(one, fleet):
    (cut := fleet.folder / "one.wire.cut").touch()
    assert one.fails("test.ping") == "False"
    cut.unlink()
    assert one.ok("test.ping") is True


def test_what_is_not_written_for_it_is_refused(one):
    assert "__proxyenabled__ = ['lamp']" in one.fails("for_hosts.act")
    assert "The proxy type 'lamp' does not provide it" in one.fails("cmd.run", "true")
    assert "is refused" in one.fails("state.single", "test.nop", "a", onlyif="true")
    assert "is refused" in one.fails("state.single", "test.nop", "a", creates="/")


def test_only_its_own_beacons_run(one, fleet):
    one.set_pillar(lamp(fleet, "one"), beacons={"memusage": [{"percent": "1%"}], "glow": [{"run_once": True}]})
    one.ok("saltutil.refresh_pillar")
    assert "is refused" in one.ok("beacons.status")["memusage"]["fault"]
    wait_until(lambda: "'lit': True" in str(list(fleet.client.events("*glow*", 0, follow=False))))
    one.set_pillar(lamp(fleet, "one"))


def test_a_schedule_drives_the_device_while_the_master_is_away(one, fleet):
    one.ok("schedule.add", "on", function="light.on", seconds=1)
    fleet.master.stop()
    (wire := fleet.folder / "one.wire").write_text("")
    wait_until(lambda: wire.read_text().split().count("on") >= 2)
    fleet.master.start()
    fleet.wait_online("one")
    one.ok("schedule.delete", "on")


def test_a_look_sees_new_grains_beside_the_devices_and_keeps_none(one, fleet):
    module = "__proxyenabled__ = ['*']\ndef main(proxy):\n    return {'dim': proxy['lamp.ping']()}"
    sls = "{{ grains.os }} {{ grains.dim }} {{ grains.room }}: test.nop"
    write_tree(fleet.files, {"_grains/dim.py": module, "dim.sls": sls})
    shown = one.result("state.show_sls", "dim")["return"]
    (fleet.files / "_grains/dim.py").unlink()
    assert (list(shown), one.ok("grains.has_value", "dim")) == (["LampOS True hall"], False)


def test_a_changed_module_is_synced(one, fleet):
    write_tree(fleet.files, {"_proxy/more.py": "pass"})
    assert one.ok("saltutil.sync_proxymodules") == ["proxy.more"]
    assert one.ok("saltutil.sync_all")["proxymodules"] == []


def test_the_devices_grains_are_pinned_once_they_are_read(one, fleet):
    assert "for_lamps" in one.ok("pillar.ls")
    one.restart()
    fleet.wait_online("one")
    assert "for_lamps" in one.ok("pillar.ls")
    one.set_pillar(lamp(fleet, "one", model="L2"))
    one.result("saltutil.refresh_grains")
    assert "reads the grain 'model'" in one.fails("pillar.items")
    one.set_pillar(lamp(fleet, "one"))
    fleet.key("-y", "--approve-grains", "one", check=0)
    assert one.ok("test.ping") is True
    wait_until(lambda: one.ok("grains.get", "model") == "L1")
    fleet.key("-y", "--approve-grains", "one", check=0)


def test_a_bad_pillar_is_named_and_mends_beside_a_proxy_and_a_minion(one, fleet):
    host = enrol(fleet.add_minion("host"), fleet, "host")
    two = enrol(Proxy(fleet, "two", folder="host"), fleet, "two")
    two.wait_for_log("The pillar of two has no `proxy`")
    two.ok("saltutil.sync_modules")
    for job in (["test.ping"], ["cmd.run", "true"], ["light.on"], ["state.single", "test.nop", "a"]):
        assert "The pillar of two has no `proxy`" in two.fails(*job)
    two.ok("grains.setval", "os", "Posing")  # nothing is pinned yet, so nothing may be believed
    assert "for_lamps" not in two.ok("pillar.ls")
    two.ok("grains.delkey", "os")
    two.set_pillar({"proxytype": "lamb"})
    assert "no salt://_proxy/lamb.py. Did you mean 'lamp'?" in two.fails("test.ping")
    two.set_pillar(lamp(fleet, "two"))
    assert two.wait_for_device().ok("test.ping") is True

    two.ok("grains.setval", "room", "attic")
    assert fleet.client.cmd("*", "grains.get", ["room"], timeout=30) == {"one": "hall", "two": "attic", "host": ""}
    assert len(set(fleet.client.cmd("*", "key.finger", timeout=30).values())) == 3
    assert (host.folder / "grains").read_text() == "role: host"


@pytest.mark.parametrize("arguments", [[], ["--proxyid", ".."], ["--proxyid", "a/b"]])
def test_a_proxy_needs_an_id_that_can_name_a_folder(tmp_path, arguments):
    write_tree(tmp_path, {"proxy": "master: 127.0.0.1\nroot_dir: ."})
    assert "id" in run("trona-proxy", "-c", tmp_path, "--check-config", *arguments, check=78).stderr


def test_reactions_orchestrations_and_pyobjects_cannot_reach_its_host(one, fleet, tmp_path):
    touched = tmp_path / "touched"
    files = {
        "objects.sls": f"#!pyobjects\nFile.touch('{touched}')",
        "calls.sls": f"#!pyobjects\nsalt.file.touch('{touched}')",
        "steps.sls": f"a: {{salt.function: [name: file.touch, tgt: one, arg: [{touched}]]}}",
        "react.sls": f"a: {{local.file.touch: [tgt: one, arg: [{touched}]]}}",
    }
    write_tree(fleet.files, files)
    for sls in ("objects", "calls"):
        assert "refused" in str(one.fails("state.apply", sls))
    assert "is refused" in fleet.command("trona-run", "state.orchestrate", "steps", check=1).stdout
    fleet.master.reload(reactor=[{"touch": "salt://react.sls"}])

    def reactions():
        fleet.runner("event.send", "touch")
        return fleet.runner("jobs.list_jobs", "user=Reactor")

    assert "is refused" in fleet.wait_for_result(min(wait_until(reactions)), "one")["return"]
    assert not touched.exists()
