import os

import pytest
from fleet import write_tree

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing an owner needs root")


def test_an_empty_or_false_template_means_none(area):
    area.put({"source": "{{ kept }}"})
    area.apply("""
        @/a: {file.managed: [source: @/source, template: '']}
        @/b: {file.managed: [source: @/source, template: false]}
    """)
    assert (area / "a").read_text() == (area / "b").read_text() == "{{ kept }}"


def test_content_comes_from_sources_contents_pillar_and_grains(area):
    template = "{{ name }} {{ source }} {{ mode }} {{ a.x }}{{ a.y }} {{ extra }}\n"
    write_tree(area.node.files, {"plain": "plain\n", "t.j2": template, "run.sh": "#!/bin/sh\n"})
    (area.node.files / "run.sh").chmod(0o751)
    write_tree(area.node.pillar, {"top.sls": "base: {'*': [p]}", "p.sls": "motd: {text: hello}"})
    area.put({"old": "before\n", "kept": "mine\n"})
    reports = area.converges("""
@/a/b/plain: {file.managed: [source: [salt://none, salt://plain], makedirs: true, mode: 640]}
@/templated:
  file.managed: [source: salt://t.j2, template: jinja, mode: 644, defaults: {a: {x: 1, y: 1}}, context: {a: {y: 2}},
                 extra: more]
@/old: {file.managed: [contents: [one, 2], backup: minion]}
@/local: {file.managed: [source: @/old]}
@/bare: {file.managed: [contents: text, contents_newline: false]}
@/pillar: {file.managed: [contents_pillar: "motd:text"]}
@/grain: {file.managed: [contents_grains: id]}
@/latin: {file.managed: [contents: é, encoding: latin-1]}
@/kept: {file.managed: [contents: theirs, replace: false, mode: '0600']}
@/run: {file.managed: [source: salt://run.sh, mode: keep]}
@/empty: file.managed
@/never: {file.managed: [create: false]}
""")
    assert {name: (area / name).read_bytes() for name in area.names() if (area / name).is_file()} == {
        "a/b/plain": b"plain\n",
        "templated": f"{area / 'templated'} salt://t.j2 0644 12 more\n".encode(),
        "old": b"one\n2\n",
        "local": b"one\n2\n",
        "bare": b"text",
        "pillar": b"hello\n",
        "grain": b"node1\n",
        "latin": b"\xe9\n",
        "kept": b"mine\n",
        "run": b"#!/bin/sh\n",
        "empty": b"",
    }
    assert [area.mode(name) for name in ("a", "a/b/plain", "kept", "run")] == [0o750, 0o640, 0o600, 0o751]
    assert reports[f"{area / 'a/b/plain'}"]["changes"] == {"diff": "New file", "mode": "0640"}
    assert reports[f"{area / 'old'}"]["changes"]["diff"].endswith("-before\n+one\n+2\n")
    assert [path.read_text() for path in area.node.folder.rglob("old_*")] == ["before\n"]


def test_a_write_keeps_mode_attributes_and_links(area):
    area.put({"real": "old\n", "other": "other\n"})
    (area / "real").chmod(0o604)
    os.setxattr(area / "real", "user.note", b"kept")
    (area / "link").symlink_to("real")
    (area / "replaced").symlink_to("other")
    area.converges("""
@/link: {file.managed: [contents: new]}
@/replaced: {file.managed: [contents: new, follow_symlinks: false]}
""")
    assert ((area / "real").read_text(), area.mode("real")) == ("new\n", 0o604)
    assert os.getxattr(area / "real", "user.note") == b"kept"
    assert (area / "link").is_symlink() and not (area / "replaced").is_symlink()
    assert (area / "other").read_text() == "other\n"


@needs_root
def test_owners_are_set_and_a_new_owner_gets_no_setuid(area):
    area.put({"tree/program": "", "outside": ""})
    (area / "tree/program").chmod(0o4755)
    (area / "tree/link").symlink_to(area / "outside")
    area.converges("""
@/tree: {file.directory: [user: 4321, group: 4322, recurse: [user, group]]}
@/new/file: {file.managed: [user: 4321, contents: x, makedirs: true]}
@/link: {file.symlink: [target: outside, user: 4321]}
""")
    assert {name for name in area.names() if (area / name).lstat().st_uid != 4321} == {"outside"}
    assert area.mode("tree/program") == 0o755


def test_diffs_hide_secrets_and_large_files(area):
    write_tree(area.node.pillar, {"top.sls": "base: {'*': [p]}", "p.sls": "db: {password: new-secret}"})
    write_tree(area.node.files, {"large": "x" * 2_000_000})
    area.put({"secret": "old-secret\n", "quiet": "a\n", "large": "y" * 2_000_000})
    reports = area.converges("""
secret: {file.managed: [name: @/secret, contents_pillar: "db:password"]}
quiet: {file.managed: [name: @/quiet, contents: b, show_changes: false]}
large: {file.managed: [name: @/large, source: salt://large]}
""")
    assert [report["changes"]["diff"] for report in reports.values()] == [
        "<secret from the pillar>",
        "<show_changes=False>",
        "Replace 2,000,000 bytes with 2,000,000",
    ]


