"""Keep Python virtual environments."""

import os
import re
import shutil
from typing import Any, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, NotYetError, Plan, state
from ..host.files.paths import absolute
from ..host.foresight import content_of, follow, look
from ..host.software.pip import Installation, is_met
from ..host.software.programs import Programs, Variables, own_folder
from ..host.tools import flags

_LACKS = """distribute use_wheel no_use_wheel extra_search_dir never_download pip_download pip_download_cache use_vt
    process_dependency_links"""
_ISOLATED = "^include-system-site-packages *= *false"
_PRINT_VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"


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
    path, installation = absolute(wanted.name), wanted.installation()
    asked = installation.asked_for(context)
    # `activate` is written last, so an environment whose creation broke off lacks it.
    exists = all(look(context, f"{path}/bin/{name}") for name in ("python", "activate"))
    creates = wanted.clear or not exists
    if creates:
        own_folder(path)
    if exists:
        _check_existing(context, wanted, path)
    opens = wanted.system_site_packages and not creates and _is_isolated(context, path)
    before = installation.pip(context).installed() if asked and not creates else {}
    is_current = all(is_met(text, before) for text in asked) and not (wanted.pip_upgrade or wanted.pip_ignore_installed)
    if not creates and not opens and (is_current or not asked):
        return Plan("virtualenv exists")

    def act() -> Done:
        changes: dict[str, Any] = {"new": _create(context, wanted, path, clears=exists)} if creates else {}
        if opens:
            script = f"s/{_ISOLATED}/include-system-site-packages = true/I"
            Programs(context, wanted.user).output("sed", "--in-place", "-E", script, f"{path}/pyvenv.cfg")
            changes["system_site_packages"] = True
        packages, fault = _install(context, installation) if asked else (None, "")
        changes |= {"packages": packages} if packages else {}
        return Done(fault or ("Created new virtualenv" if creates else "virtualenv exists"), changes, not fault)

    changes: dict[str, Any] = {"new": path} if creates else {"system_site_packages": True} if opens else {}
    if missing := [text for text in asked if is_met(text, before) is False]:
        changes["packages"] = {"new": missing, "old": ""}
    comment = f"Virtualenv {path} would be {'created' if creates else 'updated'}."
    return Plan(comment, changes, act, opaque=True, unknown="the versions of Python and the packages.")


def _check_existing(context: Context, wanted: Managed, path: str) -> None:
    if wanted.clear:
        # A conda installation has bin/python and bin/activate too. Before version 20, virtualenv wrote no pyvenv.cfg.
        if not any(look(context, f"{path}/{name}") for name in ("pyvenv.cfg", "bin/activate_this.py")):
            raise TronaError(f"{path} is not a virtual environment, so it is not cleared.")
        return
    own, found = follow(context, f"{path}/bin/python")
    remedy = "Remove it, or set clear: True for one run."
    if not found:
        raise NotYetError(f"The Python of {path}, {own}, is gone. {remedy}")
    if not wanted.python:
        return
    programs = Programs(context, wanted.user, wanted.env_vars)
    other = shutil.which(_program(wanted.python), path=programs.env.get("PATH"))
    # A name such as python3 is met by any of its versions.
    if other and os.path.basename(other) not in ("python", "python3") and not os.path.samefile(other, own):
        has, asked = (programs.output(python, "-E", "-c", _PRINT_VERSION).strip() for python in (own, other))
        if has != asked:
            raise TronaError(f"{path} has Python {has}, and not {asked}. {remedy}")


def _is_isolated(context: Context, path: str) -> bool:
    return bool(re.search(f"(?im){_ISOLATED}".encode(), content_of(context, f"{path}/pyvenv.cfg") or b""))


def _program(python: str) -> str:
    """virtualenv takes a bare version too."""
    return f"python{python}" if re.fullmatch(r"[0-9.]+", python) else python


def _create(context: Context, wanted: Managed, path: str, *, clears: bool) -> str:
    """Gives the version of its Python. Only a folder that is an environment is ever cleared."""
    programs = Programs(context, wanted.user, wanted.env_vars)
    tool = wanted.venv_bin or ("virtualenv" if programs.has("virtualenv") else "venv")
    if os.path.basename(tool) in ("venv", "pyvenv"):
        command = [_program(wanted.python or "python3"), "-m", "venv"]
    else:
        command = [tool, *flags({"--python": wanted.python or None})]
    options = {"--system-site-packages": wanted.system_site_packages, "--clear": clears, "--prompt": wanted.prompt}
    programs.output(*command, *flags(dict(options)), path)
    return programs.output(f"{path}/bin/python", "--version").strip()


def _install(context: Context, installation: Installation) -> tuple[dict[str, Any] | None, str]:
    """Give the changes, and what went wrong although pip succeeded."""
    pip = installation.pip(context)
    before = set(pip.frozen())
    fault = installation.run(context, pip)
    after = set(pip.frozen())
    changes = {"new": sorted(after - before) or "", "old": sorted(before - after) or ""}
    return changes if after != before else None, fault


manage = managed
