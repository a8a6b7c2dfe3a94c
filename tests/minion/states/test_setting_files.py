"""The files of the host's settings, as copies in a temporary folder. Nothing here mounts, loads or sets anything."""

import codecs
import multiprocessing
import re

import awkward
import pytest
from awkward import awkward_files, converged, lines_in
from hypothesis import given, settings
from hypothesis import strategies as st
from trona.minion.config import MinionConfig
from trona.minion.context import MinionContext
from trona.minion.host import kernel_modules, localisation, sysctl
from trona.minion.host.mounts import Mounted
from trona.minion.host.root import HOST
from trona.minion.modules import aliases
from trona.minion.states import alias, mount

quick = settings(max_examples=40)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("settings") / "file"


@pytest.fixture(scope="module")
def context(path):
    context = MinionContext(MinionConfig(root_dir=str(path.parent)), None, dict)
    context.options["aliases.file"] = str(path)
    with pytest.MonkeyPatch.context() as patch:  # this host's own mail server is left alone
        patch.setattr(HOST, "which", lambda name, which=HOST.which: None if name == "newaliases" else which(name))
        yield context


def matches(pattern, data):
    return [line for line in lines_in(data) if re.search(pattern, line)]


def assert_rest_is_kept(before, after, named):
    """A BOM may go with a first line that is named, and with no other."""
    if all(re.search(named, line) for line in lines_in(before)[:1]):
        before, after = (data.removeprefix(codecs.BOM_UTF8) for data in (before, after))
    awkward.assert_rest_is_kept(before, after, named)


def test_no_line_that_works_is_left_behind_a_bom(context, path):
    file, line = str(path), b"tmpfs /m tmpfs defaults 0 0\n"
    for before, plan, after in [
        (b"vm.a=1\n", lambda: sysctl.persistence(context, "vm.a", 1, file), b"vm.a=1\n"),
        (b"", lambda: sysctl.persistence(context, "vm.a", 1, file), b"vm.a = 1\n"),
        (line, lambda: mount.fstab_present(context, "tmpfs", "/m", "tmpfs", config=file, mount=False), line),
        (b"x /x ext4\n" + line, lambda: mount.fstab_absent(context, "x", "/x", config=file), line),
        (b"a\n", lambda: kernel_modules.listing_step(context, file, ["a", "b"]), b"a\nb\n"),
    ]:
        assert converged(path, codecs.BOM_UTF8 + before, plan) == after


OWN_MOUNTS = [
    r'LABEL="my\040data" /srv/my\040data/ ext4 noatime 0 2',
    "  /dev/disk/by-label/my\\040data\t//srv/my\\040data\txfs\tdefaults 0 0 # why",
]
OTHER_MOUNTS = [r"#/dev/x /srv/my\040data ext4 ro", r"/dev/y /srv/my\040data2 ext4 ro", "/swap none swap sw", "broken"]
OWN_MOUNT = r"^[^#].*/srv/my\\040data/?\s"


@quick
@given(awkward_files(OWN_MOUNTS + OTHER_MOUNTS))
def test_fstab_gets_and_loses_only_its_line(context, path, before):
    entry = "LABEL=my data", "/srv/my data", "ext4", ["noatime"], 0, 2
    after = converged(path, before, lambda: mount.fstab_present(context, *entry, config=str(path), mount=False))
    [line] = matches(OWN_MOUNT, after)
    assert line.split()[2:6] == ["ext4", "noatime", "0", "2"]
    assert_rest_is_kept(before, after, OWN_MOUNT)
    after = converged(path, before, lambda: mount.fstab_absent(context, *entry[:2], config=str(path)))
    assert not matches(OWN_MOUNT, after)
    assert_rest_is_kept(before, after, OWN_MOUNT)


@quick
@given(awkward_files(["vm.a=1", "\tvm/a\t=\t1  2 ", "-vm.a = 3", "vm.ab = 1", "; vm.a = 4", "#vm.a = 1 2"]))
def test_sysctl_conf_gets_only_its_line(context, path, before):
    after = converged(path, before, lambda: sysctl.persistence(context, "vm.a", "1 2", str(path)))
    own = r"^\s*-?vm[./]a\b"
    assert matches(own, after)[-1].partition("=")[2].split() == ["1", "2"]
    assert_rest_is_kept(before, after, own)


@quick
@given(awkward_files(["a-b", " a_b x=1", "# a-b", "a_bc", "; a-b is off"]), st.booleans())
def test_the_modules_for_boot_get_and_lose_only_their_line(context, path, before, comment):
    after = converged(path, before, lambda: kernel_modules.listing_step(context, str(path), ["a-b"]))
    assert matches(r"^\s*a[-_]b\b", after)
    assert_rest_is_kept(before, after, named := r"^[#\s]*a[-_]b\b")
    after = converged(path, before, lambda: kernel_modules.unlisting_step(context, str(path), ["a-b"], comment=comment))
    assert not matches(r"^\s*a[-_]b\b", after)
    assert_rest_is_kept(before, after, named)


