import os

import pytest


def ran(reports):
    return [name for name, report in reports.items() if report["changes"]]


def test_a_function_that_fails_is_a_condition_that_does_not_hold(node):
    reports = node.apply("""
        onlyif_fails: {test.succeed_with_changes: [onlyif: [{fun: cmd.run, cmd: ls /none}]]}
        onlyif_works: {test.succeed_with_changes: [onlyif: [{fun: cmd.run, cmd: ls /}]]}
        unless_fails: {test.succeed_with_changes: [unless: [{fun: cmd.run_all, cmd: ls /none}]]}
        unless_works: {test.succeed_with_changes: [unless: [{fun: cmd.run, cmd: ls /}]]}
        ignored: {test.succeed_with_changes: [onlyif: [{fun: cmd.run, cmd: ls /none, ignore_retcode: true}]]}
        module: {module.run: [cmd.run: [ls /none]]}
        """)
    assert ran(reports) == ["onlyif_works", "unless_fails", "ignored", "module"]
    assert [name for name, report in reports.items() if not report["result"]] == ["module"]


def test_the_guards_of_any_state_get_its_command_options(node, tmp_path):
    (tmp_path / "here").write_text("#!/bin/sh\n")
    (tmp_path / "here").chmod(0o755)
    reports = node.apply(f"""
        env: {{test.succeed_with_changes: [env: [WORD: 027], onlyif: 'test $WORD = 027']}}
        path: {{test.succeed_with_changes: [prepend_path: {tmp_path}, onlyif: here]}}
        codes: {{test.succeed_with_changes: [success_retcodes: [3], onlyif: exit 3]}}
        excluded: {{test.succeed_with_changes: [env: {{A: b}}, cmd_opts_exclude: env, onlyif: 'test -n "$A"']}}
        relative: {{cmd.run: [name: 'false', cwd: {tmp_path}, creates: here]}}
        """)
    assert ran(reports) == ["env", "path", "codes"]
    assert not any(report.get("warnings") or not report["result"] for report in reports.values())


def test_a_guard_may_skip_a_state_whose_folder_or_user_is_missing(node):
    reports = node.apply("""
        onlyif: {cmd.run: [name: 'true', cwd: /gone, onlyif: test -d /gone]}
        user: {cmd.run: [name: 'true', runas: no-such-user, onlyif: id no-such-user]}
        unless: {cmd.run: [name: 'true', cwd: /gone, unless: test ! -d /gone]}
        unjudged: {test.succeed_with_changes: [cwd: /gone, unless: test -f done]}
        """)
    assert [report["result"] for report in reports.values()] == [True, True, True, False] and not ran(reports)
    assert "/gone" in reports["onlyif"]["comment"] and "/gone" in reports["unjudged"]["comment"]


def test_check_cmd_decides_either_way(node, tmp_path):
    reports = node.apply(f"""
        excused: {{cmd.run: [name: exit 3, check_cmd: ['true']]}}
        refused: {{cmd.run: [name: 'true', success_retcodes: [1], check_cmd: ['true', 'false']]}}
        raised: {{file.exists: [name: /none, check_cmd: 'true']}}
        moved_out: {{cmd.run: [name: rmdir $PWD, cwd: {tmp_path}/d, check_cmd: test ! -d {tmp_path}/d, order: last]}}
        {tmp_path}/d: file.directory
        """)
    assert [name for name, report in reports.items() if not report["result"]] == ["refused"]
    assert reports["excused"]["changes"]["retcode"] == 3 and "/none" in reports["raised"]["comment"]


@pytest.mark.parametrize("key", ["onlyif", "unless", "creates"])
def test_a_blank_guard_is_a_fault(node, key):
    blanks = ["''", "' '", "null", "[]", "['true', '']", "[null]"]
    faults = node.apply("\n".join(f"s{n}: {{test.nop: [{key}: {blank}]}}" for n, blank in enumerate(blanks)))
    assert len(faults) == len(blanks) and all(f"'{key}' is blank" in fault for fault in faults)


