"""The pkg and pkgrepo states and the pkg functions, with real apt and dnf and small local repositories."""

import itertools
import json
import re

import pytest
from container import FIRST_RUN_SECONDS
from trona.minion.host.packages.versions import RPM

pytestmark = [pytest.mark.timeout(FIRST_RUN_SECONDS), pytest.mark.xdist_group("machine")]

# Every package has the versions 1.0-1, 1.5-1 and 2.0-1, but for `t-broken`, and `t-loose`, which is in no repository.
APT_SET_UP = r"""
mkdir -p /srv/apt/pks /srv/build; cd /srv/apt
deb() {
    root=/srv/build/$1; mkdir -p $root/DEBIAN $root/etc; echo $2 > $root/etc/$1.conf
    echo /etc/$1.conf > $root/DEBIAN/conffiles
    printf "Package: $1\nVersion: $2\nArchitecture: all\nMaintainer: t\nDescription: t\n$3" > $root/DEBIAN/control
    dpkg-deb -Znone --build $root $1_$2.deb
    cat $root/DEBIAN/control >> Packages
    echo "Filename: ./$1_$2.deb\nSize: $(stat -c%s $1_$2.deb)" >> Packages
    echo "SHA256: $(sha256sum < $1_$2.deb | cut -c-64)\n" >> Packages
}
deb t-loose 1.0-1; mv t-loose_1.0-1.deb /srv/loose; rm Packages
for version in 1.0-1 1.5-1 2.0-1; do
    for name in t-lib t-extra t-one t-two t-three; do deb $name $version; done
    deb t-app $version 'Depends: t-lib\nRecommends: t-extra\n'
    deb t-real $version 'Provides: t-virtual\n'
    deb t-phased $version 'Phased-Update-Percentage: 0\n'
done
mkdir -p /srv/build/t-broken/DEBIAN; install /bin/false /srv/build/t-broken/DEBIAN/postinst; deb t-broken 1.0-1
echo "Date: $(date -Ru)\nSHA256:\n $(sha256sum < Packages | cut -c-64) $(stat -c%s Packages) Packages" > Release
gpg --batch --passphrase '' --quick-generate-key packager ed25519
gpg --clearsign --output InRelease Release
gpg --armor --export > pks/lookup
gpgconf --kill gpg-agent
: > /etc/apt/sources.list
systemd-run --unit apt-mirror python3 -m http.server --bind 127.0.0.1 --directory /srv/apt 8099
"""
DNF_SET_UP = r"""
mkdir -p /srv/dnf /etc/yum.repos.d /etc/dnf/vars; cd /srv/dnf; echo 9 > /etc/dnf/vars/releasever
# Debian's package of dnf's plugins turns on some that Red Hat leaves out.
find /usr/lib/python3/dist-packages/dnf-plugins -name '*.py' ! -name versionlock.py -delete
part() { printf "%%package -n $1\nSummary: t\n$2\n%%description -n $1\n%%files -n $1\n"; }
build() {
    printf "Name: t\nVersion: $1\nRelease: 1\nSummary: t\nLicense: MIT\nBuildArch: noarch\n%%description\n" > t.spec
    cat >> t.spec
    rpmbuild -bb --define "_rpmdir $PWD" --define '__os_install_post %{nil}' t.spec
}
for version in 1.0 1.5 2.0; do
    {
        for name in t-lib t-extra t-one t-two t-three t-loose kernel; do part $name; done
        part t-app 'Requires: t-lib\nRecommends: t-extra'
        part t-real 'Provides: t-virtual'
    } | build $version
done
mv noarch/t-loose-1.0-1.noarch.rpm /srv/loose-rpm; rm noarch/t-loose*
createrepo_c .
mkdir /srv/dnf-newer; cd /srv/dnf-newer
{ part t-one; part t-two; part kernel; part t-renamed 'Obsoletes: t-three < 10\nProvides: t-three = 10'; } | build 10.0
createrepo_c .
"""
APT_LINE = "deb [trusted=yes] file:/srv/apt ./"


