import json

from fleet import write_tree

INDENTED = "top\n  one\n  two\nend\n"
BLOCK = {"marker_start": "# begin", "marker_end": "# end", "content": "new"}
APP = {"marker_start": "# B app", "marker_end": "# E app", "content": "new", "append_if_not_found": True}
# The function, its arguments, and the file before and after.
CASES = [
    ("append", {"text": ["a  b", "c", "d\ne"]}, " a b\nlast", " a b\nlast\nc\nd\ne\n"),
    ("append", {"text": "c"}, "#c\n", "#c\nc\n"),
    ("append", {"text": "a b", "ignore_whitespace": False}, "a  b\n", "a  b\na b\n"),
    ("append", {"source": "salt://part", "context": {"x": 1}}, "a\n", "a\nx is 1\n"),
    ("append", {"text": "new"}, "a\r\n\udcff\r\n", "a\r\n\udcff\r\nnew\r\n"),
    ("prepend", {"text": ["one", "a", "two"]}, "a", "one\ntwo\na"),
    ("prepend", {"text": "a", "header": True}, "b\na\n", "a\nb\na\n"),
    ("replace", {"pattern": r"^(\w)=1$", "repl": r"\1=2"}, "a=1\nb=1", "a=2\nb=2"),
    ("replace", {"pattern": "^a=.*$", "repl": "a=2"}, "a=1\r\n\udce9\x0c\r\n", "a=2\r\n\udce9\x0c\r\n"),
    (
        "replace",
        {"pattern": "^A", "repl": "\\d", "flags": ["IGNORECASE", "MULTILINE"], "backslash_literal": True},
        "b\na\n",
        "b\n\\d\n",
    ),
    ("replace", {"pattern": "^x=0", "repl": "x=1", "append_if_not_found": True}, "a", "a\nx=1\n"),
    (
        "replace",
        {"pattern": "^x", "repl": "y", "prepend_if_not_found": True, "not_found_content": "z"},
        "a\n",
        "z\na\n",
    ),
    ("blockreplace", BLOCK, "a\n# begin here\nold\n# end here\nb", "a\n# begin here\nnew\n# end here\nb"),
    ("blockreplace", BLOCK | {"append_if_not_found": True}, "a\r\nb", "a\r\nb\r\n# begin\r\nnew\r\n# end\r\n"),
    ("blockreplace", BLOCK | {"prepend_if_not_found": True, "content": "n\n"}, "a\n", "# begin\nn\n# end\na\n"),
    ("blockreplace", BLOCK | {"insert_after_match": "^a"}, "a\nb\n", "a\n# begin\nnew\n# end\nb\n"),
    ("blockreplace", BLOCK | {"insert_before_match": "^b"}, "a\nb\n", "a\n# begin\nnew\n# end\nb\n"),
    ("line", {"mode": "replace", "match": "one", "content": "1"}, INDENTED, "top\n  1\n  two\nend\n"),
    ("line", {"mode": "replace", "match": "b", "content": "c"}, "a\r\nb", "a\r\nc"),
    ("line", {"mode": "delete", "match": "^ +two"}, INDENTED, "top\n  one\nend\n"),
    ("line", {"mode": "ensure", "after": "one", "content": "x"}, INDENTED, "top\n  one\n  x\n  two\nend\n"),
    ("line", {"mode": "ensure", "before": "end", "content": "x"}, INDENTED, "top\n  one\n  two\n  x\nend\n"),
    ("line", {"mode": "ensure", "after": "one", "before": "end", "content": "x"}, INDENTED, "top\n  one\n  x\nend\n"),
    ("line", {"mode": "insert", "before": "end", "content": "x"}, INDENTED, "top\n  one\n  two\nx\nend\n"),
    ("line", {"mode": "insert", "location": "start", "content": "x"}, "a\n", "x\na\n"),
    ("line", {"mode": "insert", "location": "end", "content": "x"}, "a\n", "a\nx\n"),
    ("keyvalue", {"key": "a", "value": 2}, "ab=1\na=1\n#a=0\na=3\n", "ab=1\na=2\n#a=0\n"),
    ("keyvalue", {"key": "a", "value": 2, "count": -1}, "a=1\r\na=3", "a=2\r\na=2"),
    (
        "keyvalue",
        {
            "key_values": {"port": 22, "New": "x"},
            "separator": " ",
            "uncomment": "# ",
            "key_ignore_case": True,
            "append_if_not_found": True,
        },
        "# Port 1\n#Port 2\n",
        "Port 22\n#Port 2\nNew x\n",
    ),
    ("comment", {"regex": "^a$"}, "a\nab\n#a\n", "#a\nab\n#a\n"),
    ("comment", {"regex": ".*a$", "char": ";"}, "ba\r\nb", ";ba\r\nb"),
    ("uncomment", {"regex": "^define", "char": "dnl "}, "dnl define(a)\n", "define(a)\n"),
    ("replace", {"pattern": "^a", "repl": "b"}, "a\r\nc\r\r\n", "b\r\nc\r\r\n"),
    ("blockreplace", BLOCK, "  # begin\nold\n  # end\n", "  # begin\nnew\n  # end\n"),
    ("keyvalue", {"key": "a", "value": 2, "separator": ": "}, "top:\n  a: 1\n  a: 3\n", "top:\n  a: 2\n  a: 3\n"),
    ("line", {"mode": "delete", "content": "run || true"}, "a\nrun || true\nb\n", "a\nb\n"),
    ("line", {"mode": "replace", "match": "^a=", "content": "# why\na=2"}, "a=1\nb\n", "# why\na=2\nb\n"),
    ("append", {"text": "\u00a0b"}, "a\n", "a\n\u00a0b\n"),
    ("uncomment", {"regex": "^a"}, "#a\n# ab\n#b\n", "a\n ab\n#b\n"),
    ("append", {"text": "a=1", "ignore_whitespace": False}, "#a=1\na=10\n", "#a=1\na=10\na=1\n"),
    ("append", {"text": ["a 1", "b = 2"]}, "a1\nb=2\n", "a1\nb=2\na 1\n"),
    ("append", {"text": "b"}, "a\rc\r", "a\rc\rb\r"),
    ("prepend", {"text": "b"}, "\ufeffa\n", "\ufeffb\na\n"),
    ("replace", {"pattern": r"^a=\d+$", "repl": "a=0"}, "\ufeffa=1\r\na=2\na=3\r\n", "\ufeffa=0\r\na=0\na=0\r\n"),
    ("replace", {"pattern": r"^\ufeff", "repl": ""}, "\ufeffa\n", "a\n"),
    ("replace", {"pattern": r"\r\n?", "repl": r"\n"}, "a\rb\r", "a\nb\n"),
    ("replace", {"pattern": r"\r$", "repl": ""}, "a\r\nb\n", "a\nb\n"),
    ("replace", {"pattern": r"^a\s.*", "repl": r"a\t1", "append_if_not_found": True}, "b\n", "b\na\t1\n"),
    ("line", {"mode": "delete", "content": "[old]"}, "[old]\nport=1\n[old2]\n", "port=1\n[old2]\n"),
    ("line", {"mode": "delete", "match": "[old]"}, "[old]\nport=1\n", "port=1\n"),
    ("line", {"mode": "delete", "content": "10.0.0.1"}, "10.0.0.1 a\n10.0.0.10 b\n", "10.0.0.10 b\n"),
    ("line", {"mode": "delete", "match": "^a.*\n"}, "ab\r\nb\nac", "b\n"),
    ("comment", {"regex": "^a\n"}, "a\nab\n", "#a\nab\n"),
    ("line", {"mode": "delete", "content": "a.test"}, "deb //a.test/b\nsee a.test.\nb.a.test\n", "b.a.test\n"),
    ("line", {"mode": "delete", "content": "/data"}, "/data a\n/data/b\n/c/data\n", "/data/b\n/c/data\n"),
    ("line", {"mode": "delete", "content": "^a.*"}, "ab\nba\n", "ba\n"),
    ("line", {"mode": "delete", "content": "a\nb\n"}, "a\nb\nb\na\n", "b\na\n"),
    ("line", {"mode": "ensure", "after": "[main]", "content": "x"}, "[main]\nname\n", "[main]\nx\nname\n"),
    (
        "blockreplace",
        {"marker_start": "# B app", "marker_end": "# E app", "content": "new"},
        "# B app2\ntwo\n# E app2\n# B app\nold\n# E app\n# B app 3\nthree\n# E app 3\n",
        "# B app2\ntwo\n# E app2\n# B app\nnew\n# E app\n# B app 3\nthree\n# E app 3\n",
    ),
    ("blockreplace", BLOCK, "<!-- # begin -->\nold\n<!-- # end -->\n", "<!-- # begin -->\nnew\n<!-- # end -->\n"),
    ("blockreplace", APP, "# B app DO NOT EDIT\nold\n# E app\n", "# B app DO NOT EDIT\nnew\n# E app\n"),
    ("blockreplace", APP, "rem # B app (keep)\nold\n# E app (keep)\n", "rem # B app (keep)\nnew\n# E app (keep)\n"),
    ("blockreplace", APP, "# B app 2\nold\n# E app 2\n", "# B app 2\nold\n# E app 2\n# B app\nnew\n# E app\n"),
    ("blockreplace", APP, "see # B app below\n", "see # B app below\n# B app\nnew\n# E app\n"),
    (
        "keyvalue",
        {"key_values": {"a": 2, "b": 1, "c": "x", "d": "x", "e": "2 # new"}, "uncomment": "#"},
        "#a = 1\t\t# it's MB\nb = 1 # same\nc = 'y # z' # why\nd = dark #fff\ne = 1 # old\n",
        "a = 2\t\t# it's MB\nb = 1 # same\nc = x # why\nd = x\ne = 2 # new\n",
    ),
    ("keyvalue", {"key_values": {"a": "", "b": 1}}, "a=1\t#why\nb = # why\n", "a= # why\nb = 1 # why\n"),
    ("keyvalue", {"key": "size", "value": 9}, "size = 8\nsizes = 8\n", "size = 9\nsizes = 8\n"),
    ("keyvalue", {"key": "size", "value": 9, "separator": " = "}, "size=8\n", "size=9\n"),
    ("keyvalue", {"key": "UMASK", "value": "027", "separator": " "}, "UMASK\t\t022\n", "UMASK\t\t027\n"),
    (
        "keyvalue",
        {"key": "X11", "value": "no", "separator": " ", "uncomment": "#", "prepend_if_not_found": True},
        "Match User a\n  X11 yes\n",
        "X11 no\nMatch User a\n  X11 yes\n",
    ),
]


