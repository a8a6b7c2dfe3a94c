"""Real users against a real fleet, whose config folder they cannot enter."""

import contextlib
import grp
import multiprocessing
import os
import pwd
import socket
import tempfile
from pathlib import Path

import pytest
from fleet import Fleet, wait_until, write_tree
from marks import Marked
from trona.common.errors import DeniedError, UnavailableError
from trona.common.local.address import socket_address
from users import Running, as_user, command_as, needs_root

pytestmark = [needs_root, pytest.mark.xdist_group("access")]

DEV, AUDITOR, RULED, STRANGER = "nobody", "daemon", 54001, 54002
ACL = {
    DEV: ["test.ping", {"web*": ["test.*", "cmd.run"]}, {"G@role:db": ["grains.get"]}, {"@returners": ["syslog"]}],
    f"{grp.getgrgid(pwd.getpwnam(AUDITOR).pw_gid).gr_name}%": ["@jobs", "@pillar", {"@wheel": ["key.list_all"]}],
    RULED: [
        {"web*": [{"mod.restart": {"args": ["nginx|php"]}}, {"cmd.run": {"kwargs": {"cmd": "echo hi", "cwd": None}}}]},
        {"db1": [{"mod.restart": {"kwargs": {"name": "pg|php"}}}]},
        {"web1": [{"state.apply": {"args": ["app|motd"], "kwargs": {"test": True}}}]},
        {"web1": [{"cp.recv": {"kwargs": {"dest": "/.*/in/.*", "files": None, "folders": None, "chunked": None}}}]},
    ],
}
MODULE = "def restart(name, force=False, *more, **options):\n    return name\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    with contextlib.closing(Fleet(folder, publisher_acl=ACL, nodegroups={"gold": "I@tier:gold"})) as fleet:
        write_tree(folder, {"modules/mod.py": MODULE, "files/app.sls": "a: test.nop", "files/motd.sls": "b: test.nop"})
        write_tree(folder, {"modules/debian_svc.py": f"def __virtual__(): return 'svc'\n{MODULE}"})
        write_tree(fleet.pillar, {"top.sls": "base: {web1: [p]}", "p.sls": "{password: hunter22, tier: gold}"})
        for name in ("web1", "db1"):
            fleet.add_minion(name, grains={"role": name[:-1]}, module_dirs=[str(folder / "modules")])
        yield fleet.start(*fleet.minions)


@pytest.fixture
def reloadable(site):
    yield site
    site.master.reload(publisher_acl=ACL, publisher_acl_blacklist={})


def denials(fleet, user):
    found = fleet.client.events("salt/auth/denied", after=0, follow=False)
    return [event["data"] for event in found if event["data"]["user"] == str(user)]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (0, ["*", "test.ping"]),
        (0, ["web*", "cmd.run", "true"]),
        (0, ["-G", "role:web", "test.echo", "x", "-b", "1", "--metadata", "why"]),
        (0, ["db1", "grains.get", "role"]),
        (0, ["-N", "gold", "test.ping"]),
        (0, ["web1", "test.true", "--return", "syslog"]),
        (2, ["web9", "test.true"]),
        (2, ["mail*", "test.ping"]),
        (3, ["-L", "web1,web9", "test.true"]),
        (77, ["*", "cmd.run", "true"]),
        (77, ["*", "test.true", "--subset", "1"]),
        (77, ["-C", "web1 or db1", "test.true"]),
        (77, ["web1", "cmd.run_all", "true"]),
        (77, ["web1", "grains.get", "role"]),
        (77, ["web1", "test.cross_test", "grains.items"]),
        (77, ["-I", "password:h*", "test.ping"]),
        (77, ["-C", "web1 and J@password:h", "--preview-target"]),
        (77, ["web1", "test.true", "--return", "sqlite3"]),
        (77, ["web1", "test.true", "--return", "syslog", "--return_kwargs", "{tag: x}"]),
    ],
)
def test_a_job_is_judged_on_its_function_options_and_every_selected_minion(site, code, words):
    command_as(DEV, site, "trona", *words, check=code)


def test_a_denied_job_is_recorded_and_goes_nowhere(site, tmp_path):
    marked = Marked(tmp_path / "job")
    ran = command_as(DEV, site, "trona", "-L", "db1,web1", "cmd.run", marked.command, check=77)
    assert "grants cmd.run only on 'web*'" in ran.stderr
    assert wait_until(lambda: [denial for denial in denials(site, DEV) if "db1,web1" in denial["reason"]])
    assert "Denied to nobody" in site.master.log
    assert not site.runner("jobs.list_jobs", "search_target=db1?web1")
    assert not marked.runs


