import hashlib
import os
from pathlib import Path

import pytest
from fleet import run, write_tree
from peers import FakeMinion
from trona.common.errors import TronaError

MIB = 2**20


def test_get_file_replaces_a_file_whole_and_keeps_its_mode_and_links(served, tmp_path):
    write_tree(served.files, {"one/web.conf": "new"})
    write_tree(tmp_path, {"real": "old"})
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    with (tmp_path / "real").open() as reader:
        assert served.ok("cp.get_file", "salt://one/web.conf", f"{tmp_path}/link") == f"{tmp_path}/link"
        assert reader.read() == "old"
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o640)
    assert served.ok("cp.get_file", "salt://one/{{ grains.role }}.conf", str(tmp_path), template="jinja")
    assert sorted(os.listdir(tmp_path)) == ["link", "real", "web.conf"]
    assert "makedirs=True" in served.fails("cp.get_file", "salt://one/web.conf", f"{tmp_path}/a/b")
    assert served.ok("cp.get_file", "salt://one/web.conf", f"{tmp_path}/a/", makedirs=True) == f"{tmp_path}/a/web.conf"
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in served.fails("cp.get_file", "salt://one/web.conf", f"{tmp_path}/pipe")
    assert "no argument 'makedir'" in served.fails("cp.get_file", "salt://one/web.conf", f"{tmp_path}/c", makedir=True)


def test_get_dir_and_cache_dir_take_a_folder_and_not_its_namesakes(served, tmp_path):
    write_tree(served.files, {"two/conf/a.ini": "a", "two/conf/sub/b\udcff": "", "two/conf.old/c": "c"})
    (served.files / "two/conf/empty").mkdir()
    copied = served.ok("cp.get_dir", "salt://two/conf/", str(tmp_path))
    assert copied == [f"{tmp_path}/conf/{name}" for name in ("a.ini", "empty", "sub/b\udcff")]
    assert all(map(os.path.exists, copied))
    assert "no folder salt://two/con " in served.fails("cp.get_dir", "salt://two/con", str(tmp_path))
    [cached] = served.ok("cp.cache_dir", "salt://two", include_pat="E@conf/", exclude_pat="*/sub/*")
    assert cached.endswith("/two/conf/a.ini")
    assert served.ok("cp.list_master_dirs", prefix="two/conf/e") == ["two/conf/empty"]


def test_a_cached_file_has_its_own_name_and_never_changes(served):
    write_tree(served.files, {"three/run.sh": "1", "three/lib.sh": "lib"})
    first = served.ok("cp.cache_file", "salt://three/run.sh")
    assert first.endswith("/three/run.sh")
    assert served.ok("cp.get_url", "salt://three/run.sh") == first
    write_tree(served.files, {"three/run.sh": "2"})
    script, library = map(Path, served.ok("cp.cache_files", "salt://three/run.sh,salt://three/lib.sh"))
    assert (Path(first).read_text(), script.read_text(), script.parent) == ("1", "2", library.parent)
    expected = {"hash_type": "sha256", "hsum": hashlib.sha256(b"2").hexdigest()}
    assert served.ok("cp.hash_file", "salt://three/run.sh") == served.ok("cp.hash_file", str(script)) == expected
    assert served.trona("web1", "cp.get_url", f"file://{script}", "None", "--out=json").json == {"web1": "2"}
    assert "salt://" in served.fails("cp.get_url", "ftp:elsewhere")


def test_get_template_renders_and_a_template_gets_salts_values_for_missing_files(served, tmp_path):
    calls = "{{ salt['cp.cache_file']('salt://no') }} {{ salt['cp.get_dir']('salt://no', '/no') }}"
    write_tree(served.files, {"four/t": "{{ grains.id }} {{ port + 1 }} " + calls, "four/bad": "a\n{{ nothing }}"})
    served.ok("cp.get_template", "salt://four/t", f"{tmp_path}/t", port=80)
    served.ok("cp.get_template", "salt://four/t", f"{tmp_path}/u", context={"port": 80})
    assert "four/bad:2" in served.fails("cp.get_template", "salt://four/bad", f"{tmp_path}/t")
    assert (tmp_path / "t").read_text() == (tmp_path / "u").read_text() == "web1 81 False []"


def test_files_are_copied_without_a_master(tmp_path):
    write_tree(tmp_path, {"minion": "root_dir: .", "root/dir/a": "a"})
    call = ("trona-call", "-c", tmp_path, "--local", "--file-root", tmp_path / "root")
    run(*call, "cp.get_dir", "salt://dir", tmp_path / "out", check=0)
    assert (tmp_path / "out/dir/a").read_text() == "a"


