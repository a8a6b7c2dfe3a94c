"""Built-in `ext_pillar` sources: each has `ext_pillar(minion_id, pillar, ...)`, after a context if it needs one."""

from collections.abc import Iterator
from typing import Any

from ...config.model import DaemonConfig, Fault
from ...errors import TronaError, suggestion
from ...functions.context import Context
from ...functions.registry import Registry


def registry(config: DaemonConfig, context: Context) -> Registry:
    extensions = [f"{config.extension_modules}/pillar"] if config.extension_modules else []
    return Registry(__name__, config.folders([*config.pillar_dirs, *extensions]), context)


def configured(config: DaemonConfig) -> Iterator[tuple[str, list[Any], dict[str, Any]]]:
    """Each source in order, with its positional and its named arguments."""
    for entry in config.ext_pillar:
        for name, settings in entry.items():
            if isinstance(settings, dict):
                yield name, [], settings
            else:
                yield name, settings if isinstance(settings, list) else [settings], {}


def faults(config: DaemonConfig) -> Iterator[Fault]:
    """A user's module is not run here, so only its name is checked."""
    sources = registry(config, Context())
    known = sources.module_names()
    for name, args, kwargs in configured(config):
        if name not in known:
            hint = suggestion(name, known) or f" There are {', '.join(sorted(known))}; put your own in pillar_dirs."
            yield ("ext_pillar",), f"there is no source '{name}'.{hint}"
        elif name not in sources.user_files:
            try:
                sources.get(f"{name}.ext_pillar").bind(["", {}, *args], kwargs)
            except TronaError as fault:
                yield ("ext_pillar",), str(fault).partition("\n")[0]