@pytest.mark.parametrize(("flags", "real", "unreal"), [([], "db1", "db2"), ([], "db*", "dc*"), (["-L"], "db1", "db2")])
def test_a_denial_does_not_say_whether_a_minion_exists(site, flags, real, unreal):
    said = [command_as(DEV, site, "trona", *flags, tgt, "test.true", check=77).stderr for tgt in (real, unreal)]
    assert said[0].replace(real, unreal) == said[1]


def test_cancelling_anothers_job_needs_no_right_to_read_it(reloadable):
    reloadable.master.reload(publisher_acl={DEV: [{"@runner": ["jobs.cancel"]}]})
    jid = reloadable.client.cmd_async("web1", "test.sleep", [600])
    assert command_as(DEV, reloadable, "run", "jobs.cancel", jid, "--out=json", check=0).json == {"web1": "cancelled"}
    command_as(DEV, reloadable, "run", "jobs.attach", jid, check=77)


def test_listings_hold_only_the_minions_in_the_users_scopes(reloadable):
    reloadable.master.reload(publisher_acl={DEV: [{"web*": ["test.ping"]}]})
    assert command_as(DEV, reloadable, "trona", "*", "--preview-target", "--out=json", check=0).json == ["web1"]
    assert command_as(DEV, reloadable, "run", "manage.present", "--out=json", check=0).json == ["web1"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (0, ["web1", "mod.restart", "nginx"]),
        (0, ["web1", "mod.restart", "name=nginx"]),
        (0, ["db1", "mod.restart", "pg"]),
        (0, ["*", "mod.restart", "php"]),
        (0, ["web1", "cmd.run", "echo hi", "cwd=/"]),
        (0, ["web1", "state.apply", "app,motd", "test=yes"]),
        (77, ["*", "mod.restart", "nginx"]),
        (77, ["web1", "mod.restart", "name=sshd"]),
        (77, ["web1", "mod.restart", "nginx2"]),
        (77, ["web1", "mod.restart", "nginx\n"]),
        (77, ["web1", "mod.restart", "nginx", "True"]),
        (77, ["web1", "mod.restart", "nginx", "other=1"]),
        (77, ["web1", "cmd.run", "cwd=/; id"]),
        (77, ["web1", "cmd.run", "echo hi", "shell=/bin/dash"]),
        (77, ["web1", "state.apply", "test=True"]),
        (77, ["web1", "state.apply", "app"]),
        (77, ["web1", "state.apply", "app,users", "test=True"]),
        (77, ["web1", "state.apply", "app", "test=True", "saltenv=dev"]),
        (77, ["web1", "state.apply", "app", "test=True", "pillar={a: 1}"]),
    ],
)
def test_arguments_are_judged_as_the_function_would_get_them(site, code, words):
    command_as(RULED, site, "trona", *words, check=code)


def test_rules_hold_for_the_python_client_and_a_queued_job_and_are_recorded(site):
    site.minions["db1"].stop()
    site.wait_offline("db1")
    jid = as_user(RULED, lambda: site.client.cmd_async("db1", "mod.restart", kwarg={"name": "sshd"}, queue=600))
    site.start("db1")
    result = site.wait_for_result(jid, "db1")
    assert (result["outcome"], result["fun"]) == ("denied", "mod.restart")
    assert "'name' must match 'pg|php'" in result["return"]
    wait_until(lambda: any(jid in denial["reason"] for denial in denials(site, RULED)))


def test_copying_needs_its_function_and_stays_in_its_destination(site, tmp_path):
    (tmp_path / "in").mkdir()
    with tempfile.NamedTemporaryFile() as source:
        Path(source.name).write_text("hello")
        os.chmod(source.name, 0o644)
        command_as(DEV, site, "cp", "web1", source.name, tmp_path / "in/a", check=77)
        command_as(RULED, site, "cp", "web1", source.name, tmp_path / "in/../a", check=77)
        command_as(RULED, site, "cp", "web1", source.name, tmp_path / "in/a", check=0)
        command_as(RULED, site, "cp", "web1", "-b", "1", source.name, tmp_path / "in/a", check=0)
    assert (tmp_path / "in/a").read_text() == "hello"
    climbing = {"files": {}, "dest": f"{tmp_path}/in/", "folders": ["../out"]}
    assert "leads out of" in as_user(RULED, lambda: site.client.cmd("web1", "cp.recv", kwarg=climbing))["web1"]
    assert os.listdir(tmp_path) == ["in"]
    with pytest.raises(DeniedError, match="not one of yours"):
        as_user(RULED, lambda: site.client.master.call("drop_uploads", {"names": ["a" * 64]}))


