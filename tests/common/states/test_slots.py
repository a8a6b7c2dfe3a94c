import json

from fleet import write_tree


def test_a_slot_is_filled_when_its_state_runs(node, tmp_path):
    reports = node.apply(f"""
        first: {{cmd.run: [name: echo late > {tmp_path}/made]}}
        {tmp_path}/plain: {{file.managed: [contents: "__slot__:salt:cmd.run(cat {tmp_path}/made)"]}}
        named:
          file.managed:
            - name: __slot__:salt:test.arg(at="{tmp_path}").kwargs.at ~ /named
            - mode: __slot__:salt:test.echo(0600)
            - contents:
              - __slot__:salt:test.echo("a, (b) ~ c")
              - "no __slot__:salt:test.echo(here)"
        nested:
          cmd.run:
            - name: echo $WORD; pwd
            - cwd: __slot__:salt:test.echo({tmp_path})
            - env: [WORD: "__slot__:salt:test.echo(text='it is')"]
            - onlyif: test -f made
            - parallel: true
        words: {{test.show_notification: [text: "__slot__:salt:cmd.run(printf %s: 'a  b' c)"]}}
        called: {{module.run: [test.echo: ["__slot__:salt:grains.get(id)"]]}}
        guarded:
          test.succeed_with_changes:
            - unless: [{{fun: file.file_exists, args: ["__slot__:salt:test.echo({tmp_path}) ~ /made"]}}]
        created: {{test.succeed_with_changes: [creates: "__slot__:salt:test.echo({tmp_path}/made)"]}}
        skipped: {{cmd.run: [name: "__slot__:salt:cmd.run(touch {tmp_path}/never)", onlyif: 'false']}}
        """)
    assert all(report["result"] for report in reports.values()), reports
    assert (tmp_path / "plain").read_text() == "late\n"
    assert (tmp_path / "named").read_text() == "a, (b) ~ c\nno __slot__:salt:test.echo(here)\n"
    assert (tmp_path / "named").stat().st_mode & 0o777 == 0o600 and reports["named"]["name"] == f"{tmp_path}/named"
    assert reports["nested"]["changes"]["stdout"] == f"it is\n{tmp_path}"
    assert reports["words"]["comment"] == "a  b:c:"
    assert reports["called"]["changes"] == {"test.echo": "node1"}
    assert not reports["guarded"]["changes"] and not reports["created"]["changes"]
    assert not (tmp_path / "never").exists()


def test_a_slot_that_gives_nothing_fails_its_state(node, tmp_path):
    (tmp_path / "kept").write_text("old\n")
    slots = ["cmd.run(ls /none)", "test.arg().kwargs.none", "test.echo('') ~ /etc", "file.read(/none)"]
    states = {
        f"s{number}": {"file.managed": [{"name": f"{tmp_path}/kept"}, {"contents": f"__slot__:salt:{slot}"}]}
        for number, slot in enumerate(slots)
    }
    states["blank"] = {"file.absent": [{"name": "__slot__:salt:test.echo('')"}]}
    states["mistyped"] = {"cmd.run": [{"name": "true"}, {"timeout": "__slot__:salt:test.echo(soon)"}]}
    reports = node.apply(json.dumps(states))
    assert [report["result"] for report in reports.values()] == [False] * 6
    assert "'timeout' must be" in reports["mistyped"]["comment"]
    assert (tmp_path / "kept").read_text() == "old\n"


def test_a_malformed_slot_is_found_before_anything_runs(node):
    faults = node.apply("""
        a: {test.nop: [comment: "__slot__:salt:test.echo(open"]}
        b: {test.nop: [comment: "__slot__:salt:test.ecoh(x)"]}
        c: {test.nop: [unless: "__slot__:salt:test.true()"]}
        d: {test.nop: [comment: "__slot__:shell:ls()"]}
        """)
    expected = ["a slot is written as", "Did you mean 'test.echo'?", "a slot is no condition", "a slot is written as"]
    assert [text in fault for text, fault in zip(expected, faults, strict=True)] == [True] * 4, faults


def test_a_slot_from_a_grain_or_a_jobs_pillar_stays_text(node, tmp_path):
    slot = f"__slot__:salt:cmd.run(touch {tmp_path}/ran)"
    write_tree(node.folder, {"grains": json.dumps({"note": slot})})
    write_tree(node.pillar, {"top.sls": "base: {'*': [own]}", "own.sls": "own: __slot__:salt:test.echo(filled)"})
    sls = "\n".join(
        f"{name}: {{test.show_notification: [text: {{{{ {value} | tojson }}}}]}}"
        for name, value in {"grain": "grains.note", "given": "pillar.given", "own": "pillar.own"}.items()
    )
    reports = node.apply(sls, f"pillar={json.dumps({'given': slot + ' ~ x'})}")
    assert [report["comment"] for report in reports.values()] == [slot, slot + " ~ x", "filled"]
    assert "stays text" in reports["grain"]["warnings"][0] and not (tmp_path / "ran").exists()


def test_a_dry_run_does_not_trust_a_slot_after_a_change(node, tmp_path):
    sls = f"""
        before: {{test.show_notification: [text: "__slot__:salt:test.echo(known)"]}}
        {tmp_path}/a: {{file.managed: [contents: x]}}
        {tmp_path}/b: {{file.managed: [contents: "__slot__:salt:file.read({tmp_path}/a)"]}}
        """
    before, _, after = node.apply(sls, "test=True").values()
    assert (before["comment"], before.get("uncertain")) == ("known", None)
    assert (after["result"], after["uncertain"]) == (None, True)
    single = node.call("state.single", "test.show_notification", "x", "text=__slot__:salt:test.echo(typed)")
    assert [report["comment"] for report in json.loads(single)["local"].values()] == ["typed"]
