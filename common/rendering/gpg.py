"""The `gpg` renderer: each PGP message in the data is replaced by its plain text."""

import os
import re
import subprocess
from typing import Any

from ..data.hashing import text_if_possible
from ..errors import TronaError
from ..functions.context import Context

_MESSAGE = re.compile(r"-----BEGIN PGP MESSAGE-----.*?-----END PGP MESSAGE-----", re.DOTALL)
_SECONDS = 30


class UndecryptableError(TronaError):
    def __init__(self, path: tuple[Any, ...], problem: str) -> None:
        subject = f"'{':'.join(map(str, path))}'" if path else "a PGP message"
        super().__init__(f"cannot decrypt {subject}: {problem}")


def decrypt_all(context: Context, data: Any, path: tuple[Any, ...] = ()) -> Any:
    if isinstance(data, dict):
        return type(data)({key: decrypt_all(context, value, (*path, key)) for key, value in data.items()})
    if isinstance(data, list):
        return type(data)(decrypt_all(context, value, (*path, index)) for index, value in enumerate(data))
    if not isinstance(data, str) or not _MESSAGE.search(data):
        return data
    text = _MESSAGE.sub(lambda message: _decrypt(context, message[0], path), data).rstrip("\n")
    return text_if_possible(text.encode(errors="surrogateescape"))  # a keytab, for example, stays bytes


def _decrypt(context: Context, message: str, path: tuple[Any, ...]) -> str:
    keydir = os.path.join(context.config.config_dir, context.options["gpg_keydir"])
    if not os.path.isdir(keydir):
        raise UndecryptableError(path, f"there is no keyring folder {keydir}. Set gpg_keydir.")
    command = ["gpg", "--homedir", keydir, "--batch", "--no-tty", "--quiet", "--skip-verify", "--decrypt"]
    armour = "\n".join(line.strip() for line in message.replace("\\n", "\n").splitlines())
    try:
        done = subprocess.run(command, input=armour.encode(), capture_output=True, timeout=_SECONDS)
    except OSError as error:
        raise UndecryptableError(path, f"gpg does not start: {error.strerror}. Install GnuPG.") from None
    except subprocess.TimeoutExpired:
        raise UndecryptableError(path, f"gpg did not finish in {_SECONDS} seconds.") from None
    if done.returncode:
        reason = "".join(done.stderr.decode(errors="replace").splitlines()[-1:])
        raise UndecryptableError(path, f"{reason} (keyring {keydir}).")
    plain = done.stdout.decode(errors="surrogateescape")
    context.secrets.add(plain)
    return plain
