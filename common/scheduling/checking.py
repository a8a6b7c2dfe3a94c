"""Refusing a bad entry when it is loaded, and not at three in the morning."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config.model import Fault
from ..data.spelling import plain
from ..errors import TronaError
from ..functions.context import Context
from ..functions.registry import Registry
from .entry import definitions_in, parse_entry


def schedule_faults(
    schedule: Mapping[str, Any], package: str, user_dirs: Sequence[Path], synced: Sequence[str] = ()
) -> Iterator[Fault]:
    """A user's function is taken on trust, since a daemon never runs users' code in its own process."""
    if not isinstance(plain(schedule.get("enabled", True)), bool):
        yield ("schedule", "enabled"), "expected true or false"
    built_in = Registry(package, [], Context())
    everything = Registry(package, user_dirs, Context(), kind=package.rpartition(".")[2])
    for name, definition in definitions_in(schedule).items():
        try:
            spec = parse_entry(name, definition, schedule).spec
            module = spec.function.partition(".")[0]
            if module not in synced and not everything.is_users(module):
                built_in.get(spec.function).bind(spec.arg_list, spec.kwargs)
        except TronaError as fault:
            yield ("schedule", name), str(fault).partition("\n")[0]
