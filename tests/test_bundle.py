"""A minion from a bundle, on a host with no Python and no network: installing, upgrading and rebooting it.

Its master runs outside the container, and so stays up.
"""

import contextlib
import os
import re
import shutil
import sqlite3
import subprocess
import time

import pytest
from container import FIRST_RUN_SECONDS, booted, output_of
from distribution import ROOT, copy_source, documented_commands
from fleet import BIN, Fleet, Ran, wait_until

pytestmark = [pytest.mark.timeout(FIRST_RUN_SECONDS), pytest.mark.xdist_group("bundle")]
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


class Site:
    def __init__(self, host, fleet, files):
        self.host, self.fleet, self.files = host, fleet, files

    def operator(self, script, check=0):
        env = {"PATH": f"{BIN}:{os.defpath}", "TRONA_CONFIG_DIR": str(self.fleet.master.folder)}
        done = subprocess.run([*self.host.beside, "sh", "-ec", script], env=env, capture_output=True, text=True)
        assert check in (None, done.returncode), f"{script}\nexit {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return Ran(done.args, done.returncode, done.stdout, done.stderr)

    def wait_online(self):
        wait_until(lambda: not self.operator("trona edge test.ping", check=None).returncode, what="the minion")

    def job(self, words):
        return self.operator(f"trona --out=jsonl edge {words}", check=None).json

    def start(self, words):
        return self.operator(f"trona --async edge {words}").stdout.split()[-1]

    def result(self, jid):
        def finished():
            return self.operator(f"trona-run --out=json jobs.print_job {jid}").json[jid]["Result"].get("edge", {})

        return wait_until(lambda: (found := finished()).get("outcome") in ("ok", "failed", "cancelled") and found, 60)

    def daemons_release(self):
        pid = self.host.unit_property("trona-minion", "MainPID")
        return self.host.run(f"readlink /proc/{pid}/exe").stdout.partition("/bin/")[0]

    def current_release(self):
        return self.host.run("readlink /opt/trona/current").stdout.strip()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if not shutil.which("micromamba"):
        pytest.skip("a bundle needs micromamba")
    folder = tmp_path_factory.mktemp("bundle")
    files = copy_source(folder / "clone") / "dist"
    building, unpacking = documented_commands("Bundles", "docs/install.md")
    output_of("sh", "-ec", building, cwd=files.parent)
    fleet = Fleet(folder, ret_port=4507, auto_accept=True, file_roots={"base": [str(files)]})
    with booted({"/mnt": files}, reboots=True) as host, contextlib.closing(fleet):
        fleet.master.start(prefix=host.beside, wait=False)
        host.run("rm -r /usr/bin/python3* /usr/lib/python3*; echo 127.0.0.1 master.example.com >> /etc/hosts")
        host.write("/etc/trona/minion.d/id.conf", "id: edge")
        host.run(f"cd /mnt\n{unpacking}{documented_commands('Install')[2]}")
        yield Site(host, fleet, files)
        assert "Traceback" not in host.journal("trona-minion") + fleet.master.log


@pytest.fixture
def site(installed):
    installed.host.wait_booted()
    installed.host.run("systemctl reset-failed")  # or many restarts would meet systemd's limit
    installed.wait_online()
    return installed


@pytest.fixture
def fake_shutdown(site):
    """Puts a script in the place of `shutdown`. /run/asked has the arguments of each call."""

    def install(script=""):
        site.host.write("/usr/local/sbin/shutdown", f'#!/bin/sh\necho "$@" >> /run/asked\n{script}\n')
        site.host.run("chmod +x /usr/local/sbin/shutdown; : > /run/asked")
        return lambda: site.host.run("cat /run/asked").stdout.splitlines()

    yield install
    site.host.run("rm -f /usr/local/sbin/shutdown")


def test_the_bundles_python_has_every_system_call_that_the_source_uses(site):
    source = "".join(
        path.read_text() for part in ("common", "master", "minion") for path in ROOT.glob(f"{part}/**/*.py")
    )
    used = set(re.findall(r"\b(?:os|signal|socket|select|time|fcntl)\.\w+", source))
    script = f"""import os, signal, socket, select, time, fcntl
for module, name in (name.split(".") for name in {sorted(used)}):
    hasattr(globals()[module], name) or print(module, name)"""
    in_bundle = site.host.run("/opt/trona/current/bin/python3", input=script).stdout.splitlines()
    assert set(in_bundle) - set(output_of(BIN / "python", "-c", script).splitlines()) <= {"os memfd_create"}


