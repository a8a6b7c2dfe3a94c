import json

import pytest
from fleet import write_tree


def call(node, *words):
    return json.loads(node.call(*words))["local"]


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("'os:Debian': [match: grian, b]", "'grian' is not a target type"),
        ("'os:Debian': [matcher: grains, b]", "Write `- match: grain`"),
        ("'os:Debian': ['match:grain', b]", "with a space after the colon"),
        ("'': [match: pcre, b]", "The pcre target is empty"),
    ],
)
def test_a_target_that_cannot_be_meant_is_an_error_for_states_and_pillar(node, target, complaint):
    top = f"base: {{'*': [a], {target}}}"
    write_tree(node.files, {"top.sls": top, "a.sls": "a: test.nop"})
    [fault] = call(node, "state.apply")
    assert fault.startswith("top.sls: the target") and complaint in fault
    write_tree(node.pillar, {"top.sls": top, "a.sls": "a: 1"})
    assert complaint in call(node, "pillar.items")


def test_an_empty_list_of_hosts_is_no_host_and_names_stay_as_typed(node):
    top = """
        base:
          '': [match: list, wrong]
          L@: [wrong]
          ~: [wrong]
          no: [on, 027]
        """
    write_tree(node.folder, {"minion": (node.folder / "minion").read_text().replace("node1", "'no'")})
    write_tree(node.files, {"top.sls": top})
    write_tree(node.pillar, {"top.sls": top.replace("027]", "027, null]"), "on.sls": "a: 1", "027.sls": "b: 1"})
    top, pillar = node.evaluate("state.show_top()", "pillar.items()")
    assert (top, list(pillar)) == ({"base": ["on", "027"]}, ["a", "b"])


def test_sls_run_as_written_one_environment_after_another(node):
    top = """
        base:
          '*': [order: 2, one, dev: four, two]
          'node*': [order: 1, subfilter: {node1: [three], node2: [absent]}]
        """
    files = {f"files/{name}.sls": f"{name}: test.nop" for name in ("one", "two", "three")}
    files |= {"minion.d/roots.conf": "file_roots: {base: [files], dev: [dev]}", "dev/four.sls": "four: test.nop"}
    write_tree(node.folder, files | {"files/top.sls": top})
    assert [state["name"] for state in call(node, "state.show_lowstate")] == ["one", "two", "three", "four"]
    assert "order counts only in the pillar's top file" in call(node, "state.check")["warnings"][0]


def test_a_check_that_renders_nothing_finds_an_unknown_match(node):
    top = """
        base:
          'os:Debian':
            - match: grian
          'os:Fedora':
            - match: grain  # known
          other:
            - match: {{ kind }}
        """
    write_tree(node.files, {"top.sls": top})
    [fault] = call(node, "state.check", "tree=True")["unsupported"]
    assert fault.startswith("top.sls:3: 'grian' is not a target type.")


def test_a_run_says_that_an_included_top_file_has_replaced_a_target(node):
    files = {"top.sls": "include: [more]\nbase: {'*': [a]}", "more.sls": "base: {'*': [b]}", "b.sls": "b: test.nop"}
    write_tree(node.files, files)
    [report] = call(node, "state.apply").values()
    assert report["warnings"][0].startswith("more.sls: the target '*' replaces")


def test_a_run_says_that_a_grain_target_has_no_match(node):
    write_tree(node.files, {"top.sls": "base: {'*': [a], 'kernel:Linux': [by: grain, b]}", "a.sls": "a: test.nop"})
    [report] = call(node, "state.apply").values()
    assert "'kernel:Linux'" in report["warnings"][0] and "- match: grain" in report["warnings"][0]
