"""The paths in a config that are Salt's own. Both tools use the same file names there, so Trona keeps out."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from .model import DaemonConfig

INSTEAD: dict[str, Callable[[DaemonConfig], str]] = {
    "pki_dir": lambda config: f"Trona's keys are in {config.pki_path}",
    "cachedir": lambda config: f"Trona's cache is in {config.cache_path}",
    "log_file": lambda config: "Trona logs to standard error",
}
_USUAL_PLACE = re.compile(r"/(etc|cache|log)/salt(/|$)")
_ONLY_IN_SALTS_CACHE = (".root_key", ".salt_key", "jobs", "roots", "accumulator", "files/base", "highstate.cache.p")
_LARGEST_OWN_KEY = 200  # bytes; an RSA key has over 1,000


def paths_of_salt(config: DaemonConfig) -> list[str]:
    """The settings that lead to Salt's usual places or to its files. In a config that Salt runs on, all do."""
    given = {key: config.rooted(path) for key in INSTEAD if (path := getattr(config, key)) and "\0" not in path}
    if not given:
        return []
    has_own_key = "pki_dir" in given and 0 < _key_size(config.pki_path, config.role) <= _LARGEST_OWN_KEY
    if has_own_key:
        del given["pki_dir"]
    elif is_salts_config(config):
        return list(given)
    return [key for key, path in given.items() if _is_usual_place(path) or (key == "cachedir" and _is_cache(path))]


def is_salts_config(config: DaemonConfig) -> bool:
    folders = (config.pki_path, Path(config.config_dir, "pki", config.role))
    has_rsa_key = any(_key_size(folder, config.role) > _LARGEST_OWN_KEY for folder in folders)
    return has_rsa_key or _is_usual_place(Path(config.config_dir))


def _is_usual_place(path: Path) -> bool:
    return any(_USUAL_PLACE.search(form) for form in (os.path.normpath(path), os.path.realpath(path)))


def _is_cache(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in _ONLY_IN_SALTS_CACHE)


def _key_size(folder: Path, role: str) -> int:
    try:
        return os.path.getsize(folder / f"{role}.pem")
    except (OSError, ValueError):
        return 0