def test_the_bundles_python_trusts_the_hosts_authorities(site):
    site.host.run("mkdir -p /etc/ssl/certs; touch /etc/ssl/certs/ca-certificates.crt; sh /mnt/trona.run")
    script = "import os, ssl; print(os.path.realpath(ssl.get_default_verify_paths().cafile))"
    assert (
        site.host.run("/opt/trona/current/bin/python3", input=script).stdout == "/etc/ssl/certs/ca-certificates.crt\n"
    )


def test_an_upgrade_returns_its_result_and_spares_a_running_jobs_code(site):
    before = site.daemons_release()
    waiting = site.start("cmd.run 'until [ -e /run/finish ]; do sleep 0.05; done; readlink /proc/$PPID/exe'")
    [upgrade] = documented_commands("Upgrading", "docs/install.md")
    assert "Installed Trona" in site.operator(upgrade).stdout
    assert site.daemons_release() == site.current_release() != before
    site.host.run("sh /root/trona.run; touch /run/finish")  # a second install, which clears old releases away
    assert site.result(waiting)["return"] == f"{before}/bin/python3.12"  # and not "... (deleted)"


def test_a_state_run_upgrades_and_restarts_its_own_minion(site):
    site.host.run("rm -f /root/trona.run")
    [state] = documented_commands("From a state", "docs/install.md", "yaml")
    (site.files / "upgrade.sls").write_text(state + "/run/after: {file.managed: [source: salt://upgrade.sls]}\n")
    reports = site.job("state.apply upgrade")["return"].values()
    assert [report["result"] and bool(report["changes"]) for report in reports] == [True] * 4
    assert site.daemons_release() == site.current_release()
    assert len(site.host.run("ls /opt/trona/releases").stdout.split()) <= 3


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("head -c 1000000 /mnt/trona.run > /run/cut; sh /run/cut", "is damaged"),
        ("head -40 /mnt/trona.run | sed s/^GLIBC_MINOR=28/GLIBC_MINOR=99/ | sh", "with glibc 2.99 or newer, and this"),
        ("setarch linux32 sh /mnt/trona.run", "This bundle needs Linux"),
        ("runuser -u nobody sh /mnt/trona.run", "needs root"),
        (
            "cd /etc/trona/minion.d; trap 'rm bad.conf' EXIT; echo 'log_level: loud' > bad.conf; sh /mnt/trona.run",
            "refuses this host's minion config",
        ),
    ],
    ids=["damaged", "old glibc", "another machine", "not root", "bad config"],
)
def test_an_install_that_cannot_work_changes_nothing(site, script, said):
    look = "ls /opt/trona/releases; readlink /opt/trona/current"
    before = site.host.run(look).stdout
    assert said in site.host.run(script, check=1).stderr
    assert site.host.run(look).stdout == before


def test_a_reboot_succeeds_when_the_host_is_back_and_tells_the_returners(site):
    before = site.host.run(BOOT_ID).stdout.strip()
    result = site.job("system.reboot --return rawfile_json --return_kwargs '{filename: /root/returned}'")
    after = site.host.run(BOOT_ID).stdout.strip()
    assert after != before
    assert (result["outcome"], result["return"]) == ("ok", f"The host is back, with boot id {after}.")
    wait_until(lambda: site.host.succeeds(f"grep {after} /root/returned"))
    assert site.host.run("find /var/lib/trona -name 'reboot-*'").stdout == ""


