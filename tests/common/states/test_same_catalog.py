"""Habits of public formulas, on which Trona must agree with Salt 3008.4."""

import json

import pytest
from fleet import write_tree


def call(node, *words):
    return json.loads(node.call(*words))["local"]


def low(node, text, **others):
    write_tree(node.folder / "files", {"a.sls": text, **{f"{name}.sls": body for name, body in others.items()}})
    write_tree(node.folder, {"files/top.sls": "base: {'*': [a]}"})
    return call(node, "state.show_lowstate")


def by_id(states, key):
    return {state["__id__"]: state[key] for state in states if key in state}


def test_a_prereqs_target_is_listed_for_its_dry_run_too(node):
    states = low(node, "stop: {test.nop: [prereq: [deploy]]}\nfetch: test.nop\ndeploy: {test.nop: [require: [fetch]]}")
    assert [state["__id__"] for state in states] == ["fetch", "deploy", "stop", "deploy"]
    assert call(node, "state.check")["states"] == 3


def test_watch_is_shown_as_require_where_nothing_reacts(node):
    states = low(node, "a: test.nop\n/f: {file.absent: [watch: [a]]}\nc: {cmd.wait: [watch: [a]]}")
    assert (by_id(states, "require"), by_id(states, "watch")) == ({"/f": ["a"]}, {"c": ["a"]})


def test_require_in_an_sls_leaves_its_includes_alone(node):
    text = "include: [b]\na: {test.nop: [require_in: [sls: b]]}"
    assert by_id(low(node, text, b="include: [c]\nb: test.nop", c="c: test.nop"), "require") == {"b": [{"test": "a"}]}


def test_require_in_prefers_an_id_and_counts_each_time_that_it_is_written(node):
    text = """
        folder: test.nop
        make: {test.nop: [name: folder]}
        other: test.nop
        a: {test.nop: [require: [make], require_in: [test: folder], require_in: [test: other]]}
        """
    assert by_id(low(node, text), "require") == {"a": ["make"], "folder": [{"test": "a"}], "other": [{"test": "a"}]}


def test_an_excluded_sls_extends_nothing_and_may_be_the_target_of_require_in(node):
    text = "include: [b]\nexclude: [sls: b]\na: {test.nop: [comment: own, require_in: [test: b]]}"
    assert by_id(low(node, text, b="b: test.nop\nextend: {a: {test: [comment: b]}}"), "comment") == {"a": "own"}


def test_an_included_files_extension_wins(node):
    text = "include: [b]\nextend: {c: {test: [comment: a]}}"
    states = low(node, text, b="include: [c]\nextend: {c: {test: [comment: b]}}", c="c: {test.nop: [name: null]}")
    assert (by_id(states, "comment"), by_id(states, "name")) == ({"c": "b"}, {"c": "c"})


def test_an_early_state_does_not_move_up_what_is_watched_in_an_sls(node):
    other = "get: test.nop\nopen: {test.nop: [onchanges: [get]]}\ntidy: test.nop"
    text = "include: [b, c]"
    states = low(node, text, b=other, c="link: {test.nop: [order: 10, require: [sls: b]]}")
    assert [state["__id__"] for state in states] == ["tidy", "get", "open", "link"]


def test_only_the_low_data_of_a_local_tree_shows_secrets(node):
    write_tree(node.folder, {"pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": "password: hunter22"})
    assert by_id(low(node, "a: {test.nop: [comment: {{ pillar.password }}]}"), "comment") == {"a": "hunter22"}
    assert "hunter22" not in node.call("state.apply")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", {"base": ["b"], "dev": ["d_by_base"], "qa": ["q_by_base"]}),
        ("top_file_merging_strategy: same", {"base": ["b"], "dev": ["d"], "qa": ["q_by_base"]}),
        ("top_file_merging_strategy: same\ndefault_top: dev", {"base": ["b"], "dev": ["d"]}),
        (
            "top_file_merging_strategy: merge_all\nenv_order: [dev, base]",
            {"base": ["b_by_dev", "b"], "dev": ["d", "d_by_base"], "qa": ["q_by_base"]},
        ),
        ("state_top_saltenv: dev", {"dev": ["d"]}),
        ("state_top: other.sls", {"base": ["o"]}),
    ],
)
def test_top_file_settings(node, settings, expected):
    files = {
        "minion.d/roots.conf": f"file_roots: {{base: [files], dev: [dev], qa: [qa]}}\n{settings}",
        "files/top.sls": "base: {'*': [b]}\ndev: {'*': [d_by_base]}\nqa: {'*': [q_by_base]}",
        "files/other.sls": "base: {'*': [o]}",
        "dev/top.sls": "base: {'*': [b_by_dev]}\ndev: {'*': [d]}",
    }
    write_tree(node.folder, files)
    assert call(node, "state.show_top") == expected


def test_a_minion_without_a_master_has_its_own_mine(node):
    assert call(node, "mine.get", "*", "word") == {}
    for name in ("word", "other"):
        assert call(node, "mine.send", name, "hello", "mine_function=test.echo")
    assert call(node, "mine.get", "node*", "word") == {"node1": "hello"}
    assert call(node, "mine.get", "web*", "word") == {}
    assert call(node, "mine.delete", "word")
    assert call(node, "mine.get", "*", "word,other") == {"other": {"node1": "hello"}}
    assert call(node, "mine.flush")
    assert call(node, "mine.get", "*", "other") == {}


def test_templates_match_targets(node):
    text = """
        {% set table = {'web*': {'n': 1}, 'node* and G@kernel:Linux': {'n': 2}} %}
        a: {test.nop: [comment: {{ [salt.match.filter_by(table, merge={'m': 3}), salt.match.glob('web*'),
                                    salt.match.pcre('w.b', minion_id='web')] }}]}
        """
    assert by_id(low(node, text), "comment") == {"a": [{"n": 2, "m": 3}, False, True]}