def test_each_edit_changes_only_its_part_and_only_once(area):
    write_tree(area.node.files, {"part": "x is {{ x }}\n"})
    area.put({str(index): case[2].encode(errors="surrogateescape") for index, case in enumerate(CASES)})
    states = {
        f"@/{index}": {f"file.{function}": [{key: value} for key, value in arguments.items()]}
        for index, (function, arguments, _, _) in enumerate(CASES)
    }
    area.converges(json.dumps(states, indent=1))
    for index, (function, arguments, before, after) in enumerate(CASES):
        assert (area / str(index)).read_bytes().decode(errors="surrogateescape") == after, (function, arguments)
        if function in ("replace", "blockreplace", "comment", "uncomment"):
            assert (area / f"{index}.bak").read_bytes().decode(errors="surrogateescape") == before


def test_edits_build_on_earlier_states_and_create_files(area):
    area.converges("""
first: {file.append: [name: @/new/conf, text: a=1, makedirs: true]}
second: {file.append: [name: @/new/conf, text: b=1]}
third: {file.replace: [name: @/new/conf, pattern: ^c=0, repl: c=1, append_if_not_found: true, backup: false]}
@/line: {file.line: [mode: insert, location: end, content: x, create: true, file_mode: 600]}
@/keys: {file.keyvalue: [key: a, value: 1, create_if_missing: true]}
@/none: {file.replace: [pattern: a, repl: b, ignore_if_missing: true]}
""")
    assert area.names() == ["keys", "line", "new", "new/conf"]
    assert [(area / name).read_text() for name in ("new/conf", "line", "keys")] == ["a=1\nb=1\nc=1\n", "x\n", "a=1\n"]
    assert area.mode("line") == 0o600


