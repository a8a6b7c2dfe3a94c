"""Fingerprints, to compare with `trona-key -F` on the master."""

from ...common.channel import keyfiles
from ...common.errors import TronaError
from ..context import MinionContext


def finger(context: MinionContext) -> str:
    """The fingerprint of this minion's key. Makes the key if there is none yet."""
    return keyfiles.fingerprint(keyfiles.own_key(context.config.pki_path, "minion").public_key().public_bytes_raw())


def finger_master(context: MinionContext) -> str:
    """The fingerprint of the master's key, as this minion has pinned it."""
    if not context.config.master_key_path.exists():
        raise TronaError("This minion has not met its master yet.")
    return keyfiles.fingerprint(keyfiles.read_public(context.config.master_key_path))
