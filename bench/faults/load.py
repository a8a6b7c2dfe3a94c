"""The jobs of the fault run: published, queued, rolled out and scheduled."""

import itertools
import random
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from ..fleets import Fleet, Settings
from .injection import MASTER, SIDES
from .marks import FUNCTION, Marks

_MOMENTS = 40  # entries of each minion's schedule that are to run once


class Attempt(NamedTuple):
    label: str
    answer: str  # the jid, or the client's fault

    @property
    def is_accepted(self) -> bool:
        return self.answer.isdecimal() and bool(int(self.answer))

    @property
    def is_refused(self) -> bool:
        """The operator was told that nothing was run."""
        return not self.answer.isdecimal() and not self.answer.startswith("OutcomeUnknownError")


def minion_settings(marks: Marks, seconds: float, slowdown: int) -> Settings:
    """`seconds` is about how long the load will last."""

    def entry(label: str, run_seconds: float, **timing: Any) -> dict[str, Any]:
        return {"function": FUNCTION, "args": [str(marks.path), label, run_seconds, 0], **timing}

    schedule = {
        "often": entry("", 0.01, seconds=slowdown),
        "overlapping": entry("", 1.5 * slowdown, seconds=slowdown),  # maxrunning skips every other run
    }
    # A second run of an interval would have a new jid, and so pass for the next. A second run of these cannot.
    count = _MOMENTS // slowdown
    for number in range(1, count + 1):
        moment = datetime.fromtimestamp(time.time() + seconds * number / count).isoformat(timespec="seconds")
        schedule[f"once-{number}"] = entry(f"once-{number}", 0.5, once=moment, catch_up=True)
    return {"schedule": schedule, "module_dirs": [str(Path(__file__).with_name("modules"))]}


def publish_steadily(fleet: Fleet, master: str, marks: Marks, seed: int, rate: float) -> Iterator[Attempt]:
    """Through one master. Nobody waits for the results."""
    dice = random.Random(f"{seed} load{master.removeprefix(MASTER)}")
    for number in itertools.count(1):
        next_at = time.monotonic() + 1 / rate
        seconds = dice.choices((0, 0.02, 0.3, 3), (60, 25, 13, 2))[0]
        padding = dice.choices((0, 200_000), (98, 2))[0]  # more than one chunk of the channel
        kind = "queued" if dice.random() < 0.4 else "published"
        options = {"timeout": dice.choice((1, 5))}
        only_trona = {
            "queue": dice.choice((2, 10, 60)) if kind == "queued" else None,
            "maxrunning": 2 if dice.random() < 0.1 else None,
        }
        if len(fleet.masters) > 1 and dice.random() < 0.1:
            kind, only_trona = "rollout", only_trona | {"batch": dice.choice((1, 2))}
        options |= _target(dice, list(fleet.minions)) | (only_trona if fleet.product == "trona" else {})
        label = f"{kind}-{master}-{number}"
        arg, via = [str(marks.path), label, seconds, padding], fleet.masters[master]
        yield Attempt(label, str(fleet.cmd(fun=FUNCTION, arg=arg, via=via, method="cmd_async", **options).answer))
        time.sleep(max(next_at - time.monotonic(), 0))


def _target(dice: random.Random, minions: list[str]) -> dict[str, Any]:
    targets = (
        {"tgt": "*"},
        {"tgt": dice.sample(minions, dice.randint(1, len(minions))), "tgt_type": "list"},
        {"tgt": f"side:{dice.choice(SIDES)}", "tgt_type": "grain"},
    )
    return dice.choices(targets, (5, 3, 2))[0]