class Packages:
    """The machine as a member of one family, with the test repository configured and none of its packages."""

    def __init__(self, machine, family):
        self.machine, self.is_apt = machine, family == "Debian"
        self.loose = "/srv/loose" if self.is_apt else "/srv/loose-rpm"
        machine.write("/etc/trona/minion.d/family.conf", f"grains: {{os_family: {family}, osarch: {self._arch()}}}")
        if self.is_apt:
            machine.run("rm -rf /etc/apt/sources.list.d/* /etc/apt/trusted.gpg.d/trona-*; : > /etc/apt/sources.list")
            machine.write("/etc/apt/sources.list.d/t.list", APT_LINE)
            machine.run("rm -f /etc/apt/preferences /var/lib/apt/lists/*Release")
            machine.run("dpkg --force-hold --purge $(ls /srv/build); apt-get update")
        else:
            machine.run("rm -f /etc/yum.repos.d/* /etc/dnf/versionlock.toml; : > /etc/dnf/plugins/versionlock.list")
            machine.run("rpm -qa | xargs -r rpm -e")
            machine.write("/etc/yum.repos.d/t.repo", "[t]\nname=t\nbaseurl=file:///srv/dnf\ngpgcheck=0\n")
            machine.run("dnf makecache")

    def _arch(self):
        return self.machine.run("dpkg --print-architecture" if self.is_apt else "uname -m").stdout.strip()

    def put(self, *names):
        """Install version 1.0-1 without Trona."""
        files = (f"/srv/apt/{n}_1.0-1.deb" if self.is_apt else f"/srv/dnf/noarch/{n}-1.0-1.noarch.rpm" for n in names)
        self.machine.run(f"{'dpkg' if self.is_apt else 'rpm'} -i {' '.join(files)}")

    def snapshot(self):
        script = "rpm -qa; cat /etc/dnf/plugins/versionlock.list /etc/dnf/versionlock.toml; grep -r . /etc/yum.repos.d"
        if self.is_apt:
            script = "cat /var/lib/dpkg/status; grep -ar . /etc/apt; ls /var/lib/apt/lists; cat /var/log/apt/*"
        return self.machine.run(f"({script}) | sha256sum").stdout

    def converges(self, sls):
        return {name: report["changes"] for name, report in self.machine.converges(sls, self.snapshot).items()}

    def call(self, *words):
        return json.loads(self.machine.call(*words))["local"]


@pytest.fixture(scope="module")
def stocked(machine):
    machine.run(APT_SET_UP)
    machine.run(DNF_SET_UP)
    return machine


@pytest.fixture(params=["Debian", "RedHat"])
def packages(request, stocked):
    yield Packages(stocked, request.param)
    stocked.run("rm /etc/trona/minion.d/family.conf")


apt_only = pytest.mark.parametrize("packages", ["Debian"], indirect=True)
dnf_only = pytest.mark.parametrize("packages", ["RedHat"], indirect=True)


def change(old, new):
    return {"old": old, "new": new}


def test_installing_is_predicted_with_its_dependencies(packages):
    packages.put("t-two")
    sls = f"""
        t-app: {{pkg.installed: [install_recommends: False, refresh: False]}}
        t-lib: {{pkg.installed: [refresh: False]}}
        several: {{pkg.installed: [refresh: False, pkgs: [t-one: '1.0*', t-two: '>1.0-1, <2', t-virtual]]}}
        file: {{pkg.installed: [refresh: False, sources: [t-loose: {packages.loose}]]}}
    """
    predicted = {name: report["changes"] for name, report in packages.machine.apply(sls, "test=True").items()}
    assert packages.converges(sls) == predicted
    assert predicted == {
        "t-app": {"t-app": change("", "2.0-1"), "t-lib": change("", "2.0-1")},
        "t-lib": {},
        "several": {"t-one": change("", "1.0-1"), "t-two": change("1.0-1", "1.5-1"), "t-real": change("", "2.0-1")},
        "file": {"t-loose": change("", "1.0-1")},
    }


