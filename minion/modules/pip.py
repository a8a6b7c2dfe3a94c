"""Manage Python packages. `bin_env` is a virtual environment, a Python or a pip; without it, Trona's own Python."""

from typing import Any

from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ..host.software.pip import Installation, Pip
from ..states import pip as states


def list_(context: Context, prefix: str = "", bin_env: str | None = None, user: str | None = None) -> dict[str, str]:
    """The version of each installed package whose name begins with `prefix`."""
    found = Pip(context, bin_env, user).installed()
    return {name: found[name] for name in found if name.lower().startswith(prefix.lower())}


def freeze(context: Context, bin_env: str | None = None, user: str | None = None) -> list[str]:
    """The installed packages, as the lines of a requirements file."""
    return Pip(context, bin_env, user).frozen()


def version(context: Context, bin_env: str | None = None, user: str | None = None) -> str:
    """The version of pip."""
    return Pip(context, bin_env, user).run("--version").split()[1]


@takes_fields_of(Installation)
def install(context: Context, wanted: Installation) -> dict[str, Any]:
    """Install `pkgs` or `requirements`, and give the changes."""
    wanted.check(context)
    return states.installed(context, name="", **vars(wanted) | {"pkgs": wanted.pkgs or []}).carry_out()


def uninstall(context: Context, pkgs: list[str], bin_env: str | None = None, user: str | None = None) -> dict[str, Any]:
    """Remove packages, and give the changes."""
    return states.removed(context, ",".join(pkgs), bin_env=bin_env, user=user).carry_out() if pkgs else {}
