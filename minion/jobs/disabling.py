"""What `disable_modules` and `whitelist_modules` leave of the functions, and of the states that stand on them."""

from fnmatch import fnmatchcase

# Salt's disable_modules goes by the name of a module's file.
_SALTS_FILES = {
    "cmdmod": "cmd",
    "aptpkg": "pkg",
    "yumpkg": "pkg",
    "systemd_service": "service",
    "sysmod": "sys",
    "useradd": "user",
    "groupadd": "group",
    "ini_manage": "ini",
}
_MODULE_OF_STATES = {"pkgrepo": "pkg", "ssh_auth": "ssh", "host": "hosts"}  # the others have their module's name
_STATES_WITHOUT_MODULE = ("module", "test")


def function_refusal(name: str, disabled: list[str], whitelist: list[str]) -> str | None:
    """`name` is a module or a function. A module is open if any of its functions may be."""
    module, _, function = name.partition(".")

    def covers(entry: str, *, in_part: bool) -> bool:
        entrys_module, _, entrys_function = entry.partition(".")
        if not fnmatchcase(module, _SALTS_FILES.get(entrys_module, entrys_module)):
            return False
        return entrys_function in ("", "*") or (fnmatchcase(function, entrys_function) if function else in_part)

    if entry := next((entry for entry in disabled if covers(entry, in_part=False)), None):
        return f"this minion's disable_modules has '{entry}'"
    if whitelist and not any(covers(entry, in_part=True) for entry in whitelist):
        return f"this minion's whitelist_modules lacks '{name}'"
    return None


def function_under_state(name: str) -> str | None:
    """The module, or the function, whose work a built-in state module or state function does."""
    module, dot, function = name.partition(".")
    return None if module in _STATES_WITHOUT_MODULE else f"{_MODULE_OF_STATES.get(module, module)}{dot}{function}"
