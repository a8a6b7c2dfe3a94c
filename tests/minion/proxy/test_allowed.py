"""Every built-in function and state is either named here, or refused on a proxy."""

import pytest
from trona.common.errors import UsageError
from trona.minion.beacons import settings
from trona.minion.config import MinionConfig
from trona.minion.context import MinionContext
from trona.minion.proxy.config import ProxyConfig
from trona.minion.proxy.context import ProxyContext
from trona.minion.runs.state_runs import state_functions

# Add to these only what neither reads nor changes the host that it runs on.
WHOLE_MODULES = "beacons config defaults event grains key log match mine pillar saltutil schedule state sys test"
FUNCTIONS = """
    cp.list_master cp.list_master_dirs cp.list_states hashutil.digest hashutil.md5_digest hashutil.sha256_digest
    hashutil.sha512_digest hashutil.base64_b64encode hashutil.base64_b64decode hashutil.base64_encodestring
    hashutil.base64_decodestring hashutil.hmac_compute hashutil.hmac_signature hashutil.github_signature slsutil.banner
    slsutil.boolstr slsutil.serialize slsutil.deserialize slsutil.file_exists slsutil.dir_exists slsutil.path_exists
    slsutil.findup slsutil.merge slsutil.merge_all slsutil.update
"""
SSH_FUNCTIONS = """
    cmd.run cmd.run_all cmd.run_stdout cmd.run_stderr cmd.retcode cmd.shell cmd.which cmd.has_exec cp.get_file cp.push
    cp.recv
"""
STATES = "beacon grains module schedule test"
SSH_STATES = "cmd.run cmd.wait cmd.watch"


def functions(context):
    return context.functions


@pytest.mark.parametrize(
    ("registry_of", "proxy_type", "allowed"),
    [
        (functions, "ssh", f"{WHOLE_MODULES} {FUNCTIONS} {SSH_FUNCTIONS}"),
        (functions, "other", f"{WHOLE_MODULES} {FUNCTIONS}"),
        (functions, "", f"{WHOLE_MODULES} {FUNCTIONS}"),
        (state_functions, "ssh", f"{STATES} {SSH_STATES}"),
        (state_functions, "other", STATES),
        (state_functions, "", STATES),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)[:5]),
)
def test_each_built_in_is_listed_or_refused(registry_of, proxy_type, allowed, tmp_path):
    everything = registry_of(MinionContext(MinionConfig(root_dir=str(tmp_path)), None, dict)).all()
    context = ProxyContext(ProxyConfig(id="p", root_dir=str(tmp_path)), None, dict)
    if proxy_type:  # without it there is no daemon to ask, so no pillar
        context._settings_and_fault = {"proxytype": proxy_type}, ""
    registry = registry_of(context)
    offered = registry.all()
    assert len(everything) > 100
    for name in everything:
        if {name, name.partition(".")[0]} & set(allowed.split()):
            assert registry.get(name).name == name
        else:
            assert name not in offered
            with pytest.raises(UsageError, match="is refused, since it would act on the proxy's own host"):
                registry.get(name)


@pytest.mark.parametrize("name", settings.BUILT_IN)
def test_each_built_in_beacon_is_refused(name, tmp_path):
    with pytest.raises(UsageError, match="is refused, since it would watch the proxy's own host"):
        settings.parse("other_name", [{"beacon_module": name}], ProxyConfig(id="p", root_dir=str(tmp_path)))
