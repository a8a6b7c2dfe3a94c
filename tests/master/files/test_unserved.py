"""What is in the roots and cannot be served is an error wherever it matters, and nowhere else."""

import contextlib
import json
import os
import subprocess

import pytest
from fleet import BIN, Fleet, wait_until, write_tree
from servers import program
from trona.common.trees.walking import walk

FILES = ["site/a", "site/closed", "deep/a", "deep/closed/b", "linked/a", "default", "app/a.sls", "app/closed.sls"]


def bound_by_modes():
    """Words before a command, after which a file's mode holds for root too."""
    rights = "-dac_override,-dac_read_search"
    return (
        [] if os.geteuid() else [program("setpriv", "util-linux"), f"--bounding-set={rights}", f"--inh-caps={rights}"]
    )


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("unserved"))) as fleet:
        write_tree(fleet.files, dict.fromkeys(FILES, "{}"))
        (fleet.files / "linked/broken").symlink_to("nothing")
        for name in ("site/closed", "deep/closed", "app/closed.sls"):
            (fleet.files / name).chmod(0)
        fleet.add_minion("web1", file_roots={"base": [str(fleet.files)]})
        fleet.master.start(prefix=bound_by_modes())
        yield fleet.start("web1")
        (fleet.files / "deep/closed").chmod(0o700)


@pytest.fixture(params=["from a master", "without one"])
def call(request, closed):
    """Gives what a function returns. state.apply takes the text of an SLS."""

    def run(fun, *arg):
        if fun == "state.apply":
            write_tree(closed.files, {"it.sls": arg[0]})
            arg = ["it"]
        if request.param == "from a master":
            return closed.client.cmd("web1", fun, arg, timeout=30)["web1"]
        argv = [BIN / "trona-call", "-c", closed.minions["web1"].folder, "--local", "--out=json", fun, *arg]
        done = subprocess.run([*bound_by_modes(), *argv], capture_output=True, text=True)
        return json.loads(done.stdout)["local"] if done.stdout else done.stderr

    return run


def test_recurse_fails_and_removes_nothing_unless_it_does_not_need_what_is_missing(closed, call, tmp_path):
    kept = ["site/closed", "deep/closed/b", "linked/broken"]
    write_tree(tmp_path, dict.fromkeys(kept, "mine"))
    states = {name: f"name: {tmp_path}/{name}, source: salt://{name}" for name in ("site", "deep", "linked")}
    states["excluded"] = states["site"] + ", exclude_pat: closed"
    states["excluded folder"] = states["deep"] + ", exclude_pat: closed/*"
    states["shallow"] = f"name: {tmp_path}/shallow, source: salt://deep, maxdepth: 0"
    states["links"] = f"name: {tmp_path}/links, source: salt://linked, keep_symlinks: true"
    sls = "".join(f"{name}: {{file.recurse: [{words}, clean: true]}}\n" for name, words in states.items())
    reports = {report["__id__"]: report for report in call("state.apply", sls).values()}
    failed = {name: report["comment"] for name, report in reports.items() if not report["result"]}
    assert list(failed) == ["site", "deep", "linked"]
    assert "Permission denied" in failed["site"] and "deep/closed/" in failed["deep"] and "link" in failed["linked"]
    assert {(tmp_path / name).read_text() for name in kept} == {"mine"}


def test_nothing_else_takes_it_for_absent(closed, call, tmp_path):
    for source in ("site/closed", "deep/closed/b", "linked/broken"):
        sls = f"{tmp_path}/new: {{file.managed: [source: [salt://{source}, salt://default]]}}"
        assert source.removesuffix("b") in str(call("state.apply", sls))
    assert not (tmp_path / "new").exists()
    assert "Permission denied" in str(call("state.show_sls", "app.*"))
    assert "Permission denied" in str(call("state.show_sls", "deep.*"))
    assert "Permission denied" in str(call("state.apply", "{% include 'deep/closed/b' ignore missing %}"))
    assert "Permission denied" in str(call("state.apply", "{% do salt.cp.get_file_str('salt://site/closed') %}"))
    assert "Permission denied" in call("cp.get_dir", "salt://deep", str(tmp_path))


def test_a_pillar_is_never_short_of_what_cannot_be_read(closed):
    def items():
        wait_until(lambda: all(found.was_settled for found in walk([str(closed.pillar)]).files.values()))
        return closed.client.cmd("web1", "pillar.items", timeout=30)["web1"]

    top = "base: {'*': ['all.*', optional, ignore_missing: true]}"
    write_tree(closed.pillar, {"top.sls": top, "all/a.sls": "a: 1"})
    (closed.pillar / "unused").mkdir(mode=0)
    for name in ("optional.sls", "all/b.sls"):
        assert list(items()) == ["a"]
        (closed.pillar / name).symlink_to("nothing")
        assert "pillar" in items()
        shown = closed.command("trona-run", "pillar.show_pillar", "web1", check=1)
        assert "is a link to nothing" in shown.stdout + shown.stderr
        (closed.pillar / name).unlink()


def test_the_master_logs_what_it_cannot_serve(closed):
    closed.client.cmd("web1", "cp.list_master")
    closed.master.wait_for_log("is a link to nothing")
