import bz2
import gzip
import hashlib
import io
import lzma
import os
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from users import needs_root

APP = {"app/bin/run": b"#!/bin/sh\n", "app/readme": b"one", "app/link": (tarfile.SYMTYPE, "readme")}


def tar(path, members, compression="gz"):
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.mode, entry.mtime = 0o4750, 1_000_000
            if isinstance(content, tuple):
                (entry.type, entry.linkname), content = content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_download_is_extracted_once_and_again_when_a_member_is_missing(area, downloads):
    digest = tar(downloads.folder / "a.tgz", APP | {"app/twin": (tarfile.LNKTYPE, "app/readme")})
    sls = f"it: {{archive.extracted: [name: @/opt, source: '{downloads.url}/a.tgz', source_hash: {digest}]}}"
    report = area.converges(sls)["it"]
    assert report["changes"] == {"directories_created": [f"{area / 'opt'}/"], "extracted_files": [*APP, "app/twin"]}
    assert "sesame" not in str(report)
    assert len(downloads.paths) == 2  # the dry run and the real one
    assert (area / "opt/app/link").read_text() == (area / "opt/app/twin").read_text() == "one"
    assert (area.mode("opt/app/bin/run") & 0o777, (area / "opt/app/readme").stat().st_mtime) == (0o750, 1_000_000)
    (area / "opt/app/readme").unlink()
    assert area.apply(sls)["it"]["changes"] and (area / "opt/app/readme").exists()


def test_a_new_archive_replaces_the_old_only_with_source_hash_update(area):
    sls = "it: {archive.extracted: [name: @/opt, source: @/a.tar, options: --strip-components=1 --exclude=bin, %s]}"
    tar(area / "a.tar", APP | {"app/doc/old": b""})
    area.apply(sls % "keep: True")
    tar(area / "a.tar", {"app/readme": b"two", "app/doc": (tarfile.DIRTYPE, "")}, "xz")
    assert not area.apply(sls % "keep: True")["it"]["changes"]
    area.converges(sls % "source_hash_update: True, clean: True")
    assert (area.names("opt"), (area / "opt/readme").read_text()) == (["doc", "link", "readme"], "two")


def test_only_a_new_folder_takes_the_mode_of_the_archives_top(area):
    tar(area / "a.tar", {".": (tarfile.DIRTYPE, ""), "./key": b""})
    (area / "old").mkdir(0o711)
    area.apply("it: {archive.extracted: [names: [@/new, @/old], source: @/a.tar]}")
    assert [area.mode(name) & 0o777 for name in ("new", "old")] == [0o750, 0o711]


def test_going_back_to_an_earlier_archive_extracts_it_again(area):
    for version in "121":
        tar(area / f"{version}.tar", {"app/version": version.encode()}, "")
        area.apply(f"it: {{archive.extracted: [name: @/opt, source: @/{version}.tar, source_hash_update: true]}}")
        assert (area / "opt/app/version").read_text() == version


@pytest.mark.skipif(not shutil.which("zstd"), reason="needs zstd")
def test_a_zstd_archive_is_extracted_whole_or_not_at_all(area, tmp_path):
    tar(tmp_path / "a.tar", APP, compression="")
    packed = subprocess.check_output(["zstd", "--stdout", tmp_path / "a.tar"])
    area.put({"whole.tar.zst": packed, "cut.tar.zst": packed[:-8]})
    reports = area.apply("""
        whole: {archive.extracted: [name: @/whole, source: @/whole.tar.zst, options: --zstd]}
        cut: {archive.extracted: [name: @/cut, source: @/cut.tar.zst]}
    """)
    assert reports["whole"]["changes"]["extracted_files"] == list(APP)
    assert "zstd, on" in reports["cut"]["comment"] and not (area / "cut").exists()


def test_no_member_lands_outside_the_folder(area):
    area.put({"outside/secret": "mine", "planted/keep": ""})
    (area / "planted/app").symlink_to(area / "outside")
    archives = {
        "up": {"app/../../outside/new": b"x"},
        "absolute": {str(area / "outside/new"): b"x"},
        "through": {"app/door": (tarfile.SYMTYPE, str(area / "outside")), "app/door/new": b"x"},
        "hard": {"app/copy": (tarfile.LNKTYPE, str(area / "outside/secret"))},
        "device": {"app/null": (tarfile.CHRTYPE, "")},
        "planted": {"app/new": b"x"},
        "loose": {"one": b"", "two": b""},
    }
    for name, members in archives.items():
        tar(area / f"{name}.tgz", members)
    reports = area.apply("\n".join(f"{n}: {{archive.extracted: [name: @/{n}, source: @/{n}.tgz]}}" for n in archives))
    assert {name: report["result"] for name, report in reports.items()} == dict.fromkeys(archives, False)
    assert not [report for report in reports.values() if "Traceback" in report["comment"]]
    assert area.names("outside") == ["secret"] and not (area / "hard/app/copy").exists()


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path.read_bytes()


