"""A state run, for a person: what changed and what failed, and then a summary."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .formats import nested
from .text import CYAN, GREEN, RED, YELLOW, printable

if TYPE_CHECKING:  # a job loads this module for its progress lines
    from argparse import ArgumentParser, Namespace

_MODES = ("full", "terse", "mixed", "changes", "filter")
_SLOWEST = 10

Paint = Callable[[str, str], str]


def add_state_options(parser: "ArgumentParser", *, profile: bool = True) -> None:
    add, modes = parser.add_argument, [*_MODES, *(f"{mode}_id" for mode in _MODES)]
    add("--state-output", "--state_output", choices=modes, metavar="MODE", help="full, terse, mixed or changes")
    add("--state-verbose", "--state_verbose", type=_boolean, metavar="BOOL", help="show unchanged states too")
    if profile:
        add("--profile", action="store_true", help="show a state run's time by stage, file and state")


def _boolean(word: str) -> bool:
    if word.lower() not in ("true", "false"):
        from argparse import ArgumentTypeError

        raise ArgumentTypeError("give True or False")
    return word.lower() == "true"


def shows_unchanged(options: "Namespace") -> bool:
    """Naming a mode brings back Salt's default, since `changes` and `terse` are about how to show every state."""
    return bool(options.state_output) if options.state_verbose is None else bool(options.state_verbose)


def is_state_run(fun: str, value: Any) -> bool:
    return fun.startswith("state.") and has_reports(value)


def has_reports(value: Any) -> bool:
    """The value comes from a minion, so its shape is checked before it is relied on."""
    return isinstance(value, dict) and bool(value) and all(map(_is_report, value.items()))


def orchestration_in(value: Any) -> dict[str, Any] | None:
    """The steps' reports under the master's name, if the value is what state.orchestrate returns."""
    runs = value.get("data") if isinstance(value, dict) and value.get("outputter") == "highstate" else None
    return runs if isinstance(runs, dict) and all(map(has_reports, runs.values())) else None


def _runs_within(changes: dict[str, Any]) -> dict[str, Any]:
    """The state runs that a step of an orchestration has started, by host."""
    runs = orchestration_in(changes.get("return")) or changes.get("ret")
    return runs if isinstance(runs, dict) and all(map(has_reports, runs.values())) else {}


def _is_report(item: tuple[Any, Any]) -> bool:
    tag, report = item
    kinds: dict[str, Any] = {
        "changes": dict,
        "comment": str,
        "__run_num__": int,
        "duration": (int, float),
        "result": (bool, type(None)),
    }
    is_shaped = isinstance(report, dict) and all(isinstance(report.get(key, ...), kind) for key, kind in kinds.items())
    return is_shaped and str(tag).count("_|-") >= 3 and isinstance(report.get("warnings", []), list)


def one_line(tag: str, report: dict[str, Any], *, by_id: bool = False) -> str:
    name = report.get("__id__" if by_id else "name")
    line = (
        f"Name: {name} - Function: {_function(tag)} - Result: {_verdict(report)[0]} - Duration: {report['duration']} ms"
    )
    return line.replace("\n", "\\n")


def describe_run(minion: str, reports: dict[str, Any], options: "Namespace", paint: Paint) -> Iterator[str]:
    mode, _, by_id = (options.state_output or "full").partition("_")
    for tag, report in sorted(reports.items(), key=lambda item: item[1]["__run_num__"]):
        verdict, colour = _verdict(report)
        if verdict == "Clean" and not shows_unchanged(options):
            continue
        is_terse = {"terse": True, "mixed": verdict != "Failed", "changes": verdict == "Clean"}.get(mode, False)
        runs = _runs_within(report["changes"]) if tag.startswith("salt_|-") and not is_terse else {}
        own = report | {"changes": {}} if runs else report
        yield paint(printable("  " + one_line(tag, own, by_id=bool(by_id)) if is_terse else _in_full(tag, own)), colour)
        for host, inner in runs.items():
            text = "\n".join([f"{printable(str(host))}:", *describe_run(str(host), inner, options, paint)])
            yield "\n".join(f"{'':14}{line}".rstrip() for line in text.split("\n"))
    for warning in dict.fromkeys(str(text) for report in reports.values() for text in report.get("warnings", ())):
        yield paint(printable(f"Warning: {warning}"), YELLOW)
    yield from _summary(minion, list(reports.values()), paint)


def describe_profile(profile: Any, reports: dict[str, Any]) -> Iterator[str]:
    tables = dict(profile) if isinstance(profile, dict) else {}
    tables["states"] = {f"{r.get('__id__')} ({_function(tag)})": r["duration"] / 1000 for tag, r in reports.items()}
    for title in ("stages", "files", "states"):
        table = tables.get(title)
        rows = [(name, s) for name, s in table.items() if isinstance(s, int | float)] if isinstance(table, dict) else []
        yield f"\nTime by {title[:-1]}"
        for name, seconds in rows if title == "stages" else sorted(rows, key=lambda row: -row[1])[:_SLOWEST]:
            yield printable(f"{seconds * 1000:10.1f} ms  {name}")


def _function(tag: str) -> str:
    return f"{tag.partition('_|-')[0]}.{tag.rpartition('_|-')[2]}"


def _verdict(report: dict[str, Any]) -> tuple[str, str]:
    if report["result"] is False:
        return "Failed", RED
    if report["result"] is None:
        return "Differs", YELLOW
    return ("Changed", CYAN) if report["changes"] else ("Clean", GREEN)


def _in_full(tag: str, report: dict[str, Any]) -> str:
    fields = {"ID": report.get("__id__"), "Function": _function(tag)}
    fields |= {"Name": report.get("name")} if report.get("name") != report.get("__id__") else {}
    fields |= {"Result": report["result"], "Comment": report["comment"], "Started": report.get("start_time")}
    fields |= {"Duration": f"{report['duration']} ms", "Changes": ""}
    lines = [f"{label:>12}: {value}".replace("\n", "\n" + " " * 14).rstrip() for label, value in fields.items()]
    return "\n".join(["----------", *lines, *([nested(report["changes"], 14)] if report["changes"] else [])])


def _summary(minion: str, reports: list[dict[str, Any]], paint: Paint) -> Iterator[str]:
    failed = sum(report["result"] is False for report in reports)
    counts = {
        "changed": sum(bool(report["changes"]) and report["result"] is not None for report in reports),
        "would change": sum(report["result"] is None and bool(report["changes"]) for report in reports),
        "uncertain": sum(bool(report.get("uncertain")) for report in reports),
    }
    details = ", ".join(f"{name}={count}" for name, count in counts.items() if count)
    yield f"\nSummary for {printable(minion)}\n------------"
    yield paint(f"Succeeded: {len(reports) - failed}{f' ({details})' if details else ''}", GREEN)
    yield paint(f"Failed:    {failed}", RED if failed else CYAN)
    yield f"------------\nTotal states run: {len(reports):>5}"
    yield f"Total run time: {sum(r['duration'] for r in reports):.3f} ms"
