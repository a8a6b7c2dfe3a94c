"""Enrolling minions, and removing them, with trona-key."""

import shutil
import subprocess

import pytest
from fleet import Daemon, run, wait_until

NO_KEYS = {"minions": [], "minions_pre": [], "minions_rejected": [], "minions_denied": []}


@pytest.fixture
def fleet(fleet):
    fleet.master.configure(auto_accept=False)
    return fleet


def listed(fleet):
    return fleet.key("-L", "--out=json", check=0).json


def wait_for_keys(fleet, **groups):
    wait_until(lambda: listed(fleet) == NO_KEYS | groups, what=groups)


def start_pending(fleet, *names):
    for name in names:
        fleet.add_minion(name).start(wait=False)
    fleet.master.start()
    wait_for_keys(fleet, minions_pre=sorted(names))


def start_accepted(fleet, *names):
    start_pending(fleet, *names)
    fleet.key("-A", "-y", check=0)


def finger(minion, function="key.finger"):
    return minion.call("--local", "--out=json", function, check=0).json["local"]


def test_a_pending_key_gets_no_job_and_acceptance_takes_effect_at_once(fleet):
    start_pending(fleet, "web1", "web2", "db1")
    fleet.minions["web1"].wait_for_log("trona-key -a web1")
    fleet.trona("*", "test.ping", check=2)
    accepted = fleet.key("-a", "web*,typo", "-y", check=0)
    assert fleet.online() == {"web1", "web2"}
    assert accepted.stdout == "Key for minion web1 accepted.\nKey for minion web2 accepted.\n"
    assert accepted.stderr == "No key matches 'typo'.\n"
    assert fleet.key("-L").stdout == "Accepted Keys:\nweb1\nweb2\nDenied Keys:\nUnaccepted Keys:\ndb1\nRejected Keys:\n"
    assert fleet.key("-l", "unaccepted", "--out=json").json == {"minions_pre": ["db1"]}
    fleet.key("-a", "web1", "-y", check=0)
    fleet.key("-a", "typo", "-y", check=2)
    assert fleet.key("-A", "-y", "--out=json", check=0).json == {"minions": ["db1"]}


def test_without_y_only_an_answer_changes_a_key(fleet):
    start_pending(fleet, "web1")
    assert "Use -y" in fleet.key("-A", check=64).stderr
    fleet.key("-A", input="n\n", check=1)
    fleet.key("-D", input="\n", check=1)
    assert listed(fleet)["minions_pre"] == ["web1"]
    assert finger(fleet.minions["web1"]) in fleet.key("-A", input="y\n", check=0).stderr
    assert listed(fleet)["minions"] == ["web1"]


def test_a_rejected_key_stays_out_even_with_auto_accept(fleet):
    start_pending(fleet, "web1", "web2")
    fleet.key("-r", "web1", "-y", check=0)
    fleet.master.reload(auto_accept=True)
    fleet.minions["web1"].restart().wait_for_log("has rejected this minion's key")
    assert listed(fleet) == NO_KEYS | {"minions": ["web2"], "minions_rejected": ["web1"]}
    assert "--include-rejected" in fleet.key("-a", "web1", "-y", check=2).stderr
    fleet.key("-a", "web1", "-y", "--include-rejected", check=0)
    assert listed(fleet)["minions"] == ["web1", "web2"]


def test_deleting_a_key_ends_that_session_and_no_other(fleet):
    start_accepted(fleet, "web1", "web2")
    fleet.key("-d", "web1", "-y", check=0)
    assert fleet.client.cmd("*", "test.ping") == {"web2": True}
    wait_for_keys(fleet, minions=["web2"], minions_pre=["web1"])
    assert fleet.minions["web2"].log.count("Connected") == 1
    for minion in fleet.minions.values():
        minion.stop()
    fleet.key("-D", "-y", check=0)
    assert listed(fleet) == NO_KEYS


def test_both_ends_show_the_same_fingerprints(fleet):
    start_accepted(fleet, "web1")
    own, masters = finger(fleet.minions["web1"]), finger(fleet.minions["web1"], "key.finger_master")
    assert fleet.client.cmd("web1", "key.finger") == {"web1": own}
    assert fleet.key("-F", "--out=json").json == {"local": {"master.pub": masters}, "minions": {"web1": own}}
    assert fleet.key("-f", "web*").stdout == f"Accepted Keys:\nweb1:  {own}\n"
    fleet.key("-f", "db*", check=2)


def test_a_second_key_under_an_id_is_denied_and_the_first_keeps_working(each_store, fleet):
    fleet.master.configure(auto_accept=True)
    first = fleet.start("web1").minions["web1"]
    second = fleet.add_minion("second", id="web1").start()
    second.wait_for_log("holds another key under this id")
    assert listed(fleet) == NO_KEYS | {"minions": ["web1"], "minions_denied": ["web1"]}
    fleet.key("-A", "-y", "--include-all", check=0)
    assert fleet.client.cmd("web1", "key.finger") == {"web1": finger(first)}

    second.stop()
    fleet.key("-d", finger(second), "-y", check=0)
    assert listed(fleet) == NO_KEYS | {"minions": ["web1"]}
    assert first.log.count("Connected") == 1


def test_a_rebuilt_host_can_take_over_its_id(fleet):
    start_accepted(fleet, "web1")
    rebuilt = fleet.add_minion("rebuilt", id="web1").start()
    wait_for_keys(fleet, minions=["web1"], minions_denied=["web1"])
    fleet.key("-a", "web1", "--include-denied", "-y", check=0)
    rebuilt.wait_for_log("Connected")
    assert fleet.client.cmd("web1", "key.finger") == {"web1": finger(rebuilt)}


