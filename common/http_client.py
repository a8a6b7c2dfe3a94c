"""The one HTTP client. Import it where it is used, since urllib3 and ssl are slow to load.

A URL's path, its login and a header's value are often secrets, so no message here shows any of them.
"""

import base64
import contextlib
import http.client
import logging
import re
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

import urllib3

from . import VERSION
from .errors import TronaError
from .tls import client_context

_MOST_REDIRECTS = 10
_PORTS = {"http": 80, "https": 443}
_URL_SYNTAX = "%/:?=&@!$'()*+,;[]"
_SAFE_HEADERS = ("accept", "accept-encoding", "accept-language", "content-type", "range", "user-agent")
_FAULTS = (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError, ValueError)

logging.getLogger("urllib3").setLevel(logging.ERROR)  # below that, it logs whole URLs


class HttpError(TronaError):
    """There is no whole answer. The message is a clause, for the caller's own sentence."""


class CaFileError(HttpError):
    pass


class Client(NamedTuple):
    ca_file: Path | None = None  # in place of the system's certificates
    follows_redirects: bool = True
    uses_proxies: bool = True  # those of http_proxy, https_proxy and no_proxy
    silence_seconds: float = 60

    @contextlib.contextmanager
    def request(
        self, method: str, url: str, *, headers: Mapping[str, str] | None = None, body: bytes | None = None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """Give the answer, whatever its status, with its body unread and as it was sent.

        A failure while the body is read is an HttpError too. No redirect is followed from https to http. The URL's
        login, and any header that may hold a secret, go to no other server.
        """
        sent = {"user-agent": f"trona/{VERSION}"} | {name.lower(): value for name, value in (headers or {}).items()}
        for name, value in sent.items():
            if not re.fullmatch(r"[\t -~]*", value):  # http.client would quote it
                raise HttpError(f"the value of the header {name} is not one line of ASCII")
        with contextlib.ExitStack() as connections:
            try:
                answer = self._last_answer(connections, method, _parsed(url), sent, body)
            except _FAULTS as error:
                raise HttpError(_reason(error)) from None
            try:
                yield answer
            except urllib3.exceptions.HTTPError as error:
                raise HttpError(_reason(error)) from None

    def _last_answer(
        self,
        connections: contextlib.ExitStack,
        method: str,
        url: SplitResult,
        headers: dict[str, str],
        body: bytes | None,
    ) -> urllib3.BaseHTTPResponse:
        for _ in range(_MOST_REDIRECTS + 1):
            if url.username or url.password:
                headers, url = headers | {"authorization": _basic(url)}, _without_login(url)
            answer = connections.enter_context(self._pools(url)).urlopen(
                method,
                url.geturl(),
                headers={name.title(): value for name, value in headers.items()},
                body=body,
                redirect=False,
                preload_content=False,
                decode_content=False,  # a server may call a .tar.gz "gzip-encoded", and its hash is of those bytes
            )
            connections.callback(answer.close)
            if not (self.follows_redirects and (location := answer.get_redirect_location())):
                return answer
            # http.client reads a header as Latin-1, and servers put UTF-8 in this one.
            target = _parsed(urljoin(url.geturl(), location.encode("latin-1").decode(errors="surrogateescape")))
            if (url.scheme, target.scheme) == ("https", "http"):
                raise HttpError(f"it redirects from https to http://{target.hostname}, which anyone could answer for")
            if not _is_same_server(url, target):
                headers = {name: value for name, value in headers.items() if name in _SAFE_HEADERS}
            if (answer.status == 303 and method != "HEAD") or (answer.status in (301, 302) and method == "POST"):
                method, body = "GET", None
            url = target
        raise HttpError(f"it redirects more than {_MOST_REDIRECTS} times")

    def _pools(self, url: SplitResult) -> urllib3.PoolManager:
        proxy = _proxy_for(url) if self.uses_proxies else None
        ca_file = str(self.ca_file) if self.ca_file else None
        try:
            trust = client_context(ca_file) if "https" in (url.scheme, proxy and proxy.scheme) else None
        except OSError as error:
            raise CaFileError(f"cannot read certificates from {self.ca_file}: {error.strerror}") from None
        if not proxy:
            return urllib3.PoolManager(ssl_context=trust, timeout=self.silence_seconds, retries=False)
        return urllib3.ProxyManager(
            _without_login(proxy).geturl(),
            proxy_headers={"Proxy-Authorization": _basic(proxy)} if proxy.username else None,
            proxy_ssl_context=trust,
            ssl_context=trust,
            timeout=self.silence_seconds,
            retries=False,
        )


def _parsed(text: str, subject: str = "the address") -> SplitResult:
    """The URL in ASCII, as a browser would send it."""
    with contextlib.suppress(ValueError):
        url = urlsplit(text.strip())
        if url.scheme in _PORTS and url.hostname and url.port != 0:
            login, at, host = url.netloc.rpartition("@")
            path, query = (quote(part, _URL_SYNTAX, errors="surrogateescape") for part in (url.path, url.query))
            host = host if host.isascii() else host.encode("idna").decode()
            return SplitResult(url.scheme, login + at + host, path, query, "")
    raise HttpError(f"{subject} is not a valid http:// or https:// URL")


def _without_login(url: SplitResult) -> SplitResult:
    return url._replace(netloc=url.netloc.rpartition("@")[2])


def _basic(url: SplitResult) -> str:
    login = unquote(f"{url.username}:{url.password or ''}", errors="surrogateescape")
    return f"Basic {base64.b64encode(login.encode(errors='surrogateescape')).decode()}"


def _is_same_server(url: SplitResult, target: SplitResult) -> bool:
    """Another port may be another user's. A move from http to https changes the port, and only makes a login safer."""
    is_same_port = (url.port or _PORTS[url.scheme]) == (target.port or _PORTS[target.scheme])
    return url.hostname == target.hostname and (is_same_port or url.scheme != target.scheme)


def _proxy_for(url: SplitResult) -> SplitResult | None:
    if not (proxy := urllib.request.getproxies().get(url.scheme)) or urllib.request.proxy_bypass(url.netloc):
        return None
    return _parsed(proxy if "://" in proxy else f"http://{proxy}", f"{url.scheme}_proxy")


def _reason(error: BaseException) -> str:
    """The first cause, since urllib3's own messages quote URLs and objects."""
    blamed = "the proxy failed: " if isinstance(error, urllib3.exceptions.ProxyError) else ""
    while cause := error.__cause__ or next((part for part in error.args if isinstance(part, Exception)), None):
        error = cause
    if isinstance(error, http.client.IncompleteRead):
        return f"the last {error.expected:,} bytes never came" if error.expected else "the answer broke off"
    return blamed + " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