def test_upgrading_leaves_held_packages(packages):
    packages.put("t-one", "t-two", "t-three")
    not_held = "install" if packages.is_apt else ""
    assert packages.converges("""
        t-one: {pkg.latest: [refresh: False]}
        t-two: {pkg.installed: [hold: True]}
        all: pkg.uptodate
    """) == {
        "t-one": {"t-one": change("1.0-1", "2.0-1")},
        "t-two": {"t-two": change(not_held, "hold")},
        "all": {"t-three": change("1.0-1", "2.0-1")},
    }
    reports = packages.machine.apply("""
        refused: {pkg.latest: [name: t-two]}
        moved: {pkg.installed: [name: t-two, version: 1.5-1, update_holds: True]}
        released: {pkg.installed: [name: t-two, hold: False]}
        t-one: {pkg.installed: [version: 1.0-1]}
    """)
    assert "update_holds" in reports["refused"]["comment"]
    assert [report["changes"] for report in reports.values()] == [
        {},
        {"t-two": change("1.0-1", "1.5-1")},
        {"t-two": change("hold", not_held)},
        {"t-one": change("2.0-1", "1.0-1")},
    ]


def test_removing_takes_what_depends_on_a_package(packages):
    packages.put("t-lib", "t-app", "t-one", "t-two")
    gone = change("1.0-1", "")
    purged = {"installed": {"t-one": gone}, "removed": {}} if packages.is_apt else {"t-one": gone}
    assert packages.converges("""
        t-lib: pkg.removed
        t-one: pkg.purged
        others: {pkg.removed: [pkgs: [t-two: '>=2', t-app, t-unknown]]}
    """) == {"t-lib": {"t-app": gone, "t-lib": gone}, "t-one": purged, "others": {}}
    if packages.is_apt:
        assert packages.converges("t-lib: pkg.purged") == {"t-lib": {"installed": {}, "removed": {"t-lib": gone}}}
        assert not packages.machine.succeeds("test -e /etc/t-lib.conf")


def test_the_functions(packages):
    if not packages.is_apt:
        packages.machine.run("dnf clean all")
    steps = [
        ("install('t-one', version='1.0-1')", {"t-one": change("", "1.0-1")}),
        ("version('t-one', 't-two')", {"t-one": "1.0-1", "t-two": ""}),
        ("version('t-o*')", {"t-one": "1.0-1"}),
        ("version('t-x*')", {}),
        ("list_pkgs()['t-one']", "1.0-1"),
        ("latest_version('t-one', 't-unknown')", {"t-one": "2.0-1", "t-unknown": ""}),
        ("list_upgrades()", {"t-one": "2.0-1"}),
        ("hold('t-one')['t-one'].changes.new", "hold"),
        ("upgrade()", {}),
        ("unhold('t-one')['t-one'].changes.old", "hold"),
        ("upgrade()", {"t-one": change("1.0-1", "2.0-1")}),
        ("remove('t-one')", {"t-one": change("2.0-1", "")}),
        ("purge('t-one')", {"t-one": change("2.0-1", "")} if packages.is_apt else {}),
        ("version_cmp('1.10-1', '1.9-1')", 1),
        ("refresh_db() | length > 0", packages.is_apt),
    ]
    assert packages.machine.evaluate(*(f"pkg.{call}" for call, _ in steps)) == [value for _, value in steps]


def test_what_cannot_be_installed_fails_with_the_reason(packages):
    reports = packages.machine.apply(f"""
        t-on.: pkg.installed
        t-one: {{pkg.installed: [version: '>3']}}
        file: {{pkg.installed: [sources: [t-other: {packages.loose}]]}}
    """)
    assert [(report["result"], report["changes"]) for report in reports.values()] == [(False, {})] * 3
    assert "t-on." in reports["t-on."]["comment"]
    assert "1.5-1" in reports["t-one"]["comment"]
    assert "holds the package 't-loose'" in reports["file"]["comment"]


