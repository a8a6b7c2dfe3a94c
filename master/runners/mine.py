"""The mine, as an operator sees it: all of it."""

from typing import Any

from ...common.codec import unpack
from ..context import RunnerContext


def get(context: RunnerContext, tgt: str, fun: str, tgt_type: str = "glob", with_age: bool = False) -> dict[str, Any]:
    """`{minion: value}` of one entry. with_age=True gives each value as `{value, age}`, the age in seconds."""
    rows = context.daemon.call("mine", {"tgt": tgt, "tgt_type": tgt_type, "names": [fun]})
    return {
        minion: {"value": unpack(packed), "age": round(age, 3)} if with_age else unpack(packed)
        for _, minion, age, packed in rows
    }
