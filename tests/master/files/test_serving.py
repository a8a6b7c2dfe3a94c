import hashlib
import os
import shutil
import signal

import pytest
from fleet import wait_until, write_tree
from peers import FakeMinion
from trona.common.errors import TronaError
from trona.common.trees.manifest import EMPTY

MIB = 2**20
PAUSING_MODULE = """
    import os, time

    def read(before, after, gate):
        first = __salt__["cp.get_file_str"](before)
        open(gate + ".reached", "w").close()
        while not os.path.exists(gate):
            time.sleep(0.02)
        return [first, __salt__["cp.get_file_str"](after)]
"""


def cache_of(daemon):
    return daemon.proc.parent


def paused_job(served, before, after, gate):
    """Starts a job that has its manifest. Gives a function that lets it go on, and gives its result."""
    write_tree(served.files, {"_modules/pausing.py": PAUSING_MODULE})
    served.ok("saltutil.sync_modules")
    jid = served.client.cmd_async("web1", "pausing.read", [before, after, str(gate)])
    wait_until(gate.with_suffix(".reached").exists)
    return lambda: gate.touch() or served.wait_for_result(jid, "web1")


def test_the_next_job_sees_an_edit_of_the_same_size_and_time(served):
    for number in range(10):
        write_tree(served.files, {"edited": str(number)})
        os.utime(served.files / "edited", (1, 1))
        assert served.ok("cp.get_file_str", "salt://edited") == str(number)
    (served.files / "edited").unlink()
    assert "no file salt://edited in the environment 'base'" in served.fails("cp.get_file_str", "salt://edited")


def test_unchanged_content_is_not_sent_again_under_any_name(served, tmp_path):
    content = os.urandom(MIB + 1)
    write_tree(served.files, {f"list/{number}": "" for number in range(200)})
    (served.files / "once").write_bytes(content)
    served.ok("cp.get_file", "salt://once", str(tmp_path / "a"))
    before = served.traffic()
    (served.files / "once").rename(served.files / "renamed")
    served.ok("cp.get_file", "salt://renamed", str(tmp_path / "b"))
    assert (tmp_path / "b").read_bytes() == content
    assert served.traffic() - before < 3000


def test_a_job_keeps_its_manifest_while_the_tree_is_edited(served, tmp_path):
    write_tree(served.files, {"kept/a": "a1", "kept/b": "b1"})
    finish = paused_job(served, "salt://kept/a", "salt://kept/b", tmp_path / "gate")
    old = served.job("cp.list_states")["code_id"]
    write_tree(served.files, {"kept/a": "a2", "kept/b": "b2"})
    new = served.job("cp.get_file_str", "salt://kept/b")
    result = finish()
    assert (result["return"], result["code_id"]) == (["a1", "b1"], old)
    assert new["return"] == "b2"
    assert old != new["code_id"] == served.job("cp.list_states")["code_id"]
    assert old.startswith("base:")
    assert served.job("cmd.run", "true")["code_id"] is None


def test_a_large_file_that_changes_under_a_job_fails_it(served, tmp_path):
    write_tree(served.files, {"small": "x", "large": "1" * 17 * MIB})
    finish = paused_job(served, "salt://small", "salt://large", tmp_path / "gate")
    write_tree(served.files, {"large": "2" * 17 * MIB})
    assert "since this job began" in finish()["return"]
    (served.files / "large").unlink()


