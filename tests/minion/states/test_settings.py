"""The host's settings, in a container. It shares the kernel, so only its own network's sysctls are changed."""

import pytest
from container import FIRST_RUN_SECONDS

pytestmark = [pytest.mark.timeout(FIRST_RUN_SECONDS), pytest.mark.xdist_group("machine")]


def changes(reports):
    return {name: report["changes"] for name, report in reports.items()}


def output(machine, script):
    return lambda: machine.run(script, check=None).stdout


def test_alternatives_are_installed_chosen_and_removed(machine):
    link = output(machine, "readlink /etc/alternatives/pet")
    sls = """
        cat: {alternatives.install: [name: pet, link: /usr/bin/pet, path: /bin/cat, priority: 10]}
        tac: {alternatives.install: [name: pet, link: /usr/bin/pet, path: /bin/tac, priority: 20]}
        pet: {alternatives.set: [path: /bin/cat]}
    """
    assert changes(machine.converges(sls, link))["pet"] == {"path": "/bin/cat"}
    calls = ("show_current('pet')", "show_link('pet')", "show_current('no-pet')", "check_exists('pet', '/bin/ca')")
    assert machine.evaluate(*(f"alternatives.{call}" for call in calls)) == ["/bin/cat", "/usr/bin/pet", False, False]
    machine.converges("pet: alternatives.auto", link)
    assert link() == "/bin/tac\n"
    assert changes(machine.converges("pet: {alternatives.remove: [path: /bin/tac]}", link)) == {
        "pet": {"path": "/bin/cat"}
    }


def test_a_choice_gets_its_priority_keeps_its_slaves_and_goes_after_its_file(machine):
    machine.run("""
        cp /bin/cat /run/cow; touch /usr/bin/taken
        update-alternatives --install /usr/bin/herd herd /run/cow 10 --slave /usr/bin/calf calf /bin/tac
        update-alternatives --install /usr/bin/herd herd /bin/cat 20
    """)
    links = output(machine, "readlink -e /usr/bin/herd /usr/bin/calf; cat /var/lib/dpkg/alternatives/herd")
    install = "herd: {alternatives.install: [link: /usr/bin/%s, path: /run/cow, priority: 30]}"
    machine.converges(install % "herd", links)
    assert links().startswith("/run/cow\n/usr/bin/tac\n")
    assert "not a symbolic link" in machine.apply(install % "taken")["herd"]["comment"]
    machine.run("ln -sf /bin/cat /etc/alternatives/herd")
    machine.converges("herd: alternatives.auto", links)
    machine.run("rm /run/cow")
    machine.converges("herd: {alternatives.remove: [path: /run/cow]}", links)
    assert links().startswith("/usr/bin/cat\n")


def stand_in(machine, program, script):
    """For a program that would change the kernel or the hardware, which the container shares with its host."""
    machine.write(f"/usr/local/sbin/{program}", f"#!/bin/sh -e\n{script}\n")
    machine.run(f"chmod +x /usr/local/sbin/{program}; test $(command -v {program}) = /usr/local/sbin/{program}")


def test_sysctls_are_set_now_and_for_boot(machine):
    machine.write("/etc/sysctl.d/99-salt.conf", "# kept\nnet.ipv4.ip_default_ttl=60\nnet.core.somaxconn = 9\n")
    seen = output(machine, "cat /proc/sys/net/ipv4/ip_default_ttl /etc/sysctl.d/99-salt.conf /etc/new.d/ports")
    sls = """
        net.ipv4.ip_default_ttl: {sysctl.present: [value: 77]}
        again: {sysctl.present: [name: net.ipv4.ip_default_ttl, value: '77']}
        net.ipv4.ip_local_port_range: {sysctl.present: [value: 40000 50001, config: /etc/new.d/ports]}
    """
    assert changes(machine.converges(sls, seen))["net.ipv4.ip_default_ttl"] == {"net.ipv4.ip_default_ttl": 77}
    expected = "77\n# kept\nnet.ipv4.ip_default_ttl = 77\nnet.core.somaxconn = 9\n"
    assert seen() == (expected := expected + "net.ipv4.ip_local_port_range = 40000 50001\n")
    refused = machine.apply(
        "net.ipv4.ip_default_ttl: {sysctl.present: [value: many]}\nnet.no: {sysctl.present: [value: 1]}"
    )
    assert [report["result"] for report in refused.values()] == [False, False]
    assert seen() == expected
    got, shown = machine.evaluate("sysctl.get('net/ipv4/ip_default_ttl')", "sysctl.show()['net.ipv4.ip_default_ttl']")
    assert got == shown == "77"
    machine.write("/etc/sysctl.conf", "net/ipv4/ip_default_ttl = 64\n")
    machine.run("ln -sf ../sysctl.conf /etc/sysctl.d/99-sysctl.conf")
    sls = "ttl: {sysctl.present: [name: net.ipv4.ip_default_ttl, value: %s]}"
    for words in (["test=True"], []):
        report = machine.apply(sls % 78, *words)["ttl"]
        assert report["result"] is False and "/etc/sysctl.conf sets another value at boot" in report["comment"]
        assert report["changes"] == {"net.ipv4.ip_default_ttl": 78}
    assert seen().startswith("78\n")
    machine.converges(sls % "79, config: /etc/sysctl.conf", seen)
    machine.run("rm /etc/sysctl.d/99-sysctl.conf; : > /etc/sysctl.d/99-salt.conf")
    assert "does not read" in machine.apply(sls % "79, config: /etc/sysctl.conf")["ttl"]["comment"]


