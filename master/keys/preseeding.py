"""Public keys that the operator has put in <pki_dir>/minions, to be accepted without a first contact."""

import logging
from pathlib import Path

from ...common.channel.keyfiles import read_public
from ...common.disk import finished_files, make_private_folder
from ...common.errors import ConfigError
from ...common.messages import MINION_ID_RULE, is_minion_id

log = logging.getLogger(__name__)


class Seeds:
    def __init__(self, pki_path: Path) -> None:
        self.folder = make_private_folder(pki_path / "minions")
        self._complaints: set[str] = set()

    def read(self) -> dict[Path, tuple[str, bytes]]:
        """Each file is named for its minion, with or without `.pub`. Remove it once it is in the store."""
        seeds = {}
        for name in finished_files(self.folder):
            path, minion = self.folder / name, name.removesuffix(".pub")
            try:
                if not is_minion_id(minion):
                    raise ConfigError(f"{path}: an id must be {MINION_ID_RULE}.")
                seeds[path] = (minion, read_public(path))
            except ConfigError as fault:
                if str(fault) not in self._complaints:
                    log.warning("%s", fault)
                self._complaints.add(str(fault))
        return seeds
