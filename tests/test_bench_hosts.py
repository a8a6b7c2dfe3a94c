"""The comparison behind `bench hosts`, and that its containers show what a run did."""

import pytest
from container import FIRST_RUN_SECONDS
from fleet import BIN, write_tree

from bench.formulas.rows import Row
from bench.hosts import applying
from bench.hosts.applying import History, Run
from bench.hosts.comparing import differences, outcomes
from bench.installations import CHECKOUT

MOTD = {"file /etc/motd": "-rw-r--r-- root:root\nhello"}


def run(facts, result=True, **changes):
    return Run({"motd": {"result": result, "changes": changes, "comment": ""}}, facts)


SALTS = History({}, run({}, None, diff="new"), run(MOTD, diff="new"), run(MOTD))


@pytest.mark.parametrize(
    ("ours", "told"),
    [
        ({"dry": run({"package vim": "9"})}, "the dry run changed package vim"),
        ({"first": Run(["no such function"], {})}, "Trona refuses the run"),
        ({"first": run(MOTD)}, "changed in Salt, unchanged in Trona"),
        ({"first": run({}, diff="new"), "second": run({})}, "file /etc/motd (- Salt, + Trona)"),
        ({"second": run(MOTD, diff="again")}, "second run changed motd"),
        ({"second": run(MOTD | {"start of ssh.service": "2"})}, "second run changed start of ssh.service"),
        ({"second": run(MOTD, False)}, "second run failed at motd"),
    ],
)
def test_each_kind_of_difference_is_told(ours, told):
    [difference] = differences(SALTS._replace(**ours), SALTS)
    assert told in difference


def test_a_host_key_may_have_any_content_but_not_any_mode():
    def with_key(fact):
        facts = {"file /etc/ssh/ssh_host_rsa_key": fact}
        return SALTS._replace(first=run(facts), second=run(facts))

    salts = with_key("-rw------- root:root\none")
    assert not list(differences(with_key("-rw------- root:root\ntwo"), salts))
    assert list(differences(with_key("-rw-r--r-- root:root\none"), salts))


@pytest.mark.timeout(FIRST_RUN_SECONDS)
def test_a_container_shows_what_each_run_did(tmp_path, monkeypatch):
    booted = applying.booted  # an editable install needs the checkout in there too
    monkeypatch.setattr(applying, "booted", lambda shared: booted(shared | {CHECKOUT: CHECKOUT}))
    sls = """
/etc/greeting: {file.managed: [contents: hello, group: adm, mode: 640]}
/etc/issue.net: file.absent
cron: {service.dead: [enable: False]}
"""
    write_tree(tmp_path, {"own/it.sls": sls})
    history = applying.apply_row(Row("own", "", ["."], [], ["it"], []), tmp_path, BIN / "trona-call")
    assert list(outcomes(history.first).values()) == ["changed"] * 3
    assert not list(differences(history, history))
    before, after = history.dry.facts, history.first.facts
    assert "file /etc/greeting" not in before and before["unit cron.service"] == "active"
    assert after["file /etc/greeting"] == "-rw-r----- root:adm\nhello\n"
    assert after["file /etc/issue.net"] == "absent"
    assert after["unit file cron.service"] == "disabled" and "unit cron.service" not in after
