"""Showing a job's progress and results as they arrive."""

import argparse
import collections
import contextlib
import sys

from ...common.commandline import warn
from ...common.errors import EXIT_INTERRUPTED
from ...common.jobs.outcomes import WholeResult, exit_code
from ...common.output.printer import Printer
from ..client import PublishedJob
from .progress import Progress


def add_report_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-s", "--static", action="store_true", help="print when every target has an outcome, sorted by id")
    add("--summary", action="store_true", help="count the outcomes at the end")


class Report:
    def __init__(self, job: PublishedJob, options: argparse.Namespace, printer: Printer) -> None:
        self._job = job
        self._options = options
        self._printer = printer
        self._at_end = options.static or printer.form == "json"
        self._outcomes: dict[str, str] = {}
        self._unprinted: list[WholeResult] = []
        self._streamed: dict[str, int] = {}  # by minion, a digest of the lines shown
        self._progress = Progress(job, self._outcomes)

    def show(self) -> int:
        """Gives the exit code."""
        job, printer = self._job, self._printer
        job.on_progress = None if self._at_end else self._show_progress
        job.on_output = self._show_output
        with contextlib.suppress(KeyboardInterrupt), self._progress:
            for result in job.results():
                self._take(result)
        if printer.form == "json":
            reason = f"No result yet: trona detached from job {job.jid}."
            self._unprinted += [{"id": name, "return": reason} for name in job.targets if name not in self._outcomes]
        if self._unprinted:
            printer.results(sorted(self._unprinted, key=lambda result: result["id"]))
        if self._options.summary:
            print(self._summary(), file=sys.stdout if printer.is_for_people else sys.stderr)
        if len(self._outcomes) < len(job.targets):
            warn(
                f"\nDetached. Job {job.jid} carries on.\n  To watch it again: trona-run jobs.attach {job.jid}"
                f"\n  To see its results: trona-run jobs.lookup_jid {job.jid}"
                f"\n  To stop it:         trona-run jobs.cancel {job.jid}"
            )
            return EXIT_INTERRUPTED
        return exit_code(self._outcomes.values())

    def _take(self, result: WholeResult) -> None:
        minion, value = result["id"], result["return"]
        self._outcomes[minion] = result["outcome"]
        with self._progress.hidden():
            if self._at_end:
                self._unprinted.append(result)
            elif minion in self._streamed and isinstance(value, str) and self._streamed[minion] == _digest(value):
                self._printer.outcome(result)
            else:
                self._printer.results([result])
            for name, fault in result["returner_errors"].items():
                warn(f"{minion}: the returner {name} failed: {fault}")

    def _show_progress(self, minion: str, lines: list[tuple[bool, str]]) -> None:
        with self._progress.hidden():
            self._printer.progress(minion, lines)

    def _show_output(self, minion: str, text: str) -> None:
        """For a person it takes the place of the return, unless some of it was lost on the way."""
        replaces_return = self._printer.is_for_people and not self._at_end
        with self._progress.hidden():
            self._printer.output(minion, text, sys.stdout if replaces_return else sys.stderr)
        if replaces_return:
            self._streamed[minion] = _digest(text, self._streamed.get(minion, 0))

    def _summary(self) -> str:
        job, by_outcome = self._job, collections.defaultdict(list)
        for minion in job.targets:
            by_outcome[self._outcomes.get(minion, "awaited")].append(minion)
        ok = by_outcome.pop("ok", [])
        others = [f"  {name}: {len(ids)} ({', '.join(ids)})" for name, ids in sorted(by_outcome.items())]
        return "\n".join(
            [f"\nSummary of job {job.jid}", f"  targeted: {len(job.targets)}", f"  ok: {len(ok)}", *others]
        )


def _digest(text: str, so_far: int = 0) -> int:
    """Blind to the blank space that a command's return is stripped of."""
    for line in filter(None, map(str.rstrip, text.split("\n"))):
        so_far = hash((so_far, line))
    return so_far