def test_an_extraction_that_broke_off_is_done_again_despite_if_missing(area):
    zipped(area / "a.zip", {"app/first": "1", f"app/{'too long' * 40}": ""})
    sls = "it: {archive.extracted: [name: @/opt, source: @/a.zip, if_missing: @/opt/app]}"
    assert area.apply(sls)["it"]["result"] is False
    assert area.names("opt") == ["app", "app/first"]
    zipped(area / "a.zip", {"app/first": "1", "app/second": "2"})
    area.converges(sls)
    assert (
        area.node.evaluate(f"archive.list('{area / 'a.zip'}')", f"archive.unzip('{area / 'a.zip'}', '{area / 'b'}')")
        == [["app/first", "app/second"]] * 2
    )


def test_a_damaged_archive_is_refused_before_anything_is_removed(area, tmp_path):
    tar(tmp_path / "a.tar", APP, "")
    plain = (tmp_path / "a.tar").read_bytes()
    stored = gzip.compress(plain + bytes(100_000), compresslevel=0)
    damaged = {
        "crc.tgz": stored.replace(b"#!/bin/sh", b"#!/bin/rm"),
        "no_trailer.tgz": stored[:-8],
        "cut.tbz": bz2.compress(plain)[:-4],
        "cut.txz": lzma.compress(plain)[:-4],
        "between_members.tar": plain[: plain.index(b"app/readme")],
        "in_a_header.tar": plain[: plain.index(b"app/readme") + 100],
        "in_content.tar": plain[: plain.index(b"#!/bin/sh") + 4],
        "bad_header.tar": plain.replace(b"app/readme", b"app/reedme", 1),
        "crc.zip": zipped(tmp_path / "a.zip", {"app/a": "1", "app/b": "whole"}).replace(b"whole", b"wrong"),
    }
    area.put(damaged | {"opt/app/old": "", "signed.tgz": stored + b"a signature"})
    state = "%s: {archive.extracted: [name: @/%s, source: @/%s, clean: true]}\n"
    reports = area.apply("".join(state % (name, "opt", name) for name in damaged) + state % ("ok", "ok", "signed.tgz"))
    assert [name for name in damaged if "cannot be read as a whole" not in reports[name]["comment"]] == []
    assert area.names("opt") == ["app", "app/old"]
    assert (area / "ok/app/readme").read_text() == "one"


def test_zeros_may_follow_an_xz_stream(area):
    tar(area / "a.txz", APP, "xz")
    area.put({"a.txz": (area / "a.txz").read_bytes() + bytes(512)})
    area.apply("it: {archive.extracted: [name: @/opt, source: @/a.txz]}")
    assert (area / "opt/app/readme").read_text() == "one"


def test_the_option_j_drops_the_folders_of_a_zip_and_not_of_a_tar(area):
    zipped(area / "a.zip", {"app/bin/run": "1", "app/readme": "2"})
    tar(area / "a.tbz", {"app/readme": b""}, "bz2")
    area.converges("""
@/zip: {archive.extracted: [source: @/a.zip, options: -o -j]}
@/tar: {archive.extracted: [source: @/a.tbz, options: -j]}
""")
    assert (area.names("zip"), area.names("tar")) == (["readme", "run"], ["app", "app/readme"])


def test_zip_names_are_read_as_unzip_reads_them(area, tmp_path):
    dos = zipfile.ZipInfo("app\\dos_X")
    dos.create_system = 0
    # zipfile sets the UTF-8 flag for any name that is not ASCII, so these go in afterwards.
    data = zipped(tmp_path / "a.zip", {"app/cafXX": "", "app/latin_X": "", "app/flagged_é": "", dos: ""})
    for mark, name in {b"cafXX": "café".encode(), b"latin_X": b"latin_\xe9", b"dos_X": b"dos_\x82"}.items():
        data = data.replace(mark, name)
    area.put({"a.zip": data})
    area.converges("it: {archive.extracted: [name: @/opt, source: @/a.zip]}")
    assert area.names("opt/app") == ["café", "dos_é", "flagged_é", "latin_\udce9"]


def test_an_archive_may_lie_in_the_folder_that_is_cleaned(area):
    sls = "it: {archive.extracted: [name: @/opt, source: @/opt/a.tgz, overwrite: true, options: '--exclude= -v', %s]}"
    area.put({"opt/junk": ""})
    tar(area / "opt/a.tgz", APP)
    area.apply(sls % "clean_parent: false")
    assert area.apply(sls % "clean_parent: true")["it"]["result"] is True
    assert area.names("opt") == ["app", "app/bin", "app/bin/run", "app/link", "app/readme"]


@needs_root
def test_owners_are_kept_and_a_program_gains_no_rights(area):
    tar(area / "a.tgz", APP)
    sls = "it: {archive.extracted: [name: @/opt, source: @/a.tgz, user: nobody]}"
    area.apply(sls)
    assert ((area / "opt/app/bin/run").owner(), area.mode("opt/app/bin/run")) == ("nobody", 0o750)
    os.chown(area / "opt/app/readme", 0, 0)
    assert area.converges(sls)["it"]["changes"] == {"updated ownership": True}


def test_an_unknown_tar_option_is_refused_before_the_run(area):
    [fault] = area.apply("it: {archive.extracted: [name: @/opt, source: @/a.tgz, options: --transform=x]}")
    assert "--transform=x' are not supported" in fault
