"""Pillar from LDAP searches."""

from pathlib import Path
from typing import Any, NamedTuple

from ...data.hashing import text_if_possible
from ...errors import TronaError
from ...tls import client_context
from ..context import PillarContext
from ._ldap_config import Search, searches

try:
    import ldap3
    from ldap3.core.exceptions import LDAPException
    from ldap3.core.results import RESULT_NO_SUCH_OBJECT, RESULT_SUCCESS
except ImportError:
    raise TronaError("pillar_ldap needs the package ldap3. Install Trona with its extra: trona[ldap].") from None

_SECONDS = 10
_SCOPES: Any = (ldap3.BASE, ldap3.LEVEL, ldap3.SUBTREE)
_DN_NAMES = {"dn", "distinguishedName"}


class _Entry(NamedTuple):
    dn: str
    attributes: dict[str, list[bytes]]  # by name in lower case

    def values(self, name: str) -> list[Any]:
        return [text_if_possible(value) for value in self.attributes.get(name.lower(), [])]


class _Tls(ldap3.Tls):  # type: ignore[misc]
    """Has OpenSSL check the server. ldap3's own check of the name knows no IP addresses on Python 3.12 and later."""

    def wrap_socket(self, connection: ldap3.Connection, do_handshake: bool = False) -> None:
        context = client_context(self.ca_certs_file)
        connection.socket = context.wrap_socket(connection.socket, server_hostname=connection.server.host)


def ext_pillar(context: PillarContext, minion_id: str, pillar: Any, config_file: str) -> dict[str, Any]:
    """Run the file's searches in `search_order`. A later one wins."""
    path, data = Path(context.config.config_dir, config_file), dict[str, Any]()
    for name, search in searches(context, path).items():
        context.secrets.add(search.bindpw or "")
        try:
            entries = _find(search)
        except (LDAPException, TronaError) as error:
            raise TronaError(f"{path}: the search '{name}' on {search.server} failed: {error}.") from None
        if search.mode == "split":
            _add_pairs(data, search, entries)
        elif entries:
            data[name] = (
                [_record(search, each) for each in entries] if search.mode == "map" else _by_key(search, entries)
            )
    return data


def _connection(search: Search) -> ldap3.Connection:
    if search.referrals:
        raise TronaError("referrals are never followed, since the password would go with them. Search that server")
    tls = _Tls(ca_certs_file=search.ca_file)
    server = ldap3.Server(search.server, search.port, tls=tls, get_info=ldap3.NONE, connect_timeout=_SECONDS)
    user = None if search.anonymous and not search.bindpw else search.binddn
    return ldap3.Connection(
        server, user, search.bindpw, auto_referrals=False, check_names=False, read_only=True, receive_timeout=_SECONDS
    )


def _find(search: Search) -> list[_Entry]:
    connection = _connection(search)
    connection.open()
    try:
        if search.tls and not connection.server.ssl and not connection.start_tls():
            raise TronaError("the server does not offer StartTLS")
        if not connection.bind():
            raise TronaError(f"the bind was refused: {connection.result['description']}")
        names = {*search.attrs, *search.lists, search.dict_key_attr} - _DN_NAMES
        query = search.filter if search.filter.startswith("(") else f"({search.filter})"
        connection.search(search.dn, query, _SCOPES[search.scope], attributes=sorted(names))
        outcome, responses = connection.result, connection.response or []
    finally:
        connection.strategy.close()
    if outcome["result"] != RESULT_SUCCESS and not (
        outcome["result"] == RESULT_NO_SUCH_OBJECT and search.ignore_missing
    ):
        raise TronaError(f"the server answered {outcome['description']} for {search.dn}")
    return [
        _Entry(response["dn"], {name.lower(): values or [] for name, values in response["raw_attributes"].items()})
        for response in responses
        if response["type"] == "searchResEntry"
    ]


def _add_pairs(data: dict[str, Any], search: Search, entries: list[_Entry]) -> None:
    """Values of the form `key=value`. Those of `attrs` replace, and those of `lists` add up."""
    for entry in entries:
        for name in (*search.attrs, *search.lists):
            pairs = [text.split("=", 1) for text in entry.values(name) if isinstance(text, str) and "=" in text]
            for key, value in pairs:
                earlier = data[key] if isinstance(data.get(key), list) else []
                data[key] = value if name in search.attrs else [*earlier, value]


def _record(search: Search, entry: _Entry) -> dict[str, Any]:
    record: dict[str, Any] = {"dn": entry.dn} if _DN_NAMES.intersection(search.attrs) else {}
    record |= {name: values[-1] for name in search.attrs if (values := entry.values(name))}
    return record | {name: values for name in search.lists if (values := entry.values(name))}


def _by_key(search: Search, entries: list[_Entry]) -> dict[str, list[Any]]:
    records: dict[str, list[Any]] = {}
    for entry in entries:
        keys = [entry.dn] if search.dict_key_attr in _DN_NAMES else entry.values(search.dict_key_attr)
        records.setdefault(",".join(sorted(map(str, keys))), []).append(_record(search, entry))
    return records
