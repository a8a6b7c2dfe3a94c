"""The master's private keys: the current one, and those that it has rotated away from and not yet retired.

A key is in `former/` before `master.pem` is replaced, so no crash loses one that a minion trusts. Where masters share a
key, the next one is staged as `next.pem` until all have it.
"""

import itertools
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ...common.channel import keyfiles
from ...common.disk import finished_files, make_private_folder, sync_folder
from ...common.errors import ConfigError
from ..jobs.sealing import Sealer


class Keyring:
    def __init__(self, pki_path: Path) -> None:
        self._folder = pki_path
        self._former_folder = pki_path / "former"
        self._staged_path = pki_path / "next.pem"
        self.sealer = Sealer(keyfiles.own_key(pki_path, "master").private_bytes_raw())
        self.load()
        public_path = pki_path / "master.pub"
        if self.former and public_path.exists() and keyfiles.read_public(public_path) != self.public:
            keyfiles.write_public(public_path, self.public)  # a rotation was cut short

    def load(self) -> None:
        staged = [keyfiles.read_private(self._staged_path)] if self._staged_path.exists() else []
        current = keyfiles.read_private(self._folder / "master.pem")
        in_order = [*map(keyfiles.read_private, self._former_paths()), current]
        self._keys = {keyfiles.fingerprint(_public(key)): key for key in in_order}
        self.public = _public(current)
        self.finger = keyfiles.fingerprint(self.public)
        self.former = [finger for finger in self._keys if finger != self.finger]  # oldest first
        self.staged: str | None = None
        for key in staged:  # another master may be a moment ahead, and have moved a minion to it
            if (
                finger := keyfiles.fingerprint(_public(key))
            ) not in self._keys:  # or a copy has brought back an old one
                self.staged, self._keys[finger] = finger, key
        self.sealer.use(*(key.private_bytes_raw() for key in [*reversed(in_order), *staged]))

    def key_for(self, expected: str | None) -> tuple[str, X25519PrivateKey]:
        """The key to show a minion, with its fingerprint. One that names none predates rotation, and so still has
        the oldest pinned."""
        finger = next(iter(self._keys)) if expected is None else expected if expected in self._keys else self.finger
        return finger, self._keys[finger]

    def stage(self) -> None:
        keyfiles.write_private(self._staged_path, X25519PrivateKey.generate())

    def take_up(self, finger: str) -> None:
        """Make the key that the other masters use the current one."""
        self.load()
        if finger == self.staged:
            try:
                self.write_next(self._keys[finger])
                self._staged_path.unlink(missing_ok=True)
            except OSError as error:
                raise ConfigError(f"Cannot change to the masters' new key: {error}. Check pki_dir.") from None
            self.load()
        if finger != self.finger:
            raise ConfigError(
                f"This master's key is {self.finger}, but the masters of this store use {finger}. "
                f"Copy pki_dir from one of them to {self._folder}, and start this master again."
            )

    def write_next(self, key: X25519PrivateKey | None = None) -> None:
        """Takes effect at the next `load`, as does `delete_former`."""
        make_private_folder(self._former_folder)
        sync_folder(self._folder)
        names = (self._former_folder / f"{number:04}.pem" for number in itertools.count(len(self._former_paths()) + 1))
        current = keyfiles.read_private(self._folder / "master.pem")
        keyfiles.write_private(next(path for path in names if not path.exists()), current)
        key = key or X25519PrivateKey.generate()
        keyfiles.write_private(self._folder / "master.pem", key)
        keyfiles.write_public(self._folder / "master.pub", _public(key))

    def delete_former(self) -> None:
        for path in reversed(self._former_paths()):
            path.unlink()
            sync_folder(self._former_folder)

    def _former_paths(self) -> list[Path]:
        return [self._former_folder / name for name in finished_files(self._former_folder) if name.endswith(".pem")]


def _public(key: X25519PrivateKey) -> bytes:
    return key.public_key().public_bytes_raw()
