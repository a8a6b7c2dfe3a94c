"""Starting, reloading and stopping either daemon."""

import os
import signal
import socket

import pytest
from fleet import Daemon, run, wait_until, write_tree


@pytest.fixture(params=["master", "minion"])
def daemon(request, fleet):
    return fleet.master if request.param == "master" else fleet.add_minion("web1")


@pytest.mark.parametrize("master_first", [True, False])
def test_either_daemon_may_start_first(fleet, master_first):
    minion = fleet.add_minion("web1")
    if master_first:
        fleet.master.start()
        minion.start()
    else:
        minion.start().wait_for_log("Still trying")
        fleet.master.start()
    fleet.wait_online("web1")
    assert fleet.client.cmd("*", "test.ping") == {"web1": True}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_is_clean_and_leaves_no_process(fleet, how):
    fleet.start("web1").trona("web1", "cmd.run", "true", check=0)
    for daemon in (fleet.minions["web1"], fleet.master):
        assert daemon.stop(how) == 0
        assert daemon.log.endswith("Stopped.\n")
    wait_until(lambda: not fleet.processes())


def test_a_reload_applies_a_good_config_and_keeps_the_old_one_over_a_bad(fleet):
    master, minion = fleet.start("web1").master, fleet.minions["web1"]
    master.reload(nodegroups={"racked": "G@rack:r7"})
    minion.reload(grains={"rack": "r7"})
    wait_until(lambda: fleet.trona("-N", "racked", "test.ping").returncode == 0)
    master.reload(nodegroups={"other": "*"}, timeout="soon")
    minion.reload(grains={"rack": "r8"}, process_count_max="many")
    assert "timeout: expected a number" in master.log
    assert "process_count_max: expected a whole number" in minion.log
    assert fleet.trona("-N", "racked", "test.ping", "--out=json", check=0).json == {"web1": True}
    assert minion.log.count("Connected to the master") == 1


def test_a_reload_names_the_settings_that_need_a_restart(daemon):
    daemon.start().reload(cachedir="/elsewhere")
    assert "A new 'cachedir' needs a restart." in daemon.log


def test_the_log_level_option_wins_over_the_config_even_after_a_reload(daemon):
    daemon.configure(log_level="debug", worker_threads=5)
    daemon.start("-l", "warning").wait_for_log("worker_threads")
    assert daemon.log.count("worker_threads") == 1
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("worker_threads", 2)
    daemon.stop()
    assert "[INFO]" not in daemon.log
    run(f"trona-{daemon.role}", "-l", "loud", check=64)


def test_the_log_file_is_private_and_follows_rotation(daemon):
    daemon.configure(log_file="/var/log/trona.log")
    path = daemon.start().folder / "var/log/trona.log"
    assert path.stat().st_mode & 0o777 == 0o600
    path.rename(path.with_suffix(".1"))
    daemon.stop()
    assert "Stopped." in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_second_daemon_is_refused_the_same_state_folder(daemon, tmp_path):
    daemon.start()
    second = Daemon(daemon.role, tmp_path / "second", daemon.settings, daemon.env)
    refusal = run(f"trona-{daemon.role}", "-c", second.folder, check=1, timeout=30).stderr
    assert f"already running with the state folder {daemon.state}" in refusal
    daemon.restart(signal.SIGKILL)  # leaves no stale lock


def test_a_port_in_use_is_named(fleet):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        fleet.master.configure(ret_port=taken.getsockname()[1])
        assert "Address already in use" in fleet.command("trona-master", check=1, timeout=30).stderr


def test_a_user_that_the_daemon_cannot_become_stops_a_start(fleet):
    fleet.master.configure(user="root" if os.geteuid() else "no-such-user")
    assert "sets `user: " in fleet.command("trona-master", check=78, timeout=30).stderr


@pytest.mark.parametrize(
    ("role", "setting", "files", "hint"),
    [
        ("minion", "user: no-such-user", {}, "there is no such user"),
        ("minion", "user: nobody", {}, "closed to its user" if os.geteuid() == 0 else "only root can switch"),
        ("minion", "log_file: /logs", {"logs/old": ""}, "could not write the log_file"),
        ("minion", "cachedir: /minion/cache", {}, "is not a folder"),
        ("minion", "", {"minion_id": ""}, "cannot be the minion's id"),
        ("minion", "pki_dir: /keys", {"keys/minion.pem": "cut"}, "is not an X25519 private key"),
        ("master", "interface: 192.0.2.1", {}, "could not listen"),
    ],
)
def test_the_check_finds_what_on_the_host_would_stop_a_start(tmp_path, role, setting, files, hint):
    write_tree(tmp_path, {role: f"root_dir: .\nmaster: localhost\n{setting}", **files})
    (tmp_path / "var/lib/trona" / role).mkdir(parents=True)
    before = sorted(tmp_path.rglob("*"))
    assert hint in run(f"trona-{role}", "-c", tmp_path, "--check-config", check=78).stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_a_shared_folder_is_not_closed_to_its_other_users(fleet):
    shared = fleet.master.folder / "tmp"
    shared.mkdir()
    shared.chmod(0o1777)
    fleet.master.configure(cachedir="/tmp")
    assert f"{shared} must be private" in fleet.command("trona-master", check=78, timeout=30).stderr
    assert shared.stat().st_mode & 0o7777 == 0o1777