def test_a_sysctl_that_the_kernel_respells_converges(machine):
    seen = output(machine, "cd /proc/sys/net/ipv4; cat ip_local_reserved_ports tcp_ecn tcp_wmem /run/spelt")
    sls = """
        net.ipv4.ip_local_reserved_ports: {sysctl.present: [value: '7,8,9', config: /run/spelt]}
        net.ipv4.tcp_ecn: {sysctl.present: [value: 0x1, config: /run/spelt]}
        net.ipv4.tcp_wmem: {sysctl.present: [value: 020000, config: /run/spelt]}
    """
    assert changes(machine.converges(sls, seen))["net.ipv4.tcp_wmem"] == {"net.ipv4.tcp_wmem": "020000"}
    assert seen().startswith("7-9\n1\n8192\t") and seen().endswith("tcp_ecn = 0x1\nnet.ipv4.tcp_wmem = 020000\n")


def test_a_value_cannot_add_a_line(machine):
    faults = machine.apply(r"""
        a: {sysctl.present: [name: net.ipv4.ip_default_ttl, value: "64\nnet.ipv4.ip_forward = 1"]}
        b: {sysctl.present: [name: net/../../../tmp/x, value: 1]}
        c: {alias.present: [target: "me\nroot: you"]}
        d: {alias.present: [name: 'a b', target: me]}
        e: {mount.mounted: [name: /mnt/e, device: "tmpfs\nother", fstype: tmpfs]}
        f: {mount.mounted: [name: /mnt/f, device: tmpfs, fstype: tmpfs, opts: 'ro\012x']}
        g: {mount.mounted: [name: /mnt/g, device: tmpfs, fstype: tmpfs ro]}
        h: {kmod.present: [name: "a\nb"]}
        i: {debconf.set: [data: {i/q: {type: string, value: "a\ni i/r string b"}}]}
    """)
    assert sorted(fault.split()[1] for fault in faults) == list("abcdefghi")


def test_the_time_zone_and_the_hardware_clock(machine):
    stand_in(machine, "timedatectl", 'test "$*" = "set-local-rtc false"; sed -i s/LOCAL/UTC/ /etc/adjtime')
    machine.write("/etc/adjtime", "0.0 0 0.0\n0\nLOCAL\n")
    seen = output(machine, "date +%Z; cat /etc/timezone; tail -1 /etc/adjtime")
    reports = machine.converges("Asia/Tokyo: timezone.system", seen)
    assert reports["Asia/Tokyo"]["changes"] == {"timezone": "Asia/Tokyo", "utc": True}
    assert seen() == "JST\nAsia/Tokyo\nUTC\n"
    assert machine.evaluate("timezone.get_zone()", "timezone.get_offset()") == ["Asia/Tokyo", "+0900"]
    assert "no time zone" in machine.apply("leapseconds: timezone.system")["leapseconds"]["comment"]
    machine.write("/etc/timezone", "Europe/Paris\n")
    assert changes(machine.apply("Asia/Tokyo: timezone.system")) == {"Asia/Tokyo": {"timezone": "Asia/Tokyo"}}
    assert seen() == "JST\nAsia/Tokyo\nUTC\n"
    machine.call("timezone.set_zone", "Etc/UTC")
    assert seen() == "UTC\nEtc/UTC\nUTC\n"


