import os
import struct
import tempfile
from pathlib import Path

import pytest
from fleet import write_tree

ACL = "system.posix_acl_access"


def acl_for(uid):
    """Mode 640, where the one who may read is this user and not the group."""
    entries = [(0x01, 6, -1), (0x02, 4, uid), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_a_rewritten_file_and_its_backup_admit_nobody_new(area):
    write_tree(area.node.files, {"new": "b\n"})
    area.put({"listed": "a\n", "plain": "a\n", "fetched": "a\n"})
    try:
        for name in ("listed", "fetched"):
            os.setxattr(area / name, ACL, acl_for(4001))
    except OSError:
        pytest.skip("needs a file system with access control lists")
    os.setxattr(area.path, "system.posix_acl_default", acl_for(4002))
    area.apply("edit: {file.replace: [names: [@/listed, @/plain], pattern: a, repl: b]}")
    area.node.call("cp.get_file", "salt://new", area / "fetched")
    assert {(area / name).read_text() for name in ("listed", "plain", "fetched")} == {"b\n"}
    assert {os.getxattr(area / name, ACL) for name in ("listed", "listed.bak", "fetched")} == {acl_for(4001)}
    assert ACL not in os.listxattr(area / "plain") + os.listxattr(area / "plain.bak")


def test_a_diff_shows_neither_a_replaced_secret_nor_a_private_key(area):
    write_tree(area.node.pillar, {"top.sls": "base: {'*': [db]}", "db.sls": "password: brand-new"})
    area.put(
        {"conf": "port=1\npw=outdated\n", "edited": "pw=outdated\n", "key": "-----BEGIN PRIVATE KEY-----\noutdated\n"}
    )
    reports = area.apply("""
conf: {file.managed: [name: @/conf, contents: [port=2, "pw={{ pillar.password }}"]]}
edited: {file.keyvalue: [name: @/edited, key: pw, value: {{ pillar.password }}]}
key: {file.managed: [name: @/key, contents: other]}
""")
    assert all(report["changes"] for report in reports.values())
    assert "outdated" not in str(reports) and "brand-new" not in str(reports)
    assert "-port=1\n-pw=**********\n" in reports["conf"]["changes"]["diff"]


def test_a_path_with_two_spellings_is_not_lost(area):
    write_tree(area.node.files, {"site/a": "a", "outer/same/.keep": ""})
    area.put({"real/junk": "", "other/only": "precious"})
    (area / "alias").symlink_to("real")
    (area / "same").symlink_to("other")
    reports = area.apply("""
site: {file.recurse: [name: @/alias/site, source: salt://site]}
cleaned: {file.directory: [name: @/alias, clean: true, require: [file: site]]}
loop: {file.symlink: [name: @/same/only, target: @/other/only, force: true]}
onto its target: {file.rename: [name: @/other, source: @/same, force: true]}
spared: {file.recurse: [name: @/, source: salt://outer, clean: true, exclude_pat: same]}
""")
    assert "would replace what it leads to" in reports["onto its target"]["comment"]
    assert "exclude_pat spares" in reports["spared"]["comment"]
    assert area.names("real") == ["site", "site/a"]
    assert "would replace its target" in reports["loop"]["comment"]
    area.node.call("file.copy", area / "real/site/a", area / "other", "remove_existing=True")
    assert (area / "other/only").read_text() == "precious"


def test_a_state_that_fails_midway_reports_what_it_did(area):
    area.put({"kept": "old\n"})
    reports = area.apply("""
midway: {file.managed: [name: @/new/conf, contents: a, makedirs: true, check_cmd: 'false']}
at once: {file.managed: [name: @/kept, contents: a, backup: minion, check_cmd: 'false']}
""")
    assert all(report["result"] is False and "check_cmd" in report["comment"] for report in reports.values())
    assert reports["midway"]["changes"] == {"completed": [f"create {area / 'new'}"]}
    assert reports["at once"]["changes"] == {}


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_move_to_another_file_system_keeps_the_owners(area):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == area.path.stat().st_dev:
        pytest.skip("needs /dev/shm as a second file system")
    area.put({"from/key": "private"})
    (area / "from/key").chmod(0o600)
    os.chown(area / "from/key", 4001, 4001)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        area.apply(f"{far}/to: {{file.rename: [source: @/from]}}")
        status = Path(far, "to/key").stat()
    assert (status.st_uid, status.st_mode & 0o777, area.names()) == (4001, 0o600, [])