def test_history_and_events_are_ones_own_unless_granted(site):
    own = as_user(DEV, lambda: site.client.cmd_async("web1", "test.echo", ["mine"]))
    other = site.client.cmd_async("web1", "test.echo", ["root's"])
    site.wait_for_result(own, "web1"), site.wait_for_result(other, "web1")
    listed = command_as(DEV, site, "run", "jobs.list_jobs", "--out=json", check=0).json
    assert own in listed
    assert {job["User"] for job in listed.values()} == {DEV}
    assert command_as(DEV, site, "run", "jobs.lookup_jid", own, "--out=json", check=0).json == {"web1": "mine"}
    for words in (["jobs.lookup_jid", other], ["jobs.attach", other], ["jobs.print_job", "2" * 20]):
        command_as(DEV, site, "run", *words, check=77)
    command_as(DEV, site, "run", "jobs.list_jobs", "user=root", check=77)
    seen = as_user(DEV, lambda: list(site.client.events(after=0, follow=False)))
    assert {event["data"]["user"] for event in seen} == {DEV}
    assert f"salt/job/{own}/ret/web1" in [event["tag"] for event in seen]
    assert {own, other} <= command_as(AUDITOR, site, "run", "jobs.list_jobs", "--out=json", check=0).json.keys()
    assert as_user(AUDITOR, lambda: site.client.lookup(other).results["web1"]["return"]) == "root's"


def test_a_user_cancels_only_their_own_jobs(site, tmp_path):
    marked = Marked(tmp_path / "job", gated=True)
    jid = as_user(DEV, lambda: marked.publish(site, "web1"))
    marked.wait_started(site)
    command_as(RULED, site, "run", "jobs.cancel", jid, check=77)
    command_as(DEV, site, "run", "jobs.cancel", jid, check=0)
    assert site.wait_for_result(jid, "web1")["outcome"] == "cancelled"


def test_what_a_job_unmasks_is_not_shown_to_a_reader_of_the_history(site):
    site.minions["web1"].stop()
    site.wait_offline("web1")
    job = site.client.publish("web1", "pillar.get", ["password"], {"unmask": True}, queue=600)
    is_watching = multiprocessing.Event()

    def watch():
        attached = site.client.attach(job.jid)
        is_watching.set()
        return [result["return"] for result in attached.results()]

    reader = Running(AUDITOR, watch)
    assert is_watching.wait(30)
    site.start("web1")
    assert [result["return"] for result in job.results()] == ["hunter22"]
    assert reader.result() == ["**********"]


@pytest.mark.parametrize(
    "words",
    [
        ["run", "pillar.show_pillar", "web1"],
        ["run", "cache.pillar"],
        ["run", "cache.grains"],
        ["run", "mine.get", "*", "x"],
        ["run", "fileserver.file_list"],
        ["run", "schedule.list"],
        ["run", "schedule.disable"],
        ["key", "-L"],
        ["key", "--approve-grains", "web1"],
    ],
)
def test_runners_and_keys_need_their_scope(site, words):
    command_as(DEV, site, *words, check=77)


def test_a_scope_opens_what_it_names_and_no_more(reloadable):
    site = reloadable
    assert "hunter22" in command_as(AUDITOR, site, "run", "pillar.show_pillar", "web1", check=0).stdout
    assert "db1" in command_as(AUDITOR, site, "key", "-L", check=0).stdout
    command_as(AUDITOR, site, "key", "-yd", "db1", check=77)
    command_as(AUDITOR, site, "trona", "web1", "test.ping", check=77)
    site.master.reload(publisher_acl={AUDITOR: ["@runner"]})
    for words in (["cache.grains"], ["mine.get", "*", "x"], ["fileserver.file_list"], ["schedule.list"]):
        command_as(AUDITOR, site, "run", *words, check=0)
    assert as_user(AUDITOR, lambda: next(site.client.events("salt/auth", after=0))["data"]["act"]) == "accept"
    command_as(AUDITOR, site, "run", "schedule.add", "x", "function=manage.up", "hours=1", check=77)
    command_as(AUDITOR, site, "key", "-L", check=77)


