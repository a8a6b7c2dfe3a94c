from fleet import run, write_tree


def test_every_fault_comes_at_once_with_its_line_and_nothing_changes(node, tmp_path):
    write_tree(node.files, {"other.sls": "\ntwice: test.nop", "broken.sls": "lost: test.nop\n{{ nothing.here }}"})
    write_tree(node.files, {"user.sls": "include: [broken]\nfine: {test.nop: [require: [computed]]}"})
    sls = f"""
        harmless: {{cmd.run: [name: touch {tmp_path}/changed]}}
        dangling: {{test.nop: [require: [cmd: harmles, lost, shapeless]]}}
        hen: {{test.nop: [require: [egg]]}}
        egg: {{test.nop: [watch: [hen]]}}
        twice: test.nop
        unknown: test.nopp
        lacking: test.show_notification
        mistyped: {{cmd.run: [timeout: soon]}}
        misspelt: {{test.nop: [coment: x]}}
        salts: {{cmd.run: [runas_password: x]}}
        shapeless: [1]
        unguarded: {{module.run: [name: test.ping, requier: [hen]]}}
        disorderly: {{test.nop: [order: --5]}}
        """
    write_tree(node.files, {"it.sls": sls})
    ran = run("trona-call", "-c", node.folder, "--local", "--out=json", "state.apply", "other,user,it", check=1)
    faults = dict(fault.split(": ", 1) for fault in ran.json["local"])
    expected = {
        "broken.sls:2": "nothing",
        "it.sls:2": "Did you mean 'harmless'?",
        "it.sls:3": "test: hen -> test: egg -> test: hen",
        "it.sls:5": "also used at other.sls:1",
        "it.sls:6": "Did you mean 'test.nop'?",
        "it.sls:7": "'text' is missing",
        "it.sls:8": "'timeout' must be",
        "it.sls:9": "Did you mean 'comment'?",
        "it.sls:10": "not supported",
        "it.sls:11": "expected a function",
        "it.sls:12": "Did you mean 'require'?",
        "it.sls:13": "order is first, last or a number",
    }
    assert faults.keys() == expected.keys() and len(ran.json["local"]) == len(expected)
    assert not {place: faults[place] for place, text in expected.items() if text not in faults[place]}
    assert not (tmp_path / "changed").exists()


def test_check_needs_only_a_folder_and_warns_of_stray_arguments(tmp_path):
    sls = "a: {test.nop: [user: root]}\nb: {module.run: [name: test.ping, colour: red]}"
    write_tree(tmp_path, {"states/top.sls": "base: {'*': [it]}", "states/it.sls": sls, "minion": "root_dir: ."})
    words = ("-c", tmp_path, "--local", "--file-root", tmp_path / "states", "--out=json", "state.check")
    checked = run("trona-call", *words, check=0).json["local"]
    assert checked["states"] == 2
    assert [warning.split(": ")[0] for warning in checked["warnings"]] == ["it.sls:1", "it.sls:2"]


def test_no_log_keeps_values_out_of_faults(node):
    faults = node.apply("""
        a: {cmd.run: [timeout: hunter2, no_log: true]}
        b: {cmd.run: ['name:hunter2', no_log: true]}
        c: {module.run: [test.sleep: [hunter2], no_log: true]}
        d: {cmd.run: [names: [[hunter2]], no_log: true]}
        """)
    assert len(faults) == 4 and "hunter2" not in str(faults)


def test_endless_nesting_of_includes_is_a_fault(node):
    write_tree(node.files, {f"n{number}.sls": f"include: [n{number + 1}]" for number in range(400)})
    [fault] = node.apply("include: [n0]")
    assert fault.startswith("n99.sls:1: includes are nested over 100 deep")
