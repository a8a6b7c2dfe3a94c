"""States as Python calls."""

import pytest
from trona.common.rendering.renderer import RenderError

MAPS = """#!pyobjects
Test.nop("not declared by an import")

class Web(Map):
    merge = "web:lookup"
    priority = ("os_family", "id")
    user = "nobody"

    class Mine:
        __grain__ = "id"
        __match__ = "web1"
        port = 81

    class Debian:
        package, port, root = "apache2", 80, "/var/www"

    class RedHat:
        package = "httpd"

def site(name):
    return File.directory(f"{Web.root}/{name}", user=Web.user)
"""
SAMPLE = """#!pyobjects
from salt://web/map.sls import Web as W, site
import salt://web/map.sls

include("web.base")
with Pkg.installed("web", name=W.package):
    with Service("web", "watch_in"), site("shop"):
        File.managed("/etc/web", contents=[map.Web.port, grains("os"), pillar("web:motto", "none")])
    Service.running("web", require=File("/srv/shop"), enable=salt.test.echo("yes") == "yes")
SshAuth.present("key", user=config("web:lookup:root"), onchanges=[Pkg("web"), {"file": "/etc/web"}])
Test.nop(extend("base"), name=__sls__)
"""


def test_calls_blocks_maps_and_imports_give_states(site):
    site.write({"web/map.sls": MAPS})
    site.pillar = {"web": {"lookup": {"root": "/srv"}}}
    package, folder = {"pkg": "web"}, {"file": "/srv/shop"}
    assert site.data(SAMPLE) == {
        "include": ["web.base"],
        "web": {
            "pkg.installed": [{"name": "apache2"}],
            "service.running": [{"enable": True}, {"require": [folder, package]}],
        },
        "/srv/shop": {
            "file.directory": [{"require": [package]}, {"user": "nobody"}, {"watch_in": [{"service": "web"}]}]
        },
        "/etc/web": {
            "file.managed": [
                {"contents": [81, "Debian", "none"]},
                {"require": [package, folder]},
                {"watch_in": [{"service": "web"}]},
            ]
        },
        "key": {"ssh_auth.present": [{"onchanges": [package, {"file": "/etc/web"}]}, {"user": "/srv"}]},
        "extend": {"base": {"test.nop": [{"name": "app"}]}},
    }


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("Cmd.run('a')\n\nCmd.wait('a')", r"^app/init.sls:4: the id 'a' already has cmd.run, at app/init.sls:2\."),
        ("Pkg.installed('a', name=Samba.server)", ":2: Samba.server is not a value"),
        ("Pkg.installed(f'{Samba.server}')", ":2: Samba.server is not a value"),
        ("Cmd.run('a', 'b')", ":2: Cmd.run takes an id"),
        ("from salt://nowhere.sls import a", ":2: .*nowhere.sls"),
        ("from salt://lib.sls import absent", ":2: salt://lib.sls has no 'absent'"),
        ("import salt://app/init.sls", ":2: salt://app/init.sls imports itself"),
        ("from salt://lib.sls import f\nf()", "^lib.sls:2: ZeroDivisionError.*\n  from app/init.sls:3"),
        ("\nwith", "^app/init.sls:3: invalid syntax"),
    ],
)
def test_a_fault_has_its_line(site, source, said):
    site.write({"lib.sls": "def f():\n    1 / 0"})
    with pytest.raises(RenderError, match=said):
        site.data(f"#!pyobjects\n{source}")


def test_the_pillar_is_not_fetched_for_a_file_that_does_not_read_it(site):
    assert site.data("#!pyobjects\n# no pillar\nTest.nop('a')") == {"a": {"test.nop": []}}
    assert site.pillar_reads == 0


def test_the_states_run_and_the_checks_know_their_lines(node):
    reports = node.apply("#!pyobjects\nwith Test('b', 'onchanges'):\n  Test.nop('a')\nTest.succeed_with_changes('b')")
    assert list(reports) == ["b", "a"]
    [fault] = node.apply("#!jinja|pyobjects\n{# a\nb #}\nFile.manged('/a')")
    assert fault.startswith("it.sls:4: ") and "Did you mean 'file.managed'" in fault
