"""Users, groups and SSH keys, on a real system."""

import json
import re

import pytest
from container import FIRST_RUN_SECONDS
from fleet import BIN, write_tree

pytestmark = [pytest.mark.xdist_group("machine"), pytest.mark.timeout(FIRST_RUN_SECONDS)]

HASH = "$6$pepper$" + "h" * 86
KEY_A, KEY_B, KEY_C = ("AAAAC3NzaC1lZDI1NTE5AAAAI" + letter * 43 for letter in "ABC")
MARKER = "# Lines below here are managed by Salt, do not edit\n"


@pytest.fixture
def converges(machine):
    script = """cat /etc/passwd /etc/group /etc/shadow
    find /home /srv /etc/keys /var/spool/cron -printf '%p %u %g %m\\n' -type f -exec cat -v {} \\; 2>&1 || true"""
    return lambda sls: machine.converges(sls, lambda: machine.run(script).stdout)


def shown(machine, script):
    return machine.run(script).stdout.strip()


def call(machine, *words):
    return json.loads(machine.call(*words))["local"]


def test_a_dry_run_foresees_states_that_depend_on_each_other(machine, converges):
    sls = f"""
chain: {{group.present: [gid: 4100]}}
chain-extra: {{group.present: [system: true]}}
ann:
  user.present: [uid: 4101, gid: 4100,
                 groups: [chain-extra], remove_groups: false, home: /srv/deep/ann, fullname: Ann É]
bob: {{user.present: [optional_groups: [chain, nowhere]]}}
bobs own group: {{group.present: [name: bob, addusers: [ann]]}}
key a: {{ssh_auth.present: [name: {KEY_A}, user: ann, enc: ed25519]}}
key a again: {{ssh_auth.present: [name: ssh-ed25519 {KEY_A}, user: ann]}}
key b: {{ssh_auth.present: [name: ssh-ed25519 {KEY_B} b, user: bob]}}
job: {{cron.present: [name: /bin/true, user: ann, minute: 5]}}
job again: {{cron.present: [name: /bin/true, user: ann, minute: 5]}}
HOME: {{cron.env_present: [value: /tmp, user: bob]}}
/home/bob/notes: {{file.managed: [contents: hi, user: bob, group: bob]}}
"""
    dry = machine.apply(sls, "test=True")
    assert {name for name, report in dry.items() if report["result"] is not None} == {"key a again", "job again"}
    assert {name for name, report in dry.items() if report.get("uncertain")} == {"chain-extra", "bob"}
    assert converges(sls)["ann"]["changes"]["groups"] == ["chain", "chain-extra"]
    assert shown(machine, "cd /srv/deep; stat -c '%U %a' ann/.ssh ann/.ssh/*") == "ann 700\nann 600"
    assert shown(machine, "id -nG bob") == "bob chain"

    reports = converges("""
ann: {user.absent: [purge: true]}
bob: {user.absent: []}
chain: {group.absent: []}
its job: {cron.absent: [user: ann]}
""")
    assert reports["bob"]["changes"] == {"bob": "removed", "bob group": "removed"}
    assert machine.succeeds("test -d /home/bob -a ! -e /srv/deep/ann")


def test_users_and_groups_are_brought_up_to_date(machine, converges):
    machine.run("groupadd -g 4200 up1; groupadd up2; useradd -M -G up1,adm -c 'Old,1,2,3,x' cy; useradd -G up2 di")
    reports = converges("""
up1: {group.present: [gid: 4250]}
cy:
  user.present: [uid: 4251, allow_uid_change: true, gid: up1, allow_gid_change: true, groups: [up2], shell: /bin/bash,
                 fullname: -New, maxdays: 90, expire: 30000]
up2: {group.present: [members: [cy, root]]}
adm: {group.present: [addusers: [di], delusers: [cy]]}
""")
    assert reports["cy"]["changes"] == {
        "uid": 4251,
        "gid": 4250,
        "groups": ["up1", "up2"],
        "shell": "/bin/bash",
        "fullname": "-New",
        "home": "/home/cy",
        "max": 90,
        "expire": 30000,
    }
    assert shown(machine, "getent passwd cy") == "cy:x:4251:4250:-New,1,2,3,x:/home/cy:/bin/bash"
    assert shown(machine, "stat -c %U /home/cy; id -nG di") == "cy\ndi adm"