@apt_only
def test_mistakes_stop_the_run_before_it_starts(packages):
    faults = packages.machine.apply("""
        a: {pkg.installed: [name: --reinstall]}
        b: {pkg.installed: [pkgs: [t-one-]]}
        c: {pkg.installed: [version: '1 2']}
        d: {pkg.installed: [sources: [d: salt://missing.deb]]}
        e: {pkg.installed: [pkg_verify: True]}
        f: pkgrepo.managed
        h: {pkg.uptodate: [pkgs: [t-one: 1.0-1]]}
        g: {pkgrepo.managed: [name: deb file:/x ./, key_uri: /k]}
        i: {pkg.removed: [version: '']}
        y: {pkg.installed: [name: t-app, hold: True]}
        z: {pkg.installed: [name: t-app, hold: False]}
        x: {pkg.removed: [version: latest]}
        tools: {pkg.installed: [name: t-extra]}
        build: cmd.run
        tidy: {pkg.purged: [name: t-extra]}
        u: {pkg.removed: [pkgs: [u], version: '<2']}
        j: {pkg.uptodate: [fromrepo: ]}
        k: {pkgrepo.managed: [name: deb file:/x ./, file: /etc/apt/sources.list.d/k.conf]}
        l: {pkg.installed: [pkgs: [t-one, t-two: 1.1, t-lib: 1.0-1]]}
        m: {pkg.purged: [name: t-one]}
        n: {pkg.installed: [pkgs: [t-two: 1.10, t-lib: '1.0']]}
        o: {pkgrepo.managed: [name: 'deb [signed-by=/a] file:/y s main contrib']}
        p: {pkgrepo.managed: [name: 'deb-src [signed-by=/b] file:/y s main']}
        q: {pkgrepo.absent: [name: deb file:/y/ s contrib]}
        v: {pkgrepo.managed: [name: deb file:/v ./, file: /etc/apt/sources.list, clean_file: True]}
        w: {pkgrepo.managed: [name: deb file:/w ./, file: /etc/apt/sources.list, clean_file: True]}
        r: {debconf.set: [data: {r/q: {type: select, value: yes}}]}
        s: {debconf.set: [data: {r/q: {type: select, value: on}}]}
        t: {debconf.set: [data: {t/q: {type: boolean, value: flase}}]}
    """)
    expected = ["--reinstall", "t-one-", "not a version", "missing.deb", "pkg_verify", "not a source", "'key_url'"]
    expected += ["takes no versions", "version of i is blank", "`fromrepo` is blank", "would not read", "'flase'"]
    expected += ["package t-one is given", "package t-two is given", "release /y s is", "/y s contrib", "question r/q"]
    expected += ["only for `name`", "content of /etc/apt/sources.list", "version of x is latest"]
    expected += ["package t-app is given"]
    assert len(faults) == len(expected), faults
    assert [text for text in expected if text not in "\n".join(faults)] == []


@apt_only
def test_lists_and_database_are_read_no_more_than_needed(packages):
    machine = packages.machine
    packages.put("t-one", "t-two", "t-three")
    for tool in ("apt-get", "dpkg-query"):
        machine.write(f"/usr/local/bin/{tool}", f'#!/bin/sh\necho {tool} "$@" >> /run/calls\nexec /usr/bin/{tool} "$@"')
    machine.run("chmod +x /usr/local/bin/apt-get /usr/local/bin/dpkg-query")

    def calls(sls, *words):
        machine.run(": > /run/calls")
        assert all(report["result"] is not False for report in machine.apply(sls, *words).values())
        return machine.run("cat /run/calls").stdout

    try:
        assert calls("a: {pkg.installed: [names: [t-one, t-two, t-three]]}").count("dpkg-query") == 1
        sls = "a: {pkg.latest: [names: [t-one, t-two], refresh: True]}"
        assert " update" not in calls(sls, "test=True")
        assert calls(sls).count(" update") == 1
        assert " update" not in calls("t-one: {pkg.latest: [cache_valid_time: 600]}")
        edit = "b: {cmd.run: [name: echo >> /etc/apt/sources.list.d/t.list]}"
        assert calls(f"{sls}\n{edit}\nt-three: pkg.latest").count(" update") == 2
    finally:
        machine.run("rm /usr/local/bin/apt-get /usr/local/bin/dpkg-query")


