"""The service states and functions, against a real systemd."""

import json

import pytest
from container import FIRST_RUN_SECONDS
from fleet import BIN

pytestmark = [pytest.mark.timeout(FIRST_RUN_SECONDS), pytest.mark.xdist_group("machine")]


def unit_text(name, start="sleep 1000", more=""):
    reload = f"ExecReload=sh -c 'echo reloaded >> /run/{name}.log'"
    return f"[Service]\nExecStart={start}\n{reload}\n{more}\n[Install]\nWantedBy=multi-user.target\n"


def add_units(machine, *names, **options):
    for name in names:
        machine.write(f"/usr/lib/systemd/system/{name}.service", unit_text(name, **options))


def snapshot(machine, names):
    script = f"systemctl show -p ActiveState,InvocationID {names}; systemctl is-enabled {names}"
    return lambda: machine.run(script, check=None).stdout


def changes(reports):
    return {name: report["changes"] for name, report in reports.items()}


def test_each_state_converges(machine):
    names = "s-run s-stop s-on s-off s-mask s-unmask"
    add_units(machine, *names.split())
    machine.run("systemctl enable --now s-stop s-off; systemctl mask s-unmask")
    sls = """
        s-run: {service.running: [enable: True]}
        again: {service.running: [name: s-run.service, enable: True]}
        s-stop: {service.dead: [enable: False]}
        s-on: service.enabled
        s-off: service.disabled
        s-mask: service.masked
        s-unmask: service.unmasked
        then: {service.running: [name: s-unmask]}
        s-none: service.dead
        static: {service.enabled: [name: systemd-journald]}
    """
    assert changes(machine.converges(sls, snapshot(machine, names))) == {
        **{name: {name: True} for name in ("s-run", "s-stop", "s-on", "s-off")},
        "s-mask": {"masked": {"old": False, "new": True}},
        "s-unmask": {"masked": {"old": True, "new": False}},
        "then": {"s-unmask": True},
        **{name: {} for name in ("again", "s-none", "static")},
    }
    shown = machine.run(f"systemctl is-active {names} || true; systemctl is-enabled {names}").stdout.split()
    assert shown[:6] == ["active", "inactive", "inactive", "active", "inactive", "active"]
    assert shown[6:] == ["enabled", "disabled", "enabled", "disabled", "masked", "disabled"]


def test_a_watched_change_restarts_or_reloads_once(machine):
    add_units(machine, "w-restart", "w-reload", "w-listen", "w-fresh")
    machine.run("systemctl start w-restart w-reload w-listen")
    before = {name: machine.unit_property(name, "MainPID") for name in ("w-reload", "w-listen")}
    sls = f"""
        w-listen: {{service.running: [listen: [unit]]}}
        unit:
          file.managed:
            - name: /usr/lib/systemd/system/w-restart.service
            - contents: {json.dumps(unit_text("w-restart", start="sleep 2000"))}
        new:
          file.managed:
            - name: /etc/systemd/system/w-new@.service
            - contents: {json.dumps(unit_text("w-new"))}
        w-restart: {{service.running: [enable: True, watch: [unit]]}}
        w-reload: {{service.running: [reload: True, watch: [unit]]}}
        w-fresh: {{service.running: [reload: True, watch: [unit]]}}
        w-new@one: {{service.running: [enable: True]}}
    """
    assert not any(report.get("uncertain") for report in machine.apply(sls, "test=True").values())
    reports = machine.converges(sls, snapshot(machine, "w-restart w-reload w-listen w-fresh"))
    assert reports["listener_w-listen"]["changes"] == {"w-listen": True}
    assert "2000" in machine.run(f"cat /proc/{machine.unit_property('w-restart', 'MainPID')}/cmdline").stdout
    assert machine.unit_property("w-listen", "MainPID") != before["w-listen"]
    assert machine.unit_property("w-reload", "MainPID") == before["w-reload"]
    assert machine.run("cat /run/w-*.log").stdout == "reloaded\n"


