import asyncio
import os
import shutil
import socket
import subprocess

import pytest
from fleet import run, wait_until, write_tree
from trona.master.files.mirror import Mirror
from trona.master.files.remotes import Remote

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


class Repository:
    def __init__(self, path, files):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=master")
        self.commit(files)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.path, check=True, capture_output=True)

    def commit(self, files):
        write_tree(self.path, files)
        self.git("add", "--all")
        self.git("commit", "--message=edit")


def text_of(fleet, name):
    return fleet.client.cmd("web1", "cp.get_file_str", [f"salt://{name}"], timeout=30)["web1"]


def test_branches_and_tags_are_environments_and_a_local_commit_is_seen_at_once(fleet):
    states = Repository(fleet.folder / "states", {"motd": "one", "both": "git"})
    formula = Repository(fleet.folder / "formula", {"README": "", "src/lib/init.sls": "formula"})
    (formula.path / "src/alias").symlink_to("lib")
    (formula.path / "src/outside").symlink_to(states.path / "motd")
    formula.commit({})
    formula.git("branch", "-m", "main")
    if os.geteuid() == 0:  # git distrusts a repository that has another owner
        subprocess.run(["chown", "-hR", "65534", formula.path], check=True)
    states.git("tag", "-a", "v1", "-m", "first")
    states.git("branch", "feature/x")
    write_tree(fleet.files, {"both": "roots"})
    own = [{"base": "main"}, {"root": "src"}, {"mountpoint": "salt://vendor"}]
    fleet.master.configure(gitfs_remotes=[str(states.path), {f"file://{formula.path}": own}])
    fleet.start("web1")

    assert fleet.runner("fileserver.envs") == ["base", "feature/x", "v1"]
    assert fleet.runner("fileserver.file_list") == ["both", "motd", "vendor/alias/init.sls", "vendor/lib/init.sls"]
    (fleet.files / "vendor").mkdir()
    (fleet.files / "vendor/local").symlink_to("../both")
    copy = {"source": "salt://vendor", "keep_symlinks": True}
    fleet.client.cmd("web1", "state.single", ["file.recurse", str(fleet.folder / "copy")], copy, timeout=30)
    assert [os.readlink(fleet.folder / "copy" / name) for name in ("alias", "local")] == ["lib", "../both"]
    shutil.rmtree(fleet.files / "vendor")
    write_tree(fleet.pillar, {"top.sls": "base: {'*': [a]}", "a.sls": "a: {{ salt.cp.get_file_str('salt://motd') }}"})
    assert fleet.client.cmd("web1", "pillar.items", kwarg={"unmask": True}, timeout=30) == {"web1": {"a": "one"}}
    shutil.rmtree(fleet.pillar)
    states.commit({"motd": "two"})
    assert [text_of(fleet, name) for name in ("motd", "motd?saltenv=v1", "both")] == ["two", "one", "roots"]
    states.git("branch", "-D", "feature/x")
    assert "no environment" in text_of(fleet, "motd?saltenv=feature/x")

    shutil.rmtree(fleet.master.proc.parent)
    assert text_of(fleet, "vendor/alias/init.sls") == "formula"
    fleet.master.reload(fileserver_backend=["git", "roots"])
    assert text_of(fleet, "both") == "git"

    shutil.rmtree(states.path)
    assert text_of(fleet, "motd") == "two"
    assert f"Cannot fetch {states.path}" in fleet.command("trona-run", "fileserver.update", check=1).stderr
    fleet.master.reload(fileserver_backend=["roots"])
    assert fleet.runner("fileserver.file_list") == ["both"]


def test_a_remote_is_fetched_by_the_clock_and_one_never_fetched_fails_jobs_that_need_files(fleet):
    states = Repository(fleet.folder / "states", {"motd": "one"})
    # git itself turns this URL into the folder, so the master takes it for a distant one.
    fleet.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{states.path}.insteadOf"}
    fleet.env["GIT_CONFIG_VALUE_0"] = url = "git://127.0.0.1/states"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fleet.master.configure(gitfs_remotes=[url, f"git://127.0.0.1:{silent.getsockname()[1]}/hung"])
        fleet.start("web1")
        assert "/hung has not ended" in text_of(fleet, "motd")
        assert fleet.client.cmd("web1", "cmd.run", ["echo up"], timeout=30) == {"web1": "up"}
        fleet.master.reload(gitfs_remotes=[url, str(fleet.folder / "missing")])
        assert f"Cannot fetch {fleet.folder / 'missing'}" in text_of(fleet, "motd")
        fleet.master.reload(gitfs_remotes=[url])
        assert text_of(fleet, "motd") == "one"
        states.commit({"motd": "two"})
        assert text_of(fleet, "motd") == "one"
        fleet.master.reload(gitfs_update_interval=1)
        wait_until(lambda: text_of(fleet, "motd") == "two")
        assert fleet.master.stop() == 0
        wait_until(lambda: not [process for process in fleet.processes() if process.name() == "git"])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("gitfs_remotes: ['--upload-pack=x:y']", "not a git URL"),
        ("gitfs_remotes: [{'https://me:hunter2@example.com/r': [{all_saltenvs: x}]}]", "all_saltenvs"),
        ("gitfs_remotes: [/srv/r]\ngitfs_mountpoint: ../x", "'..'"),
        ("gitfs_saltenv_whitelist: [base]", "gitfs_saltenv_whitelist"),
        ("file_roots: {__env__: [/srv/salt]}", "catch-all"),
        ("fileserver_backend: [s3fs]", "fileserver_backend"),
    ],
)
def test_settings_that_cannot_be_kept_are_refused(tmp_path, setting, message):
    write_tree(tmp_path, {"master": f"root_dir: .\n{setting}"})
    refusal = run("trona-master", "-c", tmp_path, "--check-config", check=78).stderr
    assert message in refusal
    assert "hunter2" not in refusal


@pytest.mark.timeout(30)
def test_a_master_that_stops_as_git_starts_does_not_hang(tmp_path):
    async def stop_after(turns):
        mirror = Mirror(Remote(str(tmp_path / "absent"), "master", "", "", 60), tmp_path / str(turns))
        fetching = asyncio.create_task(mirror.fetch())
        for _ in range(turns):
            await asyncio.sleep(0)
        return fetching

    for turns in range(6):
        assert asyncio.run(stop_after(turns)).cancelled()


def test_a_submodule_is_not_taken_for_an_empty_folder(fleet):
    states = Repository(fleet.folder / "states", {"site/a": "a"})
    library = Repository(states.path / "site/lib", {"b": "b"})
    states.commit({})
    fleet.master.configure(gitfs_remotes=[str(states.path)])
    fleet.start("web1")
    write_tree(copy := fleet.folder / "copy", {"lib/b": "mine"})

    def recurse():
        arguments = {"source": "salt://site", "clean": True}
        return str(fleet.client.cmd("web1", "state.single", ["file.recurse", str(copy)], arguments, timeout=30))

    assert "git submodule" in recurse() and (copy / "lib/b").read_text() == "mine"
    fleet.master.reload(gitfs_remotes=[str(states.path), {str(library.path): [{"mountpoint": "salt://site/lib"}]}])
    assert "git submodule" not in recurse() and (copy / "lib/b").read_text() == "b"
