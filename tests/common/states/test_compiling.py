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
    assert list(reports) == ["first", "five", "last", "after_last", "plain", "deeper", "needed", "two", "near_end"]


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


def test_sls_id_only_previews_the_target_of_a_prereq(node):
    sls = """
        drain: {test.nop: [prereq: [deploy]]}
        deploy: {test.succeed_with_changes: [require: [fetch]]}
        fetch: test.nop
        """
    write_tree(node.files, {"other.sls": sls})
    runs = node.evaluate("state.sls_id('drain', 'other')", "state.sls_id('deploy', 'other')")
    ran = [[report["__id__"] for report in run.values() if "__state_ran__" not in report] for run in runs]
    assert ran == [["fetch", "drain"], ["fetch", "drain", "deploy"]]


def test_ids_names_and_targets_that_look_like_numbers_stay_as_typed(node):
    write_tree(node.files, {"027.sls": "on: {test.nop: [name: 1.20]}", "010.sls": "unwanted: test.nop"})
    sls = """
        include: [027, 010]
        exclude: [sls: 010, id: 0x10]
        extend: {on: {test: [require: [1.10]]}}
        0x10: test.nop
        1.10: {test.nop: [names: [007, off], watch_in: [test: 8080], order: 020]}
        8080: {test.nop: [require: [test: 1.20, on], order: 1.50, mode: 0640, wanted: yes]}
        """
    reports = node.apply(sls)
    assert {key: report["name"] for key, report in reports.items()} == {"1.10": "off", "on": "1.20", "8080": "8080"}
    write_tree(node.files, {"other.sls": sls})
    low, high = node.evaluate("state.show_low_sls('other')", "state.show_sls('other')")
    assert [state["name"] for state in low] == ["007", "off", "1.20", "8080"]
    assert low[-1]["require"] == [{"test": "1.20"}, "on"] and low[-1]["watch"] == [{"test": "1.10"}]
    assert (low[-1]["order"], low[-1]["mode"], low[-1]["wanted"]) == (1.5, 640, True)
    assert list(high) == ["on", "1.10", "8080"]
    again = json.loads(node.call("state.high", json.dumps(high)))["local"]
    assert [(report["name"], report["__sls__"]) for report in again.values()] == [
        (state["name"], state["__sls__"]) for state in low
    ]


def test_an_id_that_starts_with_two_underscores_is_a_fault_unless_it_holds_anchors(node):
    [fault] = node.apply("a: test.nop\n__setup: {test.nop: [comment: lost]}")
    assert fault.startswith("it.sls:2: __setup: an id cannot start with `__`")
    reports = node.apply("""
        __words: {greeting: &greeting hello}
        __common: &common {test.nop: [comment: *greeting]}
        a: *common
        """)
    assert {name: report["comment"] for name, report in reports.items()} == {"a": "hello"}


def test_what_is_written_twice_is_not_lost(node):
    reports = node.apply("""
        cause: test.succeed_with_changes
        quiet: test.nop
        watcher: {test.nop: [watch: [cause], watch: [quiet]]}
        guarded: {test.succeed_with_changes: [onlyif: 'false', onlyif: 'true']}
        twice: {test.nop: [comment: one, comment: two]}
        """)
    assert [name for name, report in reports.items() if report["changes"]] == ["cause", "watcher"]
    assert reports["twice"]["comment"] == "two" and "more than once" in reports["twice"]["warnings"][0]


def test_a_missing_target_that_salt_passes_over_is_a_warning_unless_it_is_misspelt(node):
    sls = "nginx: test.nop\nconfig: {test.nop: [watch_in: [TARGET]]}"
    [warning] = node.apply(sls.replace("TARGET", "apache"))["config"]["warnings"]
    assert "'id: apache', which is not in this run" in warning
    [fault] = node.apply(sls.replace("TARGET", "ngnix"))
    assert "Did you mean 'nginx'?" in fault


def test_an_id_that_replaces_one_of_an_excluded_file_gets_its_extensions_and_requisites(node):
    write_tree(node.files, {"old.sls": "app: test.nop", "new.sls": "app: test.nop"})
    reports = node.apply("""
        include: [old, new]
        exclude: [sls: old]
        extend: {app: {test: [name: extended]}}
        cause: {test.succeed_with_changes: [watch_in: [app]]}
        """)
    assert list(reports) == ["cause", "app"]
    assert reports["app"]["name"] == "extended" and reports["app"]["changes"]