def test_enrolling_is_granted_apart_from_displacing_a_minion_and_from_the_masters_key(reloadable):
    site = reloadable
    site.master.reload(publisher_acl={DEV: [{"@key": ["accept", "token"]}], AUDITOR: ["@wheel"]})
    command_as(DEV, site, "key", "--token", check=0)
    with pytest.raises(DeniedError, match=r"key\.delete"):
        as_user(DEV, lambda: site.client.master.call("change_keys", {"action": "accept", "keys": [("db1", bytes(32))]}))
    with pytest.raises(DeniedError, match="only root"):
        as_user(AUDITOR, lambda: site.client.master.call("rotate_master_key"))


def test_the_blacklist_wins_over_grants_and_binds_root(reloadable):
    site = reloadable
    barred = {"modules": ["cmd"], "users": [AUDITOR, "sudo_e*"]}
    site.master.reload(publisher_acl={"*": [".*", "@jobs"]}, publisher_acl_blacklist=barred)
    command_as(DEV, site, "trona", "*", "test.true", check=0)
    command_as(DEV, site, "trona", "*", "cmd.run", "true", check=77)
    command_as(DEV, site, "trona", "*", "state.single", "cmd.run", "true", check=77)
    command_as(AUDITOR, site, "run", "jobs.list_jobs", check=77)
    site.trona("*", "cmd.run", "true", check=77)
    site.trona("*", "test.true", env=site.env | {"SUDO_USER": "eve"}, check=77)


def test_a_renamed_module_is_ruled_and_barred_by_its_virtual_name(reloadable):
    site = reloadable
    site.master.reload(publisher_acl={DEV: [{"web1": [{"svc.restart": {"args": ["php"]}}]}]})
    command_as(DEV, site, "trona", "web1", "svc.restart", "name=php", check=0)
    assert "must match 'php'" in str(command_as(DEV, site, "trona", "web1", "svc.restart", "sshd", check=77))
    command_as(DEV, site, "trona", "web1", "debian_svc.restart", "php", check=77)
    site.trona("web1", "debian_svc.restart", "php", check=0)
    site.master.reload(publisher_acl_blacklist={"modules": ["svc"]})
    site.trona("web1", "svc.restart", "php", check=77)
    assert "Call it as svc.restart" in str(site.trona("web1", "debian_svc.restart", "php", check=77))
    site.trona("web1", "mod.restart", "php", check=0)


@pytest.mark.parametrize("stays", [True, False])
def test_a_reload_reaches_a_stream_that_is_open(reloadable, stays):
    site, is_open = reloadable, multiprocessing.Event()
    site.master.reload(publisher_acl={DEV: ["test.ping", "@state"]})

    def first_new_job():
        stream = site.client.events("salt/job/*/new")
        is_open.set()
        return next(stream)["data"]["user"]

    follower = Running(DEV, first_new_job)
    assert is_open.wait(30)
    site.master.reload(publisher_acl={DEV: ["test.ping"]} if stays else {})
    site.client.cmd("web1", "test.ping")
    if stays:
        command_as(DEV, site, "trona", "web1", "test.ping", check=0)
        assert follower.result() == DEV
    else:
        with pytest.raises(DeniedError):
            follower.result()


def test_a_user_without_rights_holds_no_connection_and_fills_no_log(site):
    def connect_and_say_nothing():
        for _ in range(300):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(10)
                connection.connect(socket_address("master", site.client.master.config_dir))
                assert b"grants this user nothing" in connection.makefile("rb").read()

    as_user(STRANGER, connect_and_say_nothing)
    assert site.client.cmd("web1", "test.ping") == {"web1": True}
    assert 0 < len(wait_until(lambda: denials(site, STRANGER))) < 70
    assert site.master.log.count(f"Denied to {STRANGER}") < 70


def test_a_user_with_rights_has_a_share_of_the_connections(site):
    with pytest.raises(UnavailableError, match="32 calls at once"):
        as_user(RULED, lambda: len([site.client.events() for _ in range(33)]))
    assert as_user(DEV, lambda: site.client.cmd("web1", "test.ping")) == {"web1": True}


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("*", "not a regular expression"),
        ("@job", "Did you mean '@jobs'"),
        ({"N@none": ["test.ping"]}, "no nodegroup"),
        ({"cmd.run": {"args": ["ls"]}}, "needs a target"),
        ({"*": [{"cmd.run": {"arg": ["ls"]}}]}, "not an argument rule"),
        ({"@wheel": [{"key.accept": {"args": ["web1"]}}]}, "no rules for their arguments"),
    ],
)
def test_a_malformed_entry_is_a_fault_in_the_config(fleet, entry, problem):
    fleet.master.configure(publisher_acl={DEV: ["test.ping", entry]})
    said = fleet.command("trona-master", "--check-config", check=78).stderr
    assert "publisher_acl:nobody:1" in said
    assert problem in said