def test_trona_cp_copies_files_and_folders_and_leaves_no_copy_behind(served, tmp_path):
    content = os.urandom(2 * MIB + 1)
    write_tree(tmp_path, {"src/sub/a": "a", "src/nothing": "", "note": "for one job"})
    (tmp_path / "src/empty").mkdir()
    (tmp_path / "src/key").write_bytes(content)
    (tmp_path / "src/key").chmod(0o600)
    out = tmp_path / "out"
    copied = served.command("trona-cp", "-C", "-G", "role:web", tmp_path / "src", out, "--out=json", check=0).json
    assert copied == {"web1": {f"{out}/src/{name}": True for name in ("key", "nothing", "sub/a", "empty")}}
    assert ((out / "src/key").read_bytes(), (out / "src/key").stat().st_mode & 0o777) == (content, 0o600)
    for dest, place in ((out, out / "note"), (out / "renamed", out / "renamed")):
        served.command("trona-cp", "web1", tmp_path / "note", dest, check=0)
        assert place.read_text() == "for one job"
    served.command("trona-cp", "nobody", tmp_path / "note", out, check=2)
    assert "--chunked" in served.command("trona-cp", "web1", tmp_path / "note", out / "no/note", check=1).stdout
    assert "No such file" in served.command("trona-cp", "web1", tmp_path / "absent", out, check=1).stderr
    served.command("trona-cp", "web1", tmp_path / "note", "relative", check=64)
    cached = [path for daemon in (served.master, served.web1) for path in daemon.proc.parent.rglob("*")]
    assert not [path for path in cached if path.is_file() and path.read_bytes() == b"for one job"]


def pushed(fleet, minion):
    return fleet.master.proc.parent / "minions" / minion / "files"


def test_push_is_off_until_file_recv_is_set(shared):
    assert "file_recv: true" in shared.client.cmd("web1", "cp.push", [__file__])["web1"]
    assert not pushed(shared, "web1").exists()


def test_push_stores_a_file_once_and_within_the_limits(served, tmp_path):
    content, source = os.urandom(2 * MIB + MIB // 2), tmp_path / "log"
    source.write_bytes(content)
    assert served.ok("cp.push", str(source)) is True
    assert Path(f"{pushed(served, 'web1')}{source}").read_bytes() == content
    before = served.traffic("up")
    served.ok("cp.push", str(source))
    assert served.traffic("up") - before < 10_000
    for name in ("/second", "third"):
        served.ok("cp.push", str(source), upload_path=name)
    assert "file_recv_quota" in served.fails("cp.push", str(source), upload_path="fourth", remove_source=True)
    source.write_bytes(content * 2)
    assert "file_recv_max_size" in served.fails("cp.push", str(source))
    source.write_text("")
    served.ok("cp.push", str(source), upload_path="third", remove_source=True)
    assert (pushed(served, "web1") / "third").read_text() == ""
    assert "regular file" in served.fails("cp.push", str(source))


def test_a_pushed_file_stays_in_its_minions_folder_and_is_whole_or_absent(served):
    header = {"size": 4, "digest": hashlib.sha256(b"data").hexdigest()}
    with FakeMinion(served.port, "pusher").join() as minion:
        for path in (b"../../web1/files/x", b"/x", b"a/../../x", b"", b"a\0", b"a/" * 100 + b"a"):
            with pytest.raises(TronaError, match="path has"):
                minion.call("PushFile", path=path, data=b"data", **header)
        with pytest.raises(TronaError, match="past its end"):
            minion.call("PushFile", path=b"x", data=b"data and more", **header)
        with pytest.raises(TronaError, match="changed while"):
            minion.call("PushFile", path=b"x", data=b"atad", **header)
        assert [minion.call("PushFile", path=b"x", data=b"da", **header) for _ in range(2)] == [2, 2]
        assert not (pushed(served, "pusher") / "x").exists()
        assert [minion.call("PushFile", path=b"x", data=b"ta", offset=2, **header) for _ in range(2)] == [None, None]
        with pytest.raises(TronaError, match="cannot store"):
            minion.call("PushFile", path=b"x/y", data=b"data", **header)
    assert [path.read_text() for path in pushed(served, "pusher").parent.rglob("*") if path.is_file()] == ["data"]
