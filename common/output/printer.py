"""Printing values and results as the output options ask."""

import argparse
import os
import sys
from typing import Any, TextIO

from ..jobs.outcomes import WholeResult
from . import states
from .formats import FORMATS, nested, render
from .text import CYAN, RED, YELLOW, paint, printable


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", "--output", choices=FORMATS, default="nested", metavar="FORM", help=", ".join(FORMATS))
    parser.add_argument("--no-color", "--no-colour", action="store_true", help="no colour on a terminal")


class Printer:
    def __init__(self, options: argparse.Namespace) -> None:
        self.form: str = options.out
        self._options = options
        self._coloured = sys.stdout.isatty() and not options.no_color and not os.environ.get("NO_COLOR")

    @property
    def is_for_people(self) -> bool:
        return self.form in ("nested", "txt")

    def value(self, value: Any) -> None:
        if self.form == "nested" and "state_output" in self._options and (runs := states.orchestration_in(value)):
            self.returns(runs)
        else:
            self._write(render(value, self.form))

    def results(self, results: list[WholeResult]) -> None:
        if self.form == "nested":
            self._write("\n".join(map(self._nested_result, results)))
        elif self.form == "jsonl":
            self.value(results)
        else:
            self.value({result["id"]: result["return"] for result in results})

    def returns(self, by_minion: dict[str, Any]) -> None:
        """A past job's returns. A state run is shown as it was when it ran."""
        if self.form != "nested":
            self.value(by_minion)
            return
        for minion, value in by_minion.items():
            if states.has_reports(value):
                lines = states.describe_run(minion, value, self._options, self.paint)
                self._write("\n".join([f"{printable(minion)}:", *lines]))
            else:
                self.value(value if states.orchestration_in(value) else {minion: value})

    def progress(self, minion: str, lines: list[tuple[bool, str]]) -> None:
        """On standard error, so that standard output holds only results."""
        shown = [line for is_news, line in lines if is_news or states.shows_unchanged(self._options)]
        if shown and self.form == "nested":
            print(
                *(printable(f"{minion}: {line}".replace("\n", " ")) for line in shown),
                sep="\n",
                file=sys.stderr,
                flush=True,
            )

    def output(self, minion: str, text: str, stream: TextIO) -> None:
        """Lines from a command that is running."""
        if self.form != "quiet":
            prefix = paint(printable(minion) + ":", CYAN if self._coloured and stream is sys.stdout else None)
            lines = text.removesuffix("\n").split("\n")
            print(*(f"{prefix} {printable(line)}" for line in lines), sep="\n", file=stream, flush=True)

    def outcome(self, result: WholeResult) -> None:
        """For a result whose return has been shown already."""
        if self.form == "nested":
            self._write(self.paint(f"{printable(result['id'])}: {_verdict(result)}", _colour(result["outcome"])))

    def paint(self, text: str, colour: str) -> str:
        return paint(text, colour if self._coloured else None)

    def _nested_result(self, result: WholeResult) -> str:
        colour = _colour(result["outcome"])
        lines, value = [self.paint(printable(result["id"]) + ":", colour)], result["return"]
        if "state_output" in self._options and states.is_state_run(result["fun"], value):
            lines += states.describe_run(result["id"], value, self._options, self.paint)
            lines += states.describe_profile(result["profile"], value) if self._options.profile else ()
            return "\n".join(lines)
        lines.append(nested(value, 4))
        if result["outcome"] != "ok":
            lines.append("    " + self.paint(_verdict(result), colour))
        return "\n".join(filter(None, lines))

    def _write(self, text: str) -> None:
        if text:
            print(text, flush=True)


def _colour(outcome: str) -> str:
    return CYAN if outcome == "ok" else YELLOW if outcome in ("declined", "skipped") else RED


def _verdict(result: WholeResult) -> str:
    outcome, retcode = result["outcome"], result["retcode"]
    if outcome != "failed" or not retcode:
        return f"[{outcome}]"
    return f"[failed, exit status {retcode}]" if retcode > 0 else f"[failed, killed by signal {-retcode}]"
