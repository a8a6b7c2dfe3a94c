"""What a template leaves blank never makes a run do more."""

import json

from fleet import write_tree


def call(node, *words):
    return json.loads(node.call(*words))["local"]


def test_blank_names_never_fall_back_on_the_id(node, tmp_path):
    write_tree(tmp_path, {f"{name}/kept": "" for name in ("loop", "list", "members", "some", "some/old", "named")})
    reports = node.apply(f"""
        {tmp_path}/loop:
          file.absent:
            - names:
              {{% for release in [] %}}
              - {{{{ release }}}}
              {{% endfor %}}
            - onchanges_in: [cmd: guarded]
        {tmp_path}/list: {{file.absent: [names: []]}}
        {tmp_path}/members: {{file.absent: [names: [null, '', ' ']]}}
        {tmp_path}/some: {{file.absent: [names: [null, {tmp_path}/some/old]]}}
        label: {{file.absent: [name: {tmp_path}/named, names: []]}}
        unlabelled: {{file.absent: [name: {tmp_path}/loop, names: ]}}
        guarded: {{cmd.run: [name: 'true']}}
        after: {{test.nop: [require: [file: {tmp_path}/loop], watch: [{tmp_path}/list, {tmp_path}/members]]}}
        """)
    assert {path.parent.name for path in tmp_path.rglob("kept")} == {"loop", "list", "members", "some"}
    assert list(reports) == [f"{tmp_path}/some", "label", "guarded", "after"]
    assert "an entry of names is blank" in reports[f"{tmp_path}/some"]["warnings"][0]
    assert reports["guarded"]["__state_ran__"] is False
    assert (reports["after"]["result"], reports["after"]["changes"]) == (True, {})
    assert call(node, "state.sls_id", f"{tmp_path}/loop", "it") == {}


def test_a_blank_name_is_a_fault_unless_it_is_only_a_label(node, tmp_path):
    write_tree(tmp_path, {"blank/kept": "", "list/kept": ""})
    faults = node.apply(f"""
        {tmp_path}/blank: {{file.absent: [name: ]}}
        {tmp_path}/list: {{file.absent: [name: [{tmp_path}/list/old]]}}
        """)
    assert "name is blank" in faults[0] and "name must be text" in faults[1]
    assert len(list(tmp_path.rglob("kept"))) == 2
    write_tree(node.files, {"it.sls": "tools: {pkg.installed: [name: null, names: [], pkgs: [vim]]}"})
    assert [(state["name"], state["pkgs"]) for state in call(node, "state.show_low_sls", "it")] == [("tools", ["vim"])]


def test_a_blank_trigger_never_fires(node):
    kinds = ["onchanges", "onchanges_any", "onfail", "onfail_any", "onfail_all", "prereq", "watch", "listen"]
    blanks = ["null", "[]", "[null]", "[test: null]", "['']"]
    lines = [
        f"{kind}{n}: {{cmd.wait: [name: 'true', {kind}: {blank}]}}" for kind in kinds for n, blank in enumerate(blanks)
    ]
    lines += [f"free{n}: {{test.nop: [require: {blank}, watch_in: {blank}]}}" for n, blank in enumerate(blanks)]
    reports = node.apply("\n".join(["cause: test.succeed_with_changes", "include:", "exclude:", "extend:", *lines]))
    assert [name for name, report in reports.items() if report["changes"] or not report["result"]] == ["cause"]
    ran = {name[:-1] for name, report in reports.items() if report.get("__state_ran__") is not False}
    assert ran == {"caus", "watch", "listen", "free"}


def test_a_blank_id_include_or_extension_is_a_fault(node):
    faults = node.apply("include: [null, '']\nextend: {a: null}\nexclude: [sls: , id: '']\na: test.nop\n~: test.nop")
    assert [fault.split(": ", 1) for fault in faults] == [
        ["it.sls:1", "the name of an SLS is blank."],
        ["it.sls:2", "a: expected a function below the id, such as `pkg.installed:`."],
        ["it.sls:5", "an id is blank."],
    ]


def test_a_blank_argument_of_a_job_runs_nothing(node, tmp_path):
    write_tree(node.files, {"top.sls": "base: {'*': [it]}", "it.sls": f"{tmp_path}/ran: file.touch"})
    for words, complaint in [
        (["state.apply", ""], "empty"),
        (["state.apply", "mods="], "empty"),
        (["state.apply", "it, "], "blank"),
        (["state.top", ""], "blank"),
        (["state.sls_id", "", "it"], "no id ''"),
    ]:
        assert complaint in str(call(node, *words)), words
        assert not (tmp_path / "ran").exists()


def test_a_blank_switch_is_off(node, tmp_path):
    (tmp_path / "kept").write_text("old\n")
    node.apply(f"{tmp_path}/kept: {{file.managed: [contents: new, replace: null]}}")
    assert (tmp_path / "kept").read_text() == "old\n"
