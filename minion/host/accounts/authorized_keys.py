"""The lines of an authorized_keys file, as sshd(8) describes them."""

import base64
import os
import pwd
import re
from collections.abc import Callable
from typing import NamedTuple

from ....common.errors import TronaError
from ..files.edits import lines_of
from .private_files import with_lines_added

DEFAULT_FILE = ".ssh/authorized_keys"
_QUOTED = r'"(?:\\"|[^"])*+"'
_BASE64 = r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)"
_TYPE = r"(?:webauthn-)?(?:sk-)?(?:ssh|ecdsa|rsa)-[\w@.-]+"
_LINE = re.compile(rf'(?!#)(?:((?:[^\s"]|{_QUOTED})+)\s+)??({_TYPE})\s+({_BASE64})(?:\s+(.*))?')
_OPTION = re.compile(rf'(?:[^,"]|{_QUOTED})+')
_FLAGS = "(?:no-)?(?:(?:agent|port|x11)-forwarding|pty|user-rc|touch-required|verify-required)|restrict|cert-authority"
_SETTINGS = "command|environment|expiry-time|from|permitlisten|permitopen|principals|tunnel"
_KNOWN_OPTION = re.compile(f"{_FLAGS}|(?:{_SETTINGS})=.*", re.IGNORECASE)
_REPEATABLE = ("environment", "permitlisten", "permitopen")
_FIELD_COUNTS = {"ssh-rsa": 3, "ssh-dss": 5, "ssh-ed25519": 2}  # of the strings in a key; ECDSA keys have 3
_SHORT_TYPES = {
    **dict.fromkeys(("r", "rsa"), "ssh-rsa"),
    **dict.fromkeys(("d", "dsa", "dss"), "ssh-dss"),
    **dict.fromkeys(("e", "ecdsa"), "ecdsa-sha2-nistp256"),
    "ed25519": "ssh-ed25519",
}


class Key(NamedTuple):
    options: list[str]
    enc: str
    blob: str
    comment: str

    @property
    def line(self) -> str:
        return " ".join(filter(None, [",".join(self.options), self.enc, self.blob, self.comment]))

    @property
    def doubts(self) -> list[str]:
        """The reasons why sshd would skip this line."""
        doubts = [] if is_whole(self.blob) else [f"'{self.blob:.40}' is not a whole public SSH key"]
        doubts += [
            f"'{option}' is not a known option" for option in self.options if not _KNOWN_OPTION.fullmatch(option)
        ]
        return [f"{doubt}, so sshd will skip its line." for doubt in doubts]


def _fields(blob: str) -> tuple[list[bytes], bool]:
    """Split a key into the strings of RFC 4253, and say whether they fill it exactly."""
    data, fields = base64.b64decode(blob), []
    while len(data) >= 4 and (end := 4 + int.from_bytes(data[:4])) <= len(data):
        fields.append(data[4:end])
        data = data[end:]
    return fields, not data


def own_type(blob: str) -> str | None:
    """Give the type that a key begins with. OpenSSH skips a line that names another."""
    fields, _ = _fields(blob)
    return name if fields and re.fullmatch(_TYPE, name := fields[0].decode("latin-1")) else None


def is_whole(blob: str) -> bool:
    """Whether this is a key, and not a placeholder or a key that was cut short. A certificate is taken on trust."""
    fields, is_filled = _fields(blob)
    kind = own_type(blob)
    return kind is not None and ("-cert-" in kind or (is_filled and len(fields) >= _FIELD_COUNTS.get(kind, 2)))


def parse_key(line: str) -> Key | None:
    if not (match := _LINE.fullmatch(line.removeprefix("\ufeff").strip())):
        return None
    return Key(_OPTION.findall(match[1] or ""), match[2], match[3], " ".join((match[4] or "").split()))


def keys_in(text: str) -> list[Key]:
    return [key for line in text.split("\n") if (key := parse_key(line))]


def given_key(name: str, enc: str = "", comment: str = "", options: list[str] | None = None) -> Key:
    """`name` is a whole line, or the key with or without a comment. What it has wins over the other arguments."""
    name, options = name.strip(), [option for option in options or () if option.strip()]
    if any(mark in text for mark in "\n\r\0" for text in (name, enc, comment.strip(), *options)):
        raise TronaError("A key, its comment and its options must fit on one line. Put several keys in a `source`.")
    if not (key := parse_key(name) or parse_key(f"{_SHORT_TYPES.get(enc, enc) or 'ssh-rsa'} {name}")):
        raise TronaError(f"'{name:.40}' is not a public SSH key of the type '{enc}'. Copy the line of the .pub file.")
    merged = _merged_options(key.options, ",".join(options))
    return Key(merged, own_type(key.blob) or key.enc, key.blob, key.comment or " ".join(comment.split()))


def _merged_options(own: list[str], given: str) -> list[str]:
    """A restriction that is given beside a line with options of its own is not lost."""
    options = _OPTION.findall(given)
    is_readable = ",".join(options) == given
    if not is_readable or not all(re.fullmatch(rf"[\w-]+(?:={_QUOTED})?", option) for option in options):
        raise TronaError(f"sshd cannot read the options {given}. Put double quotes around a value.")
    taken = {option.partition("=")[0].lower() for option in own}.difference(_REPEATABLE)
    return own + [option for option in options if option not in own and option.partition("=")[0].lower() not in taken]


def keys_path(user: pwd.struct_passwd, config: str) -> str:
    """`config` is written as sshd's AuthorizedKeysFile is."""
    tokens = {"%%": "%", "%u": user.pw_name, "%U": str(user.pw_uid), "%h": user.pw_dir}
    if unknown := set(re.findall("%.?", config)) - tokens.keys():
        raise TronaError(f"'config' knows %u, %U, %h and %%, but not {min(unknown)}.")
    return os.path.join("/", user.pw_dir, re.sub("%.", lambda token: tokens[token[0]], config.removeprefix("~/")))


def edited(text: str, wanted: list[Key], is_unwanted: Callable[[str], bool]) -> tuple[str, dict[str, str]]:
    """Give the new text, and what became of each key that changed. Every other line stays.

    A key may be wanted on several lines, each with its own `from`. No other line keeps it, since a looser one would
    still let its holder in.
    """
    lines = [(line, parse_key(line)) for line in lines_of(text)]
    working = {key.line for line, key in lines if key and not line.startswith("\ufeff")}
    distinct = {(key.blob, *key.options): key for key in wanted}  # another comment is no reason for another line
    wanted_lines = {key.line: key.blob for key in distinct.values()}
    missing: dict[str, list[str]] = {key.blob: [] for key in wanted}
    for line, blob in wanted_lines.items():
        missing[blob] += [] if line in working else [line]
    kept, changes = [], {}
    for line, key in lines:
        if key and key.blob in missing and (key.line not in wanted_lines or line.startswith("\ufeff")):
            changes[key.blob] = "Updated"
            kept += [missing[key.blob].pop(0) + line[len(line.rstrip("\r\n")) :]] if missing[key.blob] else []
        elif key and key.blob not in missing and is_unwanted(key.blob):
            changes[key.blob] = "Removed"
        else:
            kept.append(line)
    new = {blob: "New" for blob, added in missing.items() if added and blob not in changes}
    return with_lines_added(kept, [line for added in missing.values() for line in added]), changes | new