def test_a_restart_has_the_settings_of_a_new_drop_in_or_overriding_file(machine):
    changed = {
        "d-drop": ("d-drop.service.d/new.conf", "[Service]\nEnvironment=AGE=new\n"),
        "d-over": ("d-over.service", unit_text("d-over", more="Environment=AGE=new")),
    }
    add_units(machine, *changed, more="Environment=AGE=old")
    machine.run("systemctl start d-drop d-over")
    reports = machine.apply(
        "".join(
            f"{path}: {{file.managed: [name: /etc/systemd/system/{path}, contents: {json.dumps(text)}, makedirs: 1]}}\n"
            f"{name}: {{service.running: [init_delay: 0, watch: [{path}]]}}\n"
            for name, (path, text) in changed.items()
        )
    )
    assert all(report["result"] for report in reports.values()), reports
    for name in changed:
        assert "AGE=new" in machine.run(f"cat /proc/{machine.unit_property(name, 'MainPID')}/environ").stdout


def test_a_row_of_starts_has_one_reload_and_any_other_change_another(machine):
    add_units(machine, "r-one", "r-two", "r-three")

    def reloads():
        return machine.run("cat /run/reloads").stdout.count("\n")

    machine.write(generator := "/run/systemd/system-generators/count", "#!/bin/sh\necho >> /run/reloads\n")
    machine.run(f"chmod +x {generator}; systemctl daemon-reload")
    before = reloads()
    machine.apply("""
        r-one: {service.running: [init_delay: 0]}
        r-two: {service.running: [init_delay: 0]}
        /etc/systemd/system/r-three.service.d/new.conf:
          file.managed: [contents: "[Service]\\nEnvironment=AGE=new", makedirs: True]
        r-three: {service.running: [init_delay: 0]}
    """)
    assert reloads() == before + 2
    assert machine.unit_property("r-three", "Environment") == "AGE=new"


def test_a_daemon_with_a_bad_config_is_not_stopped_by_a_run_that_would_start_it_again(machine):
    start = f"{BIN}/trona-minion -c /etc/half"
    machine.write("/etc/half/minion", "root_dir: .\nmaster: localhost")
    machine.write("/etc/systemd/system/half.service", unit_text("half", start=start, more="Type=notify"))
    machine.run("systemctl start half; echo >> /etc/half/minion; echo 'user: no-such-user' >> /etc/half/minion")
    before = machine.unit_property("half", "MainPID")
    reports = machine.apply("""
        stop: {service.dead: [name: half]}
        start: {service.running: [name: half.service, reload: True, watch: [config]]}
        config: test.succeed_with_changes
    """)
    for name in ("stop", "start"):
        assert reports[name]["result"] is False and "there is no such user" in reports[name]["comment"]
    assert machine.unit_property("half", "MainPID") == before
    assert machine.apply("half: service.dead")["half"]["result"]


def test_every_state_of_a_unit_file_is_enabled_and_disabled_as_far_as_it_can_be(machine):
    add_units(machine, "e-runtime", "e-both", "e-partner", "e-template@")
    add_units(machine, "e-aliased", more="[Install]\nAlias=e-alias.service")
    add_units(machine, "e-half", more="[Install]\nAlias=e-halves.service")
    machine.write(
        "/usr/lib/systemd/system/e-also.service", "[Service]\nExecStart=true\n[Install]\nAlso=e-partner.service"
    )
    machine.write("/usr/lib/systemd/system/e-static.service", "[Service]\nExecStart=true\n")
    machine.write("/opt/e-linked.service", unit_text("e-linked"))
    machine.write("/opt/e-lent.service", unit_text("e-lent"))
    machine.run("""
        ln -s /usr/lib/systemd/system/e-aliased.service /etc/systemd/system/e-nickname.service
        ln -s /usr/lib/systemd/system/e-half.service /etc/systemd/system/e-halves.service
        ln -s /opt/e-linked.service /etc/systemd/system; ln -s /opt/e-lent.service /run/systemd/system
        systemctl enable --runtime e-runtime e-both
    """)
    names = [
        "e-runtime",
        "e-both",
        "e-also",
        "e-nickname",
        "e-linked",
        "e-lent",
        "e-template@one",
        "e-static",
        "e-half",
    ]
    shown = "systemctl is-enabled e-runtime e-both e-also e-aliased e-linked e-lent e-template@one e-static e-half"
    before = "enabled-runtime enabled-runtime indirect indirect linked linked-runtime disabled static enabled"
    assert machine.run(shown).stdout.split() == before.split()

    def wanted_at_boot():
        return machine.run("find /etc/systemd /run/systemd -path '*.wants/e-*' -printf '%p\\n' | sort").stdout

    machine.converges("\n".join(f"{name}: service.enabled" for name in names[1:]), wanted_at_boot)
    lasting = [path.rpartition("/")[2] for path in wanted_at_boot().split() if path.startswith("/etc")]
    assert lasting == [
        f"e-{name}.service" for name in ("aliased", "both", "half", "lent", "linked", "partner", "template@one")
    ]
    machine.converges("\n".join(f"{name}: service.disabled" for name in names), wanted_at_boot)
    assert wanted_at_boot() == ""
    machine.run("systemctl cat e-linked e-lent")  # a link that is the unit's own file stays


