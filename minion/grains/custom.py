"""The operator's grains: the `grains` file, then `grains.d/*` in name order, then the config. The last wins."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...common import limits, yamlfile
from ...common.codec import pack_for_daemon, pack_spelled
from ...common.config.model import Fault
from ...common.data.nested import MISSING, merge
from ...common.data.spelling import with_plain_booleans
from ...common.disk import finished_files, is_absent, locked_folder, write_whole
from ...common.errors import TronaError
from ..config import MinionConfig

_LEFTOVERS = ("~", ".bak", ".orig", ".swp", ".dpkg-old", ".dpkg-new", ".dpkg-dist", ".rpmnew", ".rpmsave")


def grain_files(config: MinionConfig) -> list[str]:
    """A broken link, or a folder that cannot be read, is an error, since the host would pass for another."""
    folder = config.grains_dir / "grains.d"
    try:
        names = [] if is_absent(folder) or not folder.is_dir() else finished_files(folder)
        paths = [
            f"{config.grains_dir}/grains",
            *(f"{folder}/{name}" for name in names if not name.endswith(_LEFTOVERS)),
        ]
        return [path for path in paths if not is_absent(path) and os.path.isfile(path)]
    except OSError as error:
        raise TronaError(f"Cannot read the grains in {error.filename}: {error.strerror}.") from None


def read_custom(config: MinionConfig) -> dict[str, Any]:
    grains: dict[str, Any] = {}
    for path in grain_files(config):
        grains = merge(grains, _read(Path(path)))
    grains = merge(grains, config.grains)
    _check_size(grains)
    return grains


def grain_file_faults(config: MinionConfig) -> Iterator[Fault]:
    try:
        read_custom(config)
    except TronaError as fault:
        yield (), str(fault)


@contextlib.contextmanager
def editing(config: MinionConfig) -> Iterator[dict[str, Any]]:
    """The grains of the `grains` file, to change in place. Other jobs wait their turn."""
    path = (config.grains_dir / "grains").resolve()
    try:
        config.grains_dir.mkdir(parents=True, exist_ok=True)
        with locked_folder(config.grains_dir, patience=60):
            before = _read(path) if path.exists() else {}
            after = dict(before)
            yield after
            changed = [name for name in before | after if _differ(before.get(name, MISSING), after.get(name, MISSING))]
            _check_size(after)
            for name in changed:
                _check_not_overridden(config, name, after.get(name, MISSING))
            if changed:
                _save(path, changed, after)
    except OSError as error:
        raise TronaError(f"Cannot change {path}: {error.strerror}.") from None


def source_elsewhere(config: MinionConfig, name: str) -> tuple[str, Any] | None:
    """The place and value of the setting that wins over the `grains` file for this grain."""
    if name in config.grains:
        return "the minion's config", config.grains[name]
    drop_ins = [path for path in grain_files(config) if path != f"{config.grains_dir}/grains"]
    return next(((path, grains[name]) for path in reversed(drop_ins) if name in (grains := _read(Path(path)))), None)


def _check_not_overridden(config: MinionConfig, name: str, value: Any) -> None:
    if not name.strip() and value is not MISSING:
        raise TronaError("The grain's name is blank.")
    if name == "id":
        raise TronaError("The id grain is the minion's id, and cannot be set.")
    source = source_elsewhere(config, name)
    if source and value is not MISSING and merge({name: value}, {name: source[1]}) != {name: value}:
        raise TronaError(f"The grain '{name}' is set in {source[0]}, which wins. Change it there.")


def _check_size(grains: dict[str, Any]) -> None:
    pack_for_daemon(grains, limits.GRAINS_BYTES // 2, "The map of custom grains")


def _differ(old: Any, new: Any) -> bool:
    """Unlike `!=`, it tells 1 from true, and 3.1 from 3.10."""
    return pack_spelled(old) != pack_spelled(new)


def _read(path: Path) -> dict[str, Any]:
    return _as_grains(yamlfile.load_map(path))


def _as_grains(content: dict[Any, Any]) -> dict[str, Any]:
    return {str(name): value for name, value in with_plain_booleans(content).items()}


def _save(path: Path, changed: list[str], grains: dict[str, Any]) -> None:
    """Rewrite only the lines of the changed grains, so that the operator's comments stay."""
    exists = path.exists()
    text = path.read_text("utf-8-sig", "replace") if exists else ""
    try:
        for name in changed:
            text = _with_grain(text, name, grains)
    except TronaError:
        text = ""
    if not _reads_as(text, grains) and not _reads_as(text := yamlfile.dump(grains), grains):
        raise TronaError(f"{path} cannot hold this grain. Its text must be UTF-8, and '<<' cannot be a key.")
    write_whole(path, text.encode(), mode=path.stat().st_mode & 0o777 if exists else 0o600)


def _reads_as(text: str, grains: dict[str, Any]) -> bool:
    try:
        content = yamlfile.load(text, "", read_plain=yamlfile.as_written) or {}
    except TronaError:
        return False
    return isinstance(content, dict) and not _differ(_as_grains(content), grains)


def _with_grain(text: str, name: str, grains: dict[str, Any]) -> str:
    places: dict[yamlfile.KeyPath, yamlfile.Place] = {}
    yamlfile.load(text, "", places)
    lines = [line + "\n" for line in text.removesuffix("\n").split("\n") if text]
    starts = {str(path[0]): place.line - 1 for path, place in places.items() if len(path) == 1}
    start = starts.get(name, len(lines))
    end = min((line for line in starts.values() if line > start), default=len(lines))
    while end > start + 1 and lines[end - 1].strip()[:1] in ("", "#"):
        end -= 1
    lines[start:end] = [yamlfile.dump({name: grains[name]})] if name in grains else []
    return "".join(lines)
