"""Copy folders by rsync."""

from typing import Any

from ...common.functions.context import Context
from ..states import rsync as states


def rsync(
    context: Context,
    src: str,
    dst: str,
    delete: bool = False,
    force: bool = False,
    update: bool = False,
    passwordfile: str | None = None,
    exclude: list[str] | None = None,
    excludefrom: str | None = None,
    additional_opts: list[str] | None = None,
) -> dict[str, Any]:
    """Copy `src` into the folder `dst`, and say what was copied and deleted."""
    options = delete, force, update, passwordfile, exclude, excludefrom
    return states.synchronized(context, dst, src, *options, prepare=True, additional_opts=additional_opts).carry_out()
