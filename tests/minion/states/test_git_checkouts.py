import getpass
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from users import needs_root


def git(folder, *words):
    settings = ["-c", "user.name=T", "-c", "user.email=t@example.org", "-c", "protocol.file.allow=always"]
    return subprocess.check_output(["git", *settings, "-C", folder, *words], text=True).strip()


def commit(folder, text, name="file"):
    (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", text)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "-qb", "main", "origin")
    commit(tmp_path / "origin", "one")
    return tmp_path / "origin"


def latest(url, more="", function="latest"):
    return f"it: {{git.{function}: [name: '{url}', target: @/clone, {more}]}}"


def test_a_clone_follows_its_branch(area, origin):
    first = git(origin, "rev-parse", "HEAD")
    changes = area.converges(latest(origin))["it"]["changes"]
    assert changes == {"new": f"{origin} => {area / 'clone'}", "revision": {"old": None, "new": first}}
    second = commit(origin, "two")
    git(origin, "tag", "-am", "v2", "v2")
    assert area.converges(latest(origin))["it"]["changes"] == {
        "new_tags": ["v2"],
        "revision": {"old": first, "new": second},
    }
    git(origin, "checkout", "-qb", "next")
    commit(origin, "three")
    area.converges(latest(origin, "rev: next, branch: work"))
    assert git(area / "clone", "status", "-sb") == "## work...origin/next"


def test_a_clone_that_lacks_its_revision_is_not_left_behind(area, origin):
    assert "holds 'deadbeef'" in area.apply(latest(origin, "rev: deadbeef"))["it"]["comment"]
    assert area.names("clone") == []


def test_local_work_is_discarded_only_by_force(area, origin):
    clone = area / "clone"
    area.put({"clone/mine": ""})
    assert "force_clone" in area.apply(latest(origin))["it"]["comment"]
    assert area.apply(latest(origin, "force_clone: True"))["it"]["changes"]["forced clone"]
    (clone / "file").write_text("edited")
    assert not area.apply(latest(origin, "force_reset: remote-changes"))["it"]["changes"]
    commit(origin, "two")
    assert "uncommitted changes" in area.apply(latest(origin))["it"]["comment"]
    mine = commit(clone, "edited")
    assert "not a fast-forward" in area.apply(latest(origin, "force_checkout: True"))["it"]["comment"]
    assert git(clone, "rev-parse", "HEAD") == mine
    assert area.converges(latest(origin, "force_reset: True"))["it"]["changes"]["forced update"]
    git(origin, "commit", "-q", "--amend", "-m", "rewritten")
    assert "force_fetch" in area.apply(latest(origin, "force_reset: True"))["it"]["comment"]
    assert area.apply(latest(origin, "force_reset: True, force_fetch: True"))["it"]["result"]
    assert git(clone, "rev-parse", "HEAD") == git(origin, "rev-parse", "HEAD")


def test_a_detached_head_moves_but_abandons_no_commit(area, origin):
    git(origin, "tag", "-am", "v1", "v1")
    second = commit(origin, "two")
    area.converges(latest(origin, "rev: v1", "detached"))
    assert (area / "clone/file").read_text() == "one"
    commit(area / "clone", "mine")
    assert "no branch or tag holds" in area.apply(latest(origin, f"rev: '{second:.10}'", "detached"))["it"]["comment"]
    assert (
        area.converges(latest(origin, f"rev: '{second:.10}', force_checkout: True", "detached"))["it"]["changes"][
            "HEAD"
        ]["new"]
        == second
    )


def test_other_kinds_of_repository_and_their_settings(area, origin):
    git(origin, "branch", "next")
    sls = f"""
shallow: {{git.latest: [name: 'file://{origin}', target: @/shallow, rev: next, depth: 1]}}
mirror: {{git.latest: [name: {origin}, target: @/mirror, mirror: True]}}
cloned: {{git.cloned: [name: {origin}, target: @/cloned, branch: next]}}
bare: {{git.present: [name: @/bare]}}
set: {{git.config_set: [name: a.b, multivar: ['-1', two], repo: @/bare]}}
unset: {{git.config_unset: [name: 'core\\.file.*', repo: @/bare]}}
"""
    reports = area.converges(sls)
    assert reports["set"]["changes"] == {"a.b": {"old": None, "new": ["-1", "two"]}}
    assert reports["unset"]["changes"] == {"core.filemode": ["true"]}
    git(origin, "checkout", "-q", "next")
    head = commit(origin, "two")
    assert [name for name, report in area.apply(sls).items() if report["changes"]] == ["shallow", "mirror"]
    cloned = area / "cloned"
    calls = [
        f"git.revision('{area / 'mirror'}', 'next')",
        f"git.current_branch('{cloned}')",
        f"git.config_get('a.b', '{area / 'bare'}')",
    ]
    calls += [
        f"git.fetch('{cloned}')",
        f"git.rebase('{cloned}', 'origin/next')",
        f"git.reset('{cloned}', '--hard')",
        f"git.checkout('{cloned}', 'main')",
    ]
    assert area.node.evaluate(*calls)[:3] == [head, "next", "two"]
    assert (git(cloned, "rev-parse", "next"), git(cloned, "branch", "--show-current")) == (head, "main")


def test_a_password_reaches_the_server_and_is_kept_nowhere(area, origin, downloads):
    git(downloads.folder, "clone", "-q", "--bare", origin, "lib.git")
    git(origin, "submodule", "-q", "add", downloads.folder / "lib.git", "lib")
    git(origin, "config", "-f", ".gitmodules", "submodule.lib.url", "../lib.git")
    commit(origin, "two")
    git(downloads.folder, "clone", "-q", "--bare", origin, "app.git")
    for name in ("app.git", "lib.git"):
        git(downloads.folder / name, "update-server-info")
    reports = area.converges(latest(f"{downloads.url}/app.git", "submodules: True"))
    assert (area / "clone/lib/file").read_text() == "one"
    assert "sesame" not in str(reports) + str(area.snapshot())


def test_the_old_spelling_of_config_set_works(area, origin):
    assert area.apply(f"a.b: {{git.config: [value: c, repo: {origin}]}}")["a.b"]["changes"]
    assert git(origin, "config", "a.b") == "c"


def test_ssh_takes_an_identity_from_the_tree_and_checks_the_host(area, origin, sshd, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh -F none -oUserKnownHostsFile={area / 'known'}")
    area.node.files.mkdir(exist_ok=True)
    shutil.copy(sshd.identity, area.node.files / "key")
    sls = latest(f"ssh://{getpass.getuser()}@127.0.0.1:{sshd.port}{origin}", "identity: salt://key")
    assert "Host key verification failed" in area.apply(sls)["it"]["comment"]
    known = f"127.0.0.1: {{ssh_known_hosts.present: [port: {sshd.port}, config: @/known]}}\n"
    assert area.apply(known + sls)["it"]["result"] is True


@needs_root
def test_git_runs_as_the_user_and_a_refused_repository_is_not_replaced(area):
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        assert area.apply(f"it: {{git.present: [name: {folder}/a, bare: False, user: nobody]}}")["it"]["result"]
        assert Path(folder, "a/.git").owner() == "nobody"
        report = area.apply(f"it: {{git.latest: [name: {folder}/b, target: {folder}/a, force_clone: True]}}")["it"]
        assert report["result"] is False and os.listdir(f"{folder}/a") == [".git"]


def test_a_url_or_revision_is_never_an_option(area):
    sls = "a: {git.latest: [name: --upload-pack=x, target: @/a]}\nb: {git.detached: [name: /r, target: @/b, rev: -x]}"
    assert ["must not begin with '-'" in fault for fault in area.apply(sls)] == [True, True]


def test_what_the_remote_has_deleted_is_pruned(area, origin):
    for name in ("fix", "old", wide := "a\u3000b\u2028c"):
        git(origin, "branch", name)
    git(origin, "symbolic-ref", "HEAD", f"refs/heads/{wide}")
    sls = f"""
clone: {{git.latest: [name: {origin}, target: @/clone, rev: %s]}}
mirror: {{git.latest: [name: {origin}, target: @/mirror, mirror: True]}}
bare: {{git.latest: [name: {origin}, target: @/bare, bare: True, force_fetch: True]}}
"""
    assert all(report["result"] for report in area.apply(sls % "HEAD").values())
    assert git(area / "clone", "branch", "--show-current") == wide
    git(area / "clone", "tag", "mine")
    git(area / "clone", "config", "fetch.prune", "true")
    git(origin, "branch", "-qD", "fix", "old")
    git(origin, "checkout", "-qb", "fix/a")
    commit(origin, "two")
    git(origin, "tag", "v2")
    assert area.converges(sls % "fix/a")["mirror"]["changes"]["updated refs"]["refs/heads/old"]["new"] is None
    assert (area / "clone/file").read_text() == "two"
    assert git(area / "mirror", "show-ref") == git(origin, "show-ref")
    assert "origin/old" not in git(area / "clone", "branch", "-r") and git(area / "clone", "tag") == "mine\nv2"
    assert "old" in git(area / "bare", "branch")


def test_a_remote_that_is_gone_or_empty_changes_nothing(area, origin):
    git(area.path, "clone", "-q", origin, "clone")
    git(area.path, "clone", "-q", "--mirror", origin, "mirror")
    git(area.path, "init", "-q", "--bare", "empty")
    git(origin, "symbolic-ref", "HEAD", "refs/heads/renamed")
    area.put({"full/mine": ""})
    before = area.snapshot()
    reports = area.apply(f"""
gone: {{git.latest: [name: @/gone, target: @/full, force_clone: True]}}
empty: {{git.latest: [name: @/empty, target: @/mirror, mirror: True]}}
headless: {{git.latest: [name: {origin}, target: @/clone]}}
checkout: {{git.latest: [name: {origin}, target: @/clone, mirror: True]}}
source: {{git.latest: [name: @/mirror, target: @/, force_clone: True]}}
""")
    assert [report["result"] for report in reports.values()] == [False] * 5
    assert area.snapshot() == before


def test_revisions_and_settings_are_as_typed(area, origin):
    for name in ("1.10", "0123456", "1.1", "123456"):
        commit(origin, name)
        git(origin, "branch" if name == "0123456" else "tag", name)
    sls = f"""
a: {{git.cloned: [name: {origin}, target: @/a, branch: 1.10]}}
b: {{git.detached: [name: {origin}, target: @/b, rev: 0123456]}}
c: {{git.config_set: [name: a.b, multivar: [0660, off, 1.10], repo: @/a]}}
d: {{git.config_set: [name: a.c, value: true, repo: @/a]}}
"""
    area.apply(sls)
    assert [(area / name / "file").read_text() for name in "ab"] == ["1.10", "0123456"]
    assert git(area / "a", "config", "--get-regexp", "^a").split()[1::2] == ["0660", "off", "1.10", "true"]
    git(origin, "branch", "-f", "0123456", "1.10~1")  # its old commit was never the checkout's own work
    assert [name for name, report in area.apply(sls).items() if report["changes"] or not report["result"]] == ["b"]
    assert (area / "b/file").read_text() == "one"


def test_only_the_named_repository_and_keys_are_changed(area, origin, monkeypatch):
    git(area.path, "clone", "-q", origin, "outer")
    (area / "outer/inner/.git").mkdir(parents=True)
    for key in ("a.b", "a.bc", "xa.d"):
        git(area / "outer", "config", key, "1")
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(origin / ".git"))
        reports = area.apply(f"""
inner: {{git.latest: [name: 'file://{origin}', target: @/outer/inner, force_reset: True]}}
unset: {{git.config_unset: [name: 'a.b|a.d', repo: @/outer]}}
""")
    assert (reports["inner"]["result"], reports["unset"]["changes"]) == (False, {"a.b": ["1"]})
    assert git(area / "outer", "config", "remote.origin.url") == str(origin)


def test_blanks_and_contradictions_are_refused(area):
    faults = area.apply("""
a: {git.latest: [name: /r, target: @/a, rev: ]}
b: {git.latest: [name: '', target: @/a]}
c: {git.config_unset: [name: a.b, repo: @/a, value_regex: '', all: True]}
d: {git.config_set: [name: User.Name, value: a, repo: @/a]}
e: {git.config: [name: user.name, value: b, repo: @/a/]}
f: {git.config_set: [name: user.name, value: b, repo: @/b]}
""")
    assert sorted(fault.split()[1] for fault in faults) == list("abce")
    reports = area.apply("/var/lib/: {git.present: [force: True]}\n/usr/: virtualenv.managed", "test=True")
    assert ["the system's own" in report["comment"] for report in reports.values()] == [True, True]
