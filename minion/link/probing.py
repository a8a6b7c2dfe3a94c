"""The steps of connecting, each tried alone. None pins a key, enrols one, spends a token or opens a session."""

import asyncio
import contextlib
import os
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ...common.channel import keyfiles
from ...common.channel.greeting import PROTOCOL_VERSION, VersionMismatchError
from ...common.errors import DeniedError, ProtocolError, UnavailableError
from ...common.messages import Prospect, Standing
from ..config import MinionConfig
from .dialling import Address, Dial, addresses_of
from .session import MasterSession
from .trust import Trust

_PATIENCE_SECONDS = 10.0
_PORT_SECONDS = 3.0  # as long as the daemon waits

# What the master's answer means, and the remedy if it keeps the minion out.
_PROSPECTS: dict[Prospect, tuple[str, str]] = {
    "accepted": ("The master has accepted this minion's key, {finger}.", ""),
    "welcome": ("The master will accept this minion's key when the daemon connects.", ""),
    "new": (
        "The master has not seen this minion's key yet, and will hold it as pending.",
        "Start the daemon, and then run on the master: trona-key -a {id}",
    ),
    "pending": (
        "This minion's key, {finger}, is pending.",
        "On the master, compare it with `trona-key -f {id}`, and run: trona-key -a {id}",
    ),
    "rejected": (
        "The master has rejected this minion's key, {finger}.",
        "If that was a mistake, run on the master: trona-key --include-rejected -a {id}",
    ),
    "denied": (
        "This minion's key is denied: the master holds another under the id {id}.",
        "If this host replaces that one, start the daemon and run on the master: trona-key --replace {id}. "
        "Otherwise give this host its own `id`.",
    ),
    "cloned": (
        "Another host is connected with the id {id} and this key, so one of the two is cloned.",
        "On the copy, set another `id`, delete {pki}/minion.pem and minion.pub, and restart the daemon.",
    ),
    "no room": (
        "The master holds too many unaccepted keys to take another.",
        "On the master, accept or delete some with trona-key, or raise max_pending_keys.",
    ),
}


class Finding(NamedTuple):
    step: str
    text: str
    remedy: str = ""  # empty if the step went well


async def probe(config: MinionConfig, masters: list[Address]) -> dict[Address, list[Finding]]:
    """One after another, so that each must have the key and the store of the first that answers."""
    trust = Trust(config, only_looking=True)
    return {master: await _probe_one(config, trust, *master) for master in masters}


async def _probe_one(config: MinionConfig, trust: Trust, host: str, port: int) -> list[Finding]:
    """Up to the first step that fails. Like the daemon, it tries each address until one is the right master."""
    try:
        addresses = await asyncio.wait_for(addresses_of(host), _PATIENCE_SECONDS)
    except (UnavailableError, TimeoutError) as fault:
        text = f"The master is {host}, but {str(fault) or 'DNS does not answer'}."
        return [Finding("name", text, "Correct `master` in the config, or this host's DNS or /etc/hosts.")]
    findings = [Finding("name", f"{host} is at {', '.join(addresses)}.")]
    for address in addresses:
        findings.append(await _try_port(address, port))
        if not findings[-1].remedy:
            findings += await _try_master(config, trust, address, port)
        if findings[-1].step == "minion key":
            return [findings[0], *findings[max(i for i, each in enumerate(findings) if each.step == "port") :]]
    return findings


async def _try_port(address: str, port: int) -> Finding:
    """Not through ZeroMQ, which does not say why a connection failed."""
    place = f"Port {port} of {address}"
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(address, port), _PORT_SECONDS)
    except ConnectionRefusedError:
        remedy = "Start trona-master there. Check that its `interface` has this address and its `ret_port` this port."
        return Finding("port", f"{place} is closed.", remedy)
    except TimeoutError:
        remedy = f"Check that the host is up, and that each firewall on the way passes TCP port {port}."
        return Finding("port", f"{place} does not answer: it is filtered, or the host is down.", remedy)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        return Finding("port", f"{place} cannot be reached: {reason}.", "Check this host's routes, and the firewalls.")
    writer.close()
    return Finding("port", f"{place} is open.")


async def _try_master(config: MinionConfig, trust: Trust, address: str, port: int) -> list[Finding]:
    trusted = "is the one that this minion trusts" if trust.expected else "will be pinned at the first contact"
    is_kept = (config.pki_path / "minion.pem").exists()
    key = keyfiles.own_key(config.pki_path, "minion") if is_kept else X25519PrivateKey.generate()
    speaks = Finding("protocol", f"It is a Trona master, on protocol version {PROTOCOL_VERSION}.")
    with contextlib.closing(Dial(key, trust)) as dial:
        try:
            await dial.greet((address, port))
            opened = dial.claim(config.own_id)
        except VersionMismatchError as fault:
            return [Finding("protocol", f"Mismatch: {fault}.", "Install the same release of Trona on both hosts.")]
        except DeniedError as fault:
            remedy = "Compare it with `trona-key -F` on the real master. Trust this key only if that shows it too."
            return [speaks, Finding("master key", f"This is not the master that the minion trusts: {fault}.", remedy)]
        except (ProtocolError, UnavailableError) as fault:
            remedy = (
                "Set `master_port` to the master's ret_port, not Salt's 4505 or 4506. If it is, see the master's log."
            )
            return [Finding("protocol", f"What listens there is not a Trona master, or is stuck: {fault}.", remedy)]
        standing = await _answer(MasterSession(*opened, trust, lambda session, run: None))
    master_key = Finding("master key", f"Its key, {trust.pinned}, {trusted}.")
    try:
        if standing:
            trust.check_store(standing)
    except DeniedError as fault:
        text, _, remedy = str(fault).partition(". ")
        return [speaks, master_key, Finding("store", f"This master is refused: {text}.", f"{remedy}.")]
    return [speaks, master_key, *_about_own_key(config, key, standing, trust.token_fault)]


async def _answer(session: MasterSession) -> Standing | None:
    with contextlib.suppress(TimeoutError):
        news = await asyncio.wait_for(session.news.get(), _PATIENCE_SECONDS)
        session.close("it has answered")
        return news if isinstance(news, Standing) else None
    return None


def _about_own_key(
    config: MinionConfig, key: X25519PrivateKey, standing: Standing | None, own_token_fault: str
) -> list[Finding]:
    if not (standing and standing.prospect in _PROSPECTS):
        text = "The master does not say what it makes of this minion's key. One of release 0.1.0 cannot, "
        text += "and nor can one that has lost its store."
        return [Finding("minion key", text, "Read the daemon's log, or run on the master: trona-key -L")]
    import shlex

    finger = keyfiles.fingerprint(key.public_key().public_bytes_raw())
    facts = {"id": shlex.quote(config.own_id), "finger": finger, "pki": config.pki_path}
    text, remedy = (part.format(**facts) for part in _PROSPECTS[standing.prospect])
    findings = [Finding("minion key", text, remedy)]
    if remedy and (fault := standing.token_fault or own_token_fault):
        new_token = "Set `join_token` to a new one from `trona-key --token`, or mend the key as below."
        findings.insert(0, Finding("join token", f"The join token {fault}.", new_token))
    return findings
