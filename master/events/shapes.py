"""Stored events in the shape that users see, which is Salt's."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from ...common.codec import unpack
from ...common.jobs.outcomes import fun_args, whole_result

Event = dict[str, Any]


def events_in(page: Sequence[Any]) -> Iterator[Event]:
    """`number`, `time`, `tag` and `data` of each event in a page from the store."""
    rows, packed_jobs, *_ = page
    jobs = {job: unpack(spec) for job, spec in packed_jobs.items()}
    for number, when, tag, job, minion, packed in rows:
        data = _data(tag, jobs.get(job), minion, unpack(packed))
        stamp = datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f")
        yield {"number": number, "time": when, "tag": tag, "data": data | {"_stamp": stamp}}


def _data(tag: str, job: dict[str, Any] | None, minion: str | None, stored: Any) -> dict[str, Any]:
    if job and minion:
        return whole_result(job, minion, stored)
    if job:
        published = {name: job.get(name) for name in ("jid", "fun", "tgt", "user", "sudo_user", "metadata")}
        return {**published, "tgt_type": job.get("tgt_type", "glob"), "arg": fun_args(job), **stored}
    if minion and tag.startswith("salt/beacon/"):
        return {**stored, "id": minion}
    if minion:
        return {"id": minion, "tag": tag, "cmd": "_minion_event", "data": stored}
    return dict(stored)