def test_the_first_folder_of_an_environment_wins(served):
    write_tree(served.files, {"layer/a": "first"})
    write_tree(served.second, {"layer/a": "second", "layer/b.sls": "second"})
    write_tree(served.dev, {"layer/a": "dev"})
    assert served.ok("cp.get_file_str", "salt://layer/a") == "first"
    assert served.ok("cp.get_file_str", "salt://layer/b.sls") == "second"
    assert served.ok("cp.get_file_str", "salt://layer/a", saltenv="dev") == "dev"
    assert served.ok("cp.get_file_str", "salt://layer/a?saltenv=dev") == "dev"
    assert "layer.b" in served.ok("cp.list_states", "dev")
    assert "Did you mean 'dev'?" in served.fails("cp.list_master", "devv")

    assert served.runner("fileserver.envs") == ["base", "dev"]
    assert served.runner("fileserver.file_list", "path=layer/*") == ["layer/a", "layer/b.sls"]
    assert served.runner("fileserver.file_list", "d*", "layer/?") == {"dev": ["layer/a"]}
    assert served.runner("fileserver.dir_list", "b.*|dev", "lay", "regex=True") == {"base": ["layer"], "dev": ["layer"]}
    assert "regular expression" in served.command("trona-run", "fileserver.file_list", "(", "regex=1", check=64).stderr


def test_no_request_reaches_outside_the_roots(served):
    write_tree(served.pillar, {"secret": "pillar's"})
    write_tree(served.files, {"public": "public"})
    (served.files / "leak").symlink_to(served.pillar / "secret")
    for name in ("../pillar/secret", f"{served.pillar}/secret", "public/../../pillar/secret"):
        assert "There is no file" in served.fails("cp.get_file_str", f"salt://{name}")
    assert "is not served" in served.fails("cp.get_file_str", "salt://leak")
    with FakeMinion(served.port, "curious").join() as minion:
        digest = EMPTY.updated(minion.call("GetManifest", saltenv="base")).files["public"][0]
        assert minion.call("ReadBlobs", parts=[[digest, 1, 3]]) == [b"ubl"]
        with pytest.raises(TronaError, match="no environment"):
            minion.call("GetManifest", saltenv="../pillar")
        with pytest.raises(TronaError, match="gone"):
            minion.call("ReadBlobs", parts=[[hashlib.sha256(b"pillar's").hexdigest(), 0, 8]])
        with pytest.raises(TronaError, match="at most"):
            minion.call("ReadBlobs", parts=[[digest, 0, 2**40]])
        with pytest.raises(ConnectionError):
            minion.call("ReadBlobs", parts=[[str(served.pillar / "secret"), 0, 8]])


def test_a_job_outlasts_the_clearing_of_both_caches(served, tmp_path):
    write_tree(served.files, {"wiped/a": "before the wipe", "wiped/b": "after the wipe"})
    finish = paused_job(served, "salt://wiped/a", "salt://wiped/b", tmp_path / "gate")
    for daemon in (served.master, served.web1):
        shutil.rmtree(cache_of(daemon))
    assert finish()["return"] == ["before the wipe", "after the wipe"]
    assert served.ok("cp.get_file_str", "salt://wiped/a") == "before the wipe"


def test_damaged_content_is_never_delivered(served, tmp_path):
    write_tree(served.files, {"damaged": "sound"})
    blob = f"blobs/{hashlib.sha256(b'sound').hexdigest()}"
    served.ok("cp.get_file_str", "salt://damaged")
    (cache_of(served.web1) / blob).write_text("wrong")
    assert served.ok("cp.get_file_str", "salt://damaged") == "sound"

    (cache_of(served.web1) / blob).unlink()
    served.ok("cp.list_master")
    (cache_of(served.master) / blob).write_text("")  # as after a power cut
    served.ok("cp.get_file", "salt://damaged", str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_text() == "sound"


@pytest.mark.parametrize("role", ["master", "minion"])
def test_a_transfer_outlasts_a_restart(fleet, role):
    content, dest = os.urandom(MIB) * 60, fleet.folder / "copy"
    fleet.files.mkdir()
    (fleet.files / "large").write_bytes(content)
    minion = fleet.start("web1").minions["web1"]
    jid = fleet.client.cmd_async("web1", "cp.get_file", ["salt://large", str(dest)])
    wait_until(lambda: list(cache_of(minion).glob("blobs/*")))
    daemon = fleet.master if role == "master" else minion
    daemon.stop(signal.SIGKILL)
    assert not dest.exists() or dest.read_bytes() == content
    daemon.start()
    assert fleet.wait_for_result(jid, "web1")["return"] == str(dest)
    assert dest.read_bytes() == content
