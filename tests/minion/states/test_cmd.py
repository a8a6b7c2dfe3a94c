from fleet import write_tree
from users import needs_root


def test_commands_run_once_with_creates_and_wait_for_their_watch(node, tmp_path):
    write_tree(node.files, {"greet.sh": "#!/bin/sh\necho {{ word }} $1 > greeting\n"})
    sls = f"""
        made:
          cmd.run: [name: 'echo $TONE > made', cwd: {tmp_path}, env: [TONE: low], creates: {tmp_path}/made]
        after:
          cmd.wait: [name: 'echo x >> after', cwd: {tmp_path}, watch: [made]]
        greet:
          cmd.script:
            - source: salt://greet.sh
            - args: "'two words'"
            - template: jinja
            - context: {{word: hello}}
            - cwd: {tmp_path}
            - onchanges: [made]
        """

    def written():
        return {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()}

    node.converges(sls, written)
    assert written() == {"made": "low\n", "after": "x\n", "greeting": "hello two words\n"}


def test_exit_status_and_stateful_output_decide_the_result(node):
    reports = node.apply("""
        fails: {cmd.run: [name: 'echo no >&2; exit 3']}
        allowed: {cmd.run: [name: exit 3, success_retcodes: [3]]}
        quiet: {cmd.run: [name: "echo work; echo changed=no comment=\\\\'all well\\\\'", stateful: true]}
        busy: {cmd.run: [name: 'echo ''{"changed": true, "rows": 2}''', stateful: true]}
        garbled: {cmd.run: [name: echo hello, stateful: true]}
        """)
    assert {name: report["result"] for name, report in reports.items()} == {
        **dict.fromkeys(["allowed", "quiet", "busy"], True),
        **dict.fromkeys(["fails", "garbled"], False),
    }
    assert (reports["fails"]["changes"]["retcode"], reports["fails"]["changes"]["stderr"]) == (3, "no")
    assert (reports["quiet"]["changes"], reports["quiet"]["comment"]) == ({}, "all well")
    assert reports["busy"]["changes"]["rows"] == 2


@needs_root
def test_user_stands_for_runas_since_ignoring_it_would_run_the_command_as_root(node):
    reports = node.apply("""
        old: {cmd.run: [name: id -un, cwd: /, user: nobody, onlyif: 'test $(id -un) = nobody']}
        both: {cmd.run: [name: id -un, user: nobody, runas: root]}
        woken: {cmd.wait: [name: id -un, cwd: /, user: nobody, watch: [old]]}
        """)
    assert [report["changes"]["stdout"] for report in reports.values()] == ["nobody", "root", "nobody"]
    assert "Salt ignores 'user'" in str(reports["old"]["warnings"])


def test_a_word_with_another_first_letter_is_no_misspelling(node):
    assert "'batch' is not one" in str(node.apply("it: {cmd.run: [name: 'true', batch: true]}")["it"]["warnings"])
    faults = node.apply("it: {cmd.run: [name: 'true', Watch: [], nless: 'true']}")
    assert [fault.split()[-1] for fault in faults] == ["'watch'?", "'unless'?"]


def test_a_blank_value_does_not_move_a_command_or_excuse_it(node):
    blanks = ["cwd: ''", "cwd: null", "runas: ''", "runas: null", "user: ''"]
    faults = node.apply("\n".join(f"s{n}: {{cmd.run: [name: 'true', {blank}]}}" for n, blank in enumerate(blanks)))
    assert len(faults) == len(blanks) and all("is blank" in fault for fault in faults)
    assert "'cwd' is blank" in node.call("cmd.run", "true", "cwd=")
    assert node.apply("a: {cmd.run: [name: 'false', success_stdout: '']}")["a"]["result"] is False


def test_a_script_takes_arguments_from_its_name_and_a_dry_run_asks_its_test_name(node, tmp_path):
    node.files.mkdir()
    (node.files / "deploy.sh").write_text('echo "changed=yes comment=given-$1"\n')
    sls = f"""
        script: {{cmd.script: [name: deploy real, source: salt://deploy.sh, stateful: [test_name: deploy test]]}}
        command: {{cmd.run: [name: touch {tmp_path}/ran, stateful: [test_name: echo changed=no comment=idle]]}}
        the site's label: {{cmd.script: [source: salt://deploy.sh, stateful: true]}}
        """
    dry = node.apply(sls, "test=True")
    assert (dry["script"]["result"], dry["script"]["comment"].split()[0]) == (None, "given-test")
    assert dry["command"]["result"] is True and not (tmp_path / "ran").exists()
    assert [report["comment"] for report in node.apply(sls).values()][::2] == ["given-real", "given-"]
    assert (tmp_path / "ran").exists()
