"""Salt's config keys that Trona does not implement, as salt_keys.toml sorts them."""

import fnmatch
import tomllib
from pathlib import Path
from typing import Any

from ..errors import closest

_EMPTY: tuple[Any, ...] = (None, "", [], {})


class SaltKeys:
    def __init__(self, role: str) -> None:
        table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
        self._reasons: dict[str, str] = table.pop("reasons")
        self._defaults: dict[str, Any] = table["both"]["unsupported"] | table[role]["unsupported"]
        self._known = [key for part in table.values() for key in (*part["ignored"].split(), *part["unsupported"])]

    def is_refused(self, key: str, value: object) -> bool:
        if key not in self._defaults or value in _EMPTY:
            return False
        default = self._defaults[key]
        return value != default and not (value is False and default in _EMPTY)

    def is_known(self, key: str) -> bool:
        return _names(self._known, key)

    def why_ignored(self, key: str) -> str:
        if key in self._defaults:
            return "It is empty or at Salt's default, which is how Trona works"
        reasons = (reason for reason, keys in self._reasons.items() if _names(keys.split(), key))
        return next(reasons, "It tunes a part of Salt that Trona does not have")

    def misspelling_of(self, key: str, implemented: list[str]) -> str | None:
        """The key that was probably meant, if overlooking it would matter."""
        if "." in key:
            return None
        known = [*implemented, *self._defaults]
        # Such as master_fingerprint, whose author would believe that the master's key is pinned.
        spelt_out = (name for name in known if "_" in name and key.startswith(name) and key[len(name) :].isalpha())
        return closest(key, known) or next(spelt_out, None)


def _names(globs: list[str], key: str) -> bool:
    return any(key == glob or ("*" in glob and fnmatch.fnmatchcase(key, glob)) for glob in globs)
