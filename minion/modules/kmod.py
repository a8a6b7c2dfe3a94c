"""List, load and unload kernel modules."""

from typing import Any

from ...common.functions.context import Context
from ..host.kernel_modules import boot_file, listed_in, loaded, module_on
from ..host.setting_files import read_lines
from ..states import kmod as states


def lsmod() -> list[dict[str, Any]]:
    """Each loaded module, with its size and its users."""
    return list(loaded().values())


def mod_list(context: Context, only_persist: bool = False) -> list[str]:
    """The loaded modules, or with only_persist those that kmod.present loads at boot."""
    return sorted(set(map(module_on, read_lines(context, boot_file()))) - {""} if only_persist else loaded())


def is_loaded(mod: str) -> bool:
    """Whether a module is loaded."""
    return module_on(mod) in loaded()


def available() -> list[str]:
    """The running kernel's modules, built in or not."""
    return sorted(listed_in("modules.builtin") | listed_in("modules.dep"))


def check_available(mod: str) -> bool:
    """Whether the running kernel has this module."""
    return module_on(mod) in available()


def load(context: Context, mod: str, persist: bool = False) -> list[str]:
    """Load a module, and give the names of all that came."""
    return sorted(states.present(context, mod, persist).carry_out())


def remove(context: Context, mod: str, persist: bool = False, comment: bool = True) -> list[str]:
    """Unload a module, and give the names of all that went."""
    return sorted(states.absent(context, mod, persist, comment).carry_out())