def test_a_batched_reboot_rolls(site):
    """The two minions share the container, so each reboot takes the other offline, and --queue waits for it."""
    site.host.write("/etc/twin/minion", "{id: edge2, master: 127.0.0.1, root_dir: /var/twin}")
    unit = (
        "[Service]\nExecStart=/opt/trona/current/bin/trona-minion -c /etc/twin\n[Install]\nWantedBy=multi-user.target"
    )
    site.host.write("/etc/systemd/system/twin.service", unit)
    site.host.run("systemctl enable --now twin")
    try:
        wait_until(lambda: not site.operator("trona edge2 test.ping", check=None).returncode)
        results = site.operator("trona --out=jsonl 'edge*' -b 1 --failhard --queue 2m system.reboot").lines
        assert results["edge"]["return"] != results["edge2"]["return"]
        assert site.host.run(BOOT_ID).stdout.strip() in results["edge2"]["return"]
    finally:
        site.host.run("systemctl disable --now twin")
        site.operator("trona-key -y -d edge2")


def test_the_master_knows_how_long_to_wait_before_the_host_goes_down(site, fake_shutdown):
    asked = fake_shutdown()
    jid = site.start("system.reboot at_time=10 timeout=900")
    wait_until(asked)
    with contextlib.closing(sqlite3.connect(site.fleet.master.state / "store.sqlite")) as store:
        [(until,)] = store.execute("SELECT max(away_until) FROM targets")
    assert until - time.time() == pytest.approx(1500, abs=60)
    site.operator(f"trona-run jobs.cancel {jid}")
    assert site.result(jid)["outcome"] == "cancelled"
    assert asked() == ["-r +10", "-c"]


def test_a_reboot_fails_with_its_command(site, fake_shutdown):
    fake_shutdown("echo inhibited >&2; exit 3")
    result = site.job("system.reboot")
    assert (result["outcome"], result["return"]) == ("failed", "shutdown -r now failed with exit status 3:\ninhibited")
    assert site.host.run("find /var/lib/trona -name 'reboot-*'").stdout == ""


@pytest.mark.parametrize("instead", ["systemctl restart trona-minion", "kill $PPID"])
def test_only_a_new_boot_is_a_reboot_and_it_is_asked_for_once(site, fake_shutdown, instead):
    asked = fake_shutdown(instead)
    result = site.job("system.reboot timeout=2")
    assert result["outcome"] == "failed"
    assert "has not gone down within 2 s" in result["return"]
    assert asked() == ["-r now"]


def test_a_reboot_succeeds_although_the_daemon_saw_the_job_die_first(site, fake_shutdown):
    fake_shutdown("kill $PPID; while [ -e /proc/$PPID ]; do sleep 0.05; done; systemctl reboot")
    assert site.job("system.reboot")["outcome"] == "ok"


def test_cancelling_a_delayed_reboot_calls_it_off(site):
    jid = site.start("system.reboot at_time=30")
    wait_until(lambda: site.host.succeeds("grep MODE=reboot /run/systemd/shutdown/scheduled"))
    site.job(f"saltutil.term_job {jid}")
    assert site.result(jid)["outcome"] == "cancelled"
    assert not site.host.succeeds("test -e /run/systemd/shutdown/scheduled")


def test_other_callers_only_ask_and_bad_times_ask_nothing(site, fake_shutdown):
    asked = fake_shutdown()
    assert "in 5 min" in site.host.run("trona-call system.reboot 5").stdout
    assert site.job("state.single module.run system.reboot at_time=1")["outcome"] == "ok"
    assert site.job("system.shutdown 7")["outcome"] == "ok"
    for words in ("at_time=-1", "at_time=soon", "timeout=0"):
        assert words.partition("=")[0] in site.job(f"system.reboot {words}")["return"]
    assert asked() == ["-r +5", "-r +1", "-P +7"]


def test_a_scheduled_reboot_is_reported_and_not_repeated(site):
    before = site.host.run(BOOT_ID).stdout
    site.job("schedule.add again function=system.reboot hours=24")
    site.start("schedule.run_job again")
    listing = "trona-run --out=json jobs.list_jobs schedule=again outcome=ok"
    assert len(wait_until(lambda: site.operator(listing).json, 60)) == 1
    assert site.host.run(BOOT_ID).stdout != before
    assert site.job("saltutil.is_running system.reboot")["return"] == []


@pytest.mark.parametrize(("function", "arguments"), [("poweroff", "-P now"), ("halt", "-H now")])
def test_stopping_the_host_returns_first(site, fake_shutdown, function, arguments):
    asked = fake_shutdown()
    assert site.job(f"system.{function}")["outcome"] == "ok"
    assert wait_until(asked) == [arguments]
