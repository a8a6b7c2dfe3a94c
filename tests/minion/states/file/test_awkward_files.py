"""On any file, each edit converges, changes only what it names, and is predicted by its plan."""

import json
import re

import pytest
import yaml
from awkward import assert_rest_is_kept, awkward_files, converged, lines_in
from hypothesis import given, settings
from hypothesis import strategies as st
from templates import Site
from trona.minion.states import file, host, ini

SETTINGS = ["a=1", "a = 10", "\ta=2", "#a=3", "data=1", "b=1", "[old]", "[older]"]
few = settings(max_examples=40)


@pytest.fixture(scope="module")
def edit(tmp_path_factory):
    """Applies a state to a file, checks that only lines that match `named` differ, and gives the file's lines."""
    site = Site(tmp_path_factory.mktemp("edits"))
    site.options["hosts.file"] = str(path := site.root / "edited")
    site.new_job()
    assert site.context.call("config.option", "hosts.file") == str(path), "the tests would edit the real file"

    def edit(before, named, state, /, **arguments):
        after = converged(path, before, lambda: state(site.context, **{"name": str(path)} | arguments))
        assert_rest_is_kept(before, after, named)
        return lines_in(after)

    return edit


@few
@given(awkward_files(SETTINGS))
def test_append_and_prepend(edit, before):
    old = lines_in(before)
    new = ["é=1", "z"] if "b=1" in old else ["b=1", "é=1", "z"]
    assert edit(before, "^(b=1|é=1|z)$", file.append, text=["b=1", "é=1\nz"]) == old + new
    assert edit(before, "^(b=1|é=1|z)$", file.prepend, text=["b=1", "é=1\nz"]) == new + old
    assert edit(before, "^b=1$", file.prepend, text=["b=1"], header=True) == ["b=1"] * (old[:1] != ["b=1"]) + old


@few
@given(awkward_files(SETTINGS), st.sampled_from([r"^a=\d+$", "^a=.*"]))
def test_replace(edit, before, pattern):
    old = lines_in(before)
    expected = ["a=5" if line == "a=1" else line for line in old] + ["a=5"] * ("a=1" not in old)
    arguments = {"pattern": pattern, "repl": "a=5", "append_if_not_found": True, "backup": False}
    assert edit(before, "^a=", file.replace, **arguments) == expected


@few
@given(awkward_files(SETTINGS, always=["anchor"]))
def test_line(edit, before):
    old = lines_in(before)
    at = old.index("anchor")
    assert edit(before, r"^\[old\]$", file.line, mode="delete", content="[old]") == [x for x in old if x != "[old]"]
    assert "b=1" not in edit(before, "^b=1$", file.line, mode="delete", match="^b=1$")
    replaced = edit(before, "^(anchor|new)$", file.line, mode="replace", match="^anchor$", content="new")
    assert replaced == [*old[:at], "new", *old[at + 1 :]]
    for mode in ("ensure", "insert"):
        for place, index in (("before", at), ("after", at + 1)):
            lines = edit(before, "^new$", file.line, mode=mode, content="new", indent=False, **{place: "^anchor$"})
            assert lines == [*old[:index], "new", *old[index:]]
    assert edit(before, "^new$", file.line, mode="insert", content="new", location="start") == ["new", *old]
    assert edit(before, "^new$", file.line, mode="insert", content="new", location="end", indent=False) == [*old, "new"]


@few
@given(awkward_files(SETTINGS, always=["# B app2", "theirs", "# E app2"]), st.booleans())
def test_blockreplace(edit, before, is_appended):
    old, place = lines_in(before), "append_if_not_found" if is_appended else "prepend_if_not_found"
    markers = {"marker_start": "# B app", "marker_end": "# E app", "backup": False}
    block = ["# B app", "mine", "# E app"]
    lines = edit(before, "^(# . app|mine)$", file.blockreplace, content="mine", **markers, **{place: True})
    assert lines == (old + block if is_appended else block + old)


@few
@given(awkward_files([], always=["# B", "old", "# E"]))
def test_blockreplace_of_a_block_that_is_there(edit, before):
    old = lines_in(before)
    first, last = old.index("# B"), old.index("# E")
    inside = "|".join(f"^{re.escape(line)}$" for line in ["one", "two", *old[first + 1 : last]])
    lines = edit(before, inside, file.blockreplace, marker_start="# B", marker_end="# E", content="one\ntwo")
    assert lines == [*old[: first + 1], "one", "two", *old[last:]]


@few
@given(awkward_files([line for line in SETTINGS if "[" not in line]), st.sampled_from([1, -1]))
def test_keyvalue(edit, before, count):
    lines = edit(before, r"^\s*a ?=", file.keyvalue, key="a", value="027", count=count, append_if_not_found=True)
    values = [line.partition("=")[2].strip() for line in lines if re.match(r"\s*a ?=", line)]
    assert "027" in values
    assert count == 1 or set(values) == {"027"}
    assert all(line.endswith("027") for line in lines if re.match("a ?=", line))


