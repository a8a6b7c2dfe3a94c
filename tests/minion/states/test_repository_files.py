"""The pkgrepo states on awkward files in a temporary directory. The host's apt only reads them."""

import itertools
import re
import shutil
import subprocess

import pytest
from awkward import assert_rest_is_kept, awkward_files, converged, lines_in
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from trona.common.errors import TronaError
from trona.minion.config import MinionConfig
from trona.minion.context import MinionContext
from trona.minion.host.packages import apt_repositories, dnf_repositories
from trona.minion.states import pkgrepo

quick = settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")

URI = "file:/srv/mirror"
INLINE_KEY = (
    "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n mDMEYCQjIxYJ\n -----END PGP PUBLIC KEY BLOCK-----\n"
)


class Host:
    """One family's directory of repositories."""

    def __init__(self, folder, family):
        self.folder = folder
        grains = {"os": family, "os_family": family, "osarch": "amd64"}
        self.context = MinionContext(MinionConfig(root_dir=str(folder.parent)), None, lambda: grains)

    def managed(self, name, **arguments):
        return pkgrepo.managed(self.context, name, refresh=False, **arguments)

    def absent(self, name):
        return pkgrepo.absent(self.context, name)

    def files_after(self, files, plan):
        for name, text in files.items():
            (self.folder / name).write_text(text)
        planned = plan()
        assert planned.carry_out() == planned.changes
        assert not plan().action
        return {path.name: path.read_text() for path in self.folder.iterdir()}


@pytest.fixture
def debian(tmp_path, monkeypatch):
    (folder := tmp_path / "sources.list.d").mkdir()
    monkeypatch.setattr(apt_repositories, "_FOLDER", str(folder))
    monkeypatch.setattr(apt_repositories, "_MAIN_FILE", str(tmp_path / "sources.list"))
    return Host(folder, "Debian")


@pytest.fixture
def red_hat(tmp_path, monkeypatch):
    (folder := tmp_path / "yum.repos.d").mkdir()
    monkeypatch.setattr(dnf_repositories, "_FOLDER", str(folder))
    monkeypatch.setattr(dnf_repositories, "_DNF5_OVERRIDES", str(tmp_path / "overrides"))
    return Host(folder, "RedHat")