def test_a_block_is_not_taken_for_one_whose_marker_holds_its_own(area):
    area.put({"f": "", "unclear": "# app two\nkept\n# end\n"})
    state = "{file.blockreplace: [name: @/%s, marker_start: '# %s', marker_end: '# end', append_if_not_found: true]}"
    area.converges("".join(f"{name}: {state % ('f', name)}\n" for name in ("app (old)", "app two", "app")))
    assert (area / "f").read_text() == "# app (old)\n\n# end\n# app two\n\n# end\n# app\n\n# end\n"
    assert "may begin this block or another" in area.apply(f"it: {state % ('unclear', 'app')}")["it"]["comment"]


def test_an_edit_that_finds_no_place_fails(area):
    area.put(
        {"f": "a\na\n# begin\n  deep\n", "lost": "# B\nkept\n# B other\nkept\n# E other\n", "binary": b"\x7fELF\0"}
    )
    area.put({"ini": "[client]\nport = 1\n[server]\nport = 2\n"})
    area.put({"wide": "a\n".encode("utf-16"), "unmarked": "a\n".encode("utf-16-le")})
    before = area.snapshot()
    reports = area.apply("""
does not exist: {file.replace: [name: @/none, pattern: a, repl: b]}
is not followed by: {file.blockreplace: [name: @/f, marker_start: "# begin"]}
append_if_not_found: {file.blockreplace: [name: @/f]}
matches 2: {file.line: [name: @/f, mode: ensure, after: ^a, content: x]}
Pattern not found: {file.comment: [name: @/f, regex: z]}
"q: Pattern not found": {file.uncomment: [name: @/f, regex: q]}
"'# B' is not followed": {file.blockreplace: [name: @/lost, marker_start: "# B", marker_end: "# E"]}
must not hold: {file.blockreplace: [name: @/lost, marker_start: "# C", marker_end: "# F", content: "a # F"]}
is not there: {file.blockreplace: [name: @/lost, marker_start: "ther", marker_end: "# E"]}
after an indent: {file.comment: [name: @/f, regex: deep, ignore_missing: true]}
in several sections: {file.keyvalue: [name: @/ini, key: port, value: 3]}
is in UTF-16: {file.append: [name: @/wide, text: b]}
binary or in UTF-16: {file.keyvalue: [name: @/unmarked, key: a, value: 1, append_if_not_found: true]}
so it is binary: {ini.options_present: [name: @/binary, sections: {a: 1}]}
refers to groups: {file.replace: [name: @/f, pattern: (x), repl: '\\1y', append_if_not_found: true]}
""")
    assert all(report["result"] is False and words in report["comment"] for words, report in reports.items()), reports
    assert area.snapshot() == before