def test_a_cloned_host_is_refused_while_the_original_answers(fleet):
    start_accepted(fleet, "web1")
    clone = fleet.add_minion("clone", id="web1", grains={"clone": True})
    shutil.copytree(fleet.minions["web1"].pki, clone.pki)
    clone.start().wait_for_log("Give a cloned host its own id")
    assert "another host is connected with this id and key" in fleet.master.log
    assert fleet.client.cmd("web1", "grains.get", ["clone"]) == {"web1": ""}


def test_a_minion_refuses_a_changed_master_key_until_it_is_told_to_trust_it(fleet):
    fleet.master.configure(store="")  # a shared store would refuse the master itself
    start_accepted(fleet, "web1", "web2")
    fleet.master.stop()
    (fleet.master.pki / "master.pem").unlink()
    fleet.sql("DELETE FROM master_key")  # a shared store remembers its fingerprint
    fleet.master.start()
    for minion in fleet.minions.values():
        minion.wait_for_log("its key has changed")
    assert not fleet.online()
    (fleet.minions["web1"].pki / "minion_master.pub").unlink()
    fleet.minions["web2"].reload(master_finger=fleet.key("-F", "--out=json").json["local"]["master.pub"].upper())
    fleet.wait_online("web1", "web2")


def test_a_master_with_another_fingerprint_never_learns_of_the_minion(fleet):
    fleet.master.start()
    minion = fleet.add_minion("web1", master_finger=":".join(["12"] * 32)).start()
    minion.wait_for_log("which is not master_finger")
    assert listed(fleet) == NO_KEYS
    assert not (minion.pki / "minion_master.pub").exists()


@pytest.mark.parametrize("master_is_running", [True, False])
def test_a_pre_seeded_minion_needs_no_acceptance(fleet, tmp_path, master_is_running):
    if master_is_running:
        fleet.master.start()
    else:
        fleet.key("-L", check=0)  # makes the folders
    made = run("trona-key", "--gen-keys", "new", cwd=tmp_path, check=0).stdout
    minion = fleet.add_minion("web1")
    minion.pki.mkdir(parents=True)
    shutil.copyfile(tmp_path / "new.pem", minion.pki / "minion.pem")
    shutil.copyfile(tmp_path / "new.pub", fleet.master.pki / "minions/web1")
    (fleet.master.pki / "minions/web2").write_text("not a key")
    fleet.start("web1")
    assert fleet.client.cmd("*", "key.finger") == {"web1": made.split()[-1]}
    assert (minion.pki / "minion.pem").stat().st_mode & 0o777 == 0o600
    assert fleet.master.log.count("web2 is not an X25519 public key") == 1
    minion.stop()
    fleet.key("-d", "web1", "-y", check=0)
    assert listed(fleet) == NO_KEYS  # the seed does not bring it back


def test_a_generated_pair_is_standard_and_never_overwritten(tmp_path):
    generate = ("trona-key", "--gen-keys", "web1", "--gen-keys-dir", tmp_path / "keys")
    run(*generate, check=0)
    assert "exists already" in run(*generate, check=1).stderr
    assert sorted(path.name for path in (tmp_path / "keys").iterdir()) == ["web1.pem", "web1.pub"]
    assert (tmp_path / "keys/web1.pem").stat().st_mode & 0o777 == 0o600
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    derived = subprocess.check_output(["openssl", "pkey", "-pubout", "-in", tmp_path / "keys/web1.pem"])
    assert derived == (tmp_path / "keys/web1.pub").read_bytes()


def test_keys_are_managed_while_the_master_is_stopped(each_store, fleet):
    start_pending(fleet, "web1", "web2")
    fingerprints = fleet.key("-F").stdout
    fleet.master.stop()
    assert fleet.key("-F").stdout == fingerprints
    fleet.key("-a", "web1", "-y", check=0)
    fleet.key("-r", "web2", "-y", check=0)
    fleet.master.start()
    fleet.wait_online("web1")
    assert listed(fleet) == NO_KEYS | {"minions": ["web1"], "minions_rejected": ["web2"]}


def test_trona_key_says_when_it_has_the_wrong_config_folder(fleet, tmp_path):
    fleet.master.start()
    other = Daemon("master", tmp_path / "other", fleet.master.settings, fleet.env)
    assert "its config folder is not" in run("trona-key", "-c", other.folder, check=69).stderr


def test_keys_and_state_are_private_whatever_the_umask(fleet):
    fleet.master.configure(auto_accept=True)
    daemons = (fleet.master, fleet.add_minion("web1"))
    for daemon in daemons:
        daemon.state.mkdir(0o755, parents=True)
        daemon.start(prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    fleet.wait_online("web1")
    fleet.trona("web1", "cmd.run", "true", check=0)
    for daemon in daemons:
        private = [daemon.state, daemon.proc.parent, daemon.pki, *daemon.pki.iterdir()]
        assert [path for path in private if path.stat().st_mode & 0o077] == []


def test_a_damaged_key_is_named_and_not_replaced(fleet):
    fleet.master.pki.mkdir(parents=True)
    (fleet.master.pki / "master.pem").write_text("damaged")
    assert "master.pem is not an X25519 private key" in fleet.command("trona-master", check=78, timeout=30).stderr
    assert (fleet.master.pki / "master.pem").read_text() == "damaged"