@few
@given(awkward_files(SETTINGS, always=["b=2"]))
def test_comment_and_uncomment(edit, before):
    old = lines_in(before)
    commented = edit(before, "^#?b=", file.comment, regex=r"^b=\d$", backup=False)
    assert commented == [f"#{line}" if line.startswith("b=") else line for line in old]
    uncommented = edit(before, "^#?(a=3|b=2)", file.uncomment, regex="^(a=3|b=2)$", backup=False)
    assert uncommented == ["a=3" if line == "#a=3" else line for line in old]


@few
@given(awkward_files(["x=1", "y = 2", "bare", "; a=0"], always=["[one]", "a = 1", "[two]", "b = 1", "[end]"]))
def test_ini(edit, before):
    old = lines_in(before)
    lines = edit(before, r"^(a =|new|\[added)", ini.options_present, sections={"one": {"a": "2", "new": None}})
    assert [line for line in lines if line != "new"] == ["a = 2" if line == "a = 1" else line for line in old]
    assert lines.index("a = 2") < lines.index("new") < lines.index("[two]")
    assert edit(before, "^b =", ini.options_absent, sections={"two": ["b"], "end": ["a"]}) == [
        line for line in old if line != "b = 1"
    ]
    assert edit(before, r"^(\[added\])?$", ini.sections_present, sections=["added", "one"])[-1] == "[added]"
    first, last = old.index("[two]"), old.index("[end]")
    inside = "|".join(f"^{re.escape(line)}$" for line in old[first:last])
    lines = edit(before, inside, ini.sections_absent, sections=["two"])
    assert lines[:first] == old[:first] and lines[last - len(old) :] == old[last:]
    assert all(not line.strip() or line[0] in "#;" for line in lines[first : last - len(old)])


@few
@given(awkward_files(["10.0.0.1\tweb  www # rack", "10.0.0.10 web2", " 10.0.0.2 WEB", "#10.0.0.1 web", "::1 lo"]))
def test_host(edit, before):
    def pairs(lines):
        entries = [line.partition("#")[0].lower().split() for line in lines]
        return {(words[0], name) for words in entries for name in words[1:]}

    old, named = pairs(lines_in(before)), r"^ ?10\.0\.0\.[12]\s"
    present = edit(before, named, host.present, name="web", ip=["10.0.0.1"], clean=True)
    assert pairs(present) == old - {("10.0.0.2", "web")} | {("10.0.0.1", "web")}
    assert pairs(edit(before, named, host.absent, name="web", ip=["10.0.0.1"])) == old - {("10.0.0.1", "web")}
    only = edit(before, named, host.only, name="10.0.0.1", hostnames=["db"])
    assert pairs(only) == {pair for pair in old if pair[0] != "10.0.0.1"} | {("10.0.0.1", "db")}


YAML = ["mode: 0640", "at:\t12:30", "top:", "  on: yes  # café", "  v: 1.10", "day: 2020-01-01", "last: [~, 0x1F]"]


@few
@given(awkward_files([], always=YAML, noise=["", "# José", "  # indented"]))
def test_merging_yaml(edit, before):
    dataset = {"top": {"v": "two", "new": {"deep": [1]}}, "added": True}
    lines = edit(before, r"^( +(v:|new:|deep:|- 1)|added)", file.serialize, dataset=dataset, merge_if_exists=True)
    old, new = (yaml.load("\n".join(text), yaml.CSafeLoader) for text in (lines_in(before), lines))
    assert new == old | {"top": old["top"] | dataset["top"], "added": True}


JSON = ["{", '\t"z": 1.10, "big": 1e400, "text": "\\u00e9é",', '\t"top": {', '\t\t"v": 1', "\t}", "}"]


@few
@given(awkward_files([], always=JSON, noise=["", " \t"]))
def test_merging_json(edit, before):
    dataset = {"top": {"v": True, "new": 2}}
    lines = edit(before, '"(v|new)"', file.serialize, dataset=dataset, serializer="json", merge_if_exists=True)
    assert json.loads("".join(lines)) == json.loads(before) | dataset
    assert '\t\t"v": true,' in lines and '\t\t"new": 2' in lines


@few
@given(awkward_files(["Other: 50%", "bare"], always=["[DEFAULT]", "Mode = 0640", "[main]", "Port: 1"]))
def test_merging_ini(edit, before):
    arguments = {"dataset": {"main": {"port": 2}}, "serializer": "configparser", "merge_if_exists": True}
    lines = edit(before, "^Port", file.serialize, **arguments)
    assert lines == ["Port: 2" if line == "Port: 1" else line for line in lines_in(before)]
