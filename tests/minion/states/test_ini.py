import configparser
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from trona.common.errors import TronaError
from trona.minion.host.ini_file import IniFile

BEFORE = (
    b"\xef\xbb\xbf; caf\xe9\r\ntop=1\r\nstale=1\r\n\r\n[php]\r\nextension=a\r\nextension=b\r\n"
    b"limit   =  8M\r\nskip-networking\r\nold=\r\n\r\n[gone]\r\nx=1\r\n\r\n# about the last\r\n[last]\r\n\tk = v"
)
AFTER = (
    b"\xef\xbb\xbf; caf\xe9\r\ntop=2\r\n\r\n[php]\r\nextension=a\r\nextension=b\r\n"
    b"limit   =  64M\r\nskip-networking\r\n\r\n# about the last\r\n[last]\r\n\tk = v\r\n\tmore = true\r\n\r\n[empty]"
)


def test_edits_touch_only_what_they_name(node, tmp_path):
    (path := tmp_path / "php.ini").write_bytes(BEFORE)
    sls = f"""
set:
  ini.options_present: [name: {path}, sections: {{top: 2, php: {{limit: 64M, extension: b}}, last: {{more: true}}}}]
unset: {{ini.options_absent: [name: {path}, sections: {{stale: , php: [old, never]}}]}}
drop: {{ini.sections_absent: [name: {path}, sections: [gone, never]]}}
add: {{ini.sections_present: [name: {path}, sections: [empty, php]]}}
no file: {{ini.sections_absent: [name: {tmp_path}/none/x.ini, sections: [a]]}}
"""
    reports = node.converges(sls, path.read_bytes)
    assert path.read_bytes() == AFTER
    assert reports["set"]["changes"] == {
        "top": {"before": "1", "after": "2"},
        "php": {"limit": {"before": "8M", "after": "64M"}},
        "last": {"more": {"before": None, "after": "true"}},
    }
    assert reports["unset"]["changes"] == {"stale": "1", "php": {"old": ""}}
    assert reports["drop"]["changes"] == {"gone": {"x": "1"}}


def test_strict_separators_and_new_files(node, tmp_path):
    strict, spaced, new = paths = [tmp_path / name for name in ("strict", "spaced", "new")]
    strict.write_text("t = 1\n[a]\n# why\nx = 1\ny = 2\n[b]\nz = 3\n")
    spaced.write_text("Port 22\n")
    sls = f"""
{strict}: {{ini.options_present: [strict: true, sections: {{a: {{x: 1}}}}]}}
{spaced}: {{ini.options_present: [separator: ' ', sections: {{Port: 2222, UseDNS: 'no'}}]}}
{new}: {{ini.options_present: [no_spaces: true, sections: {{a: {{x: 1}}, top: 0}}]}}
"""
    reports = node.converges(sls, lambda: [path.exists() and path.read_text() for path in paths])
    assert [path.read_text() for path in paths] == [
        "[a]\n# why\nx = 1\n",
        "Port 2222\nUseDNS no\n",
        "top=0\n\n[a]\nx=1\n",
    ]
    assert reports[str(new)]["changes"]["a"] == {"before": None, "after": {"x": "1"}}


def test_a_comment_after_a_value_is_kept_above_it(area):
    area.put({"f": "[s]\n a = 1 ; why\n b = 'x ; y'\n c = x ; y\n"})
    area.converges("@/f: {ini.options_present: [sections: {s: {a: 2, b: 2, c: x ; z}}]}")
    assert (area / "f").read_text() == "[s]\n ; why\n a = 2\n b = 2\n c = x ; z\n"


def test_options_without_a_value(area):
    area.put({"my.cnf": "[mysqld]\nskip-networking\nquick  # a=b\nlog-bin\nssl = 1\n[client]\nx\n\n!includedir /d\n"})
    reports = area.converges("""
set: {ini.options_present: [name: @/my.cnf, sections: {mysqld: {quick: , log-bin: /log, ssl: , skip-name-resolve: }}]}
unset: {ini.options_absent: [name: @/my.cnf, sections: {mysqld: {skip-networking: }}]}
drop: {ini.sections_absent: [name: @/my.cnf, sections: [client]]}
@/dnsmasq.conf: {ini.options_present: [sections: {domain-needed: }]}
""")
    assert (area / "my.cnf").read_text() == (
        "[mysqld]\nquick  # a=b\nlog-bin = /log\nssl\nskip-name-resolve\n!includedir /d\n"
    )
    assert (area / "dnsmasq.conf").read_text() == "domain-needed\n"
    assert reports["unset"]["changes"] == {"mysqld": {"skip-networking": None}}


