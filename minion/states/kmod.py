"""Keep kernel modules loaded or unloaded."""

import re
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Claims, Done, Plan, combined, state
from ..host import tools
from ..host.kernel_modules import boot_file, listed_in, listing_step, loaded, module_on, unlisting_step
from ..host.setting_files import matching


def _names(name: str, mods: list[str] | None) -> list[str]:
    given = (matching(r"\w[\w-]*", one, "a kernel module's name") for one in ([name] if mods is None else mods))
    return list({module_on(one): one for one in given}.values())


def _check(_: Context, given: dict[str, Any]) -> None:
    _names(given["name"], given.get("mods"))


def _claims(is_loaded: bool) -> Claims:
    """Only the line for boot is claimed, since to unload a module and load it again is a way to apply its options."""
    return lambda given: {
        f"the kernel module {module_on(one)}": is_loaded
        for one in _names(given["name"], given["mods"])
        if given["persist"]
    }


@state(check=_check, claims=_claims(True))
def present(context: Context, name: str, persist: bool = False, mods: list[str] | None = None) -> Plan:
    """Load a module, or those in `mods`; with `persist`, at each boot too. One that is built in counts as loaded."""
    names, have = _names(name, mods), loaded().keys() | listed_in("modules.builtin")
    steps = [_switch(one, load=True) for one in names if not _is_loaded(context, one, have)]
    if persist:
        steps.append(listing_step(context, boot_file(), names))
    plan = combined(f"Kernel module {', '.join(names)}", "loaded", *steps)
    plan.opaque = bool(plan.action)  # a module brings devices, file systems and sysctls
    return plan


@state(check=_check, claims=_claims(False))
def absent(
    context: Context, name: str, persist: bool = False, comment: bool = True, mods: list[str] | None = None
) -> Plan:
    """Unload a module, or those in `mods`. With `persist`, its line for boot is commented out, or else deleted."""
    names, have = _names(name, mods), set(loaded())
    steps = [_switch(one, load=False) for one in names if _is_loaded(context, one, have)]
    if persist:
        steps.append(unlisting_step(context, boot_file(), names, comment=comment))
    return combined(f"Kernel module {', '.join(names)}", "removed", *steps)


def _is_loaded(context: Context, name: str, have: set[str]) -> bool:
    return bool(context.foreseen.get(("module", module_on(name)), module_on(name) in have))


def _switch(name: str, *, load: bool) -> Plan:
    """Reports what really came or went: dependencies too, and nothing for another name of a loaded module."""
    program, outcome = ("modprobe", "loaded") if load else ("rmmod", "removed")

    def act() -> Done:
        before = loaded().keys()
        tools.output_of(program, name)
        changed = sorted(before ^ loaded().keys())
        # The usual way to forbid a module is `install NAME /bin/true`, with which modprobe succeeds.
        if load and not changed and re.search("(?m)^install ", tools.ask(program, "--show-depends", name).stdout):
            raise TronaError(f"{name} was not loaded, because an `install` line in modprobe.d replaces that.")
        return Done(changes={name if one == module_on(name) else one: outcome for one in changed})

    return Plan("", {name: outcome}, act, provides={("module", module_on(name)): load})
