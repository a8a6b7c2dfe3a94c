"""How a rollout is paced, and when it gives up. Nothing here reads or writes anything."""

import re
from typing import Annotated, NamedTuple

from msgspec import Meta

from ...common.errors import UsageError
from ...common.records import Record


class Batches(Record):
    """As the operator wrote it."""

    sizes: Annotated[str, Meta(max_length=200)]  # such as 1,10%,50%
    wait: Annotated[float, Meta(ge=0, le=10**9)] = 0
    max_fail: Annotated[str, Meta(max_length=20)] | None = None


class Standing(NamedTuple):
    """A rollout's targets that have been started, by what has become of them."""

    started: int
    running: int
    silent: int  # contact is lost, so they may be running still
    resting: int  # ended less than `wait` ago
    failed: int


class Rollout(Record):
    """Each size but the last is a step, which ends wholly before the next begins. The last is a sliding window."""

    sizes: list[int]
    wait: float
    most_failures: int | None
    timeout: float  # for each target to take the job, from its turn
    offline_until: float  # targets that are offline are waited for until then

    @classmethod
    def of(cls, batches: Batches, targets: int, timeout: float, offline_until: float) -> "Rollout":
        sizes = [max(1, _count(size, targets, "A batch size", least=1)) for size in batches.sizes.split(",")]
        most = None if batches.max_fail is None else _count(batches.max_fail, targets, "The most failures", least=0)
        return cls(sizes=sizes, wait=batches.wait, most_failures=most, timeout=timeout, offline_until=offline_until)

    def room(self, now: Standing) -> int:
        """How many more targets may start. A silent one keeps its place, unless failures have been allowed for."""
        busy = now.running + now.resting + (now.silent if self.most_failures is None else 0)
        step_start = 0
        for size in self.sizes[:-1]:
            if now.started < step_start + size:
                return 0 if busy and now.started == step_start else step_start + size - now.started
            step_start += size
        return 0 if busy and now.started == step_start else max(0, self.sizes[-1] - busy)

    def reason_to_stop(self, now: Standing) -> str | None:
        failures = now.failed + now.silent
        if self.most_failures is not None and failures > self.most_failures:
            return f"{failures} failed, with {self.most_failures or 'none'} allowed"
        if not (now.running or now.resting or self.room(now)):
            return f"contact was lost with the {now.silent} that it was waiting for"
        return None


def _count(text: str, targets: int, what: str, *, least: int) -> int:
    """A share is rounded down."""
    if re.fullmatch(r"[0-9]{1,9}", text := text.strip()) and int(text) >= least:
        return int(text)
    if re.fullmatch(r"[0-9]*\.?[0-9]+%", text) and (share := float(text[:-1])) <= 100 and (share or not least):
        return int(round(targets * share / 100, 6))
    raise UsageError(f"{what} is a number from {least} up, or a share such as 10%, and '{text}' is neither.")
