"""The README's install steps and the units in systemd/, under a real systemd."""

import json
import shutil

import pytest
from container import FIRST_RUN_SECONDS, booted
from distribution import copy_source, dependency_wheels, documented_commands
from fleet import wait_until

pytestmark = [pytest.mark.timeout(FIRST_RUN_SECONDS), pytest.mark.xdist_group("systemd")]
UNITS = ("trona-master", "trona-minion")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """One host that is both master and minion."""
    shared = tmp_path_factory.mktemp("systemd")
    copy_source(shared / "clone")
    everywhere, on_master, on_minion, accepting = documented_commands("Install")
    with booted({"/mnt": shared}) as host:
        python_version = host.run("python3 --version").stdout.split()[1]
        shutil.copytree(dependency_wheels(python_version), shared / "wheels")
        host.run("cp -r /mnt/clone /root; echo 127.0.0.1 master.example.com >> /etc/hosts")
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/mnt/wheels"}
        try:
            printed = host.run(f"cd /root/clone\n{everywhere}{on_master}{on_minion}", env=offline).stdout
            wait_until(lambda: "is pending" in host.journal("trona-master"))
            accepted = host.run(accepting, input="y\n")
            assert printed.split()[-1] in accepted.stderr  # the two fingerprints that the README says to compare
            assert accepted.stdout.endswith(":\n    True\n")
            yield host
        finally:
            journals = "".join(map(host.journal, UNITS))
            print(journals)
        assert "Traceback" not in journals


def ask(host, words):
    """The minion's answer, once it is connected."""
    wait_until(lambda: host.succeeds("trona '*' test.ping"), what="the minion to connect")
    [answer] = host.run(f"trona --out=json '*' {words}").json.values()
    return answer


def test_systemd_finds_no_fault_in_the_units(host):
    checked = host.run("systemd-analyze verify /etc/systemd/system/trona-*.service")
    assert checked.stdout + checked.stderr == ""


def test_proxies_start_from_their_unit_beside_the_minion(host):
    units = "trona-proxy@nas-1 trona-proxy@nas-2"
    host.run("install -m 644 /root/clone/systemd/trona-proxy@.service /etc/systemd/system/")
    host.write("/etc/trona/proxy", "master: master.example.com\n")
    checked = host.run(f"systemd-analyze verify trona-proxy@nas-1.service; systemctl start {units}")
    assert checked.stdout + checked.stderr == ""
    wait_until(lambda: {"nas-1", "nas-2"} <= set(host.run("trona-key -l pre").stdout.split()))
    host.run(f"systemctl reload {units}; systemctl stop {units}; trona-key -y -d 'nas-*'")


def test_the_master_serves_as_soon_as_systemctl_returns(host):
    host.run("systemctl restart trona-master; trona-run manage.status")


def test_the_journal_has_each_lines_priority(host):
    warnings = host.run("journalctl --output cat --priority warning --unit trona-minion").stdout
    assert "is pending" in warnings
    assert "has started" not in warnings


def test_the_master_is_confined(host):
    pid = host.unit_property("trona-master", "MainPID")
    assert host.run(f"stat -c %U /proc/{pid}").stdout == "trona\n"
    as_master = f"nsenter --target {pid} --mount runuser --user trona --"
    assert "Read-only" in host.run(f"{as_master} touch /etc/trona/master", check=1).stderr
    host.run("systemd-analyze security --threshold=20 trona-master")  # an exposure of 2.0 out of 10


def test_reload_applies_a_good_config_and_fails_on_a_bad_one(host):
    pids = [host.unit_property(unit, "MainPID") for unit in UNITS]
    host.write("/etc/trona/master.d/groups.conf", "nodegroups: {racked: 'G@rack:r7'}")
    host.write("/etc/trona/minion.d/rack.conf", "grains: {rack: r7}")
    host.run("systemctl reload trona-master trona-minion")
    wait_until(lambda: host.succeeds("trona -N racked test.ping"))
    for role in ("master", "minion"):
        host.write(f"/etc/trona/{role}.d/bad.conf", "log_level: loud")
        host.run(f"systemctl reload trona-{role}", check=1)
        host.run(f"rm /etc/trona/{role}.d/bad.conf")
        wait_until(lambda role=role: "bad.conf:1: log_level" in host.journal(f"trona-{role}"))
    host.run("trona -N racked test.ping")
    assert [host.unit_property(unit, "MainPID") for unit in UNITS] == pids


def test_drop_ins_that_the_master_cannot_read_are_not_passed_over(host):
    host.run("install -d -m 700 /etc/trona/master.d")
    refused = host.run("trona-master --check-config", user="trona", check=78)
    host.run("chmod 755 /etc/trona/master.d")
    assert "/etc/trona/master.d: Permission denied" in refused.stderr


def test_a_job_survives_a_restart_of_the_minion(host):
    ask(host, "test.ping")
    job = "touch /run/began; until [ -e /run/finish ]; do sleep 0.05; done; echo survived in $HOME"
    shown = host.run(
        f"""trona --out=json '*' cmd.run '{job}' &
        until [ -e /run/began ]; do sleep 0.05; done
        systemctl restart trona-minion
        touch /run/finish
        wait $!"""
    )
    assert list(shown.json.values()) == ["survived in /root"]


