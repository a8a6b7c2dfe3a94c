"""The user and password in a URL."""

import re
import urllib.parse

from ....common.functions.context import Context

_LOGIN = re.compile(r"(?<=://)([^/\s]+)@")


def split_login(context: Context, url: str) -> tuple[str, str]:
    """The URL without its login, and the login, which is masked in results from now on. ssh's user is no secret."""
    if not (match := _LOGIN.search(url)) or "ssh" in url[: match.start()]:
        return url, ""
    context.secrets.add(match[1], urllib.parse.unquote(match[1]))
    return url[: match.start()] + url[match.end() :], match[1]
