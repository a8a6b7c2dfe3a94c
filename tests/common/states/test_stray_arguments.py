from fleet import run, write_tree


def test_a_name_that_differs_only_in_underscores_is_read_as_the_real_one(node, tmp_path):
    write_tree(node.files, {"site/index": "new"})
    write_tree(tmp_path, {"www/uploads/photo": "kept", "www/stale": "x"})
    reports = node.apply(f"""
        folder: {{file.directory: [name: {tmp_path}/a/b, make_dirs: true, dirmode: 700]}}
        site: {{file.recurse: [name: {tmp_path}/www, source: salt://site, clean: true, excludepat: 'uploads*']}}
        guarded: {{test.succeed_with_changes: [only_if: 'false']}}
        follower: {{module.run: [test.ping: [], on_changes: [guarded]]}}
        checked: {{file.managed: [name: {tmp_path}/c, contents: x, check-cmd: 'false']}}
        """)
    assert (tmp_path / "a/b").stat().st_mode & 0o777 == 0o700 and not (tmp_path / "c").exists()
    assert sorted(path.name for path in (tmp_path / "www").rglob("*")) == ["index", "photo", "uploads"]
    assert not reports["guarded"]["changes"] and not reports["follower"]["changes"]
    assert all("is read as" in report["warnings"][0] for report in reports.values())
    assert "'dirmode' is read as 'dir_mode'" in reports["folder"]["warnings"][1]


def test_an_argument_that_asks_for_an_effect_that_it_cannot_have_is_refused(node):
    write_tree(node.files, {"site/index": "{{ grains.id }} file_mode"})
    faults = node.apply("""
        a: {file.recurse: [name: /none/a, source: salt://site, clean: true, exclude: [uploads]]}
        b: {file.managed: [name: /none/b, source: salt://site/index, template: jinja, file_mode: 600]}
        c: {file.absent: [name: /none/c, exclude_pat: keep]}
        d: {file.directory: [name: /none/d, dirmode: 700, dir_mode: 755]}
        e: {cmd.run: [name: 'true', args: -n]}
        """)
    expected = ["'exclude_pat'?", "'file_mode' is an argument of", "spare nothing", "two values", "of cmd.script"]
    assert [text in fault for text, fault in zip(expected, faults, strict=True)] == [True] * 5, faults


def test_a_template_may_read_any_argument(node, tmp_path):
    templates = {"direct": "{{ file_mode }} {{ _name }}", "outer": "{% include 'inner' %}", "inner": "{{ exclude }}"}
    write_tree(node.files, templates | {"script": "echo {{ run_as }} {{ salt_env }}"})
    reports = node.apply(f"""
        {tmp_path}/a: {{file.managed: [source: salt://direct, template: jinja, file_mode: 0600, _name: x]}}
        {tmp_path}/b: {{file.managed: [source: salt://outer, template: jinja, exclude: y]}}
        {tmp_path}/c: {{file.absent: [source: salt://direct, mode: 600]}}
        script: {{cmd.script: [source: salt://script, template: jinja, run_as: no-such-user, salt_env: live]}}
        """)
    assert all(report["result"] for report in reports.values()), reports
    assert reports["script"]["changes"]["stdout"] == "no-such-user live"
    assert [(tmp_path / name).read_text() for name in "ab"] == ["0600 x", "y"]


def test_an_option_on_the_command_line_is_not_written_as_a_line(node, tmp_path):
    def call(*words, check=0):
        return run("trona-call", "-c", node.folder, "--local", *words, check=check)

    path = tmp_path / "file"
    call("file.write", path, "args=a=1")
    call("file.append", f"path={path}", "args=['test=True', 'b=2']")
    call("file.append", path, "PATH=/bin", "c=3", "args=[section]")
    refused = call("file.write", path, "line", "test=True", check=1)
    assert "args=test=" in refused.stdout + refused.stderr
    assert path.read_text() == "a=1\ntest=True\nb=2\nPATH=/bin\nc=3\n[section]\n"
    refused = call("grains.item", "id", "colour=red", check=1)
    assert "no argument 'colour'" in refused.stdout + refused.stderr