def test_mistakes_are_found_before_any_change(area):
    mistakes = {
        "file.managed: [name: relative]": "not an absolute path",
        "file.managed: [name: @/a, source: salt://none]": "There is no file salt://none",
        "file.managed: [name: @/a, source: [salt://none, salt://neither]]": "None of these sources",
        "file.managed: [name: @/a, mode: 888]": "is not a mode",
        "file.managed: [name: @/a, contents: a, contents_pillar: b]": "exclude each other",
        "file.managed: [name: @/a, contents: {a: b}]": "file.serialize",
        "file.managed: [name: @/a, source: 'http://127.0.0.1:1/a']": "needs source_hash",
        "file.managed: [name: @/a, source: @/b, source_hash: md5=12]": "not a whole hash",
        "file.managed: [name: @/a, selinux: {}]": "not supported",
        "file.directory: [name: @/a, recurse: [owner]]": "must be",
        "file.recurse: [name: @/a, source: salt://none]": "There is no folder",
        "file.replace: [name: @/a, pattern: '(', repl: b]": "not a regular expression",
        r"file.replace: [name: @/a, pattern: a, repl: '\1']": "not a replacement",
        "file.line: [name: @/a, mode: ensure, content: a]": "needs before or after",
        r'file.line: [name: @/a, mode: delete, content: "\n"]': "needs match",
        "file.keyvalue: [name: @/a, key: a]": "Give key and value",
        "file.keyvalue: [name: @/a, key: '', value: a]": "must not be blank",
        r'file.keyvalue: [name: @/a, key: a, value: "1\nb=2"]': "on one line",
        "file.replace: [name: @/a, pattern: '', repl: b]": "must not be empty",
        "file.blockreplace: [name: @/a, marker_start: ' ']": "must not be blank",
        "file.blockreplace: [name: @/a, marker_end: ]": "must not be blank",
        "file.blockreplace: [name: @/a, content: ]": "content has no value",
        "file.comment: [name: @/a, regex: '']": "must not be blank",
        "file.comment: [name: @/b, regex: '^']": "fits every line",
        "file.replace: [name: @/a, pattern: 'a|', repl: b]": "between any two characters",
        "file.uncomment: [name: @/a, regex: a, char: '']": "must not be blank",
        "file.line: [name: @/a, mode: delete, match: 'a|']": "fits every line",
        "file.line: [name: @/a, mode: delete, content: a, after: b]": "needs match",
        "ini.options_present: [name: @/a, separator: '']": "must not be empty",
        "ini.options_present: [name: @/a, sections: {a: {b: {c: 1}}}]": "'sections' must be",
        "ini.options_absent: [name: a]": "not an absolute path",
        "file.serialize: [name: @/a, dataset: {}, serializer: jsno]": "no serializer",
        "file.copy: [name: @/a, source: b]": "not an absolute path",
    }
    sls = "".join(f"s{index}: {{{state}}}\n" for index, state in enumerate(mistakes))
    faults = area.apply(f"@/good: file.managed\n{sls}")
    assert all(words in fault for words, fault in zip(mistakes.values(), faults, strict=True)), faults
    assert area.names() == []


