import json
import os

from fleet import write_tree


def test_recurse_copies_filters_renders_and_cleans(area):
    write_tree(area.node.files / "site", {"a": "{{ x }}\n", "sub/b": "b\n", "sub/deep/c": "c\n", "skip.tmp": ""})
    (area.node.files / "site/empty").mkdir()
    (area.node.files / "site/a").chmod(0o700)
    area.put({"all/junk/x": "", "all/a": "old\n", "all/own.tmp": "", "outside/b": "mine\n", "top/junk": ""})
    (area / "all/sub").symlink_to(area / "outside")
    assert "is a link" in area.apply("r: {file.recurse: [name: @/all, source: salt://site]}")["r"]["comment"]
    reports = area.converges("""
all:
  file.recurse: [name: @/all, source: salt://site/, clean: true, exclude_pat: '*.tmp', include_empty: true,
                 dir_mode: 750, file_mode: keep]
@/new/rendered:
  file.recurse: [source: [salt://none, salt://site], template: jinja, context: {x: 1}, maxdepth: 1, file_mode: 600]
top: {file.recurse: [name: @/top, source: salt://site, include_pat: E@^a$]}
cleaned: {file.directory: [name: @/top, clean: true, require: [file: top]]}
""")
    assert area.names("all") == ["a", "empty", "own.tmp", "sub", "sub/b", "sub/deep", "sub/deep/c"]
    assert area.names("new/rendered") == ["a", "skip.tmp", "sub", "sub/b"]
    assert (area.names("top"), area.names("outside"), (area / "outside/b").read_text()) == (["a"], ["b"], "mine\n")
    assert [(area / name).read_text() for name in ("all/a", "new/rendered/a")] == ["{{ x }}\n", "1\n"]
    assert [area.mode(name) for name in ("all/sub", "all/a", "new/rendered/a")] == [0o750, 0o700, 0o600]
    assert reports["all"]["changes"]["removed"] == [f"{area / 'all/junk'}"]


def test_copy_and_rename(area):
    area.put({"a": "a", "kept": "kept", "forced": "old", "tree/sub/x": "x", "stale/old": "", "from/x": "x", "one": "1"})
    (area / "a").chmod(0o640)
    (area / "tree/link").symlink_to("../a")
    area.converges("""
@/new/a: {file.copy: [source: @/a, makedirs: true]}
@/kept: {file.copy: [source: @/a]}
@/forced: {file.copy: [source: @/a, force: true, mode: 600]}
@/stale: {file.copy: [source: @/tree, force: true]}
@/to/here: {file.rename: [source: @/from, makedirs: true]}
@/to/here/x: file.exists
@/two: {file.rename: [source: @/one]}
edit: {file.append: [name: @/two, text: 2]}
""")
    assert [(area / name).read_text() for name in ("new/a", "kept", "forced", "two")] == ["a", "kept", "a", "1\n2\n"]
    assert (area.mode("new/a"), area.mode("forced"), area.mode("stale/sub")) == (0o640, 0o600, area.mode("tree/sub"))
    assert area.mode("new") == 0o750
    assert (area.names("stale"), os.readlink(area / "stale/link")) == (["link", "sub", "sub/x"], "../a")
    before = area.snapshot()
    reports = area.apply("""
@/tree: {file.copy: [source: @/tree/sub, force: true]}
@/stale: {file.rename: [source: @/stale/sub, force: true]}
""")
    assert all("holds the other" in report["comment"] for report in reports.values())
    assert area.snapshot() == before


def test_serialize_writes_and_merges(area):
    area.put({"merged": '{"a": {"x": 1}, "80": 1}', "same": "# note\na: 1\nb: 2\n"})
    area.converges("""
@/yaml: {file.serialize: [dataset: {b: [1], a: é}]}
@/json: {file.serialize: [dataset: {b: 1, a: 2}, formatter: JSON, serializer_opts: [indent: 1]]}
@/merged: {file.serialize: [dataset: {a: {y: 2}, '80': 2}, serializer: json, merge_if_exists: true]}
@/same: {file.serialize: [dataset: {a: 1}, merge_if_exists: true]}
""")
    assert (area / "yaml").read_text() == 'a: "\\xE9"\nb:\n- 1\n'
    assert (area / "json").read_text() == '{\n "a": 2,\n "b": 1\n}\n'
    assert json.loads((area / "merged").read_text()) == {"a": {"x": 1, "y": 2}, "80": 2}
    assert (area / "same").read_text().startswith("# note")


def test_through_a_master_only_what_differs_is_fetched(fleet, tmp_path):
    roots, copy = tmp_path / "roots", tmp_path / "copy"
    sls = f"{copy}: {{file.recurse: [source: salt://site]}}"
    write_tree(roots, {"it.sls": sls, "site/same": "in place", "site/sub/new": "wanted"})
    write_tree(copy, {"same": "in place"})
    fleet.master.configure(file_roots={"base": [str(roots)]})
    minion = fleet.start("web1").minions["web1"]
    fleet.trona("web1", "state.apply", "it", check=0)
    assert (copy / "sub/new").read_text() == "wanted"
    fetched = {path.read_bytes() for path in minion.folder.rglob("blobs/*")}
    assert b"wanted" in fetched and b"in place" not in fetched


def test_recurse_keeps_links_as_links(area):
    write_tree(area.node.files / "site", {"a": "1", "sub/b": "2"})
    links = {"file": "a", "folder": "sub", "sub/dangling": "../none"}
    for name, target in links.items():
        (area.node.files / "site" / name).symlink_to(target)
    area.put({"to/file": "mine"})
    sls = "it: {file.recurse: [name: @/to, source: salt://site, keep_symlinks: true, include_empty: true, %s]}"
    assert "force_symlinks" in area.apply(sls % "sym_mode: 777")["it"]["comment"]
    area.converges(sls % "force_symlinks: true, clean: true")
    assert {name: os.readlink(area / "to" / name) for name in links} == links
    assert area.names("to") == ["a", "file", "folder", "sub", "sub/b", "sub/dangling"]