def test_a_unit_that_only_a_generator_can_link_counts_as_enabled(machine):
    machine.write("/etc/rc.local", "#!/bin/sh\n")
    assert machine.run("chmod +x /etc/rc.local; systemctl daemon-reload; systemctl is-enabled rc-local").stdout == (
        "enabled-runtime\n"
    )
    report = machine.apply("rc-local: service.enabled")["rc-local"]
    assert report["result"] is True and not report["changes"]


def test_a_unit_that_cannot_be_enabled_or_masked_fails_in_a_dry_run_too(machine):
    add_units(machine, "x-masked", "x-for-now", "x-template@", "x-packaged")
    machine.run("ln -s ../x-packaged.service /usr/lib/systemd/system/multi-user.target.wants")
    machine.write("/etc/systemd/system/x-own.service", unit_text("x-own"))
    machine.run("systemctl mask x-masked; systemctl mask --runtime x-for-now; systemd-run --unit x-transient sleep 999")
    hints = {
        "x-masked: service.enabled": "is masked",
        "x-for-now: service.enabled": "is masked-runtime",
        "x-transient: service.enabled": "is transient",
        "x-template@: service.dead": "is a template",
        "x-packaged: service.disabled": "Mask it instead",
        "cron: {service.enabled: [enable: true, reload: true, watch: [config]]}": "does not restart cron",
        "x-own: service.masked": "own file",
    }
    reports = machine.apply("\n".join(["config: test.succeed_with_changes", *hints]), "test=True")
    for report, hint in zip(list(reports.values())[1:], hints.values(), strict=True):
        assert report["result"] is False and hint in report["comment"]


def test_a_service_that_cannot_run_fails_with_the_reason(machine):
    add_units(machine, "f-exits", start="sh -c 'echo bad config; sleep 0.2; exit 1'")
    add_units(machine, "f-loops", start="false", more="Restart=always\nStartLimitInterval=0")
    add_units(machine, "f-masked")
    machine.run("systemctl mask f-masked")
    reports = machine.apply("""
        f-exits: {service.running: [init_delay: 2]}
        f-loops: service.running
        f-masked: service.running
        f-none: service.running
        stopped: {service.dead: [name: f-loops]}
    """)
    assert [report["result"] for report in reports.values()] == [False, False, False, False, True]
    assert "bad config" in reports["f-exits"]["comment"]
    assert "is masked" in reports["f-masked"]["comment"]
    assert "not available" in reports["f-none"]["comment"]
    assert machine.unit_property("f-loops", "ActiveState") in ("inactive", "failed")
    assert "is not the name of a service" in machine.apply("a: {service.dead: [name: --all]}")[0]


def test_the_functions(machine):
    add_units(machine, "m-one")
    steps = [
        ("available", True), ("status", False), ("start", True), ("status", True), ("reload", True), ("restart", True),
        ("enable", True), ("enabled", True), ("disable", True), ("enabled", False), ("stop", True), ("status", False),
        ("mask", True), ("masked", True), ("unmask", True), ("masked", False),
    ]  # fmt: skip
    assert machine.evaluate(*(f"service.{name}('m-one')" for name, _ in steps)) == [value for _, value in steps]
    others = ("systemctl_reload()", "available('m-none')", "status('m-o*')", "get_all()")
    *answers, names = machine.evaluate(*(f"service.{call}" for call in others))
    assert answers == [True, False, {"m-one": False}]
    assert "m-one" in names
