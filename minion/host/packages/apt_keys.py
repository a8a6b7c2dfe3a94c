"""The keys that apt checks a repository with. Each is a file of its own."""

import base64
import glob
import re
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from ....common.errors import TronaError
from ....common.functions.context import Context
from ..files.sources import Source
from ..tools import ask, output_of

_ARMOR = re.compile(rb"-----BEGIN PGP PUBLIC KEY BLOCK-----\s*(?:.+: .*\s+)*([\w+/=\s]+?)\s*(?:\n=\S{4}\s*)?-----END")
_PUBLIC_KEY_TAGS = (0x98, 0x99, 0x9A, 0xC6)
_HKP_PORT = 11371


def trusted_path(label: str) -> str:
    """For a key that no source names with signed-by, and that apt therefore trusts for all."""
    return f"/etc/apt/trusted.gpg.d/trona-{re.sub(r'[^A-Za-z0-9]+', '-', label).strip('-')}.gpg"


def checked_id(keyid: str) -> str:
    if not (match := re.fullmatch(r"(?:0X)?([0-9A-F]{8,64})", keyid.replace(" ", "").upper())):
        raise TronaError(f"'{keyid}' is not a key's id or fingerprint.")
    return match[1]


def in_form_for(path: str, key: bytes) -> bytes:
    """apt reads a file as text if its name ends in .asc, and as binary if not."""
    try:
        binary = b"".join(map(base64.b64decode, _ARMOR.findall(key))) or key
    except ValueError:
        binary = b""
    if not binary or binary[0] not in _PUBLIC_KEY_TAGS:
        raise TronaError(f"What was given for {path} is not an OpenPGP public key.")
    if not path.endswith(".asc"):
        return binary
    if binary is key:
        raise TronaError(f"The key is binary, so apt cannot read it as {path}. Use a name that ends in .gpg.")
    return key


def added_to(path: str, keyring: bytes | None, key: bytes) -> bytes:
    """Other sources may need the keys that the file already has."""
    try:
        kept = in_form_for(path, keyring or b"")
    except TronaError:  # it has none that apt could use
        kept = b""
    return kept + b"\n" * (path.endswith(".asc") and kept[-1:] not in (b"", b"\n")) + in_form_for(path, key)


def trusted_files() -> list[str]:
    """The keyrings that apt trusts for every source without a signed-by."""
    patterns = ("/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d/*.gpg", "/etc/apt/trusted.gpg.d/*.asc")
    return sorted(path for pattern in patterns for path in glob.glob(pattern))


def without(path: str, keyids: list[str]) -> bytes:
    """The keyring in a file, less some keys."""
    with tempfile.TemporaryDirectory() as home:
        gpg, exported = ("gpg", "--homedir", home, "--batch", "--no-autostart"), Path(home, "exported")
        output_of(*gpg, "--import", "--", path)
        output_of(*gpg, "--yes", "--delete-keys", *keyids)
        output_of(*gpg, *["--armor"] * path.endswith(".asc"), "--output", str(exported), "--export")
        return exported.read_bytes() if exported.exists() else b""


def holds(path: str, keyids: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as home:
        listing = ask("gpg", "--homedir", home, "--batch", "--with-colons", "--show-keys", "--", path).stdout
    return all(re.search(rf"^fpr:+\w*{keyid}:", listing, re.MULTILINE) for keyid in keyids)


def receive(context: Context, keyserver: str, keyids: list[str]) -> bytes:
    """Only the keys that were asked for are kept, whatever else the server sends."""
    server = urlsplit(keyserver if "://" in keyserver else f"hkp://{keyserver}")
    scheme = "https" if server.scheme in ("hkps", "https") else "http"
    port = f":{_HKP_PORT}" if server.scheme == "hkp" and not re.search(r":\d+$", server.netloc) else ""
    with tempfile.TemporaryDirectory() as home:
        gpg, exported = ("gpg", "--homedir", home, "--batch", "--no-autostart"), f"{home}/exported"
        for keyid in keyids:
            url = f"{scheme}://{server.netloc}{port}/pks/lookup?op=get&options=mr&search=0x{keyid}"
            Path(home, "sent").write_bytes(Source(url).content(context).read())
            output_of(*gpg, "--import", f"{home}/sent")
        output_of(*gpg, "--armor", "--output", exported, "--export", *keyids)
        if not holds(exported, keyids):
            raise TronaError(f"{keyserver} did not send the key {', '.join(keyids)}.")
        return Path(exported).read_bytes()
