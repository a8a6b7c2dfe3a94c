import hashlib
import json
import os

from fleet import run, write_tree


def evaluate(node, folder, expressions):
    """Many calls in one process, in order. `f` is the module, and `d` the folder."""
    lines = "".join(f"{{{{ ({expression}) | json }}}}\n" for expression in expressions)
    write_tree(node.files, {"calls": f"{{% set f, d = salt.file, '{folder}' %}}{lines}"})
    report = node.apply(f"out: {{file.managed: [name: {node.folder}/out, source: salt://calls, template: jinja]}}")[
        "out"
    ]
    assert report["result"], report["comment"]
    return dict(zip(expressions, map(json.loads, (node.folder / "out").read_text().splitlines()), strict=True))


def test_queries(node, tmp_path):
    write_tree(folder := tmp_path / "area", {"a.conf": "One\n-two\n", "sub/b.log": "x" * 2000})
    (folder / "a.conf").chmod(0o640)
    (folder / "link").symlink_to("sub")
    os.utime(folder / "sub/b.log", (0, 0))
    digest = hashlib.md5(b"One\n-two\n").hexdigest()
    expected = {
        "f.read(d ~ '/a.conf')": "One\n-two\n",
        "f.grep(d ~ '/*.conf', 'one', ' -i').stdout": "One",
        "f.grep(d ~ '/a.conf', '-two').stdout": "-two",
        "f.grep(d ~ '/a.conf', '$(none)').retcode": 1,
        "[f.search(d ~ '/a.conf', '^-t'), f.search(d ~ '/no', 'a', ignore_if_missing=True)]": [True, False],
        "[f.contains(d ~ '/a.conf', 'two'), f.contains(d ~ '/no', 'two')]": [True, False],
        "[f.file_exists(d), f.directory_exists(d), f.is_link(d ~ '/link')]": [False, True, True],
        "f.join(f.dirname('/a/b'), f.basename('/c/d'))": "/a/d",
        "[f.stats(d ~ '/link').type, f.stats(d ~ '/link', follow_symlinks=False).type]": ["dir", "link"],
        "[f.get_mode(d ~ '/a.conf'), f.get_user(d), f.get_group(d)]": ["0640", folder.owner(), folder.group()],
        f"[f.get_hash(d ~ '/a.conf', 'md5'), f.check_hash(d ~ '/a.conf', 'md5:{digest}')]": [digest, True],
        "[f.readlink(d ~ '/link'), f.readdir(d ~ '/sub')]": ["sub", [".", "..", "b.log"]],
        "f.find(d, iname='*.LOG', size='+1k', mtime='+1w')": [f"{folder}/sub/b.log"],
        "f.find(d, type='fl', maxdepth=1)": [f"{folder}/a.conf", f"{folder}/link"],
    }
    assert evaluate(node, folder, expected) == expected


def test_changes(node, tmp_path):
    expected = {
        "f.mkdir(d ~ '/a/b', mode=750)": True,
        "f.write(d ~ '/a/f', 'one', 'two')": f'Wrote 2 lines to "{tmp_path}/a/f"',
        "f.append(d ~ '/a/f', 'three')": f'Wrote 1 lines to "{tmp_path}/a/f"',
        "f.replace(d ~ '/a/f', '^t', 'T', count=1, backup=False, show_changes=False)": True,
        "'+x' in f.replace(d ~ '/a/f', 'one', 'x', dry_run=True)": True,
        "f.set_mode(d ~ '/a/f', '0600')": "0600",
        f"f.chown(d ~ '/a/f', {os.getuid()}, {os.getgid()})": None,
        "[f.symlink('f', d ~ '/a/link'), f.touch(d ~ '/t', mtime=5), f.copy(d ~ '/a', d ~ '/c', recurse=True)]": [True]
        * 3,
        "[f.remove(d ~ '/a'), f.remove(d ~ '/a')]": [True, False],
        "[f.read(d ~ '/c/link'), f.get_mode(d ~ '/c/f'), f.get_mode(d ~ '/c/b')]": [
            "one\nTwo\nthree\n",
            "0600",
            "0750",
        ],
        "f.stats(d ~ '/t').mtime": 5,
    }
    assert evaluate(node, tmp_path, expected) == expected


def test_a_missing_file_is_one_plain_message(node, tmp_path):
    assert json.loads(node.call("file.read", tmp_path / "no"))["local"].endswith("/no: No such file or directory.")


def test_patterns_see_a_file_as_edits_do(node, tmp_path):
    (tmp_path / "f").write_bytes(b"\xef\xbb\xbfa=1\r\nb=2\n")
    expected = {
        "[f.search(d ~ '/f', '^a=1$'), f.contains_regex(d ~ '/f', '^a=1$')]": [True, True],
        "[f.prepend(d ~ '/f', 'top'), f.append(d ~ '/f', 'end')] | length": 2,
        "f.read(d ~ '/f')": "\ufefftop\r\na=1\r\nb=2\nend\r\n",
    }
    assert evaluate(node, tmp_path, expected) == expected


def test_write_reaches_a_control_of_the_kernel_and_every_name_of_a_file(node, tmp_path):
    (tmp_path / "f").write_text("a longer text\n")
    (tmp_path / "link").hardlink_to(tmp_path / "f")
    expected = {
        "f.write('/proc/self/oom_score_adj', 900) and f.read('/proc/self/oom_score_adj')": "900\n",
        "f.write(d ~ '/f', 'new') and f.read(d ~ '/link')": "new\n",
    }
    assert evaluate(node, tmp_path, expected) == expected


def test_append_ends_the_last_line_of_a_large_file(node, tmp_path):
    (path := tmp_path / "log").write_text(before := "line\n" * 50_000 + "unended")
    node.call("file.append", path, "new")
    assert path.read_text() == f"{before}\nnew\n"


def test_a_blank_test_does_not_find_everything(node, tmp_path):
    assert "must not be blank" in node.call("file.find", tmp_path, "name=")
    assert "one argument too many" in node.call("file.find", tmp_path, "type=f", "delete")


def test_find_fails_where_it_cannot_look(node, tmp_path):
    write_tree(tmp_path / "area", {"a": ""})
    (tmp_path / "area/loop").symlink_to("loop")
    ran = run("trona-call", "-c", node.folder, "--local", "file.find", tmp_path / "area/*")
    assert ran.returncode and "area/a" in ran.stdout and "cannot read" in ran.stderr


def test_a_line_that_looks_like_an_argument_is_given_as_args(node, tmp_path):
    for function, line in {"write": "b=2", "append": "test=True", "prepend": "a=1"}.items():
        node.call(f"file.{function}", tmp_path / "f", f"args={line}")
    assert (tmp_path / "f").read_text() == "a=1\nb=2\ntest=True\n"


def test_remove_refuses_a_path_whose_end_a_template_left_blank(node, tmp_path):
    write_tree(tmp_path / "releases", {"1": ""})
    reports = node.apply(f"it:\n  module.run:\n    - file.remove:\n      - path: {tmp_path}/releases/{{{{ '' }}}}\n")
    assert "blank" in reports["it"]["comment"] and (tmp_path / "releases/1").exists()
