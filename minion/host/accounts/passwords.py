"""A user's line in /etc/shadow. A hash reaches chpasswd on its input, and so never shows in a process list."""

import os
from typing import NamedTuple

from ....common.errors import TronaError
from ....common.functions.context import Context
from .. import tools

_CHAGE_FLAGS = {"min": "--mindays", "max": "--maxdays", "warn": "--warndays", "inact": "--inactive"}
_CHAGE_FLAGS |= {"expire": "--expiredate"}


class Shadow(NamedTuple):
    """Named as Salt reports them. -1 is an empty field."""

    passwd: str = "!"
    min: int = -1
    max: int = -1
    warn: int = -1
    inact: int = -1
    expire: int = -1

    @property
    def has_password(self) -> bool:
        return self.passwd not in ("!", "!!")  # what useradd leaves, on Debian and on Red Hat


def read_shadow(context: Context, user: str) -> Shadow:
    foreseen: Shadow | None = context.foreseen.get(("shadow", user))
    if foreseen:
        return foreseen
    with open("/etc/shadow", errors="surrogateescape") as file:
        for name, _, rest in (line.rstrip("\n").partition(":") for line in file):
            if name == user:
                passwd, *days = rest.split(":")
                try:
                    return Shadow(passwd, *(int(field or -1) for field in days[1:6]))
                except ValueError:
                    raise TronaError(f"The line of '{user}' in /etc/shadow is damaged. Run pwck.") from None
    raise TronaError(f"'{user}' is not in /etc/shadow, so its password cannot be managed here.")


def write_shadow(user: str, fields: dict[str, str | int]) -> None:
    if "passwd" in fields:
        tools.output_of("chpasswd", "--encrypted", stdin=f"{user}:{fields['passwd']}\n")
    if ages := tools.flags({flag: fields.get(field) for field, flag in _CHAGE_FLAGS.items()}):
        tools.output_of("chage", *ages, user)


def hashed(password: str, current: str) -> str:
    """The current hash if it is of this password, and otherwise a new one."""
    if current.startswith("$") and _crypt(password, current) == current:
        return current
    if not (new := _crypt(password, f"$6${os.urandom(8).hex()}")).startswith("$6$"):
        raise TronaError("The system cannot hash this password. Give its hash, without hash_password.")
    return new


def _crypt(password: str, setting: str) -> str:
    import ctypes.util  # Python 3.13 has no crypt module

    crypt = ctypes.CDLL(ctypes.util.find_library("crypt")).crypt
    crypt.restype = ctypes.c_char_p
    result: bytes | None = crypt(os.fsencode(password), os.fsencode(setting))
    return os.fsdecode(result or b"")
