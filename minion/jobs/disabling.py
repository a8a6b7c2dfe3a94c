"""What `disable_modules` and `whitelist_modules` leave of the functions, and of the states that stand on them."""

from fnmatch import fnmatchcase

# Salt's disable_modules goes by the name of a module's file. The files for other systems and other inits, such as
# rh_service, are left out: a config disables those in order to get the usual one.
_SALTS_FILES = {
    "aptpkg": "pkg",
    "cmdmod": "cmd",
    "debconfmod": "debconf",
    "groupadd": "group",
    "ini_manage": "ini",
    "linux_sysctl": "sysctl",
    "localemod": "locale",
    "logmod": "log",
    "mod_random": "random",
    "sysmod": "sys",
    "systemd_service": "service",
    "useradd": "user",
    "virtualenv_mod": "virtualenv",
    "yumpkg": "pkg",
}
# The others have their module's name.
_MODULE_OF_STATES = {
    "alias": "aliases",
    "beacon": "beacons",
    "host": "hosts",
    "pkgrepo": "pkg",
    "ssh_auth": "ssh",
    "ssh_known_hosts": "ssh",
}
_STATES_WITHOUT_MODULE = ("module", "test")


def function_refusal(name: str, disabled: list[str], whitelist: list[str]) -> str | None:
    """Why a module or a function is disabled. A module is open if any of its functions may be."""
    return _refusal([name], disabled, whitelist)


def state_refusal(name: str, disabled: list[str], whitelist: list[str]) -> str | None:
    """Why a built-in state module or state function is disabled: by its own name, or with the module that it needs."""
    module, dot, function = name.partition(".")
    if module in _STATES_WITHOUT_MODULE:
        return None
    return _refusal([f"{_MODULE_OF_STATES.get(module, module)}{dot}{function}", name], disabled, whitelist)


def _refusal(names: list[str], disabled: list[str], whitelist: list[str]) -> str | None:
    for entry in disabled:
        if any(_covers(entry, name, in_part=False) for name in names):
            return f"this minion's disable_modules has '{entry}'"
    if whitelist and not any(_covers(entry, name, in_part=True) for entry in whitelist for name in names):
        return f"this minion's whitelist_modules lacks '{names[0]}'"
    return None


def _covers(entry: str, name: str, *, in_part: bool) -> bool:
    """With `in_part`, an entry that names a function covers that function's module too."""
    module, _, function = name.partition(".")
    entrys_module, _, entrys_function = entry.partition(".")
    if not (fnmatchcase(module, entrys_module) or module == _SALTS_FILES.get(entrys_module)):
        return False
    return entrys_function in ("", "*") or (fnmatchcase(function, entrys_function) if function else in_part)
