"""Which master this minion believes.

The operator's word, in `master_finger` or else in `join_token`, wins over a pinned key. A rotation moves the pin, and
the pin's file notes the keys that it follows. So a setting that names one of those still holds, and that key itself
is never trusted again.

With a list of masters, the file also notes their store. A master with another store would confirm results that it
cannot file, and could give out a jid again.
"""

import logging

from ...common.channel import join_token, keyfiles
from ...common.errors import DeniedError, UnavailableError
from ...common.messages import Standing
from ..config import MinionConfig

log = logging.getLogger(__name__)

_FOLLOWS = "Follows "
_STORE = "Store "


class Trust:
    """For one connection. With `only_looking`, it writes no pin, and the master is only asked about the key."""

    def __init__(self, config: MinionConfig, *, only_looking: bool = False) -> None:
        self._path = path = config.master_key_path
        self.only_looking = only_looking
        self._token = join_token.parse(config.join_token)
        self.pinned = keyfiles.fingerprint(keyfiles.read_public(path)) if path.exists() else ""
        notes = keyfiles.read_notes(path) if self.pinned else []
        self._former = [note.removeprefix(_FOLLOWS) for note in notes if note.startswith(_FOLLOWS)]
        self._store = next((note.removeprefix(_STORE) for note in notes if note.startswith(_STORE)), "")
        self._has_choice = len(config.master_addresses) > 1
        self._setting = "master_finger" if config.master_finger else "the one in join_token"
        named = config.master_finger.lower() or (self._token.master_finger if self._token else "")
        self.expected = self.pinned if not named or named in self._former else named  # empty: the first key seen
        self._is_named = bool(named) and self.expected == named

    def check(self, key: bytes) -> None:
        """Raises DeniedError unless this key, which a master has proved, may be pinned."""
        offered = keyfiles.fingerprint(key)
        if self._is_named and self.expected != offered:
            raise DeniedError(f"its key has the fingerprint {offered}, which is not {self._setting}")
        if self.expected not in ("", offered):
            raise DeniedError(
                f"its key has changed, to the fingerprint {offered}. If the master was replaced, delete {self._path}"
            )

    def pin(self, key: bytes) -> None:
        self.expected = keyfiles.fingerprint(key)
        if self.expected != self.pinned:
            self._store = ""
            self._pin(key, former=[])
            if not self.only_looking:
                log.info("Pinned the master's key, %s.", self.pinned)

    def check_store(self, standing: Standing) -> None:
        """Note the store of the first master that accepts this minion, and raise DeniedError for any other."""
        store = standing.store
        if self._has_choice and not store:
            raise DeniedError("it does not name its store, which a master in a list must. Upgrade it")
        # A store keeps its id when it moves from one master's file to PostgreSQL.
        if self._has_choice and self._store and store not in (self._store, self._store.partition(" ")[0]):
            raise DeniedError(
                "it does not share a store with the master that this minion has used. Give them all one PostgreSQL"
                " `store`. To move to this one's store instead, set `master` to it alone until it has connected"
            )
        is_taken = standing.state == "accepted" or self.only_looking
        if is_taken and store != self._store and (self._has_choice or self._store) and store.isprintable():
            self._store = store
            if not self.only_looking:
                self._pin(keyfiles.read_public(self._path), self._former)

    def secret(self) -> bytes:
        """The token's secret, if the master that has passed `check` is the token's."""
        if self._token and self._token.master_finger in (self.pinned, *self._former):
            return self._token.secret
        return b""

    @property
    def token_fault(self) -> str:
        return (
            "was not sent, since it names another key than master_finger" if self._token and not self.secret() else ""
        )

    def follow(self, key: bytes) -> None:
        """Move to the key that the trusted master names as its next."""
        if self.only_looking:
            raise UnavailableError("This connection only looks.")
        if (new := keyfiles.fingerprint(key)) == self.pinned:
            return
        try:
            self._pin(key, former=[*self._former, self.pinned])
        except OSError as error:
            log.error("The master's new key was not written to %s: %s.", self._path, error.strerror)
            raise UnavailableError(f"The minion cannot write its pki_dir: {error.strerror}.") from None
        log.info("The master has rotated its key. Pinned the new one, %s.", new)

    def _pin(self, key: bytes, former: list[str]) -> None:
        if not self.only_looking:
            notes = [_FOLLOWS + finger for finger in former] + ([_STORE + self._store] if self._store else [])
            keyfiles.write_public(self._path, key, notes)
        self.pinned, self._former = keyfiles.fingerprint(key), former