def test_passwords_are_set_and_never_shown(machine, converges):
    machine.run("useradd pw-kept; useradd pw-empty; useradd pw-unset; printf 'pw-kept:own\\npw-empty:own' | chpasswd")
    for program in ("useradd", "usermod", "chpasswd", "chage"):
        machine.write(
            f"/usr/local/sbin/{program}", f'#!/bin/sh\necho "$0 $*" >> /run/argv\nexec /usr/sbin/{program} "$@"'
        )
    machine.run("cd /usr/local/sbin; sed -i s,/usr/sbin,/usr/bin, chage; chmod +x useradd usermod chpasswd chage")
    reports = converges(f"""
pw-new: {{user.present: [password: '{HASH}', mindays: 0, warndays: 3, createhome: false]}}
pw-clear: {{user.present: [password: 'open: sesame', hash_password: true]}}
pw-kept: {{user.present: [password: '{HASH}', enforce_password: false]}}
pw-unset: {{user.present: [password: '{HASH}', enforce_password: false]}}
pw-empty: {{user.present: [empty_password: true]}}
""")
    arguments = shown(machine, "cat /run/argv; cd /usr/local/sbin; rm useradd usermod chpasswd chage")
    assert "chpasswd" in arguments
    assert not any(secret in arguments + json.dumps(reports) for secret in ("$6$", "sesame"))
    hashes = dict(line.split(":")[:2] for line in shown(machine, "cat /etc/shadow").splitlines())
    assert hashes["pw-new"] == hashes["pw-unset"] == HASH != hashes["pw-kept"] and hashes["pw-empty"] == ""
    assert machine.succeeds(f"""perl -e 'exit(crypt("open: sesame", $ARGV[0]) ne $ARGV[0])' '{hashes["pw-clear"]}'""")
    assert reports["pw-unset"]["changes"]["passwd"] == reports["pw-new"]["changes"]["password"] == "XXX-REDACTED-XXX"


def test_what_the_host_rules_out_fails_in_a_dry_run_too(machine):
    sls = f"""
daemon: {{user.present: [uid: 4300]}}
twin: {{user.present: [uid: 0]}}
lonely: {{user.present: [groups: [nowhere]]}}
clash: {{group.present: [gid: 0]}}
ghosts: {{group.present: [members: [ghost]]}}
root: {{group.absent: []}}
{KEY_A}: {{ssh_auth.present: [user: nobody]}}
"""
    hints = ["allow_uid_change", "belongs to 'root'", "no group 'nowhere'", "group 'root'", "no user 'ghost'"]
    for reports in (machine.apply(sls, "test=True"), machine.apply(sls)):
        for report, hint in zip(reports.values(), [*hints, "primary group", "home folder"], strict=True):
            assert report["result"] is False and hint in report["comment"]


def test_bad_arguments_stop_the_run_before_it_starts(machine):
    cases = {
        "user.present: [name: --help]": "cannot be the name",
        'user.present: [password: "secret\\nroot:x"]': "'password' cannot hold",
        "user.present: [fullname: 'a,b']": "'fullname' cannot hold",
        "user.present: [password_lock: true]": "not supported",
        "group.present: [members: [], addusers: [a]]": "whole list",
        "user.present: [groups: ['']]": "blank name",
        "user.present: [password: ' ']": "only white space",
        "user.absent: [name: '']": "cannot be the name",
        "group.present: [members: '']": "blank name",
        f"ssh_auth.absent: [name: {KEY_A}, user: '']": "'user' is blank",
        "ssh_auth.manage: [user: root, ssh_keys: ['']]": "not a public SSH key",
        "ssh_auth.manage: [user: root, ssh_keys: null]": "'ssh_keys' is missing",
        f"ssh_auth.present: [name: {KEY_A}, user: root, options: [from=10.0.0.1]]": "double quotes",
        "ssh_auth.present: [name: not a key, user: root]": "not a public SSH key",
        f'ssh_auth.present: [name: {KEY_A}, user: root, comment: "a\\nb"]': "one line",
        f"ssh_auth.present: [name: {KEY_A}, user: root, options: [command=a b]]": "double quotes",
        "ssh_auth.present: [source: 'salt://none.pub', user: root]": "none.pub",
    }
    faults = machine.apply("\n".join(f"bad{at}: {{{case}}}" for at, case in enumerate(cases)))
    for fault, hint in zip(faults, cases.values(), strict=True):
        assert hint in fault and "secret" not in fault


