"""The `user` setting: a daemon that root starts gives up its privileges before it opens anything."""

import contextlib
import os
import pwd
from pathlib import Path

from ..config.model import DaemonConfig
from ..errors import ConfigError


def become_configured_user(config: DaemonConfig) -> None:
    if account := configured_account(config):
        _make_folders(config, account)
        switch_to(account)


def configured_account(config: DaemonConfig) -> pwd.struct_passwd | None:
    """Give the account that this process has to switch to, if there is one."""
    if config.user is None:
        return None
    setting = f"The {config.role} config in {config.config_dir} sets `user: {config.user}`"
    try:
        account = pwd.getpwnam(config.user)
    except KeyError:
        raise ConfigError(f"{setting}, and there is no such user. Create it, or remove the setting.") from None
    if account.pw_uid == os.geteuid():
        return None
    if os.geteuid() != 0:
        raise ConfigError(f"{setting}, and only root can switch user. Start it as root or as that user.")
    return account


def switch_to(account: pwd.struct_passwd) -> None:
    os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)
    os.environ.update(HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)
    os.chdir("/")


def make_users_folders(config: DaemonConfig) -> None:
    """For a command that root runs before the daemon's first start. An unknown user is the daemon's to report."""
    if config.user and os.geteuid() == 0:
        with contextlib.suppress(KeyError):
            _make_folders(config, pwd.getpwnam(config.user))


def own_folders(config: DaemonConfig) -> list[Path]:
    logs = [config.rooted(config.log_file).parent] if config.log_file else []
    return [config.state_path, config.cache_path, config.pki_path, *logs]


def _make_folders(config: DaemonConfig, account: pwd.struct_passwd) -> None:
    """Only a new folder is given away: one that exists may be a link, or hold what is not the daemon's."""
    umask = os.umask(0o022)  # the user must be able to pass through their parents
    try:
        for folder in own_folders(config):
            if not os.path.lexists(folder):
                folder.mkdir(mode=0o700, parents=True)
                os.chown(folder, account.pw_uid, account.pw_gid, follow_symlinks=False)
    finally:
        os.umask(umask)