def test_a_job_can_restart_its_own_minion(host):
    before = host.unit_property("trona-minion", "MainPID")
    assert ask(host, "cmd.run 'systemctl restart trona-minion && echo restarted'") == "restarted"
    assert host.unit_property("trona-minion", "MainPID") != before


@pytest.mark.parametrize("role", ["master", "minion"])
def test_a_daemon_is_not_restarted_into_a_bad_config(host, role):
    ask(host, "test.ping")
    before, bad = host.unit_property(f"trona-{role}", "MainPID"), f"/etc/trona/{role}.d/bad.conf"
    states = {
        bad: {"file.managed": [{"contents": "log_level: loud"}, {"makedirs": True}]},
        f"trona-{role}": {"service.running": [{"watch": [bad]}]},
    }
    caller = "trona '*'" if role == "minion" else "trona-call --local"  # the one that does not read the bad file
    try:
        calls = [f"state.high '{json.dumps(states)}'", f"service.restart trona-{role}"]
        calls += ["system.reboot at_time=5"] if role == "minion" else []
        said = [host.run(f"{caller} {call} 2>&1", check=None) for call in calls]
    finally:
        host.run(f"rm {bad}")
    for done in said:
        assert done.returncode and "would not start again" in done.stdout and "bad.conf:1: log_level" in done.stdout
    assert host.unit_property(f"trona-{role}", "MainPID") == before


def test_pip_upgrades_a_minion_through_a_job_and_no_later_job_mixes_old_and_new_code(host):
    ask(host, "cmd.run true")  # the fork server has now loaded `test`, and not `disk`
    host.run(
        """systemctl reset-failed; cp -r /mnt/clone /root/trona; cd /root/trona
        echo 'def novel(): return "new"' >> minion/modules/test.py
        printf 'from . import test\\ndef novel(): return test.novel()' >> minion/modules/disk.py"""
    )
    host.write("/etc/pip.conf", "[global]\nno-index = true\nfind-links = /mnt/wheels\n")
    host.run("/opt/trona/bin/pip install /root/trona")
    assert ask(host, "disk.novel") == "new"
    before = host.unit_property("trona-minion", "MainPID")
    [upgrade] = documented_commands("With pip", "docs/install.md")
    host.run(upgrade)
    assert host.unit_property("trona-minion", "MainPID") != before
    assert ask(host, "service.restart trona-minion") is True


@pytest.mark.parametrize("unit", UNITS)
def test_the_watchdog_is_fed_and_replaces_a_hung_daemon(host, unit):
    host.write(f"/run/systemd/system/{unit}.service.d/quick.conf", "[Service]\nWatchdogSec=3\nRestartSec=0\n")
    host.run(f"systemctl daemon-reload; systemctl reset-failed; systemctl restart {unit}")
    pid, fed = host.unit_property(unit, "MainPID"), set()
    wait_until(lambda: fed.add(host.unit_property(unit, "WatchdogTimestampMonotonic")) or len(fed) > 2)
    assert host.unit_property(unit, "MainPID") == pid
    host.run(f"kill -STOP {pid}; rm /run/systemd/system/{unit}.service.d/quick.conf")
    wait_until(lambda: host.unit_property(unit, "MainPID") not in (pid, "0"))
    assert "Watchdog timeout" in host.journal(unit)
    host.run(f"systemctl daemon-reload; systemctl restart {unit}")
    assert ask(host, "test.ping") is True


def test_root_manages_keys_while_the_master_is_stopped(host):
    host.run("systemctl reset-failed; systemctl stop trona-master")
    try:
        host.run("cd /root; trona-key --gen-keys spare; cp spare.pub /etc/trona/pki/master/minions/spare")
        assert "spare" in host.run("trona-key --out=json").json["minions"]
        host.run("trona-key -y -d spare")
        assert host.run("find /etc/trona/pki/master /var/lib/trona/master ! -user trona").stdout == ""
        host.run("trona-key -L", user="nobody", check=77)
    finally:
        host.run("systemctl start trona-master")


def test_root_can_read_the_fingerprint_before_the_masters_first_start(host):
    host.write("/srv/second/master", "root_dir: .")
    host.run("install -d -o trona -m 700 /srv/second/etc/trona/pki/master")
    as_root, as_master = (host.run("trona-key -c /srv/second -F", user=user).stdout for user in ("root", "trona"))
    assert "master.pub" in as_root
    assert as_root == as_master


def test_an_ordinary_user_runs_a_fleet_but_cannot_command_the_systems(host):
    host.run("useradd --create-home ada")
    assert host.run("trona-demo", user="ada").stdout.count("hello from Linux") == 2
    host.run("trona '*' test.ping", user="ada", check=77)
    refused = host.run(
        "mkdir ~/etc; echo 'master: localhost' > ~/etc/minion; trona-minion -c ~/etc", user="ada", check=78
    )
    assert "root_dir" in refused.stderr


def test_an_ordinary_user_applies_a_tree_with_modules_and_needs_no_config(host):
    host.run("useradd --create-home bea; cp -r /mnt/clone/examples /home/bea/")
    dry_run = documented_commands("Trona")[2]
    script = f"cd; export TRONA_CONFIG_DIR=~\n{dry_run}{dry_run.replace('test=True', '')}"
    assert "would change=3" in host.run(script, user="bea").stdout
    host.run("test -f /home/bea/.cache/trona/example/app.conf")
