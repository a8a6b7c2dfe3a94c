"""A minion that is taken over cannot change its grains to get another's secrets."""

import contextlib
import itertools

import pytest
from fleet import Fleet, wait_until, write_tree
from peers import FakeMinion
from trona.common.codec import pack, unpack
from trona.common.data.grain_names import is_core_grain
from trona.common.errors import DeniedError
from trona.minion.grains import assembly, core

TREE = {
    "top.sls": "base: {'*': [all], 'G@role:db': [db], 'G@os:Vault': [db], 'S@10.9.0.0/16': [db]}",
    "all.sls": "host: {{ grains.get('host', '') }}\nsite: {{ salt['grains.get']('site') }}\nk: {{ grains.kernel }}",
    "db.sls": "db: secret",
}
GRAINS = {"role": "web", "site": "a", "host": "h", "os": "Debian", "ipv4": ["10.0.0.1"], "kernel": "Linux", "note": 1}
NAMES = (f"m{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def strict(each_store, tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("pinning"), auto_accept=False)) as fleet:
        write_tree(fleet.pillar, TREE)
        yield fleet.start()


@pytest.fixture
def minion(strict):
    """Enrolled with GRAINS, and yet to ask for its pillar."""
    with FakeMinion(strict.port, next(NAMES)) as minion:
        with strict.spawn("trona-key", "-y", "-a", minion.id) as accepting:  # it waits for the minion to join
            minion.standing = minion.expect("Standing")
            show(minion.join(**GRAINS))
            accepting.communicate()
        yield minion


def show(minion, **changes):
    grains = {name: value for name, value in (GRAINS | changes).items() if value is not None}
    minion.call("Grains", grains=pack(grains), names_resolved=True)


def pillar_of(minion):
    return unpack(minion.call("GetPillar")["data"])


def waiting(fleet):
    return fleet.key("-L", "--out=json").json.get("minions_grains_pending", {})


@pytest.mark.parametrize("change", [{"role": "db"}, {"site": None}, {"ROLE": "db"}, {"OS": "Vault"}, {"host": "db1"}])
def test_custom_and_name_grains_are_held_from_the_first_connection(minion, change):
    show(minion, **change)
    with pytest.raises(DeniedError, match=f"'{next(iter(change))}'.*trona-key --approve-grains {minion.id}"):
        pillar_of(minion)
    show(minion)
    assert pillar_of(minion) == {"host": "h", "site": "a", "k": "Linux"}


@pytest.mark.parametrize("change", [{"os": "Vault"}, {"ipv4": ["10.9.0.1"]}])
def test_a_core_grain_that_the_top_file_matches_is_held_until_it_is_approved(strict, minion, change):
    assert "db" not in pillar_of(minion)
    show(minion, **change)
    with pytest.raises(DeniedError, match=next(iter(change))):
        pillar_of(minion)
    assert waiting(strict)[minion.id] == next(iter(change))
    strict.key("-y", "--approve-grains", minion.id, check=0)
    assert pillar_of(minion)["db"] == "secret"
    assert minion.id not in waiting(strict)


def test_grains_that_choose_nothing_may_change(minion):
    pillar_of(minion)
    show(minion, kernel="Hurd", note=2, new=3)
    assert pillar_of(minion)["k"] == "Hurd"


def test_a_job_approves_only_the_value_that_it_names(strict, minion):
    strict.client.cmd_async(minion.id, "grains.setval", ["role", "cache"])
    minion.notify("Taken", jid=minion.expect("Run")["job"]["jid"])
    show(minion, role="db")
    with pytest.raises(DeniedError):
        pillar_of(minion)
    show(minion, role="cache")
    assert "db" not in pillar_of(minion)
    show(minion, role="web")
    with pytest.raises(DeniedError):
        pillar_of(minion)


def test_allow_tgt_is_judged_on_pinned_grains(minion):
    rules = {"custom": "role:db", "core": "virtual:vault", "open": "role:web"}
    entries = {name: {"value": pack(1), "allow_tgt": tgt, "allow_tgt_type": "grain"} for name, tgt in rules.items()}
    minion.call("MineSend", entries=entries)
    show(minion, role="db", virtual="vault")
    assert [row[0] for row in minion.call("MineGet", tgt=minion.id)] == ["open"]


def test_an_operators_edits_pass_and_the_hosts_own_do_not_even_after_a_restart(strict):
    real = strict.add_minion("real").start()
    wait_until(lambda: strict.key("-y", "-a", "real").returncode == 0)
    strict.wait_online("real")

    def keys():
        return strict.client.cmd("real", "pillar.ls")["real"]

    assert "db" not in keys()
    for words, has_db in (
        ("append role db", True),
        ("remove role db", False),
        ("setvals {role:\tdb}", True),
        ("delkey role", False),
    ):
        strict.trona("real", *f"grains.{words}".split(" "), check=0)
        assert keys() == ["host", "site", "k", *["db"] * has_db]

    real.call("grains.setval", "role", "db", check=0)
    assert "--approve-grains real" in keys()
    strict.master.restart()
    strict.wait_online("real")
    assert waiting(strict)["real"] == "role"
    assert "--approve-grains real" in keys()

    strict.master.reload(auto_accept=True)
    assert "db" in keys()
    strict.master.reload(auto_accept=False)
    assert "db" in keys()


def test_every_grain_that_a_host_reports_is_known_as_core():
    assert not [name for name in assembly.read_core("web1") | core.resolve_names() if not is_core_grain(name)]


def send(fleet, minion, fun, *arg, **kwarg):
    fleet.client.cmd_async(minion.id, fun, arg, kwarg)
    minion.notify("Taken", jid=minion.expect("Run")["job"]["jid"])


def is_approved(minion, **changes):
    show(minion, **changes)
    try:
        return bool(pillar_of(minion))
    except DeniedError:
        return False


def test_a_state_job_approves_the_values_that_its_grains_states_name(strict, minion):
    files = {
        "top.sls": "base: {'G@site:a': [plain, packages]}",
        "roles.sls": "role: {grains.present: [value: {{ salt['pillar.get']('wanted', 'cache') }}-{{ grains.site }}]}",
        "packages.sls": "{{ salt['cmd.run']('echo x') }}: test.nop",
        "plain.sls": "role: {grains.present: [value: plain-{{ grains.site }}]}",
    }
    write_tree(strict.files, files)
    send(strict, minion, "state.single", "grains.present", "role", value="dry", test=True)
    send(strict, minion, "state.single", "grains.present", "role", value="single")
    assert [is_approved(minion, role=role) for role in ("dry", "db", "single")] == [False, False, True]
    send(strict, minion, "state.apply")
    assert [is_approved(minion, role=role) for role in ("db", "plain-a")] == [False, True]
    write_tree(strict.pillar, {"all.sls": "site: {{ grains.site }}"})
    try:
        send(strict, minion, "state.apply", "roles", pillar={"wanted": "queue"})
        assert [is_approved(minion, role=role) for role in ("cache-a", "queue-a")] == [False, False]
        send(strict, minion, "state.sls", "roles")
        assert is_approved(minion, role="cache-a")
    finally:
        write_tree(strict.pillar, TREE)


def test_an_sls_that_the_minion_could_steer_or_that_acts_approves_nothing(strict, minion, tmp_path):
    named = "role: {grains.present: [value: %s]}"
    files = {
        "steered.sls": named % "{{ grains.kernel }}",
        "through_pillar.sls": named % "{{ pillar.k }}",
        "acting.sls": f"{{% do salt['cmd.run']('touch {tmp_path}/acted') %}}\n" + named % "db",
        "python.sls": f"#!py\nopen('{tmp_path}/acted', 'w')\ndef run(): return {{}}",
        "overruled.sls": named % "db",
        "overruling.sls": "extend: {role: {grains: [value: {{ grains.kernel }}]}}",
    }
    write_tree(strict.files, files)
    for mods in ("steered", "through_pillar", "acting", "python", "overruled,overruling"):
        send(strict, minion, "state.apply", mods.split(","))
    assert not is_approved(minion, role="db", kernel="db")
    assert not (tmp_path / "acted").exists()


@pytest.mark.parametrize("posing", [{"os": "Vault"}, {"role": "db"}])
def test_a_minion_cannot_escape_by_posing_as_a_proxy(strict, posing):
    grains = {"site": "a", "host": "h", "kernel": "Linux", "os": "Debian"}
    with FakeMinion(strict.port, next(NAMES)) as minion:
        with strict.spawn("trona-key", "-y", "-a", minion.id) as accepting:
            minion.standing = minion.expect("Standing")
            minion.join(**grains)
            accepting.communicate()
        minion.call("Grains", grains=pack(grains | {"proxytype": None}), names_resolved=True)
        strict.key("-y", "--approve-grains", minion.id, check=0)
        assert "db" not in pillar_of(minion)
        for proxytype in (None, "ssh"):
            minion.call("Grains", grains=pack(grains | posing | {"proxytype": proxytype}), names_resolved=True)
            with pytest.raises(DeniedError, match=next(iter(posing))):
                pillar_of(minion)
