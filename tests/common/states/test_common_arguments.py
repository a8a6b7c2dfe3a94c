import os

import pytest
from fleet import write_tree

LATE_STATE = """
    import os

    def __virtual__():
        return os.path.exists({needs!r}), "its tool is missing"

    def greeted(name, word="hello"):
        inner = __states__["file.managed"](name, contents=f"{{word}} {{__env__}}")
        return inner | {{"name": name}}

    def mod_watch(name, sfun):
        return {{"name": name, "result": True, "changes": {{"woken": sfun}}, "comment": ""}}
    """


def test_conditions_retry_and_failhard(node, tmp_path):
    reports = node.apply(f"""
        onlyif: {{test.succeed_with_changes: [onlyif: ['true', 'false']]}}
        unless: {{test.succeed_with_changes: [unless: [fun: test.true]]}}
        unless_some: {{test.succeed_with_changes: [unless: ['true', 'false']]}}
        creates: {{test.succeed_with_changes: [creates: {tmp_path}]}}
        checked: {{test.nop: [check_cmd: ['false']]}}
        third_time:
          cmd.run:
            - name: echo >> tries; test $(wc -l < tries) = 3
            - cwd: {tmp_path}
            - retry: {{attempts: 5, interval: 0}}
        fatal: {{test.fail_without_changes: [failhard: true]}}
        never: test.nop
        """)
    assert [name for name, report in reports.items() if report["changes"]] == ["unless_some", "third_time"]
    assert [name for name, report in reports.items() if not report["result"]] == ["checked", "fatal"]
    assert (tmp_path / "tries").read_text() == "\n" * 3 and "never" not in reports


def test_parallel_states_run_together_and_are_waited_for(node, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reports = node.apply(f"""
        reader: {{cmd.run: [name: cat {tmp_path}/pipe, parallel: true, timeout: 20]}}
        writer: {{cmd.run: [name: echo met > {tmp_path}/pipe, parallel: true, timeout: 20]}}
        after: {{test.succeed_with_changes: [onchanges: [reader]]}}
        """)
    assert reports["reader"]["changes"]["stdout"] == "met" and reports["after"]["changes"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_runas_holds_for_one_states_commands(node):
    reports = node.apply("""
        as: {module.run: [cmd.run: [id -un, cwd: /], runas: nobody]}
        after: {cmd.run: [name: id -un]}
        """)
    assert (reports["as"]["changes"], reports["after"]["changes"]["stdout"]) == ({"cmd.run": "nobody"}, "root")


def test_a_state_in_salts_style_is_checked_once_it_can_load(node, tmp_path):
    late = LATE_STATE.format(needs=str(tmp_path / "tool"))
    write_tree(node.folder, {"minion.d/own.conf": "states_dirs: [own]", "own/late.py": late})
    install = f"install: {{cmd.run: [name: touch {tmp_path}/tool, creates: {tmp_path}/tool, reload_modules: true]}}\n"
    use = f"use: {{late.greeted: [name: {tmp_path}/out]}}\n"
    assert "its tool is missing" in node.apply(use)[0]
    assert node.apply(install + use, "test=True")["use"]["uncertain"]
    reports = node.apply(install + "bad: {late.greeted: [wort: x, words: y]}")
    assert reports["install"]["result"] and "Did you mean 'word'?" in reports["bad"]["comment"]
    node.converges(install + use, lambda: sorted(os.listdir(tmp_path)))
    assert (tmp_path / "out").read_text() == "hello base\n"
    woken = node.apply(use + "cause: {test.succeed_with_changes: [watch_in: [use]]}")
    assert woken["use"]["changes"] == {"woken": "greeted"}


def test_a_run_that_a_template_or_state_starts_is_part_of_the_outer_one(node, tmp_path):
    write_tree(node.files, {"bad.sls": "bad: test.fail_without_changes"})
    sls = f"""
        {{% do salt['state.single']('cmd.run', 'touch {tmp_path}/inner', test=False) %}}
        outer: {{cmd.run: [name: touch {tmp_path}/outer]}}
        nested: {{module.run: [state.apply: [bad]]}}
        """
    assert node.apply(sls, "test=True")["outer"]["result"] is None
    assert os.listdir(tmp_path) == ["node"]
    assert node.apply(sls)["nested"]["result"] is False
    assert sorted(os.listdir(tmp_path)) == ["inner", "node", "outer"]