def test_purging_removes_only_a_home_that_is_the_users_own(machine, converges):
    machine.run("""
        mkdir -p /srv/p-shared /srv/p-target; echo data | tee /srv/p-shared/file /srv/p-target/file
        useradd -M -d /srv/p-shared p-guest
        useradd -m -d /srv/p-outer p-outer; useradd -m -d /srv/p-outer/inner p-inner
        useradd -M -d /srv/p-link p-link; ln -s p-target /srv/p-link; chown p-link /srv/p-target
        useradd -M -o -u 0 -d /srv/p-shared p-root
        useradd -m -d /srv/p-own p-own; useradd -g p-own p-mate
        useradd -m -d /srv/p-mount p-mount; mkdir /srv/p-mount/nfs; mount --bind /srv/p-shared /srv/p-mount/nfs
    """)
    purge = "it: {{user.absent: [names: [{}], purge: true, force: true]}}"
    refused = machine.apply(purge.format("p-mount"))["it"]
    machine.run("umount /srv/p-mount/nfs; id p-mount")
    assert refused["result"] is False and "mounted at /srv/p-mount/nfs" in refused["comment"]
    reasons = {"p-guest": "another user", "p-outer": "of 'p-inner'", "p-link": "a link", "p-root": "another user"}
    reports = converges(
        "\n".join(f"{name}: {{user.absent: [purge: true, force: true]}}" for name in [*reasons, "p-own"])
    )
    assert all(reason in reports[name]["comment"] for name, reason in reasons.items())
    assert shown(machine, "cat /srv/p-shared/file /srv/p-link/file; id -gn p-mate") == "data\ndata\np-own"
    assert machine.succeeds("test -d /srv/p-outer/inner -a ! -e /srv/p-own")


def test_a_home_that_is_made_later_gets_the_sites_mode(machine, converges):
    machine.run("useradd -M late; cp /etc/login.defs /run")
    try:
        converges("/etc/login.defs: {file.append: [text: HOME_MODE 0710]}\nlate: user.present\nearly: user.present")
    finally:
        machine.run("cp /run/login.defs /etc")
    assert shown(machine, "stat -c %a /home/late /home/early") == "710\n710"


def test_blank_values_take_nothing_away_and_text_is_as_typed(machine, converges):
    machine.run(f"groupadd b-staff; useradd -m -G adm,b-staff -p '{HASH}' blank; useradd -m -G adm optional")
    converges("""
blank: {user.present: [groups: null, password: '', shell: '', home: '', gid: '']}
b-staff: {group.present: [members: null, addusers: [''], delusers: ['']]}
optional: {user.present: [optional_groups: [b-staff]]}
typed: {user.present: [password: 0123, hash_password: true, fullname: No, roomnumber: 1.10, workphone: +0123]}
""")
    assert shown(machine, "id -nG blank; id -nG optional") == "blank adm b-staff\noptional adm b-staff"
    assert shown(machine, "getent shadow blank | cut -d: -f2; getent passwd typed | cut -d: -f5") == (
        f"{HASH}\nNo,1.10,+0123"
    )
    machine.run("""perl -e 'exit(crypt("0123", $ARGV[0]) ne $ARGV[0])' "$(getent shadow typed | cut -d: -f2)" """)


def test_a_blank_switch_takes_nothing_away_and_a_removal_that_fails_late_is_reported(machine):
    machine.run(
        "useradd --groups sudo --password '$6$old' blanks; useradd --create-home spooled; touch /var/mail/spooled"
    )
    reports = machine.apply("""
        blanks: {user.present: [groups: [adm], remove_groups: null, password: $6$new, enforce_password: null]}
        spooled: {user.absent: [purge: True]}
    """)
    assert reports["blanks"]["changes"]["groups"] == ["adm", "blanks", "sudo"]
    assert ":$6$old:" in shown(machine, "getent shadow blanks")
    assert reports["spooled"]["result"] is False and reports["spooled"]["changes"]["spooled"] == "removed"


def test_a_file_that_cannot_be_read_is_not_an_empty_one(machine):
    machine.run("useradd -m shut; crontab -u shut -", input=f"{MARKER}* * * * * job\n")
    machine.run("cd; mkdir .ssh; install -m 600 /dev/null .ssh/authorized_keys", user="shut")
    sls = f"""
key: {{ssh_auth.absent: [name: {KEY_A}, user: shut]}}
job: {{cron.absent: [user: shut]}}
shut: {{user.present: [empty_password: true]}}
"""
    write_tree(machine.files, {"shut.sls": sls})
    # Root without these capabilities is held to each file's mode, as it is on NFS.
    command = f"setpriv --bounding-set=-dac_override,-dac_read_search {BIN}/trona-call --local --out=json"
    script = f"chmod 0 /etc/shadow; {command} state.apply shut || true; chmod 640 /etc/shadow"
    done = machine.run(script, env={"PYTHONPYCACHEPREFIX": "/var/cache/python"})
    outcomes = [(report["result"], "Permission denied" in report["comment"]) for report in done.json["local"].values()]
    assert outcomes == [(False, True)] * 3, done.stdout


