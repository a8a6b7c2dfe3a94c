"""Query and control systemd's services. A change gives True, or fails with systemd's reason."""

import fnmatch
from glob import has_magic

from ..host import systemd


def start(name: str, no_block: bool = False) -> bool:
    """Start a service. With no_block, do not wait for it."""
    return _control("start", name, no_block)


def stop(name: str, no_block: bool = False) -> bool:
    """Stop a service."""
    return _control("stop", name, no_block)


def restart(name: str, no_block: bool = False) -> bool:
    """Restart a service, or start it if it is not running. One of Trona's daemons must first pass its config check."""
    return _control("restart", name, no_block)


def reload(name: str, no_block: bool = False) -> bool:
    """Have a service read its config again."""
    return _control("reload", name, no_block)


def enable(name: str) -> bool:
    """Have a service start at boot."""
    return _control("enable", name)


def disable(name: str) -> bool:
    """Keep a service from starting at boot."""
    return _control("disable", name)


def mask(name: str, runtime: bool = False) -> bool:
    """Keep a service from being started at all. With runtime, only until the next boot."""
    systemd.set_mask(name, True, runtime)
    return True


def unmask(name: str, runtime: bool = False) -> bool:
    """Undo service.mask."""
    systemd.set_mask(name, False, runtime)
    return True


def status(name: str, sig: str | None = None) -> bool | dict[str, bool]:
    """Whether a service is running. A glob gives a map. As in Salt, `sig` plays no part with systemd."""
    if has_magic(name):
        matching = fnmatch.filter(systemd.all_names(), name)
        return {found: systemd.look(found).is_running for found in matching if found[0].isalnum()}
    return systemd.look(name).is_running


def enabled(name: str) -> bool:
    """Whether a service starts at boot."""
    systemd.require_known_state(unit := systemd.look(name))
    return unit.is_enabled


def disabled(name: str) -> bool:
    """Whether a service does not start at boot."""
    return not enabled(name)


def available(name: str) -> bool:
    """Whether there is such a service."""
    return systemd.look(name).exists


def missing(name: str) -> bool:
    """Whether there is no such service."""
    return not available(name)


def masked(name: str, runtime: bool = False) -> bool:
    """Whether a service is masked: for good or, with runtime, until the next boot."""
    return systemd.is_masked(name, runtime)


def get_all() -> list[str]:
    """The names of all services and other units that have a file, and of the loaded instances of templates."""
    return systemd.all_names()


def systemctl_reload() -> bool:
    """Have systemd read its unit files again."""
    systemd.reload_units()
    return True


def _control(verb: str, name: str, no_block: bool = False) -> bool:
    systemd.control(verb, name, no_block=no_block)
    return True
