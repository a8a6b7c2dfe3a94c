"""The host's packages, through apt or dnf."""

from ....common.errors import TronaError
from ....common.functions.context import Context
from .apt import Apt
from .backend import Backend
from .dnf import Dnf

_BACKENDS: dict[str, type[Backend]] = {"Debian": Apt, "RedHat": Dnf}


def backend_of(context: Context) -> Backend:
    """One for each job, since it remembers what it has read and refreshed."""
    if __name__ not in context.cache:
        family = context.grains.get("os_family", "")
        if family not in _BACKENDS:
            raise TronaError(
                f"Packages need an os_family of Debian (apt) or RedHat (dnf), and this host's is '{family}'."
            )
        context.cache[__name__] = _BACKENDS[family](context.grains["osarch"])
    backend: Backend = context.cache[__name__]
    return backend