@apt_only
def test_an_upgrade_waits_for_the_lock_and_keeps_an_edited_config(packages):
    packages.put("t-one")
    hold_lock = """python3 -c 'import fcntl, os, time
fcntl.lockf(os.open("/var/lib/dpkg/lock-frontend", os.O_RDWR), fcntl.LOCK_EX)
print(flush=True); time.sleep(0.7)'"""
    packages.machine.run("echo mine > /etc/t-one.conf; cat > /run/hold-lock", input=hold_lock)
    locking = "cmd.run('(sh /run/hold-lock 2>/dev/null &) | head -1', python_shell=True)"
    _, installed, _, held = packages.machine.evaluate(locking, "pkg.install('t-one')", locking, "pkg.hold('t-one')")
    assert (installed, held["t-one"]["changes"]["new"]) == ({"t-one": change("1.0-1", "2.0-1")}, "hold")
    assert packages.machine.run("cat /etc/t-one.conf").stdout == "mine\n"


@apt_only
def test_the_database_is_read_while_files_come_and_go_in_dpkgs_journal(packages):
    packages.put("t-one")
    churn = "cd /var/lib/dpkg/updates; while :; do touch 0000 0001 0002; rm 000?; sleep 0.005; done"
    packages.machine.run(f"systemd-run --unit churn sh -c '{churn}'")
    try:
        calls = ["pkg.version('t-one')", "file.touch('/var/lib/dpkg/status')"] * 20
        assert packages.machine.evaluate(*calls)[::2] == ["1.0-1"] * 20
    finally:
        packages.machine.run("systemctl stop churn; rm -f /var/lib/dpkg/updates/*")


@apt_only
def test_a_signed_apt_repository_and_a_package_from_it(packages):
    machine, mirror = packages.machine, "http://127.0.0.1:8099"
    machine.write("/etc/apt/sources.list", "# kept\ndeb file:/old stable main contrib  # why\n")
    line = f"deb [signed-by=/etc/apt/keyrings/t.gpg] {mirror} ./"
    assert packages.converges(f"""
        old: {{pkgrepo.absent: [name: 'deb file:/srv/apt ./']}}
        part: {{pkgrepo.absent: [name: deb file:/old stable contrib]}}
        unused: {{pkgrepo.managed: [name: deb file:/old stable main, disabled: True, refresh: False]}}
        new:
          pkgrepo.managed:
            - name: {line}
            - file: /etc/apt/sources.list.d/new.list
            - key_url: {mirror}/pks/lookup
            - aptkey: False
        t-one: pkg.installed
    """) == {
        "old": {"repo": "deb file:/srv/apt ./"},
        "part": {"repo": "deb file:/old stable contrib"},
        "unused": {"disabled": change(False, True)},
        "new": {"repo": line, "key": change("", "/etc/apt/keyrings/t.gpg")},
        "t-one": {"t-one": change("", "2.0-1")},
    }
    shown = machine.run("cat /etc/apt/sources.list /etc/apt/sources.list.d/*").stdout
    assert shown == f"# kept\n# deb file:/old stable main  # why\n{line}\n"


@apt_only
def test_clean_file_keeps_what_the_run_puts_in_the_file(packages):
    packages.machine.write("/etc/apt/sources.list", "deb file:/a s main\n")
    packages.converges("""
        a: {pkgrepo.managed: [name: deb file:/b s main, file: /etc/apt/sources.list, clean_file: True, refresh: False]}
        b: {pkgrepo.managed: [name: deb-src file:/b s main, refresh: False]}
    """)
    shown = packages.machine.run("cat /etc/apt/sources.list").stdout
    assert shown == "deb file:/b s main\ndeb-src file:/b s main\n"


@apt_only
def test_only_the_named_key_is_taken_from_a_keyserver(packages):
    machine, line = packages.machine, "deb http://127.0.0.1:8099 ./"
    keyid = re.search(r"fpr:+(\w+)", machine.run("gpg --with-colons --list-keys").stdout)[1]
    sls = f"r: {{pkgrepo.managed: [name: '{line}', keyserver: 'hkp://127.0.0.1:8099', keyid: '%s']}}"
    assert "did not send the key" in machine.apply(sls % ("AB" * 20))["r"]["comment"]
    assert packages.converges(sls % keyid)["r"]["repo"] == line
    machine.run("gpg --export > /etc/apt/trusted.gpg")  # where apt-key has put it
    absent = f"r: {{pkgrepo.absent: [name: '{line}', keyid: '{keyid}']}}"
    assert packages.converges(absent) == {"r": {"repo": line, "keyid": keyid}}
    assert not machine.succeeds("test -e /etc/apt/trusted.gpg")
    machine.run(f"gpg --export > /etc/apt/trusted.gpg.d/trona-{keyid}.gpg")  # for another source
    assert machine.apply(absent)["r"]["changes"] == {}


