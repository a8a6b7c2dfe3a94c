"""A config folder that was written for Salt."""

import pytest
from fleet import run, wait_until, write_tree
from trona.minion.config import MinionConfig
from trona.minion.grains.assembly import id_from_host_name

RSA_KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "A" * 1600


def snapshot(*folders):
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    return {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in paths}


def sections(done, folder):
    parts = [part.splitlines() for part in (done.stdout + done.stderr).replace(f"{folder}/", "").split("\n\n")]
    return {title.partition(" (")[0]: lines for title, *lines in parts}


def test_one_run_sorts_every_key_and_changes_nothing(tmp_path):
    folder = tmp_path / "etc/salt"
    master = f"""
        root_dir: {tmp_path}
        ret_port: 4506
        publish_port: 4505
        pki_dir: /etc/salt/pki/master
        open_mode: False
        owner: ops
        user: no-such-user
        external_auth: {{pam: {{ada: [.*]}}}}
        """
    write_tree(folder, {"master": master, "master.d/a.conf": "timeout: 9\npeer: {.*: [.*]}", "master.d/b.conf": "a: ["})
    before = snapshot(tmp_path)
    found = sections(run("trona-master", "-c", folder, "--check-config", check=78), folder)
    assert found["Carries over"] == [
        *("master:1: root_dir", "master:2: ret_port", "master:7: user", "master.d/a.conf:1: timeout")
    ]
    assert [line.split(": ")[1] for line in found["Carries over, but needs a look"]] == ["ret_port", "user"]
    port, default, own, keys = found["Ignored"]
    assert port.startswith("master:3: 'publish_port'") and "one port" in port
    assert default.startswith("master:5: 'open_mode'") and "Salt's default" in default
    assert own == "master:6: 'owner' is not a Trona setting. It is kept for config.get."
    assert (
        keys
        == f"master:4: 'pki_dir' is Salt's, and is left alone. Trona's keys are in {tmp_path}/etc/trona/pki/master."
    )
    faults = found["Unsupported or wrong, so the master would not start"]
    assert [fault.split(": ")[0] for fault in faults] == ["master.d/b.conf:2", "master:8", "master.d/a.conf:2"]
    assert snapshot(tmp_path) == before


def test_a_minions_own_files_carry_over_and_doubled_work_is_pointed_out(tmp_path):
    folder = tmp_path / "etc/salt"
    schedule = "schedule:\n  __mine_interval: {function: mine.update, minutes: 60, jid_include: true}\n"
    write_tree(folder, {"minion": "master: salt", "minion_id": "web1", "minion.d/_schedule.conf": schedule})
    found = sections(run("trona-minion", "-c", folder, "--check-config", check=0), folder)
    assert found["Carries over"] == ["minion:1: master", "minion.d/_schedule.conf:1: schedule", "minion_id"]
    assert "Carries over, but needs a look" not in found
    write_tree(folder, {"minion.d/_schedule.conf": schedule + "  nightly: {function: state.apply, days: 1}"})
    assert "each tool does this work" in run("trona-minion", "-c", folder, "--check-config", check=0).stdout


@pytest.mark.parametrize("places", [("etc/salt/pki", "var/cache/salt", "var/log/salt"), ("d/keys", "d/tmp", "d/logs")])
def test_daemons_leave_salts_keys_cache_and_log_alone(fleet, places):
    keys, cache, logs = places
    folders = []
    for daemon in (fleet.master, fleet.add_minion("web1")):
        files = {f"{keys}/{daemon.role}.pem": RSA_KEY, f"{cache}/proc/1": "", f"{cache}/extmods/modules/a.py": ""}
        write_tree(daemon.folder, files | {f"{logs}/log": ""})
        daemon.configure(pki_dir=f"/{keys}", cachedir=f"/{cache}", log_file=f"/{logs}/log")
        folders += [daemon.folder / place for place in places]
    before = snapshot(*folders)
    fleet.start("web1").trona("web1", "saltutil.sync_all", check=0)
    assert snapshot(*folders) == before
    assert (fleet.master.pki / "master.pem").exists()


def test_keys_that_trona_keeps_among_salts_stay_in_use(tmp_path):
    write_tree(tmp_path, {"minion": "root_dir: .\npki_dir: /keys"})
    finger = run("trona-call", "-c", tmp_path, "--local", "key.finger", check=0).stdout
    (tmp_path / "etc").mkdir(exist_ok=True)
    (tmp_path / "keys").rename(tmp_path / "etc/salt")
    write_tree(tmp_path, {"minion": "root_dir: .\npki_dir: /etc/salt"})
    assert run("trona-call", "-c", tmp_path, "--local", "key.finger", check=0).stdout == finger


def test_startup_states_run_once_at_each_start(fleet, tmp_path):
    files = {f"{name}.sls": f"{name}: {{cmd.run: [name: echo {name} >> {tmp_path}/ran]}}" for name in "abc"}
    write_tree(fleet.files, files | {"top.sls": "base: {'*': [a]}", "boot.sls": "base: {'*': [c]}"})
    minion = fleet.add_minion("web1", startup_states="highstate", sls_list=["b"], top_file="boot.sls")
    (ran := tmp_path / "ran").touch()
    fleet.start("web1")
    for kind, expected in (("sls", "a\n"), ("top", "a\nb\n")):
        wait_until(lambda: ran.read_text() == expected)  # noqa: B023
        minion.reload(startup_states=kind)
        minion.restart()
    wait_until(lambda: ran.read_text() == "a\nb\nc\n")
    wait_until(lambda: "state.top" in str(fleet.runner("jobs.list_jobs")))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"minion_id_lowercase": True}, "web1.eu.example"),
        ({"minion_id_remove_domain": True, "append_domain": "lan"}, "Web1.lan"),
        ({"minion_id_remove_domain": "example"}, "Web1.EU"),
        ({"minion_id_remove_domain": "ample"}, "Web1.EU.example"),
    ],
)
def test_the_id_is_shaped_from_the_hosts_name(settings, expected):
    assert id_from_host_name(MinionConfig(**settings), "Web1.EU.example") == expected


def test_environment_is_saltenv(tmp_path):
    write_tree(tmp_path, {"minion": "root_dir: .\nenvironment: dev"})
    assert run("trona-call", "-c", tmp_path, "--local", "--out=json", "config.get", "saltenv").json == {"local": "dev"}
