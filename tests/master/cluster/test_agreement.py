"""What masters share, and what they must keep equal, where each has its own keys and trees."""

import contextlib
import shutil
import urllib.request

import pytest
from cluster import Cluster
from fleet import free_port, wait_until, write_tree
from users import command_as, needs_root

pytestmark = pytest.mark.xdist_group("agreement")


@pytest.fixture(scope="module")
def pair(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("agreement")
    with contextlib.closing(Cluster(folder, postgres, timeout=30)) as cluster:
        for site in cluster.sites:
            site.master.pki.unlink()
            shutil.copytree(folder / "pki", site.master.pki)
            site.master.configure(metrics_port=free_port())
        for site in cluster.start().sites:
            site.start(f"on-{site.folder.name}", grains={"role": "web"})
        cluster.wait_online("on-a", "on-b")
        yield cluster


def problems(site, check):
    findings = site.client.master.call("health")["findings"]
    return [finding["problem"] for finding in findings if finding["check"] == check]


def metrics(site):
    with urllib.request.urlopen(f"http://127.0.0.1:{site.master.settings['metrics_port']}/metrics") as page:
        return page.read().decode()


def test_the_masters_are_listed_with_their_leader_and_minions(pair):
    listed = pair.sites[1].runner("manage.masters")
    assert [(master["up"], master["minions"]) for master in listed.values()] == [(True, 1)] * 2
    [leader] = [label for label, master in listed.items() if master["leader"]]
    assert leader.endswith(f":{pair.leader().port}")
    assert sorted("trona_leader 1.0" in metrics(site) for site in pair.sites) == [False, True]
    assert "trona_sessions 1.0" in metrics(pair.sites[0])


def test_health_names_the_trees_and_settings_that_differ(pair):
    a, b = pair.sites
    for folder in (pair.files, pair.pillar, b.files, b.pillar):
        write_tree(folder, {"same.sls": "{}"})
    b.master.reload(file_roots={"base": [str(b.files)]}, pillar_roots={"base": [str(b.pillar)]})
    assert not problems(a, "drift") + problems(a, "masters")
    write_tree(b.pillar, {"same.sls": "a: 1"})
    b.master.reload(file_roots={"base": [str(b.files)], "dev": [str(b.files)]}, publisher_acl={"nobody": ["test.*"]})
    assert [problem.partition(" differs")[0] for problem in problems(a, "drift")] == [
        "The file tree of 'dev'",
        "The pillar tree of 'base'",
        "The setting publisher_acl",
    ]
    b.master.reload(publisher_acl={}, **{key: a.master.settings[key] for key in ("file_roots", "pillar_roots")})


def test_health_names_skew_and_a_master_that_has_gone(pair):
    a, b = pair.sites
    its_row = f"WHERE label LIKE '%:{b.port}' RETURNING 1"
    pair.query(f"UPDATE masters SET version = '9.9' {its_row}")
    pair.query("INSERT INTO departed_masters VALUES ('old:4507', extract(epoch FROM now()) - 60) RETURNING 1")
    gone, versions = problems(a, "masters")
    assert "old:4507 has been silent for 6" in gone
    assert "different versions" in versions
    wait_until(  # each heartbeat corrects it
        lambda: (
            pair.query(f"UPDATE masters SET clock_lead = -30 {its_row}")
            and any(f":{b.port} is 30 s behind" in problem for problem in problems(a, "masters"))
        )
    )


def test_the_mine_pins_and_orchestration_span_masters(pair):
    a, b = pair.sites
    for site in pair.sites:
        site.master.reload(auto_accept=False)
    a.client.cmd("on-a", "mine.send", ["test.ping"])
    assert a.client.cmd("on-b", "mine.get", ["on-a", "test.ping"]) == {"on-b": {"on-a": True}}
    write_tree(pair.files, {"orch.sls": "ping: {salt.function: [{name: test.ping}, {tgt: 'on-*'}]}"})
    assert "on-b" in a.command("trona-run", "state.orchestrate", "orch", check=0).stdout
    write_tree(pair.pillar, {"top.sls": "base: {'*': [p]}", "p.sls": "role: {{ grains.role }}"})
    assert a.client.cmd("on-b", "pillar.items", kwarg={"unmask": True}) == {"on-b": {"role": "web"}}
    b.minions["on-b"].configure(grains={"role": "db"})
    b.minions["on-b"].restart()
    wait_until(lambda: problems(a, "grains"))
    a.key("--approve-grains", "on-b", "-y", check=0)
    wait_until(lambda: a.client.cmd("on-b", "pillar.items", kwarg={"unmask": True}) == {"on-b": {"role": "db"}})


@needs_root
def test_a_users_rights_hold_for_a_minion_on_another_master(pair):
    a, _ = pair.sites
    a.master.reload(publisher_acl={"nobody": [{"on-b": [{"test.echo": {"args": ["yes"]}}]}]})
    command_as("nobody", a, "trona", "on-b", "test.echo", "yes", check=0)
    command_as("nobody", a, "trona", "on-b", "test.echo", "no", check=77)
    command_as("nobody", a, "trona", "on-a", "test.echo", "yes", check=77)
    a.master.reload(publisher_acl={})


def test_no_template_sees_the_stores_password(pair):
    write_tree(pair.pillar, {"p.sls": "seen: {{ [opts, salt['config.get']('store')] | string | tojson }}"})
    seen = pair.sites[0].client.cmd("on-b", "pillar.items", kwarg={"unmask": True})["on-b"]["seen"]
    assert "ret_port" in seen
    assert "postgresql:" not in seen


def test_a_token_and_a_replacement_hold_on_the_other_master(pair):
    a, b = pair.sites
    b.master.reload(auto_accept=False)
    b.start("joiner", join_token=a.key("--token", check=0).stdout.strip())
    b.minions["joiner"].stop()
    rebuilt = b.add_minion("rebuilt", id="joiner").start()
    wait_until(lambda: problems(a, "keys"))
    a.key("--replace", "joiner", "-y", check=0)
    pair.wait_online("joiner")
    assert a.client.cmd("joiner", "test.ping") == {"joiner": True}
    rebuilt.stop()
    a.key("-d", "joiner", "-y", check=0)


def test_a_rotation_waits_until_every_master_has_the_key(pair, tmp_path):
    a, b = pair.sites
    shutil.copytree(b.master.pki, tmp_path / "old")
    assert "Copy pki_dir" in a.key("--rotate-master-key", "-y", check=0).stdout
    staged = a.client.master.call("master_keys")["staged"]
    assert f":{b.port}" in a.key("--rotate-master-key", "-y", check=1).stderr
    shutil.copytree(a.master.pki, b.master.pki, dirs_exist_ok=True)
    a.key("--rotate-master-key", "-y", check=0)
    wait_until(lambda: not a.client.master.call("master_keys")["minions_behind"])
    for site in pair.sites:
        assert site.key("--retire-master-keys", "-y", "--out=json", check=0).json["retired"]
        assert site.client.master.call("master_keys")["current"] == staged
    a.minions["on-a"].configure(master_port=b.port)
    a.minions["on-a"].stop()
    a.wait_offline("on-a")
    a.start("on-a")
    assert a.client.cmd("on-*", "test.ping") == {"on-a": True, "on-b": True}

    a.master.stop()
    assert "Start this one" in a.key("--rotate-master-key", "-y", check=1).stderr
    shutil.copytree(tmp_path / "old", a.master.pki, dirs_exist_ok=True)
    assert a.master.start(wait=False).process.wait(30) == 78
    assert "Copy pki_dir from one of them" in a.master.log
    shutil.copytree(b.master.pki, a.master.pki, dirs_exist_ok=True)
    a.master.start()


def test_a_master_that_has_missed_a_rotation_stops(pair):
    [(finger,)] = pair.query("SELECT finger FROM master_key")
    pair.query("UPDATE master_key SET finger = 'another' RETURNING 1")
    assert [site.master.process.wait(30) for site in pair.sites] == [78, 78]
    pair.query(f"UPDATE master_key SET finger = '{finger}' RETURNING 1")
    pair.start()


def test_health_and_metrics_answer_while_the_database_is_down(pair):
    site = pair.sites[1]
    with pair.postgres.stopped():
        assert "store: The master cannot use" in site.command("trona-run", "manage.health", check=1).stdout
        wait_until(lambda: "trona_store_up 0.0" in metrics(site))