def test_a_locale_is_generated_and_chosen(machine):
    machine.write("/etc/default/locale", 'LANG="C"\nLC_TIME=C\n')
    seen = output(machine, "locale -a | grep _; grep '^[^#]' /etc/locale.gen; cat /etc/default/locale")
    sls = "made: {locale.present: [name: de_DE.UTF-8 UTF-8]}\nde_DE.UTF-8: locale.system"
    assert changes(machine.converges(sls, seen))["de_DE.UTF-8"] == {"locale": "de_DE.UTF-8"}
    assert seen() == 'de_DE.utf8\nde_DE.UTF-8 UTF-8\nLANG="de_DE.UTF-8"\nLC_TIME=C\n'
    assert machine.evaluate("locale.avail('de_DE.utf8')", "locale.get_locale()") == [True, "de_DE.UTF-8"]
    assert "no source" in machine.apply("xx_XX.UTF-8: locale.system")["xx_XX.UTF-8"]["comment"]
    assert "xx_XX" not in seen()


def test_kernel_modules_with_stand_ins(machine):
    machine.write("/run/modules", "old 1 0\n")
    stand_in(machine, "lsmod", "echo Module Size Used by; cat /run/modules")
    forbidden = "case $1 in off) exit;; --show-depends) echo install /bin/true; exit;; esac"
    stand_in(machine, "modprobe", forbidden + '; test $1 != missing; echo "$1 1 0" | tr - _ >> /run/modules')
    stand_in(machine, "rmmod", 'sed -i "/^$1 /d" /run/modules')
    machine.write("/etc/modules-load.d/salt_managed.conf", "# two\nold\n")
    seen = output(machine, "cat /run/modules /etc/modules-load.d/salt_managed.conf")
    sls = "some: {kmod.present: [mods: [o-ne, two], persist: True]}\nold: {kmod.absent: [persist: True]}"
    assert changes(machine.converges(sls, seen)) == {
        "some": {"o-ne": "loaded", "two": "loaded"},
        "old": {"old": "removed"},
    }
    assert seen() == (expected := "o_ne 1 0\ntwo 1 0\ntwo\n#old\no-ne\n")
    failed = machine.apply("missing: {kmod.present: [persist: True]}\n'off': kmod.present")
    assert [report["result"] for report in failed.values()] == [False, False]
    assert seen() == expected
    assert machine.evaluate("kmod.is_loaded('o-ne')", "kmod.mod_list(True)") == [True, ["o_ne", "two"]]


def test_debconf_answers_hide_their_passwords(machine):
    sls = """
        app:
          debconf.set:
            - data:
                app/on: {type: boolean, value: 'false'}
                app/title: {type: string, value: 'a # b'}
                app/empty: {type: string, value: ''}
                app/secret: {type: password, value: ' hunter2'}
                app/off: {type: boolean, value: '0'}
                app/word: {type: select, value: yes}
                app/list: {type: multiselect, value: [1.10, 027]}
        more: {debconf.set_file: [source: /run/answers, template: jinja, context: {port: 80}]}
    """
    answers = ["# ports", "app app/port seen false", "app app/port string 1", "app app/port string \\", "{{ port }}"]
    answers.append("app app/failed error")
    machine.write("/run/answers", "\ufeff" + "\r\n".join(answers))
    assert changes(machine.converges(sls, output(machine, "debconf-show app | sort"))) == {
        "app": {"app/on": "false", "app/title": "a # b", "app/empty": "", "app/secret": "(password hidden)"}
        | {"app/off": "false", "app/word": "yes", "app/list": "1.10, 027"},
        "more": {"app/port": "80"},
    }
    assert machine.run("echo get app/secret | debconf-communicate").stdout == "0  hunter2\n"


def test_mail_aliases_keep_the_rest_of_their_file(machine):
    stand_in(machine, "newaliases", "cp /etc/aliases /run/aliases.db")
    machine.write("/etc/aliases", "# kept\nroot:  old # why\nteam: a,\n\tb\nlong: a,\n  b\nlast:\tx")
    sls = """
        root: {alias.present: [target: [me, you@example.com]]}
        team: alias.absent
        long: {alias.present: [target: 'a, b']}
        pipe: {alias.present: [target: '"|/bin/log #1"']}
    """
    seen = output(machine, "cat /run/aliases.db")
    assert changes(machine.converges(sls, seen))["root"] == {"alias": "root"}
    assert seen() == '# kept\nroot: me, you@example.com # why\nlong: a,\n  b\nlast:\tx\npipe: "|/bin/log #1"\n'
    assert machine.evaluate("aliases.get_target('long')", "aliases.has_target('last', 'x')") == ["a, b", True]
    stand_in(machine, "newaliases", "exit 1")
    assert machine.apply("root: alias.absent")["root"]["result"] is False
    assert machine.run("cat /etc/aliases").stdout == seen()


