"""Changing the master's key under a fleet."""

import shutil
import socket

import pytest
from fleet import wait_until, write_tree
from peers import REFUSAL, REQUEST, FakeMaster, FakeMinion
from trona.common.channel import keyfiles
from trona.master.keys.keyring import Keyring


def master_keys(fleet):
    return fleet.key("--master-keys", "--out=json", check=0).json


def rotate(fleet):
    return fleet.key("--rotate-master-key", "-y", "--out=json", check=0).json


def pinned(minion):
    return keyfiles.fingerprint(keyfiles.read_public(minion.pki / "minion_master.pub"))


def test_every_kind_of_minion_follows_several_rotations(fleet):
    first = master_keys(fleet)["current"]
    token = fleet.key("--token", check=0).stdout.strip()
    fleet.add_minion("fingered", master_finger=first)
    fleet.start("online", "offline", "fingered")
    fleet.master.reload(auto_accept=False)
    for name in ("offline", "fingered"):
        fleet.minions[name].stop()
    rotate(fleet)
    keys = rotate(fleet)
    assert (len(keys["former"]), keys["former"][0], keys["minions_behind"]) == (2, first, ["fingered", "offline"])
    assert pinned(fleet.minions["online"]) == keys["current"]
    assert fleet.minions["online"].log.count("Connected") == 1
    refusal = fleet.key("--retire-master-keys", "-y", check=1).stderr
    assert f"fingered, offline, token {keys['tokens_behind'][0]}" in refusal

    fleet.add_minion("joining", join_token=token)
    fleet.start("offline", "fingered", "joining")
    wait_until(lambda: not master_keys(fleet)["minions_behind"])
    fleet.key("--retire-master-keys", "-y", check=0)
    assert list((fleet.master.pki / "former").iterdir()) == []
    fleet.master.restart()
    fleet.wait_online(*fleet.minions)
    assert fleet.client.cmd("*", "key.finger_master") == dict.fromkeys(fleet.minions, keys["current"])


def test_a_minion_that_has_moved_refuses_the_old_key_even_if_master_finger_names_it(fleet):
    minion = fleet.start("web1", master_finger=master_keys(fleet)["current"]).minions["web1"]
    old = keyfiles.read_private(fleet.master.pki / "master.pem")
    rotate(fleet)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        minion.reload(master_port=listener.getsockname()[1])
        with pytest.raises(ConnectionError):
            FakeMaster(listener, old)
    minion.wait_for_log("its key has changed")


def test_a_forced_retirement_names_who_is_locked_out_and_keeps_queued_secrets(each_store, fleet):
    write_tree(fleet.files, {"note.sls": "{{ pillar.path }}: {file.managed: [contents: kept]}"})
    minion, note = fleet.start("web1").minions["web1"], fleet.folder / "note"
    minion.stop()
    fleet.wait_offline("web1")
    job = ("web1", "state.apply", "note", f"pillar={{path: {note}}}", "--queue", "1h", "--async")
    jid = fleet.trona(*job).stdout.split()[-1]
    if fleet.master.settings.get("store"):  # a shared key is staged first, and only through a running master
        rotate(fleet)
    else:
        fleet.master.stop()
    current = rotate(fleet)["current"]
    fleet.master.restart()
    assert fleet.key("--retire-master-keys", "--force", "-y", "--out=json", check=0).json["locked_out"] == ["web1"]
    fleet.master.restart()
    minion.start().wait_for_log("its key has changed")
    fleet.master.wait_for_log("expects a master key that is retired")
    minion.reload(master_finger=current)
    assert fleet.wait_for_result(jid, "web1")["outcome"] == "ok"
    assert note.read_text() == "kept\n"


def test_a_minion_of_the_first_release_keeps_the_oldest_key_and_holds_up_its_retirement(fleet):
    first = master_keys(fleet.start())["current"]
    rotate(fleet)
    rotate(fleet)
    with FakeMinion(fleet.port, "old").join() as minion:
        assert keyfiles.fingerprint(minion.master_key) == first
        number = minion._find(lambda message: message[0] == REQUEST and message[2] == "NextKey")[1]
        minion.send([REFUSAL, number, 1, "The peer does not accept 'NextKey' on this connection."])
        wait_until(lambda: master_keys(fleet)["minions_to_upgrade"] == ["old"])
    assert "old needs a former key" in fleet.master.log
    assert "lock out: old" in fleet.key("--retire-master-keys", "-y", check=1).stderr


def test_a_reload_takes_up_keys_that_were_copied_in(fleet):
    minion = fleet.start("web1").minions["web1"]
    elsewhere = shutil.copytree(fleet.master.pki, fleet.folder / "elsewhere")
    Keyring(elsewhere).write_next()
    shutil.copytree(elsewhere, fleet.master.pki, dirs_exist_ok=True)
    fleet.master.reload()
    wait_until(lambda: pinned(minion) == Keyring(elsewhere).finger)


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_rotation_that_is_cut_short_loses_no_key(tmp_path, monkeypatch, writes):
    before, write, allowed = Keyring(tmp_path), keyfiles.write_whole, iter(range(writes))

    def write_until_the_crash(*arguments):
        next(allowed)
        write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(keyfiles, "write_whole", write_until_the_crash)
        before.write_next()
    after = Keyring(tmp_path)
    assert after.key_for(before.finger)[0] == after.key_for(None)[0] == before.finger
    assert after.sealer.open(before.sealer.close(b"job")) == b"job"
    assert keyfiles.read_public(tmp_path / "master.pub") == after.public
    assert after.former == ([before.finger] if writes == 2 else [])
