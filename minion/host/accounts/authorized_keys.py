"""The lines of an authorized_keys file, as sshd(8) describes them."""

import os
import pwd
import re
from collections.abc import Callable
from typing import NamedTuple

from ....common.errors import TronaError

DEFAULT_FILE = ".ssh/authorized_keys"
_QUOTED = r'"(?:\\"|[^"])*+"'
_BASE64 = r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)"
_LINE = re.compile(
    rf'(?!#)(?:((?:[^\s"]|{_QUOTED})+)\s+)??((?:sk-)?(?:ssh|ecdsa|rsa)-[\w@.-]+)\s+({_BASE64})(?:\s+(.*))?'
)
_OPTION = re.compile(rf'(?:[^,"]|{_QUOTED})+')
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


def parse_key(line: str) -> Key | None:
    if not (match := _LINE.fullmatch(line.strip())):
        return None
    return Key(_OPTION.findall(match[1] or ""), match[2], match[3], " ".join((match[4] or "").split()))


def keys_in(text: str) -> dict[str, Key]:
    return {key.blob: key for line in text.split("\n") if (key := parse_key(line))}


def given_key(name: str, enc: str, comment: str, options: list[str] | None) -> Key:
    """`name` is a whole line, or the key with or without a comment. What it has wins over the other arguments."""
    name = name.strip()
    if any(mark in text for mark in "\n\r\0" for text in (name, enc, comment.strip(), *(options or ()))):
        raise TronaError("A key, its comment and its options must fit on one line. Put several keys in a `source`.")
    if not (key := parse_key(name) or parse_key(f"{_SHORT_TYPES.get(enc, enc)} {name}")):
        raise TronaError(f"'{name:.40}' is not a public SSH key of the type '{enc}'. Copy the line of the .pub file.")
    key = key._replace(options=key.options or options or [], comment=key.comment or comment.strip())
    written = parse_key(key.line)
    if not written or written.blob != key.blob or ",".join(written.options) != ",".join(key.options):
        raise TronaError(f"sshd cannot read the options {key.options}. Put double quotes around a value.")
    return written


def keys_path(user: pwd.struct_passwd, config: str) -> str:
    """`config` is written as sshd's AuthorizedKeysFile is."""
    tokens = {"%%": "%", "%u": user.pw_name, "%h": user.pw_dir}
    if unknown := set(re.findall("%.?", config)) - tokens.keys():
        raise TronaError(f"'config' knows %u, %h and %%, but not {min(unknown)}.")
    return os.path.join("/", user.pw_dir, re.sub("%.", lambda token: tokens[token[0]], config))


def edited(text: str, wanted: list[Key], is_unwanted: Callable[[str], bool]) -> tuple[str, dict[str, str]]:
    """The new text, and what became of each key that changed. Every other line stays."""
    by_blob, changes = {key.blob: key for key in wanted}, {}
    lines = []
    for line in re.findall(r".*\n|.+", text):
        old = parse_key(line)
        if old and old.blob not in by_blob and is_unwanted(old.blob):
            changes[old.blob] = "Removed"
        elif old and by_blob.get(old.blob, old) != old:  # each copy, or a looser one would still let its holder in
            changes[old.blob] = "Updated"
            lines.append(by_blob[old.blob].line + "\n")
        else:
            lines.append(line.removesuffix("\n") + "\n")
    present = keys_in(text)
    new = {blob: key for blob, key in by_blob.items() if blob not in present}
    return "".join([*lines, *(key.line + "\n" for key in new.values())]), changes | dict.fromkeys(new, "New")
