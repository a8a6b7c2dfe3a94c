"""What each product's master has recorded, in one form."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
from trona.master.client import Client

from .marks import FUNCTION, Execution


class Claim(NamedTuple):
    outcome: str
    receipt: Execution | None = None


# By minion and jid, every outcome that was ever named for a target, in order. One without any has an empty list.
History = dict[tuple[str, str], list[Claim]]


def trona(master_folder: Path) -> History:
    history: History = defaultdict(list)
    for event in Client(master_folder).events("salt/job/*", after=0, follow=False):
        data = event["data"]
        if data["fun"] != FUNCTION:
            continue
        if "outcome" in data:
            history[data["id"], data["jid"]].append(Claim(data["outcome"], _receipt(data["return"])))
        elif "minions" in data:
            history |= {(minion, data["jid"]): [] for minion in data["minions"]}
    return dict(history)


def salt(master_folder: Path) -> History:
    """From the job cache's files, so that a return counts even if a crash has hidden its job from `jobs.list_jobs`."""
    history: History = {}
    for jid_file in master_folder.glob("var/cache/salt/master/jobs/*/*/jid"):
        job, jid = jid_file.parent, jid_file.read_text()
        if _unpacked(job / ".load.p", {}).get("fun") == FUNCTION:
            history |= {(minion, jid): [] for minion in _unpacked(job / ".minions.p", [])}
        for path in job.glob("*/return.p"):
            if receipt := _receipt(_unpacked(path, {}).get("return")):
                history.pop((receipt.minion, jid), None)  # the master gives a scheduled job a new jid
                history[receipt.minion, receipt.jid] = [Claim("ok", receipt)]
            elif (path.parent.name, jid) in history:
                history[path.parent.name, jid] = [Claim("failed")]
    return history


def _receipt(value: Any) -> Execution | None:
    return Execution(*value["receipt"].split()) if isinstance(value, dict) and "receipt" in value else None


def _unpacked(path: Path, if_missing: Any) -> Any:
    try:
        return msgpack.unpackb(path.read_bytes(), strict_map_key=False)
    except (FileNotFoundError, ValueError):  # a crash can leave it empty
        return if_missing


READERS = {"trona": trona, "salt": salt}