def test_a_dry_run_sees_paths_as_earlier_states_would_leave_them(node, tmp_path):
    root = tmp_path / "root"
    for folder in ("gone", "remade", "real", "release"):
        (root / folder).mkdir(parents=True)
        (root / folder / "mark").touch()
    (root / "alias").symlink_to("real")
    sls = f"""
        remove: {{file.absent: [names: [{root}/gone, {root}/remade, {root}/alias/mark]]}}
        {root}/remade: file.directory
        {root}/real/new: {{file.managed: [contents: x]}}
        {root}/current: {{file.symlink: [target: release]}}
        """
    paths = ["gone/mark", "remade/mark", "real/mark", "alias/new", "current/mark", "real//new"]
    sls += "".join(f"{path}: {{test.succeed_with_changes: [creates: {root}/{path}]}}\n        " for path in paths)
    dry, real = node.apply(sls, "test=True"), node.apply(sls)
    assert [path for path in paths if real[path]["changes"]] == paths[:3]
    assert [path for path in paths if dry[path]["changes"]] == paths[:3]
    assert not any(report.get("uncertain") for report in dry.values())


def test_a_dry_run_says_what_it_assumes_of_a_command_and_of_check_cmd(node, tmp_path):
    (tmp_path / "file").write_text("x\n")
    sls = f"""
        early: {{file.exists: [name: {tmp_path}/file]}}
        idle: {{test.nop: [check_cmd: 'false']}}
        busy: {{test.succeed_with_changes: [check_cmd: 'false']}}
        command: {{cmd.run: [name: rm {tmp_path}/file]}}
        late: {{file.managed: [name: {tmp_path}/file, contents: x]}}
        follower: {{cmd.run: [name: 'true', onchanges: [late]]}}
        note: test.nop
        """
    reports = node.apply(sls, "test=True")
    assert {name: (report["result"], report.get("uncertain", False)) for name, report in reports.items()} == {
        "early": (True, False),
        "idle": (False, False),
        "busy": (None, True),
        "command": (None, True),
        "late": (True, True),
        "follower": (True, True),
        "note": (True, False),
    }
    assert "'command'" in reports["late"]["comment"]


def test_a_dry_run_sees_the_grains_that_earlier_states_would_set(node, tmp_path):
    (node.folder / "grains").write_text("role: old\nstale: 1\n")
    sls = f"""
        role: {{grains.present: [value: new]}}
        stale: {{grains.absent: [destructive: true]}}
        {tmp_path}/out/a: {{file.managed: [contents_grains: role]}}
        {tmp_path}/out/b: {{file.managed: [source: salt://b, template: jinja]}}
        """
    (tmp_path / "out").mkdir()
    for name in "ab":
        (tmp_path / "out" / name).write_text("old\n")
    node.files.mkdir(exist_ok=True)
    (node.files / "b").write_text("{{ grains.role }} {{ 'stale' in grains }}\n")
    node.converges(
        sls, lambda: [(tmp_path / "out" / name).read_text() for name in sorted(os.listdir(tmp_path / "out"))]
    )
    assert (tmp_path / "out/b").read_text() == "new False\n"


def test_a_grep_that_finds_nothing_does_not_hold(node, tmp_path):
    (tmp_path / "conf").write_text("present\n")
    state = "{0}: {{test.succeed_with_changes: [unless: [{{fun: file.grep, args: [{1}/conf, {0}]}}]]}}\n"
    reports = node.apply("".join(state.format(word, tmp_path) for word in ("present", "missing")))
    assert [name for name in reports if reports[name]["changes"]] == ["missing"]


def test_a_dry_run_is_uncertain_of_a_template_that_reads_the_host_and_of_what_needs_an_uncertain_state(node, tmp_path):
    node.files.mkdir()
    (node.files / "reads").write_text(f"{{{{ salt['file.read']('{tmp_path}/first') }}}}")
    (node.files / "plain").write_text("{{ salt['grains.get']('id') }}")
    sls = f"""
        first: {{file.managed: [name: {tmp_path}/first, contents: x]}}
        reads: {{file.managed: [name: {tmp_path}/reads, source: salt://reads, template: jinja]}}
        plain: {{file.managed: [name: {tmp_path}/plain, source: salt://plain, template: jinja, require: [first]]}}
        checked: {{file.managed: [name: {tmp_path}/checked, contents: x, check_cmd: 'false']}}
        needs: {{file.directory: [name: {tmp_path}/needs, require: [checked]]}}
        """
    reports = node.apply(sls, "test=True")
    assert [name for name in reports if reports[name].get("uncertain")] == ["reads", "checked", "needs"]


def test_a_blank_check_cmd_does_not_excuse_a_failure(node):
    reports = node.apply(
        "a: {cmd.run: [name: 'false', check_cmd: ['', ~]]}\nb: {cmd.run: [name: exit 1, check_cmd: ' ']}"
    )
    assert [report["result"] for report in reports.values()] == [False, False]