@dnf_only
def test_dnf_repositories_and_a_package_from_one(packages):
    other = "# kept\n[other]\nname=Other\nmirrorlist=file:///none\nenabled=1\n\n[gone]\nbaseurl=file:///gone\n"
    packages.machine.write("/etc/yum.repos.d/mixed.repo", other)
    assert packages.converges("""
        t: pkgrepo.absent
        gone: pkgrepo.absent
        other: {pkgrepo.managed: [enabled: False]}
        new: {pkgrepo.managed: [humanname: New, baseurl: 'file:///srv/dnf', gpgcheck: 0, countme: no, password: ON]}
        t-one: {pkg.installed: [fromrepo: new, version: '1.5']}
    """) == {
        **{name: {"repo": name} for name in ("t", "gone", "new")},
        "other": {"enabled": change("1", "0")},
        "t-one": {"t-one": change("", "1.5-1")},
    }
    assert packages.machine.run("cat /etc/yum.repos.d/*").stdout == (
        "# kept\n[other]\nname=Other\nmirrorlist=file:///none\nenabled=0\n\n"
        "[new]\nname=New\nbaseurl=file:///srv/dnf\ngpgcheck=0\ncountme=0\npassword=ON\n"
    )


def test_a_repository_that_is_down_fails_only_what_needs_its_lists(packages):
    machine = packages.machine
    packages.put("t-one")
    if packages.is_apt:  # the container has a loopback of its own, where nothing has this port
        machine.write("/etc/apt/sources.list.d/down.list", "deb http://127.0.0.1:8098 ./\n")
        machine.write("/etc/apt/apt.conf.d/at-once", "Acquire::Retries 0;")
        last = "pkg.uptodate: [refresh: True, cache_valid_time: 600]"
    else:
        machine.write("/etc/yum.repos.d/down.repo", "[down]\nbaseurl=file:///no\ngpgcheck=0\nskip_if_unavailable=1")
        last = "pkg.latest: [name: t-one, disablerepo: down]"
    reports = machine.apply("t-two: pkg.installed\nall: {pkg.uptodate: [refresh: True]}")
    assert [(report["result"], report["changes"]) for report in reports.values()] == [
        (True, {"t-two": change("", "2.0-1")}),
        (False, {"t-one": change("1.0-1", "2.0-1")}),
    ], reports
    assert all(("8098" if packages.is_apt else "down") in report["comment"] for report in reports.values())
    assert machine.apply(f"last: {{{last}}}")["last"]["result"] is not packages.is_apt


@apt_only
def test_pins_phases_unfinished_packages_and_empty_lists(packages):
    machine = packages.machine
    packages.put("t-three")
    pins = {"t-one": ("2.0*", -1), "t-two": ("1.5*", 600), "t-lib": ("*", -1)}
    stanzas = (f"Package: {name}\nPin: version {pin}\nPin-Priority: {rank}\n" for name, (pin, rank) in pins.items())
    machine.write("/etc/apt/preferences", "\n".join(stanzas))
    machine.run("dpkg -i /srv/apt/t-broken_1.0-1.deb", check=1)
    reports = machine.apply("""
        t-broken: pkg.removed
        ranges: {pkg.installed: [pkgs: [t-one: '>=1.0', t-two: '>=1.0', t-phased: 1.5-1]]}
        t-three: {pkg.purged: [pkgs: ]}
        t-extra: {pkg.installed: [pkgs: ]}
        none: {pkg.uptodate: [pkgs: []]}
        t-lib: {pkg.installed: [version: '>=1.0']}
    """)
    assert "ruled out" in reports.pop("t-lib")["comment"]
    assert all(report["result"] for report in reports.values())
    assert {name: report["changes"] for name, report in reports.items() if report["changes"]} == {
        "t-broken": {"t-broken": change("1.0-1", "")},
        "ranges": dict.fromkeys(["t-one", "t-two", "t-phased"], change("", "1.5-1")),
    }