def test_a_state_that_fails_leaves_the_file(area):
    area.put({"conf": "good\n", "folder/x": ""})
    reports = area.apply("""
refused: {file.managed: [name: @/conf, contents: bad, check_cmd: grep good]}
no_parent: {file.managed: [name: @/none/file]}
folder: {file.managed: [name: @/folder, contents: x]}
no_user: {file.managed: [name: @/conf, contents: x, user: no-such-user]}
no_key: {file.managed: [name: @/conf, contents_pillar: nothing]}
passed: {file.managed: [name: "@/it's new", contents: good, check_cmd: grep good]}
""")
    assert [name for name, report in reports.items() if report["result"]] == ["passed"]
    assert "makedirs" in reports["no_parent"]["comment"]
    assert area.names() == ["conf", "folder", "folder/x", "it's new"]
    assert (area / "conf").read_text() == "good\n"


def test_a_dry_run_does_not_vouch_for_check_cmd(area):
    area.put({"same": "a\n"})
    arguments = "contents: a, mode: 600, check_cmd: 'touch @/ran; false'"
    reports = area.apply(f"@/same: &it {{file.managed: [{arguments}]}}\n@/new: *it", "test=True")
    assert [bool(report.get("uncertain")) for report in reports.values()] == [False, True]
    assert area.names() == ["same"]


def test_a_dry_run_reads_what_earlier_states_would_leave(area):
    area.put({"r1/conf/a": "one\n", "r2/conf/a": "two\n", "r2/conf/b": "", "from/a": "new\n", "to/a": "old\n"})
    area.put({"large": "new\n" * 300_000, "replaced": "old\n"})
    (area / "current").symlink_to("r1")
    reports = area.converges("""
@/current: {file.symlink: [target: r2]}
@/current/conf/a: {file.append: [text: two]}
@/r2/conf/c: file.managed
@/current/conf: {file.directory: [file_mode: 600, recurse: [mode]]}
@/to: {file.rename: [source: @/from, force: true]}
@/to/a: {file.append: [text: new]}
whole: {file.managed: [name: @/replaced, source: @/large]}
@/replaced: {file.append: [text: new]}
""")
    assert list(reports[f"{area / 'current/conf'}"]["changes"]) == [f"{area / 'current/conf'}/{name}" for name in "abc"]
    sls = "@/r2/conf/d: file.managed\n@/current/conf: file.absent\nit: {file.missing: [name: @/r2/conf/d]}"
    assert area.apply(sls, "test=True")["it"]["result"] is True


def test_contents_are_written_as_they_were_typed(area):
    area.apply("""
@/one: {file.managed: [contents: ON]}
@/lines: {file.managed: [contents: [027, 1.10, no, 12:30, 0x1F]]}
@/binary: {file.managed: [contents: !!binary AP8=]}
@/link: {file.symlink: [target: 1.10]}
""")
    written = [(area / name).read_bytes() for name in ("one", "lines", "binary")]
    assert written == [b"ON\n", b"027\n1.10\nno\n12:30\n0x1F\n", b"\0\xff"]
    assert os.readlink(area / "link") == "1.10"


def test_a_template_keeps_its_latin_1_bytes(area):
    sources = {
        "conf": b"#\n# Jos\xe9\nlisten={{ grains.id }}\n{% include 'part' %}",
        "part": b"\xfc{{ '\xe4' }}",
        "script": b"#!/bin/sh\n# Jos\xe9\n{% if false %}\necho never\n{% endif %}\necho {{ grains.id }}\n",
        "wide": "{{ grains.id }}".encode("utf-16"),
    }
    area.node.files.mkdir()
    for name, source in sources.items():
        (area.node.files / name).write_bytes(source)
    reports = area.apply("""
@/conf: {file.managed: [source: salt://conf, template: jinja]}
@/encoded: {file.managed: [source: salt://conf, template: jinja, encoding: latin-1]}
script: {cmd.script: [source: salt://script, template: jinja]}
wide: {file.managed: [name: @/wide, source: salt://wide, template: jinja]}
""")
    assert {(area / name).read_bytes() for name in area.names()} == {b"#\n# Jos\xe9\nlisten=node1\n\xfc\xe4"}
    assert reports["script"]["changes"]["stdout"] == "node1"
    assert "UTF-16" in reports["wide"]["comment"]


def test_two_states_may_share_a_path_unless_they_undo_each_other(area):
    area.converges("""
a: {file.managed: [name: @/f, contents: one, mode: '0640']}
b: {file.managed: [name: @//f, contents: [one], mode: 640]}
c: {file.managed: [name: @/f, contents: two, replace: false]}
d: {file.directory: [name: @/d, mode: 750]}
e: {file.directory: [name: @/d/, mode: 700, children_only: true]}
""")
    faults = area.apply("""
a: {file.managed: [name: @/f, contents: one]}
b: {file.managed: [name: @/f, contents: two]}
c: {file.directory: [name: @/d, mode: 750]}
d: {file.directory: [name: @/d/, dir_mode: 700]}
e: {file.symlink: [name: @/l, target: one]}
f: {file.symlink: [name: @/l, target: two]}
""")
    assert ["would undo each other" in fault for fault in faults] == [True] * 3
