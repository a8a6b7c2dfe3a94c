import json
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


def test_a_top_file_that_does_not_render_leaves_the_modules_of_its_environments(node):
    files = {
        "minion.d/prod.conf": "file_roots: {base: [files], prod: [prod]}",
        "files/top.sls": "prod: {'*': [s]}",
        "files/_modules/stage.py": "def name(): return 'base'",
        "prod/_modules/stage.py": "def name(): return 'prod'",
        "prod/s.sls": "a: test.nop",
    }
    write_tree(node.folder, files)
    node.call("state.apply")
    write_tree(node.files, {"top.sls": "{{ pillar.gone }}"})
    assert "has no attribute 'gone'" in node.call("state.apply")
    assert json.loads(node.call("stage.name"))["local"] == "prod"


def test_a_grain_module_that_starts_to_fail_keeps_its_last_grains(node, tmp_path):
    module = f"def g(): return {{'role': open('{tmp_path}/role').read()}}"
    write_tree(node.folder, {"minion.d/g.conf": "grains_dirs: [g]", "g/r.py": module, "var/lib/trona/minion/x": ""})
    (tmp_path / "role").write_text("db")
    assert '"db"' in node.call("grains.get", "role")
    (tmp_path / "role").unlink()
    assert '"db"' in node.call("grains.get", "role")
    assert '"db"' not in node.call("--id=clone", "grains.get", "role")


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


def test_looking_at_another_environment_sees_its_modules_and_leaves_the_minions_own(served, tmp_path):
    def modules(saltenv):
        return {
            "_modules/stage.py": f"import stage_name\ndef name(): return stage_name.NAME + '-{saltenv}'",
            "_utils/stage_name.py": f"NAME = '{saltenv}'",
            f"_grains/{saltenv}.py": f"def g(): return {{'stage': '{saltenv}', 'only_{saltenv}': 1}}",
            f"_states/{saltenv}.py": "def ok(name): return dict(name=name, result=True, changes={}, comment='')",
        }

    seen = "{{ salt.stage.name() }} {{ grains.stage }} {{ 'only_base' in grains }}{{ pillar.get('a', '') }}"
    sls = f"{{% do salt.saltutil.sync_all('dev') %}}\n{seen}: dev.ok"
    write_tree(served.files, modules("base"))
    write_tree(served.dev, modules("dev") | {"staged.sls": sls, "top.sls": "dev: {G@stage:dev: [staged]}"})
    served.ok("saltutil.sync_all", "base")
    try:
        [report] = served.ok("state.apply", "staged", saltenv="dev", test=True).values()
        assert report["name"] == "dev-dev dev False"
        assert report["warnings"][0].endswith("change the grains only_base, only_dev, stage.")
        assert list(served.ok("state.show_sls", "staged", saltenv="dev")) == ["dev-dev dev False"]
        assert served.ok("state.show_top", saltenv="dev") == {"dev": ["staged"]}
        assert served.ok("state.check", saltenv="dev")["states"] == 1
        assert served.ok("state.check", saltenv="dev", tree=True)["unsupported"] == []
        served.web1.call("--local", "--file-root", served.dev, "state.show_sls", "staged")
        assert served.ok("stage.name") == "base-base"
        assert served.client.cmd("stage:base", "grains.get", ["only_dev"], tgt_type="grain") == {"web1": ""}
        served.ok("state.apply", "staged", saltenv="dev")
        assert (served.ok("stage.name"), served.ok("grains.get", "stage")) == ("dev-dev", "dev")
    finally:
        for root in (served.files, served.dev):
            for kind in ("modules", "utils", "grains", "states"):
                shutil.rmtree(root / f"_{kind}")
        (served.dev / "top.sls").unlink()
        served.ok("saltutil.sync_all")


def test_a_job_goes_on_with_its_own_modules_grains_and_pillar_after_a_look(node):
    looking = """
        def look():
            shown = __salt__['state.show_sls']('s', saltenv='dev', pillar={'word': 'shown'})
            __salt__['pillar.items'](pillar={'word': 'listed'})
            return [*shown, __grains__.get('stage'), 'dev.name' in __salt__, __pillar__.get('word')]
        """
    files = {
        "minion.d/dev.conf": "file_roots: {base: [files], dev: [dev]}\nmodule_dirs: [own]",
        "own/looking.py": looking,
        "dev/_modules/dev.py": "def name(): return 'dev'",
        "dev/_grains/stage.py": "def g(): return {'stage': 'new'}",
        "dev/s.sls": "{{ salt.dev.name() }} {{ grains.stage }} {{ pillar.word }}: test.nop",
    }
    write_tree(node.folder, files)
    assert json.loads(node.call("looking.look"))["local"] == ["dev new shown", None, False, None]
