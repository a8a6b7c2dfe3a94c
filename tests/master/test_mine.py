import contextlib

import pytest
from fleet import Fleet, wait_until, write_tree
from peers import FakeMinion
from trona.common.codec import pack
from trona.common.errors import UsageError

PILLAR = """
    tier: {{ grains.id[:-1] }}
    mine_functions:
      name: {mine_function: grains.get, key: id}
      for_webs: [mine_function: test.echo, hello, allow_tgt: 'web*']
"""


@pytest.fixture(scope="module")
def mined(each_store, tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("mine"), nodegroups={"dbs": "db*"})) as fleet:
        write_tree(fleet.pillar, {"top.sls": "base: {'*1': [a], web1: [peers]}", "a.sls": PILLAR, "peers.sls": ""})
        fleet.add_minion("web1", mine_functions={"test.echo": ["hi"]})
        fleet.add_minion("db1", grains={"role": "db"})
        fleet.start("web1", "db1")
        wait_until(lambda: len(fleet.runner("mine.get", "*", "name")) == 2)
        yield fleet


def ask(fleet, minion, function, *arg, **kwarg):
    return fleet.client.cmd(minion, f"mine.{function}", arg, kwarg)[minion]


def test_functions_from_the_config_and_the_pillar_are_published(mined):
    assert ask(mined, "db1", "get", "*", "name,test.echo") == {
        "name": {"db1": "db1", "web1": "web1"},
        "test.echo": {"web1": "hi"},
    }


def test_any_type_of_target_chooses_whose_entries(mined):
    targets = {"list": "db1,x", "pcre": "d.1", "grain": "role:db", "grain_pcre": "role:d.", "pillar": "tier:db"}
    for tgt_type, tgt in (targets | {"nodegroup": "dbs", "compound": "* and not web*"}).items():
        assert ask(mined, "web1", "get", tgt, "name", tgt_type) == {"db1": "db1"}
    assert ask(mined, "web1", "get", "*", "name", exclude_minion=True) == {"db1": "db1"}
    assert "exact value" in ask(mined, "web1", "get", "tier:d*", "name", "pillar")


def test_allow_tgt_hides_an_entry_from_other_minions(mined):
    assert ask(mined, "web1", "get", "db1", "for_webs") == {"db1": "hello"}
    assert ask(mined, "db1", "get", "*", "for_webs") == {}
    assert mined.runner("mine.get", "db1", "for_webs") == {"db1": "hello"}


def test_a_pillar_template_reads_the_mine_as_it_stands(mined):
    write_tree(mined.pillar, {"peers.sls": "peers: {{ salt['mine.get']('db*', 'port') }}"})
    for port in ("1", "2"):
        mined.trona("db1", "mine.send", "port", port, "mine_function=test.echo", check=0)
        assert mined.client.cmd("web1", "config.get", ["peers"]) == {"web1": {"db1": port}}


def test_entries_are_deleted_flushed_and_updated(mined):
    assert ask(mined, "web1", "delete", "name")
    assert sorted(mined.runner("cache.mine", "web1")["web1"]) == ["for_webs", "test.echo"]
    assert ask(mined, "web1", "flush")
    assert mined.runner("cache.mine", "web1") == {"web1": {}}
    assert mined.runner("cache.mine", "web1", "fallback=True")["web1"]["name"] == "web1"

    failed = ask(mined, "web1", "update", clear=True, mine_functions={"no.such": [], "test.ping": []})
    assert "no.such" in failed
    assert sorted(mined.runner("cache.mine", "web1")["web1"]) == ["for_webs", "name", "test.echo", "test.ping"]
    assert ask(mined, "web1", "update", clear=True)
    assert ask(mined, "web1", "get", "*", "test.ping") == {}


def test_an_entry_ages_until_the_interval_renews_it(mined):
    def age():
        return ask(mined, "db1", "get", "web1", "name", with_age=True)["web1"]["age"]

    assert 0 <= age() < age()
    mined.minions["web1"].reload(mine_interval=0.01)
    for _ in range(2):
        wait_until(lambda: age() > age())
    mined.minions["web1"].reload(mine_interval=60)


def test_a_minion_writes_only_its_own_entries(mined):
    with FakeMinion(mined.port, "own").join(id="db1") as minion:
        as_other = {"id": "db1", "minion": "db1"}
        minion.call("MineDelete", names=None, **as_other)
        minion.call("MineSend", entries={"name": {"value": pack("forged")}}, replace_all=True, **as_other)
        assert mined.runner("mine.get", "db1,own", "name", "list") == {"db1": "db1", "own": "forged"}
        assert not minion.call("MineGet", tgt="*", names=["for_webs"], asker="web1")
        with pytest.raises(UsageError):
            minion.call("MineSend", entries={"x": {"value": pack(1), "allow_tgt": "(", "allow_tgt_type": "pcre"}})
    mined.key("-y", "-d", "own", check=0)


def test_deleting_a_key_removes_all_that_is_held_of_the_minion(mined):
    with FakeMinion(mined.port, "old1").join(mark="old-grain") as minion:
        minion.call("GetPillar", is_default=True)
        minion.call("MineSend", entries={"x": {"value": pack(1)}})
        # One of several masters may forget the pillar of a minion that has left, since another may render a newer one.
        assert mined.runner("cache.pillar", "old1")["old1"]["tier"] == "old"
    assert mined.runner("cache.grains", "old1")["old1"]["mark"] == "old-grain"
    mined.key("-y", "-d", "old1", check=0)
    with mined.store() as store:
        for table in ("mine", "pins"):
            assert not store.execute(f"SELECT * FROM {table} WHERE minion = 'old1'").fetchall()
    with FakeMinion(mined.port, "old1"):
        for kind in ("grains", "pillar", "mine"):
            assert mined.runner(f"cache.{kind}", "old1") == {"old1": {}}
    asked = mined.command("trona-run", "cache.grains", "old1", "fallback=True", check=1)
    assert "Not sent" in asked.stdout
    mined.key("-y", "-d", "old1", check=0)


def test_the_fall_back_fetches_a_pillar_that_a_restart_has_dropped(mined):
    mined.master.restart()
    assert mined.runner("cache.pillar", "db1", "fallback=True")["db1"]["tier"] == "db"
    assert mined.runner("mine.get", "db1", "name") == {"db1": "db1"}


def test_a_failed_command_or_a_blank_allow_tgt_publishes_nothing(mined):
    assert ask(mined, "db1", "send", "out", "echo good", mine_function="cmd.run") is True
    assert "status 1" in ask(mined, "db1", "send", "out", "false", mine_function="cmd.run")
    assert "blank" in ask(mined, "db1", "send", "out", "x", mine_function="test.echo", allow_tgt=None)
    assert "allow_tgt_type" in ask(mined, "db1", "send", "out", "x", mine_function="test.echo", allow_tgt=["a", "b"])
    assert ask(mined, "web1", "get", "db1", "out") == {"db1": "good"}
