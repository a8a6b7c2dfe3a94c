import shutil

from fleet import run, wait_until, write_tree


def test_modules_follow_the_tree(served, tmp_path):
    write_tree(
        served.dev, {"_modules/app/__init__.py": "from .part import n", "_modules/app/part.py": "def n(): return 1"}
    )
    write_tree(served.dev, {"_returners/noting.py": f"def returner(ret): open('{tmp_path}/noted', 'w').close()"})
    write_tree(served.dev, {"_states/thing.py": ""})
    assert served.ok("saltutil.sync_all", "dev") == {
        "beacons": [],
        "grains": [],
        "modules": ["modules.app.__init__", "modules.app.part"],
        "returners": ["returners.noting"],
        "utils": [],
        "states": ["states.thing"],
    }
    assert served.client.cmd("web1", "app.n", ret="noting") == {"web1": 1}
    wait_until((tmp_path / "noted").exists)
    assert served.ok("saltutil.sync_modules", "dev") == []
    write_tree(served.dev, {"_modules/app/part.py": "def n(): return 2"})
    assert "modules.app.part" in served.ok("saltutil.sync_modules", "base,dev")
    assert served.ok("app.n") == 2
    shutil.rmtree(served.dev / "_modules")
    assert served.ok("saltutil.sync_modules", "dev") == []
    assert "not available" in served.fails("app.n")


def test_modules_come_from_the_environments_of_the_top_file(served):
    write_tree(served.files, {"top.sls": "dev: {web1: [anything]}"})
    write_tree(served.dev, {"_modules/assigned.py": ""})
    synced = served.ok("saltutil.sync_modules")
    (served.files / "top.sls").unlink()
    assert synced == ["modules.assigned"]


def test_a_broken_grain_module_costs_only_its_own_grains(served, tmp_path):
    modules = {
        "a_crash": "import os\ndef g(): os.abort()",
        "b_syntax": "def g(:",
        "c_raises": "def g(): return 1 / 0",
        "good": "def g(grains): return {'rack': grains['kernel'] + '-7', 'role': 'overruled'}\ndef other(): pass",
    }
    write_tree(served.files, {f"_grains/{name}.py": text for name, text in modules.items()})
    write_tree(served.files, {"sync": "{% do salt['saltutil.sync_grains']() %}{{ salt['grains.get']('rack') }}"})
    served.ok("cp.get_template", "salt://sync", str(tmp_path))
    assert (tmp_path / "sync").read_text() == "Linux-7"
    assert served.client.cmd("rack:Linux-7", "grains.get", ["role"], tgt_type="grain") == {"web1": "web"}
    assert served.web1.call("--local", "grains.get", "rack", "--out=json").json == {"local": "Linux-7"}
    assert all(f"grain module {name} gives no grains" in served.web1.log for name in list(modules)[:3])
    shutil.rmtree(served.files / "_grains")
    served.ok("saltutil.sync_grains")
    assert served.ok("grains.get", "rack") == ""


def test_a_schedule_may_name_a_synced_module_after_the_cache_is_cleared(tmp_path):
    config = "root_dir: .\nmaster: localhost\nschedule: {tick: {function: app.n, hours: 1}}"
    write_tree(tmp_path, {"minion": config, "root/_modules/app.py": "def n(): pass", "var/lib/trona/minion/x": ""})
    run("trona-call", "-c", tmp_path, "--local", "--file-root", tmp_path / "root", "saltutil.sync_all", check=0)
    shutil.rmtree(tmp_path / "var/cache")
    run("trona-minion", "-c", tmp_path, "--check-config", check=0)