def test_a_section_with_nothing_under_it_is_left_alone(area):
    area.put({"f": "[a]\nx = 1\n"})
    reports = area.apply("""
there: {ini.options_present: [name: @/f, strict: true, sections: {a: }]}
missing: {ini.options_present: [name: @/f, sections: {b: }]}
""")
    assert reports["there"]["result"] is True and "nothing under it" in reports["missing"]["comment"]
    assert (area / "f").read_text() == "[a]\nx = 1\n"


def test_the_functions(node, tmp_path):
    def call(function, *words):
        return json.loads(node.call(f"ini.{function}", tmp_path / "a.ini", *words))["local"]

    assert call("set_option", "{t: 0, a: {x: 3.10, y: 2}, b: {z: ON, bare: null}}")["t"] == {
        "before": None,
        "after": "0",
    }
    assert call("get_option", "a", "x") == "3.10"
    assert call("remove_option", "a", "y") == "2"
    assert call("remove_section", "b") == {"z": "ON", "bare": None}
    assert call("get_section", "") == {"t": "0"}
    assert call("get_ini") == {"t": "0", "a": {"x": "3.10"}}


def test_a_value_may_go_on_for_lines_but_uneven_options_do_not():
    ini = IniFile("[a]\ndeps =\n  x>=1\n  # why\n  y\nnext = 1\n[smb]\n  one = 1\n   two = 2\n")
    assert ini.options("a") == {"deps": "\nx>=1\ny", "next": "1"}
    ini.set_option("a", "deps", "z")
    ini.set_option("smb", "one", "0")
    assert ini.text == "[a]\ndeps = z\nnext = 1\n[smb]\n  one = 0\n   two = 2\n"


def test_an_edit_stays_inside_its_option_and_its_section():
    ini = IniFile("[a]\ndeps =\n  x\n\n  y\nk = 1\n[phone](template)\nk = 2\n")
    ini.set_option("a", "deps", "z")
    ini.remove_option("a", "k")
    assert ini.text == "[a]\ndeps = z\n[phone](template)\nk = 2\n"
    (ini := IniFile("bare\n  other = 1\n")).set_option(None, "bare", "1")
    with pytest.raises(TronaError, match="part of the option above"):
        assert not ini.text


@pytest.mark.parametrize(("key", "value"), [("a=b", "1"), ("a\nb", "1"), ("#a", "1"), ("", "1"), ("a", "1\n[other]")])
def test_what_would_read_back_as_something_else_is_refused(key, value):
    with pytest.raises(TronaError, match="reads back"):
        IniFile("").set_option(None, key, value)


SECTIONS, KEYS = st.sampled_from([None, "a", "b c", "d"]), st.sampled_from(["k", "key two", "z.1"])
VALUES = st.sampled_from(["", "1", "a = b", "é ; x", "[x", "one\ntwo = 2"])
LINES = st.sampled_from(["", " ", "# k = 0", "; note", "[a]", "[b c] ", "k=1", "k = 2 ", "key two\t=\tx", "z.1 ="])
EDITS = st.tuples(st.sampled_from(["set", "unset", "drop"]), SECTIONS, KEYS, VALUES)


def read_by_the_standard_library(text):
    parser = configparser.RawConfigParser(strict=False, delimiters="=")
    parser.read_string("[top]\n" + text.replace("\r\n", "\n"))
    return {None if name == "top" else name: dict(parser[name]) for name in parser.sections()}


@given(st.lists(LINES, max_size=12), st.sampled_from(["\n", "\r\n"]), st.lists(EDITS, max_size=5))
def test_any_edits_agree_with_another_parser_and_keep_the_other_lines(lines, newline, edits):
    text = newline.join(["# first", *lines])
    ini, model = IniFile(text), read_by_the_standard_library(text)
    assert ini.text == text
    for action, section, key, value in edits:
        if action == "set":
            if section not in model:
                ini.add_section(section)
            ini.set_option(section, key, value)
            model.setdefault(section, {})[key] = value
        elif action == "unset":
            assert ini.remove_option(section, key) == model.get(section, {}).pop(key, None)
        elif section:
            assert ini.remove_section(section) == model.pop(section, {})
    assert read_by_the_standard_library(ini.text) == model
    assert {section: IniFile(ini.text).options(section) for section in model} == model
    assert not lines or "\n" not in ini.text.replace(newline, "")
    if all(action != "drop" for action, *_ in edits):
        edited_keys, remaining = tuple(key for _, _, key, _ in edits), iter(ini.text.split(newline))
        assert all(line in remaining for line in lines if line.strip() and not line.startswith(edited_keys))
