"""Keep Python virtual environments."""

import os
from typing import Any, NamedTuple

from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, Plan, state
from ..host.files.paths import absolute, removable
from ..host.foresight import look
from ..host.software.pip import Installation, is_met
from ..host.software.programs import Programs, Variables
from ..host.tools import flags

_LACKS = """distribute use_wheel no_use_wheel extra_search_dir never_download pip_download pip_download_cache use_vt
    process_dependency_links"""


class Managed(NamedTuple):
    name: str
    venv_bin: str | None = None
    python: str | None = None
    system_site_packages: bool = False
    clear: bool = False
    prompt: str | None = None
    user: str | None = None
    cwd: str | None = None
    env_vars: Variables = None
    requirements: list[str] | None = None
    index_url: str | None = None
    extra_index_url: list[str] | None = None
    proxy: str | None = None
    pre_releases: bool = False
    no_deps: bool = False
    no_binary: list[str] | None = None
    pip_pkgs: list[str] | None = None
    pip_upgrade: bool = False
    pip_ignore_installed: bool = False
    pip_exists_action: str | None = None
    pip_no_cache_dir: bool = False
    pip_cache_dir: str | None = None

    def installation(self) -> Installation:
        given = {key.removeprefix("pip_"): value for key, value in self._asdict().items()}
        return Installation(
            **{key: given[key] for key in given.keys() & vars(Installation())}, bin_env=absolute(self.name)
        )


@state(lacks=_LACKS, check=lambda context, given: Managed(**given).installation().check(context))
@takes_fields_of(Managed)
def managed(context: Context, wanted: Managed) -> Plan:
    """Have a virtual environment, with the packages of `requirements` and `pip_pkgs`."""
    path, installation = removable(wanted.name), wanted.installation()
    asked = installation.asked_for(context)
    # `activate` is written last, so an environment whose creation broke off lacks it.
    exists = all(look(context, f"{path}/bin/{name}") for name in ("python", "activate"))
    creates = wanted.clear or not exists
    before = installation.pip(context).installed() if asked and not creates else {}
    is_current = all(is_met(text, before) for text in asked) and not (wanted.pip_upgrade or wanted.pip_ignore_installed)
    if not creates and (is_current or not asked):
        return Plan("virtualenv exists")

    def act() -> Done:
        changes: dict[str, Any] = {"new": _create(context, wanted, path, clears=exists)} if creates else {}
        if asked and (packages := _install(context, installation)):
            changes["packages"] = packages
        return Done("Created new virtualenv" if creates else "virtualenv exists", changes)

    changes: dict[str, Any] = {"new": path} if creates else {}
    if missing := [text for text in asked if is_met(text, before) is False]:
        changes["packages"] = {"new": missing, "old": ""}
    comment = f"Virtualenv {path} would be {'created' if creates else 'updated'}."
    return Plan(comment, changes, act, opaque=True, unknown="the versions of Python and the packages.")


def _create(context: Context, wanted: Managed, path: str, *, clears: bool) -> str:
    """Gives the version of its Python. Only a folder that is an environment is ever cleared."""
    programs = Programs(context, wanted.user, wanted.env_vars)
    tool = wanted.venv_bin or ("virtualenv" if programs.has("virtualenv") else "venv")
    if os.path.basename(tool) in ("venv", "pyvenv"):
        command = [wanted.python or "python3", "-m", "venv"]
    else:
        command = [tool, *flags({"--python": wanted.python})]
    options = {"--system-site-packages": wanted.system_site_packages, "--clear": clears, "--prompt": wanted.prompt}
    programs.output(*command, *flags(dict(options)), path)
    return programs.output(f"{path}/bin/python", "--version").strip()


def _install(context: Context, installation: Installation) -> dict[str, Any] | None:
    pip = installation.pip(context)
    before = set(pip.run("freeze", "--all").splitlines())
    installation.run(context, pip)
    after = set(pip.run("freeze", "--all").splitlines())
    return {"new": sorted(after - before) or "", "old": sorted(before - after) or ""} if after != before else None


manage = managed
