"""manage.health names each trouble of a real fleet, and falls silent once it is mended."""

import contextlib
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
from fleet import Fleet, wait_until, write_tree
from trona.common import VERSION
from trona.common.jobs.jid import jid_of
from trona.common.jobs.model import Job
from trona.common.messages import Condition
from trona.common.records import encode
from trona.common.service.condition import own_condition
from trona.master.config import MasterConfig

FLAKY_RETURNER = """
    import os

    def returner(ret):
        if not os.path.exists({mended!r}):
            raise OSError("no route")

    event_return = returner
"""


def found(fleet, check):
    return [finding for finding in fleet.client.master.call("health")["findings"] if finding["check"] == check]


def wait_for(fleet, check, count=1):
    wait_until(lambda: len(found(fleet, check)) == count, 45, what=f"{count} findings of {check}")
    return found(fleet, check)


def health(fleet, *arguments, check):
    return fleet.command("trona-run", "manage.health", *arguments, check=check)


def test_a_healthy_fleet_and_then_one_with_strays(fleet):
    fleet.start("web1", "gone")
    assert health(fleet, check=0).stdout == "Nothing needs attention. 2 minions accepted.\n"
    assert fleet.runner("manage.health") == {"healthy": True, "accepted": 2, "findings": []}

    fleet.master.reload(auto_accept=False)
    fleet.minions["gone"].stop()
    fleet.add_minion("new").start(wait=False)
    fleet.add_minion("impostor", id="web1").start(wait=False)
    clone = fleet.add_minion("clone", id="web1")
    shutil.copytree(fleet.minions["web1"].pki, clone.pki)
    clone.start(wait=False)
    assert [list(finding["minions"]) for finding in wait_for(fleet, "keys", 2)] == [["new"], ["web1"]]
    assert wait_for(fleet, "clones")[0]["minions"] == {"web1": "connected from 127.0.0.1, refused from 127.0.0.1"}

    text = health(fleet, check=1).stdout
    assert "    gone (last seen 20" in text
    assert text.count("    Next: ") == 4
    report = health(fleet, "skip=keys,clones", "--out=json", check=1).json
    assert (report["healthy"], [finding["check"] for finding in report["findings"]]) == (False, ["offline"])
    health(fleet, "skip=keys,clones,offline", check=0)
    assert "The checks are store, disk" in health(fleet, "skip=ofline", check=64).stderr


def test_a_changed_grain_that_waits_for_approval(fleet):
    write_tree(fleet.pillar, {"top.sls": "base: {'role:db': [{match: grain}, db]}", "db.sls": "password: x"})
    minion = fleet.add_minion("m", grains={"role": "web"})
    fleet.start("m").trona("m", "pillar.items", check=0)
    fleet.master.reload(auto_accept=False)
    minion.reload(grains={"role": "db"})
    assert wait_for(fleet, "grains")[0]["minions"] == {"m": "role"}
    fleet.key("--approve-grains", "m", "-y", check=0)
    health(fleet, check=0)


def test_failing_schedules_and_returners_on_both_daemons(fleet, tmp_path):
    mended = tmp_path / "mended"
    write_tree(tmp_path, {"returners/flaky.py": FLAKY_RETURNER.format(mended=str(mended))})
    common = {"returner_dirs": [str(tmp_path / "returners")], "schedule_returner": "flaky"}
    nightly = {"function": "backup.create", "args": [str(mended / "backup.zip")], "hours": 9}
    fleet.master.configure(schedule={"nightly": nightly}, event_return="flaky", **common)
    probe = {"function": "cmd.run", "args": [f"test -e {mended}"], "hours": 9, "return_job": False}
    fleet.start("m", schedule={"my probe": probe}, **common)

    on_master, on_minion = wait_for(fleet, "schedules", 2)
    assert on_master["problem"] == "On the master, the entry 'nightly' failed on its last run."
    assert on_minion["minions"] == {"m": ""}
    assert "schedule='my probe' " in on_minion["next_step"]
    assert fleet.runner(*on_master["next_step"].split()[1:])
    assert [finding["minions"] for finding in wait_for(fleet, "returners", 2)] == [{}, {"m": ""}]
    assert "'flaky' is failing: it is " in wait_for(fleet, "event_return")[0]["problem"]

    fleet.minions["m"].restart()
    fleet.master.restart()
    fleet.wait_online("m")
    wait_for(fleet, "schedules", 2)

    mended.mkdir()
    fleet.runner("schedule.run_job", "nightly")
    fleet.trona("m", "schedule.run_job", "my probe", check=0)
    wait_until(lambda: not fleet.client.master.call("health")["findings"], 45, what="every finding to clear")


@pytest.mark.parametrize(("minutes", "troubles"), [(59, {}), (61, {"sync": "stuck"})])
def test_a_run_that_holds_up_its_entry_for_an_hour_is_stuck(tmp_path, minutes, troubles):
    began = int(time.time() * 1e6)
    job = Job(jid=jid_of(began), fun="cmd.run", schedule="sync")
    supervisor = SimpleNamespace(config=MasterConfig(root_dir=str(tmp_path)), running={job.jid: job})
    scheduler = SimpleNamespace(
        timetable=SimpleNamespace(entries={"sync": SimpleNamespace(spec=SimpleNamespace(enabled=True))}),
        last_outcomes={"sync": "ok", "removed": "failed"},
        last_skips={"sync": jid_of(began + minutes * 60 * 10**6)},
        invalid={"typo"},
    )
    assert own_condition(supervisor, scheduler).schedules == troubles | {"typo": "invalid"}


def test_full_disks(fleet):
    minion = fleet.add_minion("m")
    with contextlib.ExitStack() as mounts:
        for folder in (minion.folder / "var", fleet.master.folder / "var"):
            folder.mkdir()
            if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], check=False).returncode:
                pytest.skip("needs root, to mount a tmpfs")
            mounts.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        assert f"of 4 MiB free, at {fleet.master.state}" in wait_for(fleet.start("m"), "disk")[0]["problem"]
        with pytest.raises(OSError, match="No space"):
            (minion.folder / "var/filler").write_bytes(bytes(5 << 20))
        assert wait_for(fleet, "disk", 2)[1]["minions"] == {"m": ""}
        (minion.folder / "var/filler").unlink()
        wait_for(fleet, "disk", 1)


def test_the_text_stays_short_and_plain_for_ten_thousand_minions(tmp_path):
    with contextlib.closing(Fleet(tmp_path)) as fleet:
        fleet.start()
        with fleet.store() as db:
            for number in range(10_000):
                minion, version = f"m{number}", VERSION if number % 4 else "0.0.9"
                db.execute("INSERT INTO keys (minion, key, state) VALUES (?, ?, 'accepted')", (minion, bytes(32)))
                db.execute(
                    "INSERT INTO minions (minion, online, last_seen, address, version, ledger)"
                    " VALUES (?, ?, 1, '', ?, '')",
                    (minion, number % 2 == 0, version),
                )
                condition = Condition(schedules={f"\x1b[2J\nNext: {{{number}}}": "failed"})
                db.execute("INSERT INTO conditions VALUES (?, ?)", (minion, encode(condition)))
        text = health(fleet, check=1).stdout
        assert len(text.splitlines()) < 40
        assert "\x1b" not in text
        assert "\nNext" not in text
        for part in ("from 5,000 minions", "and 4,995 more", "runs on 2,500 minions", "schedules: and 4,997 more."):
            assert part in text
        assert len(health(fleet, "--out=json", check=1).json["findings"][0]["minions"]) == 5000