def lists_of(path):
    """The type, URI, suite and component of each list that apt itself finds in a file, whose BOM it cannot read."""
    (copy := path.parent.parent / f"copy{path.suffix}").write_bytes(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    places = [f"-oDir::Etc::SourceList={copy}", "-oDir::Etc::SourceParts=/dev/null", "-oDir::State::status=/dev/null"]
    places += ["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]
    form = "--format=$(TARGET_OF) $(SITE) $(RELEASE) $(COMPONENT)"
    argv = ["apt-get", *places, "indextargets", "--no-release-info", form]
    return set(subprocess.run(argv, capture_output=True, text=True, check=True).stdout.splitlines())


def check_edit(debian, path, before, action, comps):
    name, named = f"deb {URI} stable {' '.join(comps)}", {f"deb {URI} stable {comp}" for comp in comps}
    path.write_bytes(before)
    expected = lists_of(path) | named if action == "enable" else lists_of(path) - named
    if action == "remove":
        after = converged(path, before, lambda: debian.absent(name))
    else:
        after = converged(path, before, lambda: debian.managed(name, file=str(path), enabled=action == "enable"))
    assert lists_of(path) == expected
    return after


ACTIONS = st.sampled_from(["enable", "disable", "remove"])
COMPS = st.sampled_from([["main"], ["contrib"], ["contrib", "non-free"], ["main", "contrib"]])
LINES = [
    f"deb [signed-by=/k.gpg] {URI} stable main contrib",
    f"deb\t[ arch=amd64 signed-by=/k.gpg ]\t{URI}/\tstable\tmain\t# why",
    f"  deb-src [signed-by=/k.gpg] {URI} stable main",
    f"#deb [signed-by=/k.gpg] {URI} stable contrib",
    f"deb {URI} testing main",
]


@needs_apt
@quick
@given(awkward_files(LINES, always=["deb file:/other ./"]), ACTIONS, COMPS)
def test_an_edit_of_a_list_changes_only_the_components_that_it_names(debian, before, action, comps):
    after = check_edit(debian, debian.folder / "t.list", before, action, comps)
    assert_rest_is_kept(before, after, r"deb\s.*mirror/?\sstable")
    if re.search(rb"(^|\n|\xbf)deb\s.*signed-by", before):
        assert all("signed-by=/k.gpg" in line for line in lines_in(after) if re.match(r"deb\s.*stable", line))


@st.composite
def deb822_files(draw):
    """Stanzas, with comments between their fields."""
    fields = st.tuples(
        st.sampled_from(["Types: deb", "types:\tdeb  deb-src"]),
        st.sampled_from([f"URIs: {URI}", f"URIs: file:/second\n {URI}/"]),
        st.sampled_from(["Suites: stable", "Suites: stable testing", "Suites:\n stable"]),
        st.sampled_from(["Components: main", "Components: main\n# inside\n contrib"]),
        st.sampled_from(["X-Name: kept", "Enabled: no", "Enabled: yes", "Architectures: amd64"]),
        st.just("Signed-By: /k.gpg"),
    )
    stanzas = ["\n".join(draw(st.permutations(one))) for one in draw(st.lists(fields, max_size=2))]
    stanzas.insert(draw(st.integers(0, len(stanzas))), "Types: deb\nURIs: file:/other\nSuites: ./")
    comments = [b"#\ttabs\t", b"# Jos\xe9 in Latin-1", b"# page\x0cbreak", b"# Suites: old"]
    return draw(awkward_files([], always="\n\n".join(stanzas).split("\n"), noise=comments))


@needs_apt
@quick
@given(deb822_files(), ACTIONS, COMPS)
def test_an_edit_of_stanzas_changes_only_the_components_that_it_names(debian, before, action, comps):
    after = check_edit(debian, debian.folder / "t.sources", before, action, comps)
    assert_rest_is_kept(before, after, r"^(?!#|URIs: file:/other|Suites: \./)")


REPO_LINES = ["gpgcheck = True", "enabled=0", "mirrorlist\t=\tfile:///m", "priority=5", "gpgkey=file:///a\n  file:///b"]


@quick
@given(st.data(), st.booleans())
def test_an_edit_of_a_repo_file_changes_only_the_options_that_it_names(red_hat, data, is_removal):
    own = data.draw(st.lists(st.sampled_from(REPO_LINES), unique=True))
    lines = ["[first]", "baseurl=file:///first", "[t]", *"\n".join(["name=T", *own]).split("\n"), "[last]", "cost=1"]
    before, path = (
        data.draw(awkward_files([], always=lines, noise=[b"#\ttabs", b"# Jos\xe9"])),
        red_hat.folder / "a.repo",
    )
    if is_removal:
        after = converged(path, before, lambda: red_hat.absent("t"))
        assert [line for line in lines_in(after) if line[0] != "#"] == [*lines[:2], *lines[-2:]]
    else:
        after = converged(path, before, lambda: red_hat.managed("t", baseurl="file:///t", gpgcheck="1"))
        assert_rest_is_kept(before, after, r"^(baseurl\s*=\s*file:///t|gpgcheck\s*=\s*1|enabled|mirrorlist)")
        assert b"file:///t" in after and b"mirrorlist" not in after and b"enabled=0" not in after


def stanza(suites="stable", comps="main", key="Signed-By: /a.gpg\n", types="deb", uri=URI):
    return f"Types: {types}\nURIs: {uri}\nSuites: {suites}\nComponents: {comps}\n{key}"


EDITS = {
    "a neighbour keeps its components and its key": (
        {"a.list": f"deb [signed-by=/a.gpg] {URI} stable main contrib\n"},
        (f"deb {URI} stable contrib non-free", None),
        {"a.list": f"deb [signed-by=/a.gpg] {URI} stable main contrib\ndeb [signed-by=/a.gpg] {URI} stable non-free\n"},
    ),
    "a source in a stanza is not added again": (
        {"a.sources": stanza("stable testing", "main contrib")},
        (f"deb {URI}/ stable main", "b.list"),
        {},
    ),
    "a new stanza has the options as fields": (
        {},
        (f"deb [arch=amd64,i386 signed-by=/a.gpg] {URI} stable main", "a.sources"),
        {"a.sources": stanza(key="Architectures: amd64 i386\nSigned-By: /a.gpg\n")},
    ),
    "a new key is for the whole release": (
        {"a.sources": stanza("stable testing", types="deb deb-src")},
        (f"deb [signed-by=/b.gpg] {URI} stable main", "b.list"),
        {
            "a.sources": stanza(types="deb deb-src", key="Signed-By: /b.gpg\n")
            + "\n"
            + stanza("testing", types="deb deb-src")
        },
    ),
    "a key in the stanza is shared": (
        {"a.sources": stanza(key=INLINE_KEY)},
        (f"deb {URI} stable contrib", None),
        {"a.sources": f"{stanza(key=INLINE_KEY)}\n{stanza(comps='contrib', key=INLINE_KEY)}"},
    ),
    "an option that the tree has dropped goes": (
        {"a.list": f"deb [trusted=yes] {URI} stable main\ndeb-src [trusted=yes] {URI} stable main\n"},
        (f"deb {URI} stable main", None),
        {"a.list": f"deb {URI} stable main\ndeb-src {URI} stable main\n"},
    ),
    "another scheme or login is the same source": (
        {"a.list": "deb http://me:old@localhost/d stable main # why\n"},
        ("deb https://me:new@localhost/d stable main", None),
        {"a.list": "deb https://me:new@localhost/d stable main # why\n"},
    ),
    "another architecture is another source": (
        {"a.list": f"deb [arch=i386] {URI} stable main"},
        (f"deb [arch=amd64] {URI} stable main", "a.list"),
        {"a.list": f"deb [arch=i386] {URI} stable main\ndeb [arch=amd64] {URI} stable main\n"},
    ),
    "every copy is disabled": (
        {"a.list": f"deb {URI} stable main contrib\n", "b.sources": stanza(key="")},
        (f"# deb {URI} stable main", None),
        {"a.list": f"deb {URI} stable contrib\n# deb {URI} stable main\n", "b.sources": stanza(key="Enabled: no\n")},
    ),
    "a stanza is enabled where it is, with its key": (
        {"a.sources": stanza(key="Enabled: no\nSigned-By: /a.gpg\n")},
        (f"deb {URI} stable main", None),
        {"a.sources": stanza(key="Enabled: yes\nSigned-By: /a.gpg\n")},
    ),
}


@needs_apt
@pytest.mark.parametrize("case", EDITS)
def test_what_becomes_of_the_sources_that_are_there(debian, case):
    before, (name, file), changed = EDITS[case]
    after = debian.files_after(before, lambda: debian.managed(name, file=file and str(debian.folder / file)))
    assert after == before | changed


@needs_apt
def test_what_apt_would_reject_is_refused_while_planning(debian):
    (debian.folder / "a.sources").write_text(stanza())
    for options, file in itertools.product(["signed-by=/b.gpg", "trusted=yes"], ["b.list", "b.sources"]):
        with pytest.raises(TronaError, match=r"apt would reject(?s:.*)Conflicting values"):
            debian.managed(f"deb [{options}] {URI} stable contrib", file=str(debian.folder / file))


def test_a_source_without_components_does_not_stand_for_all_of_them(debian):
    (debian.folder / "a.sources").write_text(stanza(comps="main contrib"))
    with pytest.raises(TronaError, match="It has: main contrib"):
        debian.absent(f"deb {URI} stable")


def test_only_the_named_form_of_a_source_is_removed(debian):
    disc = "deb cdrom:[Debian GNU/Linux 12 - Official]/ bookworm main"
    files = {"a.list": f"{disc}\n", "b.list": "deb https://localhost/d stable main\n"}
    assert debian.files_after(files, lambda: debian.absent("deb http://localhost/d stable main")) == files
    assert debian.files_after(files, lambda: debian.absent(disc)).keys() == {"b.list"}


def test_a_dnf_repository_is_changed_where_dnf_finds_it(red_hat):
    before = {"a.repo": "[t]\nmirrorlist=file:///m\ngpgcheck=True\nenabled=0\n"}
    (overrides := red_hat.folder.parent / "overrides").mkdir()
    (overrides / "99.repo").write_text("[t]\nenabled=0\n")
    arguments = {"file": str(red_hat.folder / "b.repo"), "baseurl": "", "gpgcheck": ""}
    assert red_hat.files_after(before, lambda: red_hat.managed("t", **arguments)) == {
        "a.repo": before["a.repo"].replace("enabled=0", "enabled=1")
    }
    assert (overrides / "99.repo").read_text() == "[t]\nenabled=1\n"
    with pytest.raises(TronaError, match="no address"):
        red_hat.managed("t", mirrorlist="")
    for_both = {"file": str(red_hat.folder / "new.list"), "baseurl": "file:///n"}
    assert red_hat.files_after({}, lambda: red_hat.managed("new", **for_both)).keys() == {"a.repo", "new.repo"}