def mounts(machine):
    return output(machine, "findmnt -rn | sed -n /^.mnt/p; cat /etc/fstab")


def test_a_mount_is_made_changed_and_removed(machine):
    machine.write("/etc/fstab", kept := "# kept\ntmpfs /other tmpfs noauto\n")
    sls = "m: {mount.mounted: [name: /mnt/a b/, device: %s, fstype: tmpfs, mkmnt: True, opts: '%s']}"
    made = machine.converges(sls % ("tmpfs", "size=1M,mode=0750,noexec,nofail"), mounts(machine))
    assert made["m"]["changes"] == {"mount": True, "persist": "new"}
    line = "tmpfs\t\t/mnt/a\\040b\ttmpfs\tsize=1M,mode=0750,noexec,nofail\t0 0\n"
    assert machine.run("cat /etc/fstab; touch '/mnt/a b/file'").stdout == kept + line
    changed = machine.converges(sls % ("none", "size=2m,mode=0750"), mounts(machine))["m"]["changes"]
    assert changed == {"umount": "Forced remount because options (noexec,size=2m) changed", "persist": "update"}
    assert machine.run("ls '/mnt/a b'; findmnt -no OPTIONS '/mnt/a b'").stdout.startswith(
        "file\nrw,relatime,size=2048k"
    )
    machine.run("mount -o remount,size=3m '/mnt/a b'")
    assert (
        "size=2m" in machine.converges(sls % ("none", "size=2m,mode=0750"), mounts(machine))["m"]["changes"]["umount"]
    )
    assert (
        machine.apply("/mnt/a b: {mount.unmounted: [device: /dev/other, persist: True]}")["/mnt/a b"]["changes"] == {}
    )
    gone = machine.converges("/mnt/a b: {mount.unmounted: [persist: True]}", mounts(machine))
    assert gone["/mnt/a b"]["changes"] == {"umount": True, "persist": "purged"}
    assert mounts(machine)() == kept


def test_a_bind_mount_follows_its_source(machine):
    machine.run(": > /etc/fstab; mkdir -p /run/one /run/two /mnt/bound; touch /run/two/file")
    sls = "/mnt/bound: {mount.mounted: [device: %s, fstype: none, opts: [%s]]}"
    machine.converges(sls % ("/run/one", "bind"), mounts(machine))
    machine.converges(sls % ("/run/two", "bind"), mounts(machine))
    machine.converges(sls % ("/run/two", "bind, ro"), mounts(machine))
    assert machine.run("findmnt -no VFS-OPTIONS /mnt/bound").stdout.startswith("ro,nosuid,nodev")
    assert "There is no /run/three" in machine.apply(sls % ("/run/three", "bind"))["/mnt/bound"]["comment"]
    assert machine.run("ls /mnt/bound; cat /etc/fstab").stdout == "file\n/run/two\t\t/mnt/bound\tnone\tbind,ro\t0 0\n"
    machine.converges(sls % ("/run/two", "bind"), mounts(machine))
    machine.run("touch /mnt/bound/more")
    machine.converges("/mnt/bound: {mount.unmounted: [device: /run/two, persist: True]}", mounts(machine))
    assert mounts(machine)() == ""


def test_a_mount_that_fails_is_reported_and_leaves_the_old_one(machine):
    machine.run("mkdir -p /run/kept /mnt/kept /mnt/stack; touch /run/kept/file")
    machine.write("/etc/fstab", fstab := "/run/kept /mnt/kept none bind\n")
    machine.run("mount /mnt/kept; mount -t tmpfs a /mnt/stack; mount -t tmpfs -o mode=750 b /mnt/stack")
    reports = machine.apply("""
        /mnt/kept: {mount.mounted: [device: tmpfs, fstype: tmpfs, opts: size=huge]}
        /mnt/away: {mount.mounted: [device: /dev/away, fstype: ext4, opts: nofail, mkmnt: True]}
        mode: {mount.mounted: [name: /mnt/stack, device: c, fstype: tmpfs, opts: mode=700, persist: False]}
        regex: {mount.mounted: [name: /mnt/stack, device: /gone, fstype: xfs, device_name_regex: [b], persist: False]}
        /mnt/stack: mount.unmounted
    """)
    assert [report["result"] for report in reports.values()] == [False, False, False, True, True]
    assert "did not apply mode=700" in reports["mode"]["comment"]
    assert machine.run("ls /mnt/kept; umount /mnt/kept").stdout == "file\n"
    assert mounts(machine)() == fstab


