"""Holds and blackouts stop every kind of run, say why, and can be lifted."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet import Fleet, wait_until, write_tree
from trona.common.errors import UsageError
from trona.minion.jobs.holds import parse_end


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("holds"))) as fleet:
        write_tree(
            fleet.files,
            {
                "top.sls": "base: {'*': [site]}",
                "site.sls": f"include: [db]\n{fleet.folder}/site: file.touch",
                "db/init.sls": f"{{% do salt['file.touch']('{fleet.folder}/rendered') %}}\ndb: test.nop",
                "nested.sls": "inner: {module.run: [{state.apply: [db]}]}",
                "blackout.sls": f"{fleet.folder}/site: {{file.managed: [contents: '{{{{ pillar | length }}}}']}}",
                "mixed.sls": f"""
                    command: {{cmd.run: [name: touch {fleet.folder}/site]}}
                    dependant: {{test.nop: [require: [command]]}}
                    other: test.nop
                """,
            },
        )
        write_tree(fleet.pillar, {"top.sls": "base: {'*': [it]}", "it.sls": "{}"})
        yield fleet.start("web1")


@pytest.fixture
def fleet(running):
    yield running
    write_tree(running.pillar, {"it.sls": "{}"})
    ask(running, "saltutil.refresh_pillar")
    if names := ask(running, "state.list_disabled")["return"]:
        ask(running, "state.enable", ",".join(names))
    for name in ("site", "rendered"):
        (running.folder / name).unlink(missing_ok=True)


def ask(fleet, fun, *words):
    [result] = fleet.client.cmd_iter("web1", fun, words, words=True, timeout=30)
    return result


def refusal(fleet, *words):
    result = ask(fleet, *words)
    assert (result["outcome"], result["success"]) == ("skipped", False), result
    return result["return"]


def black_out(fleet, pillar):
    write_tree(fleet.pillar, {"it.sls": pillar})
    assert ask(fleet, "saltutil.refresh_pillar")["success"]


def test_a_held_highstate_is_refused_with_all_that_the_operator_needs(fleet):
    words = "web1", "state.disable", "highstate", "reason=failover drill", "until=2099-01-31T17:00Z"
    fleet.trona(*words, env=fleet.env | {"SUDO_USER": "ann"}, check=0)
    fleet.minions["web1"].restart()
    shown = fleet.trona("--queue", "30", "web1", "state.apply", check=1).stdout
    for part in (
        "'highstate'",
        "ann",
        "failover drill",
        "2099-01-31 17:00:00 UTC",
        "state.enable highstate",
        "skipped",
    ):
        assert part in shown
    assert "failover drill" in fleet.minions["web1"].call("--retcode-passthrough", "state.highstate", check=1).stdout
    assert "already disabled" in ask(fleet, "state.disable", "highstate")["return"]["msg"]
    [listed] = fleet.runner("holds.list")["held"]["web1"]
    assert (listed["name"], listed["reason"]) == ("highstate", "failover drill")
    assert not (fleet.folder / "site").exists()
    assert ask(fleet, "state.apply", "db")["success"]
    ask(fleet, "state.enable", "highstate")
    assert ask(fleet, "state.apply")["success"]
    assert fleet.runner("holds.list") == {"held": {}, "unknown": {}}


@pytest.mark.parametrize("name", ["db", "d*", "db.init"])
def test_a_held_sls_is_not_even_rendered_however_it_is_reached(fleet, name):
    ask(fleet, "state.disable", name)
    assert "site.sls:1" in refusal(fleet, "state.apply")
    for words in (["state.apply", "db"], ["state.sls", "d?"], ["state.sls_id", "db", "db"], ["state.test", "site"]):
        assert f"the hold '{name}'" in refusal(fleet, *words)
    assert "is held" in refusal(fleet, "state.high", "{include: [db]}")
    nested = ask(fleet, "state.apply", "nested")
    assert nested["outcome"] == "failed" and "is held" in str(nested["return"])
    assert not (fleet.folder / "site").exists() and not (fleet.folder / "rendered").exists()
    assert len(ask(fleet, "state.apply", "exclude=db")["return"]) == 1
    assert ask(fleet, "state.show_sls", "db")["success"]


def test_the_states_of_a_held_function_fail_and_the_others_run(fleet):
    ask(fleet, "state.disable", "cmd.*", "reason=audit")
    result = ask(fleet, "state.apply", "mixed")
    reports = {report["__id__"]: report for report in result["return"].values()}
    assert result["outcome"] == "failed"
    assert [reports[name]["result"] for name in ("command", "dependant", "other")] == [False, False, True]
    assert "audit" in reports["command"]["comment"] and "state.enable 'cmd.*'" in reports["command"]["comment"]
    assert "still held by the hold 'cmd.*'" in ask(fleet, "state.enable", "cmd.run")["return"]["msg"]
    assert not (fleet.folder / "site").exists()


def test_a_hold_ends_by_itself(fleet):
    assert "until" in ask(fleet, "state.disable", "db", "until=1s")["return"]["msg"]
    wait_until(lambda: ask(fleet, "state.apply", "db")["success"])
    assert ask(fleet, "state.list_disabled")["return"] == []


@pytest.mark.parametrize("words", [("db", "until=2001-01-01"), ("db", "until=soon"), ("",), ("a b",)])
def test_a_bad_hold_is_not_set(fleet, words):
    assert ask(fleet, "state.disable", *words)["outcome"] == "failed"
    assert ask(fleet, "state.list_disabled")["return"] == []


def test_an_end_is_a_length_a_time_or_a_date():
    assert parse_end("2h") == pytest.approx(time.time() + 7200, abs=60)
    assert time.localtime(parse_end("Monday 17:00"))[3:7] == (17, 0, 0, 0)
    assert parse_end("2033-05-18 03:33:20 UTC") == 2_000_000_000
    with pytest.raises(UsageError, match="a date such as"):
        parse_end("2h", must_be_dated=True)


def test_holds_that_are_set_at_once_are_all_kept(fleet):
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda name: ask(fleet, "state.disable", name), "abcde"))
    assert sorted(ask(fleet, "state.list_disabled")["return"]) == list("abcde")


def test_salts_grain_holds_too(fleet):
    ask(fleet, "grains.setval", "state_runs_disabled", "[db]")
    assert "state_runs_disabled" in refusal(fleet, "state.apply", "db")
    assert ask(fleet, "state.enable", "db")["return"]["msg"] == "Info: db state enabled."
    assert ask(fleet, "state.apply", "db")["success"]


def test_a_damaged_file_of_holds_stops_state_runs(node):
    write_tree(node.folder, {"var/lib/trona/minion/holds/states": "junk"})
    assert "holds/states cannot be read" in node.apply("a: test.nop")


def test_a_scheduled_run_is_held(fleet):
    ask(fleet, "state.disable", "highstate")
    ask(fleet, "schedule.add", "nightly", "function=state.apply", "hours=24")
    ask(fleet, "schedule.run_job", "nightly")
    wait_until(lambda: "last_outcome: skipped" in fleet.trona("--out=yaml", "web1", "schedule.list").stdout)
    ask(fleet, "schedule.delete", "nightly")
    assert not (fleet.folder / "site").exists()


def test_a_blackout_stops_all_but_its_whitelist_until_it_is_lifted(fleet):
    black_out(fleet, "minion_blackout: {reason: audit, by: ann}\nminion_blackout_whitelist: [test.echo, 'status.*']")
    for words in (["test.ping"], ["grains.items"], ["cmd.run", "true"], ["state.apply"], ["state.enable", "x"]):
        assert all(part in refusal(fleet, *words) for part in ("audit", "ann", "saltutil.refresh_pillar"))
    assert ask(fleet, "test.echo", "a")["success"] and ask(fleet, "status.uptime")["success"]
    assert fleet.runner("holds.list")["held"]["web1"][0]["kind"] == "pillar"
    black_out(fleet, "minion_blackout: false")
    assert ask(fleet, "test.ping")["success"]
    fleet.minions["web1"].call("test.ping", check=0)


def test_a_blackout_has_an_end_and_a_bad_one_does_not_lift_it(fleet):
    black_out(fleet, "minion_blackout: {until: 2001-01-01 10:00:00}")
    assert ask(fleet, "test.ping")["success"]
    black_out(fleet, "minion_blackout: {until: 2h}")
    assert "`until` is ignored" in refusal(fleet, "test.ping")


def test_a_state_run_that_reads_a_new_blackout_stops(fleet):
    write_tree(fleet.pillar, {"it.sls": "minion_blackout: true"})
    assert "minion_blackout pillar" in refusal(fleet, "state.apply", "blackout")
    assert not (fleet.folder / "site").exists()


def test_a_run_that_has_begun_outlasts_a_new_blackout(fleet):
    sls = f"""
        black out: {{file.managed: [name: {fleet.pillar}/it.sls, contents: 'minion_blackout: true']}}
        refresh: {{module.run: [{{saltutil.refresh_pillar: []}}]}}
        inner: {{module.run: [{{state.apply: [db]}}]}}
    """
    write_tree(fleet.files, {"begun.sls": sls})
    assert ask(fleet, "state.apply", "begun")["success"]
    refusal(fleet, "test.ping")


def test_a_queued_job_meets_the_blackout_that_was_set_meanwhile(fleet):
    fleet.minions["web1"].stop()
    fleet.wait_offline("web1")
    assert "web1" in fleet.runner("holds.list")["unknown"]
    write_tree(fleet.pillar, {"it.sls": "minion_blackout: true"})
    jid = fleet.client.cmd_async("web1", "file.touch", [f"{fleet.folder}/site"], queue=120)
    fleet.start("web1")
    assert fleet.wait_for_result(jid, "web1")["outcome"] == "skipped"


def test_a_blackout_outlasts_a_restart_with_the_master_down(fleet):
    minion = fleet.minions["web1"]
    black_out(fleet, "minion_blackout: true\nminion_blackout_whitelist: [schedule.list]")
    fleet.master.stop()
    minion.configure(schedule={"touch": {"function": "file.touch", "args": [f"{fleet.folder}/site"], "seconds": 1}})
    minion.restart()
    wait_until(lambda: "minion_blackout pillar" in minion.call("schedule.list").stdout)
    assert "minion_blackout" in minion.call("--local", "cmd.run", "true", check=1).stdout
    assert not (fleet.folder / "site").exists()
    minion.reload(schedule={})
    fleet.start().wait_online("web1")


def test_the_blackout_grain_is_lifted_only_on_the_host(fleet):
    minion = fleet.minions["web1"]
    ask(fleet, "grains.setval", "minion_blackout", "True")
    assert "minion_blackout grain" in refusal(fleet, "test.ping")
    refusal(fleet, "grains.delkey", "minion_blackout")
    minion.call("test.ping", check=1)
    minion.call("grains.delkey", "minion_blackout", "force=True", check=0)
    assert ask(fleet, "test.ping")["success"]
