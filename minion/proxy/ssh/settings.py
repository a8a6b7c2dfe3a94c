"""The pillar's `proxy`, for the type `ssh`. No value in it can become an option of ssh."""

import re
from typing import Annotated, Any

import msgspec

from ....common.config.loading import explain_type_fault
from ....common.config.model import Port
from ....common.errors import TronaError, suggestion

_SHAPES = {
    "host": (r"\w[\w.-]{0,252}|[0-9A-Fa-f:.]+", "a host name or an IP address"),
    "user": (r"\w[\w.@-]{0,127}", "a user's name"),
    "identity_file": (r"/[^\0]+", "a full path on the proxy's host"),
    "known_hosts": (r"/[^\0]+", "a full path on the proxy's host"),
}
_HOST_KEY = r"(ssh|ecdsa|sk)-[\w@.-]+ [A-Za-z0-9+/]+=*( .*)?"


class Settings(msgspec.Struct, kw_only=True, frozen=True):
    proxytype: str
    host: str
    user: str = "root"
    port: Port = 22
    identity_file: str | None = None
    private_key: str | None = None
    host_key: str | list[str] | None = None
    known_hosts: str | None = None
    connect_timeout: Annotated[int, msgspec.Meta(ge=1, le=600)] = 10
    control_persist: Annotated[int, msgspec.Meta(ge=0, le=86400)] = 60

    @property
    def host_keys(self) -> list[str]:
        keys = [self.host_key] if isinstance(self.host_key, str) else self.host_key or []
        return [key.strip() for key in keys]


def parse_settings(given: dict[str, Any]) -> Settings:
    """No message quotes a value, since a secret may stand under the wrong key."""
    for key in given.keys() - set(Settings.__struct_fields__):
        hint = " It logs in only with a key." if key == "password" else suggestion(str(key), Settings.__struct_fields__)
        raise TronaError(f"The pillar's proxy:{key} is not a setting of the type ssh.{hint}")
    try:
        settings = msgspec.convert(given, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise TronaError(f"The pillar's proxy is wrong: {explain_type_fault(error)}.") from None
    for key, (pattern, shape) in _SHAPES.items():
        if (value := getattr(settings, key)) is not None and not re.fullmatch(pattern, value, re.ASCII):
            raise TronaError(f"The pillar's proxy:{key} must be {shape}.")
    if not all(re.fullmatch(_HOST_KEY, key, re.ASCII) for key in settings.host_keys):
        raise TronaError("The pillar's proxy:host_key must be a line like that in /etc/ssh/ssh_host_ed25519_key.pub.")
    for one, other in (("host_key", "known_hosts"), ("identity_file", "private_key")):
        if getattr(settings, one) and getattr(settings, other):
            raise TronaError(f"The pillar's proxy has both {one} and {other}. Keep one.")
    return settings