@quick
@given(awkward_files(["root: own", "Root:\town,\n# off,\n\town2", '"root": own # why', "root2: x,\n y", "#root: z"]))
def test_aliases_get_and_lose_only_their_entry(context, path, before):
    before = before.replace(b",\n", b",\r\n") if b"\r" in before else before
    for plan, target in (
        (lambda: alias.present(context, "root", ["own3"]), "own3"),
        (lambda: alias.absent(context, "root"), ""),
    ):
        after = converged(path, before, plan)
        assert aliases.get_target(context, "ROOT") == target
        assert len(matches("own", after)) == bool(target)
        assert_rest_is_kept(before, after, "own")


@quick
@given(awkward_files(["LANG=C", 'export LANG="C" # why', "LANG=de_DE", "LANGUAGE=fr", "#LANG=x", "# de_DE ISO-8859-1"]))
def test_the_locale_files_get_only_their_line_and_it_has_no_cr(context, path, before):
    after = converged(path, before, lambda: localisation.lang_step(context, str(path), "de_DE", {"locale": "de_DE"}))
    own = "^(export )?LANG="
    assert matches(own, after)[-1] in ("LANG=de_DE", 'export LANG="de_DE" # why')
    assert not after.rpartition(b"LANG=de_DE")[2].startswith(b"\r") or matches(own, after)[-1] != "LANG=de_DE"
    assert_rest_is_kept(before.replace(b"\r", b""), after.replace(b"\r", b""), own)
    locale = localisation.Locale.named("de_DE")
    path.write_bytes(before)
    localisation.listing_step(context, str(path), locale, "de_DE ISO-8859-1").carry_out()
    assert not localisation.listing_step(context, str(path), locale, "de_DE ISO-8859-1").action
    after = path.read_bytes()
    assert re.search(rb"(?<!# )de_DE ISO-8859-1\n", after)
    assert_rest_is_kept(before.replace(b"\r", b""), after.replace(b"\r", b""), "ISO")


@pytest.mark.parametrize("exists", [True, False])
def test_edits_at_once_lose_nothing(context, path, exists):
    path.write_text("") if exists else path.unlink(missing_ok=True)
    planners = [
        lambda n: mount.fstab_present(context, "tmpfs", f"/m{n}", "tmpfs", config=str(path), mount=False),
        lambda n: sysctl.persistence(context, f"vm.p{n}", n, str(path)),
        lambda n: kernel_modules.listing_step(context, str(path), [f"m{n}"]),
        lambda n: alias.present(context, f"a{n}", ["root"]),
    ]
    plans = [plan(n) for n in range(3) for plan in planners]  # all from the same text
    jobs = [multiprocessing.get_context("fork").Process(target=plan.carry_out) for plan in plans]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert [job.exitcode for job in jobs] == [0] * len(plans)
    assert len(set(path.read_text().splitlines())) == len(plans)


def kept(place, device, fstype, more=""):
    return (
        f"{place}: {{mount.mounted: [device: '{device}', fstype: {fstype}, mount: False, config: @/fstab, {more}]}}\n"
    )


def test_a_blank_argument_does_not_reach_fstab(area):
    area.put({"fstab": (text := "/dev/sdz1 /a ext4 ro\n")})
    assert "is not a device" in area.apply("/a: {mount.unmounted: [device: null, persist: True, config: @/fstab]}")[0]
    assert area.apply(kept("/a", "/dev/sdz2", "ext4", "persist: null"))["/a"]["result"]
    assert (area / "fstab").read_text() == text


def test_one_source_in_two_places_keeps_two_lines(area):
    sources = {"cifs": "//nas/share", "nfs": "nas:/x", "tmpfs": "tmpfs", "fuse.sshfs": "me@nas:", "ext4": "/dev/sdz1"}
    sls = "".join(kept(f"/{kind}/{n}", device, kind) for kind, device in sources.items() for n in (1, 2))
    sls += kept("/bound/1", "/srv", "none", "opts: bind") + kept("/bound/2", "/srv", "none", "opts: bind")
    area.put({"fstab": (old := "/dev/sdz2 / ext4 ro\n/dev/sdz3 /proc ext4 ro\n") + "/dev/sdz4 /old ext4 ro\n"})
    area.converges(sls + "".join(kept(f"/new/{n}", f"/dev/sdz{n}", "ext4") for n in (2, 3, 4)))
    text = (area / "fstab").read_text()
    assert text.startswith(f"{old}/dev/sdz4\t\t/new/4") and len(text.splitlines()) == 17


