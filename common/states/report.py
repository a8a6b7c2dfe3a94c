"""What became of one state, and Salt's shape for it."""

import dataclasses
import time
from datetime import datetime
from typing import Any

from ..secrets import MASK
from .model import State


@dataclasses.dataclass(slots=True)
class Report:
    result: bool | None  # None: a dry run has found something to do, or cannot tell
    comment: str
    changes: dict[str, Any] = dataclasses.field(default_factory=dict)
    has_run: bool = True
    is_uncertain: bool = False
    assumes: str = ""  # an earlier state that might change what this has seen
    started: float = dataclasses.field(default_factory=time.time)
    seconds: float = 0

    @property
    def has_failed(self) -> bool:
        return self.result is False

    def then(self, later: "Report") -> "Report":
        """This and a watch's reaction, as one."""
        results = (self.result, later.result)
        result = False if False in results else None if None in results else True
        comment = "\n".join(filter(None, (self.comment if self.changes or not later.comment else "", later.comment)))
        return Report(
            result, comment, self.changes | later.changes, is_uncertain=self.is_uncertain or later.is_uncertain
        )

    def shaped(self, state: State, number: int, warnings: list[str]) -> tuple[str, dict[str, Any]]:
        """The key and the value in a run's return."""
        shape: dict[str, Any] = {
            "name": state.name,
            "changes": self.changes,
            "result": self.result,
            "comment": self.comment,
            "__sls__": state.sls,
            "__run_num__": number,
            "start_time": datetime.fromtimestamp(self.started).time().isoformat("microseconds"),
            "duration": round(self.seconds * 1000, 3),
            "__id__": state.id,
        }
        if not self.has_run:
            shape["__state_ran__"] = False
        if self.assumes and not self.is_uncertain:
            shape["comment"] = f"{self.comment} (If {self.assumes} leaves it as it is.)".lstrip()
        if self.is_uncertain or self.assumes:
            shape["uncertain"] = True
        if warnings:
            shape["warnings"] = warnings
        if not state.is_hidden:
            return state.tag, shape
        hidden = {"name": MASK, "comment": MASK, "changes": {MASK: MASK} if self.changes else {}}
        return f"{state.module}_|-{state.id}_|-{MASK}{number}_|-{state.fun}", shape | hidden