def test_values_are_written_as_they_were_typed(area):
    area.put({"line": "a\n", "replace": "v=1\n", "block": ""})
    area.converges("""
@/keys: {file.keyvalue: [key_values: {UMASK: 027, ev: ON, 010: 1.10}, create_if_missing: true]}
@/append: {file.append: [text: [1.10, off, 0x1F]]}
@/line: {file.line: [mode: replace, match: a, content: 12:30]}
@/replace: {file.replace: [pattern: 1$, repl: 1.20]}
@/block: {file.blockreplace: [marker_start: B, marker_end: E, content: 007, append_if_not_found: true]}
@/ini: {ini.options_present: [sections: {top: NO, 1.10: {UMASK: 027, on: ON}}]}
""")
    assert {name: (area / name).read_text() for name in ("keys", "append", "line", "replace", "block", "ini")} == {
        "keys": "UMASK=027\nev=ON\n010=1.10\n",
        "append": "1.10\noff\n0x1F\n",
        "line": "12:30\n",
        "replace": "v=1.20\n",
        "block": "B\n007\nE\n",
        "ini": "top = NO\n\n[1.10]\nUMASK = 027\non = ON\n",
    }


def test_lines_that_want_one_place_are_each_added_once(area):
    area.put({"f": "top\nmark\nend\n"})
    area.converges("""
{% for n in (1, 2) %}
start{{ n }}: {file.line: [name: @/f, mode: insert, location: start, content: s{{ n }}]}
after{{ n }}: {file.line: [name: @/f, mode: ensure, after: mark, content: mark{{ n }}]}
before{{ n }}: {file.line: [name: @/f, mode: insert, before: ^end, content: b{{ n }}]}
end{{ n }}: {file.line: [name: @/f, mode: insert, location: end, content: e{{ n }}]}
{% endfor %}
""")
    assert (area / "f").read_text().split() == [
        "s2",
        "s1",
        "top",
        "mark",
        "mark2",
        "mark1",
        "b1",
        "b2",
        "end",
        "e1",
        "e2",
    ]


def test_line_sets_the_mode_of_a_file_that_exists(area):
    area.put({"f": "a\n"})
    area.converges("@/f: {file.line: [mode: insert, location: end, content: secret, file_mode: 600]}")
    assert ((area / "f").read_text(), area.mode("f")) == ("a\nsecret\n", 0o600)


def test_two_states_that_would_undo_each_other_are_refused(area):
    rivals = {
        "the key a of": ["file.keyvalue: [key: a, value: 1", "file.keyvalue: [key_values: {a: 2}"],
        "the block '#-- start": ["file.blockreplace: [content: a", "file.blockreplace: [content: b"],
        "between 'x' and 'y'": [f"file.line: [mode: ensure, after: x, before: y, content: {word}" for word in "ab"],
        "the comment mark": ["file.comment: [regex: a", "file.uncomment: [regex: a"],
        "the option a in [s]": [
            "ini.options_present: [sections: {s: {a: 1}}",
            "ini.options_absent: [sections: {s: [a]}",
        ],
        "the section [s]": ["ini.sections_present: [sections: [s]", "ini.sections_absent: [sections: [s]"],
        "the key 'a':'b'": [f"file.serialize: [merge_if_exists: true, dataset: {{a: {{b: {n}}}}}" for n in (1, 2)],
    }
    states = [state for pair in rivals.values() for state in pair]
    faults = area.apply("".join(f"s{index}: {{{state}, name: @/f]}}\n" for index, state in enumerate(states)))
    assert all(words in fault for words, fault in zip(rivals, faults, strict=True)), faults