def test_states_that_would_undo_each_other_are_refused(node):
    pairs = [
        ("user.present: [name: a, shell: /bin/sh]", "user.present: [name: a, shell: /bin/bash]"),
        ("user.present: [name: b]", "user.absent: [name: b]"),
        ("user.present: [name: c, groups: [adm]]", "group.present: [name: docker, addusers: [c]]"),
        ("group.present: [name: d, members: [x]]", "user.present: [name: y, groups: [d], remove_groups: false]"),
        ("group.present: [name: e, gid: 1]", "group.present: [name: e, gid: 2]"),
        ("group.present: [name: f, addusers: [z]]", "group.present: [name: f, delusers: [z]]"),
        ("cron.present: [name: g, hour: 1]", "cron.present: [name: g, hour: 2]"),
        ("cron.present: [name: h, identifier: 1]", "cron.present: [name: i, identifier: 1]"),
        ("cron.env_present: [name: J, value: 1]", "cron.env_absent: [name: J]"),
        (f"ssh_auth.present: [name: {KEY_A}, user: k]", f"ssh_auth.absent: [name: {KEY_A}, user: k]"),
        (f"ssh_auth.present: [name: {KEY_A}, user: l]", f"ssh_auth.manage: [ssh_keys: [{KEY_B}], user: l]"),
        (f"ssh_known_hosts.present: [name: m, key: {KEY_A}]", f"ssh_known_hosts.present: [name: M, key: {KEY_B}]"),
        ("service.disabled: [name: n]", "service.running: [name: n.service, enable: true]"),
    ]
    agreeing = f"""
ok1: {{user.present: [name: o, groups: [p], optional_groups: [q], shell: /bin/sh]}}
ok2: {{user.present: [name: o, uid: 4999]}}
ok3: {{group.present: [names: [o, p, q], members: [o]]}}
ok4: {{cron.present: [name: r, minute: 05, dayweek: Monday]}}
ok5: {{cron.present: [name: r, minute: 5, dayweek: mon]}}
ok6: {{cron.present: [name: r, identifier: other, hour: 2]}}
ok7: {{ssh_auth.manage: [ssh_keys: [{KEY_A}], user: s]}}
ok8: {{ssh_auth.absent: [name: {KEY_B}, user: s]}}
stop: {{service.dead: [name: t, enable: false]}}
start: {{service.running: [name: t, enable: true]}}
pause: {{cron.absent: [name: u]}}
deploy: {{test.nop: [require: [pause]]}}
resume: {{cron.present: [name: u, require: [deploy]]}}
"""
    sls = "\n".join(f"first{at}: {{{one}}}\nlast{at}: {{{other}}}" for at, (one, other) in enumerate(pairs))
    faults = node.apply(sls + agreeing, "test=True")
    told = {re.search(r"last(\d+) .* by 'first\1' .* undo each other", fault)[1] for fault in faults}
    assert len(faults) == len(told) == len(pairs)


def test_a_new_user_whose_only_group_is_the_primary_one_is_not_listed_in_it(machine, converges):
    machine.run("groupadd -g 4711 jon")
    converges("jon: {user.present: [gid: jon, groups: [jon]]}")
    assert machine.run("getent group jon; id -Gn jon").stdout == "jon:x:4711:\njon\n"


def test_keys_are_added_changed_and_removed(machine, converges):
    machine.run("useradd -m fay; useradd -m gus; ln -s /home /srv/homes; usermod -d /srv/homes/gus gus")
    machine.write("/home/fay/.ssh/authorized_keys", f"# mine\nssh-ed25519 {KEY_A} old\nssh-ed25519 {KEY_B}\nnonsense")
    write_tree(machine.files, {"team.pub": f"# team\nssh-ed25519 {KEY_B} b\nno-pty ssh-ed25519 {KEY_C} c\n"})
    machine.write("/home/gus/.ssh/authorized_keys", f"ssh-ed25519 {KEY_A}\n")
    reports = converges(f"""
{KEY_A}: {{ssh_auth.present: [user: fay, enc: ed25519, comment: new, options: ['command="ssh-x AAAA, y"', no-pty]]}}
gone: {{ssh_auth.absent: [user: fay, source: 'salt://team.pub']}}
team: {{ssh_auth.present: [user: fay, source: 'salt://team.pub', config: /etc/keys/%u, options: [restrict]]}}
only: {{ssh_auth.manage: [user: gus, ssh_keys: [ssh-ed25519 {KEY_C} c]]}}
""")
    assert [report["changes"] for report in reports.values()] == [
        *({KEY_A: "Updated"}, {"gone": "Removed"}, {"team": "New"}, {KEY_A: "Removed", KEY_C: "New"})
    ]
    assert shown(
        machine, "cat /home/fay/.ssh/*; echo; cat /etc/keys/fay; stat -c '%U %a' /etc/keys /etc/keys/fay"
    ).split("\n") == [
        *("# mine", f'command="ssh-x AAAA, y",no-pty ssh-ed25519 {KEY_A} new', "nonsense"),
        *(f"restrict ssh-ed25519 {KEY_B} b", f"restrict ssh-ed25519 {KEY_C} c", "root 755", "fay 600"),
    ]


