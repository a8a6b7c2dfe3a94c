"""Fetching over HTTP."""

import http.client
import shutil
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from typing import IO

from ....common.data.hashing import base64_encode
from ....common.disk import make_private_folder
from ....common.functions.context import Context
from ....common.states.plan import NotYetError
from .logins import split_login

_SILENCE_SECONDS = 60
_FAULTS = (OSError, ValueError, http.client.HTTPException)


def is_served(context: Context, url: str) -> bool:
    try:
        urllib.request.urlopen(_request(context, url), timeout=_SILENCE_SECONDS).close()
    except _FAULTS:
        return False
    return True


def download(context: Context, url: str) -> IO[bytes]:
    """A file without a name, so that nothing is left behind."""
    file = tempfile.TemporaryFile(dir=make_private_folder(context.config.cache_path))  # noqa: SIM115 - the caller's
    try:
        with urllib.request.urlopen(_request(context, url), timeout=_SILENCE_SECONDS) as response:
            shutil.copyfileobj(response, file)
            if response.length:
                raise http.client.HTTPException(f"the last {response.length:,} bytes never came")
        file.seek(0)
    except _FAULTS as error:
        file.close()
        reason = error.reason if type(error) is urllib.error.URLError else error
        raise NotYetError(f"Cannot fetch {url}: {reason}.") from None
    return file


def _request(context: Context, url: str) -> urllib.request.Request:
    url, login = split_login(context, url)
    request = urllib.request.Request(url, headers={"User-Agent": "Trona"})
    if login:
        request.add_unredirected_header("Authorization", f"Basic {base64_encode(urllib.parse.unquote(login))}")
    return request
