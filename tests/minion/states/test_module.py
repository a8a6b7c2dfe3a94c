def test_both_syntaxes_call_the_function(node):
    reports = node.apply("""
        old: {module.run: [name: test.echo, text: hi, stray: 1]}
        new: {module.run: [test.arg: [1, key: two], test.ping: []]}
        idle: {module.wait: [name: test.ping]}
        woken: {module.wait: [test.echo: [again], watch: [old]]}
        refuses: {module.run: [name: test.false]}
        """)
    assert {name: report["changes"] for name, report in reports.items()} == {
        "old": {"ret": "hi"},
        "new": {"test.arg": {"args": [1], "kwargs": {"key": "two"}}, "test.ping": True},
        "idle": {},
        "woken": {"test.echo": "again"},
        "refuses": {"ret": False},
    }
    assert [name for name, report in reports.items() if not report["result"]] == ["refuses"]


def test_a_wrong_function_or_argument_is_found_before_anything_runs(node):
    unknown, misspelt = node.apply("a: {module.run: [name: test.pong]}\nb: {module.run: [name: test.echo, txt: x]}")
    assert "it.sls:1" in unknown and "Did you mean 'test.ping'?" in unknown
    assert "it.sls:2" in misspelt and "Did you mean 'text'?" in misspelt


def test_a_word_that_yaml_takes_for_a_boolean_reaches_a_text_parameter_as_typed(node, tmp_path):
    reports = node.apply(f"""
        dotted: {{module.run: [file.write: [{tmp_path}/a, ON, 027]]}}
        named: {{module.run: [name: file.append, path: {tmp_path}/a, args: [off]]}}
        untyped: {{module.run: [test.arg_repr: [ON, flag: [no]]]}}
        """)
    assert (tmp_path / "a").read_text().split() == ["ON", "027", "off"]
    assert reports["untyped"]["changes"]["test.arg_repr"] == {"args": "(True,)", "kwargs": "{'flag': [False]}"}
