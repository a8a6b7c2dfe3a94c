"""Pillar is never stale and never silently empty."""

import contextlib
import shutil
import textwrap

import pytest
from fleet import Fleet, wait_until, write_tree
from peers import FakeMinion
from trona.common.codec import unpack
from trona.common.errors import TronaError
from trona.common.trees.walking import walk

TOP = "base: {'*': [a], 'db*': [db]}"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("pillar"))) as fleet:
        yield fleet.start("web1", grains={"role": "web"})


@pytest.fixture
def serve(running):
    """Replace the tree, and wait until it is old enough to be cached."""

    def write(a, **others):
        write_tree(running.pillar, {"top.sls": TOP, "a.sls": a, "db.sls": "db: {name: shop}"} | others)
        wait_until(lambda: all(found.was_settled for found in walk([str(running.pillar)]).files.values()))

    return write


def items(fleet, **kwarg):
    return fleet.client.cmd("web1", "pillar.items", kwarg={"unmask": True} | kwarg)["web1"]


def test_the_next_job_sees_each_edit(running, serve):
    serve("v: 0")
    for number in range(1, 6):  # of one size, and within a tick of the file system's clock
        write_tree(running.pillar, {"a.sls": f"v: {number}"})
        assert items(running) == {"v": number}


def test_a_render_is_reused_until_something_that_it_read_changes(running, serve):
    def renders():
        items(running)
        return running.master.log.count("rendering a")

    text = "{% do salt['log.warning']('rendering a') %}{% import_yaml 'v.yaml' as v %}\ninclude: ['d.*', e]\nv: {{ v }}"
    serve(
        text + "\nrole: {{ salt['grains.get']('role') }}{{ salt['config.get']('nope') }}",
        **{"v.yaml": "1", "e/init.sls": ""},
    )
    before = renders()
    assert before == renders() > 0
    running.client.cmd("web1", "grains.setval", ["unread", 1])
    write_tree(running.pillar, {"db.sls": "unread: 1"})
    assert renders() == before

    for name, content, key in (("v.yaml", "2", "v"), ("d/new.sls", "new: 2", "new"), ("e.sls", "e: 2", "e")):
        write_tree(running.pillar, {name: content})
        assert items(running)[key] == 2
        wait_until(lambda: renders() == renders())
    running.client.cmd("web1", "grains.setval", ["nope", "!"])
    assert items(running)["role"] == "web!"
    shutil.rmtree(running.pillar / "d")
    assert "new" not in items(running)


@pytest.mark.parametrize(
    "text",
    [
        "v: x{{ 10000000000 | random_hash }}",
        "v: x{{ [12] | map('random_str') | first | md5 }}",
        "v: x{{ None | strftime('%s%f') }}",
        "v: x{{ salt['cmd.run']('date +%s%N') }}",
        "#!jinja|py\nimport time\ndef run(): return {'v': time.time()}",
    ],
)
def test_what_reads_chance_the_clock_or_a_command_is_not_cached(running, serve, text):
    serve(text)
    assert items(running)["v"] != items(running)["v"]


def test_a_fault_fails_only_the_jobs_that_need_pillar_and_shows_only_a_name(running, serve):
    serve("v: 1\nkey: {{ raise('quoted-text') }}")
    failed = running.trona("web1", "pillar.get", "v", check=1).stdout
    assert "a.sls has a fault" in failed
    assert "quoted-text" not in failed + running.master.log + running.minions["web1"].log
    assert running.client.cmd("web1", "cmd.run", ["echo fine"]) == {"web1": "fine"}
    assert "a.sls:2: quoted-text" in running.command("trona-run", "pillar.show_pillar", "web1", check=1).stderr
    serve("v: 1")
    assert items(running) == {"v": 1}


def test_a_tree_that_vanishes_is_not_an_empty_pillar(running, serve):
    serve("v: 1")
    assert items(running) == {"v": 1}
    shutil.rmtree(running.pillar)
    assert "top.sls has gone" in items(running)
    running.master.reload()
    assert items(running) == {}


def test_a_stuck_render_is_ended_and_holds_up_no_other_job(running, serve):
    started = running.folder / "started"
    serve(f"v: {{{{ salt['cmd.run']('touch {started}; sleep 600', python_shell=True) }}}}")
    running.master.reload(pillar_timeout=2)
    try:
        stuck = running.client.cmd_async("web1", "pillar.items")
        wait_until(started.exists)
        assert running.client.cmd("web1", "test.ping") == {"web1": True}
        assert "pillar_timeout" in running.wait_for_result(stuck, "web1")["return"]
        wait_until(lambda: not [process for process in running.processes() if process.name() == "sleep"])
    finally:
        running.master.reload(pillar_timeout=30)


def test_targets_match_the_last_render(running, serve):
    serve("tier: gold")
    running.trona("web1", "saltutil.refresh_pillar", check=0)
    serve("tier: iron")
    running.trona("-I", "tier:go*", "test.ping", check=0)
    running.trona("web1", "saltutil.refresh_pillar", check=0)
    running.trona("-I", "tier:gold", "test.ping", check=2)
    running.trona("-J", "tier:ir.n", "test.ping", check=0)
    running.trona("-C", "web* and I@tier:iron and not J@tier:g", "test.ping", check=0)
    assert running.runner("cache.pillar", "web1") == {"web1": {"tier": "iron"}}


