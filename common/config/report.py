"""`--check-config`: what carries over from a config, what is ignored, and what stops the daemon."""

import os
import pwd
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..errors import EXIT_OK, ConfigError
from ..output.text import printable
from ..scheduling.entry import definitions_in
from .loading import Review, review
from .model import DEFAULT_PORT, DaemonConfig
from .salt_paths import is_salts_config

_SALTS_PORTS = (4505, 4506)
_ACTING_ALONE = ("schedule", "startup_states", "reactor", "beacons")


def report(
    kind: type[DaemonConfig], config_dir: str, instance: str, check_start: Callable[[DaemonConfig], None]
) -> int:
    found = review(kind, config_dir, for_daemon=True, instance=instance)
    in_force = [f"{place}: {key}" for key, place in found.in_force.items()]
    if kind.role == "minion":
        read = [
            name for name in ("grains", "grains.d", "minion_id") if name != "minion_id" or "id" not in found.in_force
        ]
        in_force += [path for name in read if os.path.exists(path := f"{config_dir}/{name}")]
    _section("Carries over", in_force)
    _section("Carries over, but needs a look", (f"{found.in_force[key]}: {key}: {why}." for key, why in _doubts(found)))
    _section("Ignored", found.notes)
    if not (faults := found.faults):
        try:
            check_start(found.config)
        except ConfigError as error:
            faults = [str(error)]
    if faults:
        print(f"Unsupported or wrong, so the {kind.role} would not start ({len(faults)}):")
        sys.stdout.flush()
        raise ConfigError("\n".join(faults))
    print(f"The {kind.role} config in {config_dir} is valid.")
    return EXIT_OK


def _section(title: str, lines: Iterable[str]) -> None:
    if shown := [printable(line) for line in lines]:
        print(f"{title} ({len(shown)}):", *shown, "", sep="\n")


def _doubts(found: Review[Any]) -> Iterator[tuple[str, str]]:
    """Settings that mean what they mean in Salt, with a value that suits only Salt."""
    config = found.config
    values = {key: value for key, value in config.options().items() if key in found.in_force and value}
    for key in ("ret_port", "master_port"):
        if values.get(key) in _SALTS_PORTS:
            yield (
                key,
                f"this is Salt's port, and two masters cannot share it. Without the key, Trona uses {DEFAULT_PORT}",
            )
    if "user" in values:
        try:
            pwd.getpwnam(config.user)
        except KeyError:
            yield "user", "this host has no such user, and the daemon needs it to start"
    if not is_salts_config(config):
        return
    if "master_finger" in values:
        yield "master_finger", "Trona's master has a key of its own, whose fingerprint `trona-key -F` prints"
    values["schedule"] = definitions_in(config.schedule) if "schedule" in values else None
    for key in filter(values.get, _ACTING_ALONE):
        yield key, "while Salt runs too, each tool does this work"