def test_fstab_entries_and_swap_with_a_stand_in(machine):
    machine.write("/etc/fstab", "/dev/sdz1 /data ext4 defaults 0 2\n/dev/sdz2 /gone xfs defaults\n")
    machine.run("head -1 /proc/swaps > /run/swaps; mount --bind /run/swaps /proc/swaps; touch /run/swapfile")
    stand_in(machine, "swapon", 'echo "$1 file 1024 0 -2" >> /run/swaps')
    sls = """
        /dev/sdz1: {mount.fstab_present: [fs_file: /srv, fs_vfstype: ext4, fs_mntops: [noatime, nofail]]}
        /dev/sdz2: {mount.fstab_absent: [fs_file: /gone]}
        /run/swapfile: mount.swap
    """
    assert changes(machine.converges(sls, mounts(machine))) == {
        "/dev/sdz1": {"persist": "change"},
        "/dev/sdz2": {"persist": "removed"},
        "/run/swapfile": {"type": "file", "size": "1024", "used": "0", "priority": "-2", "persist": "new"},
    }
    assert (
        mounts(machine)()
        == "/dev/sdz1\t\t/srv\text4\tnoatime,nofail\t0 0\n/run/swapfile\t\tnone\tswap\tdefaults\t0 0\n"
    )
    assert machine.evaluate("mount.fstab()['/srv'].opts", "mount.is_mounted('/proc')") == [["noatime", "nofail"], True]
    machine.run(": > /etc/fstab; umount /proc/swaps")


def test_a_ppa_with_a_stand_in(machine):
    file = "/etc/apt/sources.list.d/ppa.sources"
    stanza = "Types: deb\\nURIs: https://ppa.launchpadcontent.net/${3#ppa:}/ubuntu/\\nSuites: noble\\nComponents: main"
    stand_in(machine, "add-apt-repository", f'if [ $3 = --remove ]; then rm {file}; else echo "{stanza}" > {file}; fi')
    sls, seen = "r: {pkgrepo.managed: [ppa: team/tools, refresh: False]}", output(machine, f"cat {file}")
    assert "a PPA is for Ubuntu" in machine.apply(sls)[0]
    machine.write("/etc/trona/minion.d/ubuntu.conf", "grains: {os: Ubuntu}")
    try:
        assert changes(machine.converges(sls, seen)) == {"r": {"repo": "ppa:team/tools"}}
        machine.converges("'ppa:team/tools': pkgrepo.absent", seen)
    finally:
        machine.run("rm /etc/trona/minion.d/ubuntu.conf")


def test_a_watched_change_remounts_and_a_failed_mount_is_not_written(machine):
    machine.run(": > /etc/fstab; mkdir -p /mnt/watching; mount -t tmpfs tmpfs /mnt/watching")
    reports = machine.apply("""
        news: test.succeed_with_changes
        /mnt/watching: {mount.mounted: [device: tmpfs, fstype: tmpfs, persist: False, watch: [test: news]]}
        /mnt/bad: {mount.mounted: [device: tmpfs, fstype: tmpfs, opts: size=huge, mkmnt: True]}
    """)
    assert "remount" in reports["/mnt/watching"]["changes"]["umount"]
    assert reports["/mnt/bad"]["result"] is False
    assert machine.run("umount /mnt/watching; cat /etc/fstab").stdout == ""


def test_red_hat_has_its_own_file_for_the_locale(machine):
    machine.run("rm -f /etc/locale.conf")  # Debian 13 uses it too
    machine.write("/etc/trona/minion.d/red-hat.conf", "grains: {os_family: RedHat}")
    try:
        machine.converges("C.utf8: locale.system", seen := output(machine, "cat /etc/locale.conf"))
    finally:
        machine.run("rm /etc/trona/minion.d/red-hat.conf")
    assert seen() == "LANG=C.utf8\n"