@apt_only
def test_a_source_that_apt_cannot_fetch_is_undone(packages):
    machine, mirror = packages.machine, "http://127.0.0.1:8099"
    sls = f"r: {{pkgrepo.managed: [name: 'deb [signed-by=%s] {mirror} %s', file: /etc/apt/sources.list.d/r.sources%s]}}"
    with_key = f", key_url: '{mirror}/pks/lookup'"
    assert machine.apply(sls % ("/etc/apt/keyrings/r.asc", "./", with_key))["r"]["result"] is True
    before = machine.run("grep -r . /etc/apt").stdout
    assert f"URIs: {mirror}" in before
    wrong_key = sls % ("/usr/share/keyrings/debian-archive-keyring.gpg", "./", "")
    wrong_suite = sls % ("/etc/apt/keyrings/other.gpg", "none main", with_key)
    reports = machine.apply(f"a{wrong_key}\nb{wrong_suite}\nt-one: pkg.latest")
    assert [report["result"] for report in reports.values()] == [False, False, True], reports
    assert "undone" in reports["ar"]["comment"] and "Release file" in reports["br"]["comment"]
    assert sorted(machine.run("grep -r . /etc/apt").stdout.split("\n")) == sorted(before.split("\n"))


@dnf_only
def test_priorities_renamed_packages_and_kernels(packages):
    machine, newer = packages.machine, "[newer]\nbaseurl=file:///srv/dnf-newer\ngpgcheck=0\npriority=%s\n"
    packages.put("t-one", "kernel")
    machine.run("rpm -i /srv/dnf/noarch/kernel-2.0-1.noarch.rpm")
    machine.write("/etc/yum.repos.d/newer.repo", newer % 100)
    reports = machine.apply("a: {pkg.installed: [pkgs: [t-one: latest, t-two: '>=1']]}")
    assert reports["a"]["changes"] == {"t-one": change("1.0-1", "2.0-1"), "t-two": change("", "2.0-1")}
    machine.write("/etc/yum.repos.d/newer.repo", newer % 99)
    machine.run("dnf makecache")
    sls = "a: {pkg.installed: [refresh: False, pkgs: [t-three, kernel: 10.0]]}"
    assert packages.converges(sls)["a"] == {
        "t-renamed": change("", "10.0-1"),
        "kernel": change("1.0-1,2.0-1", "1.0-1,2.0-1,10.0-1"),
    }


@dnf_only
def test_repositories_in_a_reposdir_of_the_hosts_own(packages):
    machine = packages.machine
    packages.put("t-one")
    machine.write("/srv/repos/newer.repo", "[newer]\nbaseurl=file:///srv/dnf-newer\ngpgcheck=0\npriority=100 # low\n")
    machine.run("echo reposdir=/srv/repos/,/srv/more >> /etc/dnf/dnf.conf")
    try:
        reports = machine.apply("own: {pkgrepo.managed: [baseurl: 'file:///srv/dnf', gpgcheck: 0]}\nt-one: pkg.latest")
    finally:
        machine.run("sed -i /^reposdir/d /etc/dnf/dnf.conf")
    assert reports["t-one"]["changes"] == {"t-one": change("1.0-1", "2.0-1")}


def test_the_order_of_versions_is_rpms(machine):
    versions = [
        "1",
        "1.0",
        "1.00",
        "1_0",
        "1.0~rc1",
        "1.0~~",
        "1.0^git",
        "1.0^",
        "1.0a",
        "1.0.a",
        "1.0.1",
        "1.10",
        "1.9",
        "1:0.1",
        "a",
    ]
    pairs = list(itertools.combinations(versions, 2))
    script = "".join(f'%{{lua: print(rpm.vercmp("{left}", "{right}"))}} ' for left, right in pairs)
    assert machine.run(f"rpm --eval '{script}'").stdout.split() == [str(RPM.compare(*pair)) for pair in pairs]
