import json

from fleet import write_tree


def lowstate(node, *words):
    return json.loads(node.call("state.show_lowstate", *words))["local"]


def test_top_files_includes_extend_exclude_and_names(node):
    write_tree(
        node.folder,
        {
            "minion.d/roots.conf": "file_roots: {base: [files], dev: [dev], qa: [qa]}",
            "files/top.sls": "base: {'*': [app], other: [absent]}\ndev: {'node*': [tools]}",
            "dev/top.sls": "dev: {'*': [shared]}",
            "qa/top.sls": "qa: {'id:node1': [match: grain, checks]}\nbase: {'*': [absent]}",
            "dev/tools.sls": "tools: test.nop",
            "dev/shared.sls": "shared: test.nop",
            "qa/checks.sls": "checks: test.nop",
            "files/app/base.sls": "base: {test.nop: [comment: old, require: [one]]}",
            "files/parts/one.sls": "one: test.nop",
            "files/parts/two.sls": "two: test.nop\nunwanted: test.nop",
            "files/parts/gone.sls": "gone: test.nop",
            "files/app/init.sls": """
                include: [.base, parts.*, dev: shared]
                exclude: [sls: parts.gone, id: unwanted]
                extend:
                  base: {test: [comment: new, require: [two]]}
                many: {test: [nop, comment: all, names: [z, y: [comment: own]]]}
                """,
        },
    )
    low = lowstate(node)
    assert [state["name"] for state in low] == ["one", "two", "base", "shared", "z", "y", "tools", "checks"]
    by_name = {state["name"]: state for state in low}
    assert (by_name["base"]["comment"], by_name["base"]["require"]) == ("new", ["one", "two"])
    assert (by_name["z"]["comment"], by_name["y"]["comment"], by_name["shared"]["__env__"]) == ("all", "own", "dev")
    assert json.loads(node.call("state.show_top"))["local"] == {"base": ["app"], "dev": ["tools"], "qa": ["checks"]}
    assert [state["name"] for state in lowstate(node, "saltenv=dev")] == ["shared"]


def test_order_yields_to_requisites(node):
    reports = node.apply("""
        after_last: {test.nop: [require: [last]]}
        last: {test.nop: [order: last]}
        near_end: {test.nop: [order: -1]}
        plain: test.nop
        five: {test.nop: [order: 5]}
        two: {test.nop: [order: 2, require: [needed]]}
        first: {test.nop: [order: first]}
        needed: {test.nop: [require: [deeper]]}
        deeper: test.nop
        """)
    assert list(reports) == ["first", "deeper", "needed", "two", "five", "plain", "near_end", "last", "after_last"]


def test_an_sls_stands_for_its_includes_but_not_for_the_asker(node):
    files = {"only.sls": "include: [deep]", "deep.sls": "include: [only, it]\ndeep: test.succeed_with_changes"}
    write_tree(node.files, files | {"empty.sls": ""})
    reports = node.apply("""
        include: [only, empty]
        asker: {test.succeed_with_changes: [order: first, onchanges: [sls: only]]}
        sibling: {test.nop: [require: [asker]]}
        idle: {test.succeed_with_changes: [onchanges: [sls: empty]]}
        """)
    assert [name for name, report in reports.items() if report["changes"]] == ["deep", "asker"]


def test_sls_id_runs_one_id_with_what_it_needs(node):
    write_tree(node.files, {"it.sls": "a: test.nop\nb: test.nop\nc: {test.nop: [require: [a]]}"})
    assert list(json.loads(node.call("state.sls_id", "c", "it"))["local"]) == [
        "test_|-a_|-a_|-nop",
        "test_|-c_|-c_|-nop",
    ]
