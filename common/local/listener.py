"""Whether a user who is neither root nor the caller may hold a daemon's socket. Anyone can take a free name."""

import contextlib
import grp
import os
import pwd
from pathlib import Path


def is_named_by_config(uid: int, role: str, config_dir: str) -> bool:
    """Whether the config's `user` is this one or, if the config is hidden from us, it is open to this one."""
    with contextlib.suppress(KeyError):  # an id without a name
        account, main = pwd.getpwuid(uid), Path(config_dir, role)
        if not os.access(main, os.R_OK) and (barrier := _barrier(main)):
            # A group counts only if it is that user's own, as `root:trona` is. Any other may have many members.
            is_own_group = barrier.st_gid == account.pw_gid and grp.getgrgid(barrier.st_gid).gr_name == account.pw_name
            return barrier.st_uid == uid or is_own_group
        from ..config.files import ConfigFiles

        files = ConfigFiles(main)
        return not files.faults and files.settings.get("user") == account.pw_name
    return False


def _barrier(main: Path) -> os.stat_result | None:
    """The file that we cannot read, or the folder above it that we cannot enter. None if there is no such file."""
    for path in (main, *main.parents):
        try:
            return path.stat()
        except PermissionError:
            continue
        except OSError:
            break
    return None
