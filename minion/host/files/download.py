"""Fetching a source over HTTP."""

import contextlib
import tempfile
import urllib.parse
from collections.abc import Iterator
from typing import IO

from ....common.disk import make_private_folder
from ....common.functions.context import Context
from ....common.http_client import Client, HttpError
from ....common.states.plan import NotYetError
from .logins import split_login

_WHOLE_FILE = (200, 203)  # 202 and 204 are successes too, and would empty the host's copy
_ABSENT = (404, 410)
_CHUNK_BYTES = 256 * 1024


class _AbsentError(NotYetError):
    pass


def is_served(context: Context, url: str) -> bool:
    """False only if the server says that there is no such file. Any other failure is raised."""
    with contextlib.suppress(_AbsentError), _opened(context, url):
        return True
    return False


def download(context: Context, url: str) -> IO[bytes]:
    """A file without a name, so that nothing is left behind."""
    with contextlib.ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile(dir=make_private_folder(context.config.cache_path)))
        with _opened(context, url) as chunks:
            file.writelines(chunks)
        file.seek(0)
        on_failure.pop_all()
    return file


@contextlib.contextmanager
def _opened(context: Context, url: str) -> Iterator[Iterator[bytes]]:
    """Every failure is a NotYetError, since an earlier state may start the server or fill it."""
    bare, login = split_login(context, url)
    # People paste a password as it is, and a `#` or `?` in it would end the host's name.
    whole = bare.replace("://", f"://{urllib.parse.quote(login, safe='%:')}@", 1) if login else bare
    try:
        with Client().request("GET", whole) as answer:
            if answer.status not in _WHOLE_FILE:
                kind = _AbsentError if answer.status in _ABSENT else NotYetError
                raise kind(f"Cannot fetch {bare}: it answered {answer.status} {answer.reason}.")
            yield answer.stream(_CHUNK_BYTES, decode_content=False)
    except HttpError as error:
        raise NotYetError(f"Cannot fetch {bare}: {error}.") from None