def test_a_users_link_does_not_lead_root_elsewhere(machine):
    machine.run("useradd -m hal; mkdir /srv/roots; echo private > /srv/roots/keys; ln /srv/roots/keys /home/hal/hard")
    machine.run("cd /home/hal; ln -s /srv/roots folder; ln -s /srv/roots/keys file; mkfifo pipe", user="hal")
    hints = {"folder/keys": "not followed", "folder/new/keys": "not followed", "file": "not followed"}
    hints |= {"hard": "hard link", "pipe": "not a regular file"}
    reports = machine.apply(
        "\n".join(f"{c}: {{ssh_auth.present: [name: {KEY_A}, user: hal, config: {c}]}}" for c in hints)
    )
    for config, hint in hints.items():
        assert reports[config]["result"] is False and hint in reports[config]["comment"]
    assert shown(machine, "ls -A /srv/roots; cat /srv/roots/keys") == "keys\nprivate"


def test_a_hosts_file_that_is_mounted_by_itself_is_written_through(machine):
    machine.write("/run/hosts", "127.0.0.1 localhost\n10.0.0.1 a-long-name\n")
    machine.run("touch /etc/hosts; mount --bind /run/hosts /etc/hosts")
    try:
        machine.converges("10.0.0.1: {host.only: [hostnames: b]}", lambda: shown(machine, "cat /run/hosts"))
        assert shown(machine, "getent hosts b").split() == ["10.0.0.1", "b"]
    finally:
        machine.run("umount /etc/hosts")
    assert shown(machine, "cat /run/hosts") == "127.0.0.1 localhost\n10.0.0.1 b"


def test_a_file_that_is_mounted_by_itself_is_copied_through(machine):
    machine.write("/run/motd", "an old and longer text")
    machine.run("mkdir -p /mnt/own; touch /mnt/own/motd; mount --bind /run/motd /mnt/own/motd")
    write_tree(machine.files, {"motd": "new"})
    try:
        assert call(machine, "cp.get_file", "salt://motd", "/mnt/own/motd") == "/mnt/own/motd"
    finally:
        machine.run("umount /mnt/own/motd")
    assert shown(machine, "ls -A /mnt/own; cat /run/motd") == "motd\nnew"


def test_the_functions(machine):
    assert call(machine, "group.add", "fn", "4400") is True
    assert call(machine, "user.add", "ida", "uid=4401", "groups=fn,adm", "fullname=Ida B") is True
    assert call(machine, "user.info", "ida").items() >= {"uid": 4401, "fullname": "Ida B", "home": "/home/ida"}.items()
    assert call(machine, "user.list_groups", "ida") == ["adm", "fn", "ida"]
    assert "ida" in call(machine, "user.list_users")
    assert {"name": "fn", "passwd": "x", "gid": 4400, "members": ["ida"]} in call(machine, "group.getent")

    job = ["cron.set_job", "ida", "0", "3", "*", "*", "*"]
    assert [call(machine, *job, cmd, "identifier=j") for cmd in ("a", "b", "b")] == ["new", "updated", "present"]
    assert call(machine, "cron.list_tab", "ida")["crons"][0].items() >= {"hour": "3", "cmd": "b"}.items()
    assert call(machine, "cron.rm_job", "ida", "b", "identifier=j") == "removed"
    assert call(machine, "cron.raw_cron", "ida") == MARKER

    assert call(machine, "ssh.set_auth_key", "ida", KEY_A, "enc=ed25519", "comment=c") == "new"
    assert call(machine, "ssh.auth_keys", "ida")[KEY_A].items() >= {"enc": "ssh-ed25519", "comment": "c"}.items()
    assert call(machine, "ssh.rm_auth_key", "ida", KEY_A) == "Key removed"

    assert call(machine, "user.delete", "ida", "remove=True") is call(machine, "group.delete", "fn") is True
    assert call(machine, "group.info", "fn") == {}
