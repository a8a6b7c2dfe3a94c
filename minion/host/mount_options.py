"""Whether a mount has the options that are asked for.

The kernel leaves out some options and respells others, so a plain comparison would remount at every run.
"""

import re

from .fstab import Entry
from .mounts import Mounted

# Each is shown when it is set, and the option beside it clears it.
_FLAGS = {"ro": "rw", "nosuid": "suid", "nodev": "dev", "noexec": "exec", "noatime": "atime", "sync": "async"}
_UNSEEN = re.compile(
    r"defaults|(no)?(auto|user|intr)|users|owner|nofail|nobootwait|_netdev|r?bind|loop|[bf]g|soft|[xX]-.*|comment"
    r"|actimeo|retry|port|password|credentials|secretfile|reconnect|delay_connect|nonempty|transform_symlinks"
    r"|direct-io-mode|backup-volfile-servers"
)
_SPELLINGS = {"tcp": "proto=tcp", "udp": "proto=udp"}
_UNITS = {"": 1, "k": 1024, "m": 1024**2, "g": 1024**3, "t": 1024**4}
_LARGEST_PAGE = 65536


def differing(
    wanted: Entry, mounted: Mounted, old: list[Entry], hidden: set[str], spellings: dict[str, str]
) -> list[str]:
    """The options to remount for. `old` is what fstab had: where that changes, any option counts."""
    options = [(_SPELLINGS | spellings).get(option, option) for option in wanted.options]
    found = {option for option in options if _is_contradicted(option, mounted.opts)}
    if not wanted.is_among(old):
        before = {(_SPELLINGS | spellings).get(option, option) for entry in old for option in entry.options}
        added = set(options) - before - set(mounted.opts) - set(_FLAGS.values())
        dropped = (before - set(options)) & set(mounted.opts) - {"rw"}
        if wanted.is_bind:  # it has the options of its source, which are not its own to drop
            dropped &= {"ro"}
        shown_numbers = {number[0] for number in map(_number, mounted.opts) if number}
        found |= dropped | {one for one in added if not (number := _number(one)) or number[0] not in shown_numbers}
    keys = {option: option.partition("=")[0] for option in found - hidden}
    return sorted(option for option, key in keys.items() if key not in hidden and not _UNSEEN.fullmatch(key))


def _is_contradicted(option: str, shown: list[str]) -> bool:
    if option in _FLAGS:
        return option not in shown
    if not (number := _number(option)):
        return any(flag in shown for flag, opposite in _FLAGS.items() if opposite == option)
    slack = _LARGEST_PAGE if number[0] == "size" else 1  # a size is rounded up to whole pages
    others = (other[1] for other in map(_number, shown) if other and other[0] == number[0])
    return any(not 0 <= other - number[1] < slack for other in others)


def _number(option: str) -> tuple[str, int] | None:
    if match := re.fullmatch(r"mode=([0-7]+)", option):
        return "mode", int(match[1], 8)
    match = re.fullmatch(r"(size|uid|gid)=([0-9]+)([kmgt]?)", option.lower())
    return (match[1], int(match[2]) * _UNITS[match[3]]) if match else None
