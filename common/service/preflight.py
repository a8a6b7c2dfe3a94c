"""What `--check-config` asks of the host, since a valid config can still name what the daemon cannot use."""

import os
from pathlib import Path

from ..channel import keyfiles
from ..config.model import DaemonConfig
from ..disk import check_not_shared
from ..errors import ConfigError
from .run_as import configured_account, own_folders, switch_to

_USE = os.R_OK | os.W_OK | os.X_OK


def check_start(config: DaemonConfig) -> None:
    """Raise what a start would, and change nothing. As in a start, the process becomes the config's `user`.

    The host is not asked on behalf of a user who does not run the daemon, such as one who checks a repository's config.
    """
    if not _runs_the_daemon(config):
        return
    account, folders = configured_account(config), own_folders(config)
    new = [folder for folder in folders if not os.path.lexists(folder)]
    for folder in new:
        _require_folder(_nearest_existing(folder), os.W_OK | os.X_OK, f"make {folder} in")
    if account:
        switch_to(account)
    for folder in new:
        _require_folder(_nearest_existing(folder), os.X_OK, f"reach {folder} through")
    has_key = os.path.exists(config.key_path)
    for folder in (config.state_path, config.cache_path, config.pki_path):
        if folder not in new:
            _require_folder(folder, os.R_OK | os.X_OK if has_key and folder == config.pki_path else _USE, "use")
            check_not_shared(folder)
    if has_key:
        keyfiles.read_private(config.key_path)
    if config.log_file and (log := config.rooted(config.log_file)).parent not in new:
        if not os.path.exists(log):
            _require_folder(log.parent, os.W_OK | os.X_OK, "make the log_file in")
        elif log.is_dir() or not os.access(log, os.W_OK):
            raise ConfigError(f"The daemon could not write the log_file {log}.")
    config.check_host()


def _runs_the_daemon(config: DaemonConfig) -> bool:
    folders = (config.state_path, Path("/var/lib/trona", config.role))  # the second, in case root_dir is what is wrong
    return os.geteuid() in (0, *(folder.stat().st_uid for folder in folders if os.path.exists(folder)))


def _nearest_existing(path: Path) -> Path:
    return next(filter(os.path.lexists, path.parents))


def _require_folder(folder: Path, rights: int, purpose: str) -> None:
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise ConfigError(f"The daemon could not {purpose} {folder}, which is not a folder.")
    if not os.access(folder, rights):
        raise ConfigError(f"The daemon could not {purpose} {folder}, which is read-only or closed to its user.")
