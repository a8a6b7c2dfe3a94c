"""The entries of `gitfs_remotes`."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ...common.errors import ConfigError

Interval = Annotated[float, Meta(ge=1, le=10**8)]


class Remote(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    base: str
    root: str
    mountpoint: str
    update_interval: Interval
    name: str = ""  # Salt needs one to tell two entries for one URL apart

    @property
    def is_local(self) -> bool:
        return self.url.startswith(("/", "file://"))


def parse_remote(entry: str | dict[str, list[dict[str, Any]]], defaults: dict[str, Any]) -> Remote:
    """An entry is a URL, or a map of one URL to a list of its own settings."""
    if not isinstance(entry, str) and len(entry) != 1:
        raise ConfigError("an entry is a URL, or one URL with a list of its settings indented below it")
    [(url, settings)] = [(entry, [])] if isinstance(entry, str) else entry.items()
    if not re.fullmatch(r"/.*|[^-/][^/]*:.+", url) or not url.isprintable():
        raise ConfigError(f"'{without_passwords(url)}' is not a git URL or a full path")
    own = {key: value for setting in settings for key, value in setting.items()}
    try:
        remote = msgspec.convert(defaults | own | {"url": url}, Remote)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{without_passwords(url)}: {error}. It can set {', '.join(defaults)} and name") from None
    return msgspec.structs.replace(remote, root=_folder(remote.root), mountpoint=_folder(remote.mountpoint))


def without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _folder(path: str) -> str:
    """As a prefix of names: empty, or ending in a slash."""
    parts = [part for part in path.removeprefix("salt://").split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ConfigError(f"the root or mountpoint '{path}' may not have '..' in it")
    return "".join(f"{part}/" for part in parts)