@pytest.mark.parametrize(
    ("shown", "wanted", "is_same"),
    [
        (("none", "tmpfs"), ("tmpfs", "tmpfs"), True),
        (("none", "tmpfs"), ("none", "ramfs"), False),
        (("share1", "virtiofs"), ("share2", "virtiofs"), False),
        (("//nas/share", "cifs"), ("\\\\nas\\share\\", "cifs"), True),
        (("curlftpfs#ftp://nas/", "fuse"), ("curlftpfs#ftp://nas/", "fuse"), True),
    ],
)
def test_the_kernels_name_for_a_source_is_recognised(shown, wanted, is_same):
    assert Mounted(*shown, []).is_of(*wanted) is is_same


def test_fstab_absent_knows_every_spelling(area):
    lines = {
        'UUID="0a-1b" /a ext4 ro': "name: UUID=0A-1B, fs_file: /a/",
        "UUID=2c /b/ ext4 ro": """name: 'UUID="2c"', fs_file: /b""",
        r"LABEL='caf\303\251' /c\040d ext4 ro": r"name: LABEL=café, fs_file: '/c\040d'",
        "/dev/disk/by-partuuid/3d /e ext4 ro": "name: PARTUUID=3d, fs_file: /e",
        "nas:/export/ /f nfs ro": "name: 'nas:/export', fs_file: /f",
        "/swapfile swap swap sw": "name: /swapfile, fs_file: none",
    }
    others = "UUID=0a-1b /other ext4 ro\nnas:/ /f nfs ro\n/swap2 none swap sw\n"
    area.put({"fstab": others + "\n".join(lines)})
    area.converges(
        "".join(f"s{n}: {{mount.fstab_absent: [{a}, config: @/fstab]}}\n" for n, a in enumerate(lines.values()))
    )
    assert (area / "fstab").read_text() == others


def test_a_blank_never_stands_for_the_root_or_for_any_device(area):
    area.put({"fstab": (text := "/dev/sdz1 / ext4 ro\n/dev/sdz2 /gone ext4 ro\n")})
    faults = area.apply("""
a: {mount.unmounted: [name: '', persist: True, config: @/fstab]}
b: {mount.unmounted: [name: /gone, device: '', persist: True, config: @/fstab]}
""")
    assert [fault.split()[1] for fault in faults] == ["a", "b"]
    reports = area.apply("""
a: {mount.fstab_absent: [name: /dev/sdz1, fs_file: '', config: @/fstab]}
b: {mount.fstab_present: [name: UUID=, fs_file: /gone, fs_vfstype: ext4, mount: False, config: @/fstab]}
""")
    assert [report["result"] for report in reports.values()] == [False, False]
    assert (area / "fstab").read_text() == text


def test_two_states_cannot_keep_one_entry_differently(area):
    line = "mount.fstab_present: [name: {}, fs_file: {}, fs_vfstype: ext4, config: @/fstab]".format
    choice = "alternatives.install: [name: {}, link: /x, path: /y, priority: {}]".format
    differing = [
        (line("/dev/a", "/a"), line("/dev/b", "/a/")),
        (line("UUID=1", "/b"), """mount.fstab_absent: [name: 'UUID="1"', fs_file: /b, config: @/fstab]"""),
        (line("/dev/c", "/c"), "mount.unmounted: [name: /c, persist: True, config: @/fstab]"),
        ("sysctl.present: [name: no.a, value: 1]", "sysctl.present: [name: no/a, value: 2]"),
        ("alias.present: [name: Root, target: a]", "alias.absent: [name: root]"),
        ("kmod.present: [name: a-b, persist: True]", "kmod.absent: [name: a_b, persist: True]"),
        ("alternatives.set: [name: a, path: /y]", "alternatives.auto: [name: a]"),
        (choice("b", 1), choice("b", 2)),
        ("locale.system: [name: C]", "locale.system: [name: C.UTF-8]"),
        ("timezone.system: [name: UTC]", "timezone.system: [name: Asia/Tokyo]"),
    ]
    agreeing = [
        (line("/dev/d", "/d"), "mount.fstab_absent: [name: /dev/old, fs_file: /d, config: @/fstab]"),
        ("sysctl.present: [name: no.b, value: 1]", "sysctl.present: [name: no.b, value: '1']"),
        ("kmod.absent: [name: c]", "kmod.present: [name: c]"),
        (choice("c", 1), "alternatives.set: [name: c, path: /y]"),
    ]
    sls = "".join(f"a{n}: {{{one}}}\nb{n}: {{{other}}}\n" for n, (one, other) in enumerate(differing + agreeing))
    faults = area.apply(sls, "test=True")
    assert all("would undo each other" in fault for fault in faults), faults
    assert [fault.split()[1] for fault in faults] == [f"b{n}" for n in range(len(differing))]
