"""Secrets stay out of history. Each test ends by searching every file that the daemons wrote."""

import contextlib
import json

import pytest
from fleet import Fleet, wait_until, write_tree
from keyrings import encrypted
from peers import FakeMinion
from trona.common.codec import unpack
from trona.common.secrets import MASK

SECRET = "hunter-22"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    write_tree(
        folder, {"modules/own.py": "import logging\ndef tell(): logging.error(__salt__['pillar.get']('db:password'))"}
    )
    with contextlib.closing(Fleet(folder)) as fleet:
        pillar = f"db: {{password: {SECRET}, user: {SECRET}-user, port: {{{{ 80 }}}} }}\nplain: {SECRET[::-1]}"
        write_tree(fleet.pillar, {"top.sls": "base: {'*': [a, s]}", "a.sls": pillar, "s.sls": ""})
        returned = {"rawfile_json.filename": str(folder / "web1/returned"), "schedule_returner": "rawfile_json"}
        yield fleet.start("web1", module_dirs=[str(folder / "modules")], **returned)


def holders(fleet, text):
    files = [path for name in ("master", "web1") for path in (fleet.folder / name).rglob("*") if path.is_file()]
    found = []
    for path in files:
        with contextlib.suppress(FileNotFoundError):
            found += [path.name] * (text.encode() in path.read_bytes())
    return found


def wait_for_returner(fleet, text):
    wait_until(lambda: "returned" in holders(fleet, text))


def test_unmask_reaches_only_the_waiting_client(running):
    assert running.client.cmd("web1", "pillar.get", ["plain"]) == {"web1": MASK}
    [result] = running.client.cmd_iter("web1", "pillar.get", ["plain"], {"unmask": True}, ret="rawfile_json")
    assert result["return"] == SECRET[::-1]
    assert running.client.lookup(result["jid"]).results["web1"]["return"] == MASK
    assert SECRET[::-1] in running.minions["web1"].call("pillar.items", "unmask=True").stdout
    wait_for_returner(running, result["jid"])
    assert not holders(running, SECRET[::-1])


def test_a_password_is_masked_in_results_events_and_logs(running):
    def ask(*words):
        return running.client.cmd("web1", words[0], words[1:], ret="rawfile_json")["web1"]

    assert ask("config.get", "db") == {"password": MASK, "user": f"{MASK}-user", "port": 80}
    assert f"password: {MASK}" in ask("cmd.run", f"head -1 {running.pillar}/a.sls")
    assert ask("slsutil.renderer", None, "v: {{ salt['event.send']('a/b', pillar.db) }}") == {"v": True}
    ask("own.tell")
    assert MASK in running.minions["web1"].log
    wait_for_returner(running, "own.tell")
    assert not holders(running, SECRET)


def test_a_decrypted_value_is_masked_and_goes_only_where_the_template_puts_it(running, keyring):
    licences = {minion: encrypted(keyring, f"licence-of-{minion}".encode()) for minion in ("web1", "other")}
    chosen = f"licence: {{{{ salt['slsutil.renderer']('{running.pillar}/all.sls')[grains.id] }}}}"
    running.master.reload(gpg_keydir=keyring)
    write_tree(running.pillar, {"all.sls": f"#!json|gpg\n{json.dumps(licences)}", "s.sls": chosen})
    assert running.client.cmd("web1", "config.get", ["licence"]) == {"web1": MASK}
    with FakeMinion(running.port, "other").join() as minion:
        answer = minion.call("GetPillar")
    assert unpack(answer["data"])["licence"] == "licence-of-other"
    assert "licence-of-web1" not in str(answer)
    assert not holders(running, "licence-of")


def test_a_scheduled_job_is_recorded_without_them(running):
    entry = f"{{function: test.echo, args: ['-p{SECRET}'], hours: 1, run_on_start: true}}"
    write_tree(running.pillar, {"s.sls": f"schedule: {{dump: {entry}}}"})
    running.client.cmd("web1", "saltutil.refresh_pillar")
    running.client.cmd("web1", "schedule.run_job", ["dump"])
    wait_for_returner(running, f"-p{MASK}")
    runner = {"function": "cache.pillar", "seconds": 1}
    running.master.reload(schedule={"copy": runner})
    wait_until(lambda: "cache.pillar" in str(running.runner("jobs.list_jobs")))
    running.master.reload(schedule={})
    assert {name.partition(".")[0] for name in holders(running, SECRET)} <= {"pillar_schedule", "ledger"}
    assert not holders(running, SECRET[::-1])


def test_a_pillar_argument_is_never_kept_in_clear_even_in_a_queue(running):
    minion, seen = running.minions["web1"], running.folder / "seen"
    module = f"def use(pillar): open({str(seen)!r}, 'w').write(pillar['v'])"
    write_tree(running.folder, {"modules/late.py": module})
    running.trona("web1", "pillar.items", "pillar={v: in-argument", "--return=rawfile_json", check=1)
    running.trona("web1", "pillar.items", "pillar={v: in-argument}", "--return=rawfile_json", check=0)
    minion.call("pillar.items", "pillar={v: in-argument}", check=0)
    minion.stop()
    running.wait_offline("web1")
    jid = running.client.cmd_async("web1", "late.use", kwarg={"pillar": {"v": "in-argument"}}, queue=600)
    assert not holders(running, "in-argument")
    running.master.restart()
    minion.start()
    assert running.wait_for_result(jid, "web1")["outcome"] == "ok"
    assert seen.read_text() == "in-argument"
    assert not holders(running, "in-argument")
