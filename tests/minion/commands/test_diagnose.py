"""trona-minion --diagnose names each reason for not being connected, and changes nothing."""

import contextlib
import shutil
import signal
import socket
import threading

import pytest
from fleet import Fleet, free_port, run
from peers import framed
from trona.common.channel import keyfiles


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("diagnose"), auto_accept=False)) as fleet:
        yield fleet.start()


def diagnose(minion, check=69):
    return run("trona-minion", "-c", minion.folder, "--diagnose", check=check).stdout


def token(fleet, *options):
    return fleet.key("--token", *options, check=0).stdout.strip()


def test_a_bad_config_and_a_name_that_does_not_resolve(fleet):
    assert "log_level" in diagnose(fleet.add_minion("bad", log_level="loud"), check=78)
    assert "FAULT name" in diagnose(fleet.add_minion("lost", master="no..name"))  # fails with no query sent


def test_a_closed_port_and_a_filtered_one(fleet):
    assert "is closed" in diagnose(fleet.add_minion("closed", master_port=free_port()))
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        # With its queue full, the kernel drops new connections in silence, as a firewall does.
        assert "filtered" in diagnose(fleet.add_minion("filtered", master_port=full.getsockname()[1]))


@pytest.mark.parametrize(
    ("reply", "named"),
    [(b"SSH-2.0-OpenSSH\r\n", "not a Trona master"), (framed(b"TRONA\x09"), "protocol version 9")],
)
def test_another_service_or_protocol_on_the_port(fleet, reply, named):
    def serve():
        for _ in range(2):
            with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
                if connection.recv(4096):
                    connection.sendall(reply)
                    connection.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        assert named in diagnose(fleet.add_minion("other", master_port=listener.getsockname()[1]))


def test_a_wrong_master_key(fleet):
    assert "which is not master_finger" in diagnose(fleet.add_minion("finger", master_finger=":".join(["ab"] * 32)))
    pinned = fleet.add_minion("pinned")
    pinned.pki.mkdir(parents=True)
    keyfiles.write_public(pinned.pki / "minion_master.pub", bytes(range(32)))
    assert f"delete {pinned.pki}/minion_master.pub" in diagnose(pinned)


def test_it_pins_and_enrols_nothing_and_spends_no_token(fleet):
    assert "has not seen this minion's key" in diagnose(fleet.add_minion("fresh"))
    minion = fleet.add_minion("fresh", join_token=token(fleet))
    shown = diagnose(minion)
    assert "will accept" in shown and "not running" in shown
    assert [path.name for path in minion.folder.iterdir()] == ["minion"]
    assert "fresh" not in fleet.key("-L").stdout
    fleet.start("fresh")


def test_a_tokens_fault_is_named(fleet):
    assert "is for ids that match 'db*'" in diagnose(fleet.add_minion("web9", join_token=token(fleet, "--ids", "db*")))


def test_a_key_is_followed_from_pending_to_connected(fleet):
    minion = fleet.add_minion("web1").start()
    minion.wait_for_log("is pending")
    assert "FAULT minion key  This minion's key" in (shown := diagnose(minion)) and "trona-key -a web1" in shown
    fleet.key("-y", "-r", "web1", check=0)
    assert "trona-key --include-rejected -a web1" in diagnose(minion)
    fleet.key("-y", "--include-rejected", "-a", "web1", check=0)
    assert diagnose(minion, check=0).endswith("Connected.\n")


def test_a_connected_daemon_is_left_alone_and_its_copies_are_named(fleet):
    minion = fleet.start("db1", join_token=token(fleet)).minions["db1"]
    assert "FAULT" not in diagnose(minion, check=0)
    assert "asks about its key for db1" not in fleet.master.log
    copy = fleet.add_minion("copy", id="db1")
    assert "is denied" in diagnose(copy)
    shutil.copytree(minion.pki, copy.pki)
    assert "cloned" in diagnose(copy)
    assert minion.log.count("Connected to the master") == 1 and "Refused db1" not in fleet.master.log
    minion.configure(master_port=free_port())
    assert "still uses the master" in diagnose(minion, check=0)


def test_a_daemon_that_is_stuck_is_named(fleet):
    minion = fleet.start("stuck", join_token=token(fleet)).minions["stuck"]
    minion.process.send_signal(signal.SIGSTOP)
    shown = diagnose(minion)
    assert "running, but does not answer" in shown and "cloned" not in shown
