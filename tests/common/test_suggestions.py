"""A suggestion is made for a misspelling, and not for another name that is only alike."""

import pytest
from trona.common.config.salt_keys import SaltKeys
from trona.common.errors import closest

NAMES = """
    service.stop service.enabled service.restart user.delete pkg.install pkg.hold grains.get file.chown file.managed
    test.ping contents makedirs exclude_pat require_in watch_in Europe/Berlin cp
""".split()  # noqa: SIM905 - shorter than a list


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("service.stpo", "service.stop"),
        ("srvice.stop", "service.stop"),
        ("service.restarted", "service.restart"),
        ("ifle.managed", "file.managed"),
        ("tset.pnig", "test.ping"),
        ("ontents", "contents"),
        ("ccontents", "contents"),
        ("make_dirs", "makedirs"),
        ("requires_in", "require_in"),
        ("watch_inn", "watch_in"),
        ("europe/berlin", "Europe/Berlin"),
    ],
)
def test_a_misspelling_gets_the_real_name(typed, meant):
    assert closest(typed, NAMES) == meant


@pytest.mark.parametrize(
    "typed",
    "service.show user.getent service.disabled pkg.uninstall pkg.unhold grains.set file.lchown include_pat ip".split(),  # noqa: SIM905
)
def test_another_name_gets_none(typed):
    assert closest(typed, NAMES) is None


def test_a_setting_that_is_spelt_out_is_refused_and_a_sites_own_is_not():
    keys, settings = SaltKeys("minion"), ["master", "master_finger", "master_port"]
    assert keys.misspelling_of("master_fingerprint", settings) == "master_finger"
    assert keys.misspelling_of("master_host", settings) is None
