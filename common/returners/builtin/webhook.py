"""POST each result, or each batch of events, as JSON.

A URL's path and a header's value are often secrets, and faults go to the history, so no message shows either.
"""

import contextlib
import http.client
import re
import ssl
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from ... import VERSION
from ...errors import ConfigError, TronaError
from ...functions.context import Context
from ...output.formats import to_json
from ..drivers import writing_to
from ..settings import file_path, settings_for, stored_fields


class Settings(NamedTuple):
    url: str
    headers: dict[str, str] = {}
    ca_file: str = ""


def returner(context: Context, ret: dict[str, Any]) -> None:
    _post(context, settings_for(Settings, "webhook", context, ret), stored_fields(ret))


def event_return(context: Context, events: list[dict[str, Any]]) -> None:
    _post(context, settings_for(Settings, "webhook", context), events)


def _post(context: Context, settings: Settings, body: object) -> None:
    url, headers = _parse(settings.url), _headers(settings)
    place = f"the webhook at {url.netloc}"
    with (
        writing_to(place, http.client.HTTPException),
        contextlib.closing(_connection(context, settings, url)) as server,
    ):
        server.request("POST", (url.path or "/") + (url.query and f"?{url.query}"), to_json(body).encode(), headers)
        answer = server.getresponse()
    if answer.status // 100 != 2:
        advice = " Redirects are not followed: set webhook.url to the final address." * (answer.status // 100 == 3)
        raise TronaError(f"Cannot write to {place}: it answered {answer.status} {answer.reason}.{advice}")


def _parse(text: str) -> SplitResult:
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        is_plain = re.fullmatch(r"[!-~]+", text) and "@" not in url.netloc
        if is_plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    raise ConfigError(
        "webhook.url must be an http:// or https:// address in ASCII, without spaces. "
        "A user and password go in webhook.headers."
    )


def _headers(settings: Settings) -> dict[str, str]:
    for name, value in settings.headers.items():
        if not (re.fullmatch(r"[A-Za-z0-9_-]+", name) and re.fullmatch(r"[ -~]*", value)):
            raise ConfigError(f"webhook.headers: '{name}' must be one word, and its value one line of ASCII.")
    own = {"Content-Type": "application/json", "User-Agent": f"trona/{VERSION}"}
    return own | {name.title(): value for name, value in settings.headers.items()}


def _connection(context: Context, settings: Settings, url: SplitResult) -> http.client.HTTPConnection:
    if url.scheme == "http":
        return http.client.HTTPConnection(url.netloc)
    ca_file = file_path(context, settings.ca_file) if settings.ca_file else None
    try:
        trust = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ConfigError(f"webhook.ca_file: cannot read certificates from {ca_file}: {error.strerror}.") from None
    return http.client.HTTPSConnection(url.netloc, context=trust)
