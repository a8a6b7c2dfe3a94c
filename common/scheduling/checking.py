"""Refusing a bad entry when it is loaded, and not at three in the morning."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config.model import Fault
from ..errors import TronaError
from ..functions.context import Context
from ..functions.registry import Registry, modules_in
from .entry import definitions_in, parse_entry


def schedule_faults(
    schedule: Mapping[str, Any], package: str, user_dirs: Sequence[Path], synced: Sequence[str] = ()
) -> Iterator[Fault]:
    """A user's function is taken on trust, since a daemon never runs users' code in its own process."""
    if not isinstance(schedule.get("enabled", True), bool):
        yield ("schedule", "enabled"), "expected true or false"
    built_in = Registry(package, [], Context())
    users_modules = {name for folder in user_dirs for name in modules_in(folder)}.union(synced)
    for name, definition in definitions_in(schedule).items():
        try:
            spec = parse_entry(name, definition, schedule).spec
            if spec.function.partition(".")[0] not in users_modules:
                built_in.get(spec.function).bind(spec.arg_list, spec.kwargs)
        except TronaError as fault:
            yield ("schedule", name), str(fault).partition("\n")[0]
