"""POST each result, or each batch of events, as JSON.

A URL's path and a header's value are often secrets, and faults go to the history, so no message shows either.
"""

import contextlib
import re
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from ...errors import ConfigError, TronaError
from ...functions.context import Context
from ...http_client import CaFileError, Client, HttpError
from ...output.formats import to_json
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
    ca_file = file_path(context, settings.ca_file) if settings.ca_file else None
    client = Client(ca_file, follows_redirects=False, uses_proxies=False)
    try:
        with client.request("POST", settings.url, headers=headers, body=to_json(body).encode()) as answer:
            pass
    except CaFileError as error:
        raise ConfigError(f"webhook.ca_file: {error}.") from None
    except HttpError as error:
        raise TronaError(f"Cannot write to {place}: {error}.") from None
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
    return {"Content-Type": "application/json"} | {name.title(): value for name, value in settings.headers.items()}