def test_functions_read_paths_and_take_overrides(running, serve):
    serve("app: {port: 80, hosts: [a]}")

    def ask(*words):
        return running.trona("web1", *words, "--out=json", "--static", check=0).json["web1"]

    assert ask("pillar.item", "app:hosts:0", "nope", "unmask=True") == {"app:hosts:0": "a", "nope": ""}
    assert ask("pillar.get", "app", "{x: 1}", "merge=True", "unmask=True") == {"x": 1, "port": 80, "hosts": ["a"]}
    assert ask("pillar.items", "pillar={app: {port: 81}}", "unmask=True") == {"app": {"port": 81, "hosts": ["a"]}}
    assert ask("config.get", "app:port") == 80
    assert "no environment 'prod'" in items(running, pillarenv="prod")


def test_an_operator_sees_who_set_a_value(running, serve):
    serve("include: [b]\nv: {{ grains.role }}", **{"b.sls": "v: b"})
    assert running.runner("pillar.explain", "web1", "v") == {
        "value": "web",
        "set_by": [{"source": "base:b.sls", "value": "b"}, {"source": "base:a.sls", "value": "web"}],
    }
    assert running.runner("pillar.show_pillar", "db9", "role=x") == {"v": "x", "db": {"name": "shop"}}


def test_a_template_runs_commands_on_the_master(running, serve):
    serve("a: {{ salt['cmd.run']('echo one') }} {{ salt['cmd.retcode']('false') }}")
    assert running.client.cmd("web1", "pillar.get", ["a"], {"unmask": True}) == {"web1": "one 1"}


def test_a_process_that_has_run_a_users_code_renders_no_other_pillar(running, serve):
    serve("#!py\nimport os\ndef run():\n    return {'pid': os.getpid()}")
    pids = {running.client.cmd("web1", "pillar.get", ["pid"], {"unmask": True})["web1"] for _ in range(3)}
    assert len(pids) == 3


def test_a_users_module_that_is_only_looked_for_passes_nothing_to_the_next_pillar(fleet):
    module = """
        import os
        __virtualname__ = "site"
        def __virtual__():
            return os.environ.setdefault("FIRST_ID", __grains__["id"]) == __grains__["id"]
        def name():
            return "site"
    """
    write_tree(fleet.folder / "modules", {"site.py": textwrap.dedent(module)})
    write_tree(fleet.pillar, {"top.sls": TOP, "a.sls": "is_own: {{ 'site.name' in salt }}"})
    fleet.master.configure(module_dirs=[str(fleet.folder / "modules")])
    fleet.start()
    with FakeMinion(fleet.port, "one").join() as one, FakeMinion(fleet.port, "two").join() as two:
        assert [unpack(minion.call("GetPillar")["data"]) for minion in (one, two)] == [{"is_own": True}] * 2


def test_a_minion_cannot_ask_as_another(running, serve):
    serve("me: {{ grains.id }} {{ opts.id }}")
    with FakeMinion(running.port, "own").join(id="db1") as minion:
        answer = minion.call("GetPillar", id="db1", minion="db1", grains={"id": "db1"})
        assert unpack(answer["data"]) == {"me": "own own"}
        with pytest.raises(TronaError, match="no environment"):
            minion.call("GetPillar", pillarenv="../db1")


def test_a_minion_is_not_told_of_secrets_that_its_pillar_lacks(running, serve):
    serve("include: [b]\npassword: its-own", **{"b.sls": "password: overridden"})
    with FakeMinion(running.port, "told").join() as minion:
        assert unpack(minion.call("GetPillar")["secrets"]) == ["its-own"]


def test_a_schedule_from_pillar_outlasts_the_master_and_nothing_else_does(fleet):
    ticks = fleet.folder / "ticks"
    entry = f"{{function: cmd.run, args: ['touch {ticks}; echo hunter-22'], seconds: 1}}"
    write_tree(
        fleet.pillar, {"top.sls": TOP, "a.sls": f"schedule: {{tick: {entry}}}\nother: not-kept\npassword: hunter-22"}
    )
    minion = fleet.start("web1").minions["web1"]
    wait_until(ticks.exists)
    fleet.master.stop()
    minion.stop()
    wait_until(lambda: not fleet.processes())
    ticks.unlink()
    minion.start()
    wait_until(ticks.exists)
    assert not [path for path in minion.folder.rglob("*") if path.is_file() and b"not-kept" in path.read_bytes()]

    spooled = wait_until(lambda: list((minion.state / "spool").iterdir()))
    fleet.master.start()
    wait_until(lambda: not any(path.exists() for path in spooled))
    assert not [path for path in fleet.master.state.glob("store*") if b"hunter-22" in path.read_bytes()]

    write_tree(fleet.pillar, {"a.sls": ""})
    fleet.client.cmd("web1", "saltutil.refresh_pillar")
    wait_until(lambda: "tick" not in minion.call("schedule.list").stdout)


def test_a_pillar_that_is_unknown_after_a_restart_is_not_taken_for_empty(fleet):
    write_tree(fleet.pillar, {"top.sls": "base: {'*': [a]}", "a.sls": "role: web"})
    fleet.start("web1", "db1").trona("web1", "mine.send", "test.ping", check=0)
    fleet.pillar.rename(unmounted := fleet.folder / "unmounted")
    fleet.master.restart()
    fleet.wait_online("web1", "db1")
    assert "top.sls has gone" in items(fleet)
    results = fleet.trona("-C", "web* and I@role:web", "test.ping", "--out=jsonl", check=3).lines
    assert {name: result["outcome"] for name, result in results.items()} == {"web1": "unreachable"}
    assert "web1 does not render" in fleet.client.cmd("db1", "mine.get", ["role:web", "test.ping", "pillar"])["db1"]
    unmounted.rename(fleet.pillar)
    fleet.trona("web1", "saltutil.refresh_pillar", check=0)
    assert fleet.client.cmd("db1", "mine.get", ["role:web", "test.ping", "pillar"]) == {"db1": {"web1": True}}
