"""Create Python virtual environments."""

from typing import Any

from ...common.functions.context import Context
from ..states import virtualenv as states


def create(
    context: Context,
    path: str,
    venv_bin: str | None = None,
    system_site_packages: bool = False,
    clear: bool = False,
    python: str | None = None,
    user: str | None = None,
) -> dict[str, Any]:
    """Create a virtual environment, unless it exists, and give the changes."""
    return states.managed(context, path, venv_bin, python, system_site_packages, clear, user=user).carry_out()
