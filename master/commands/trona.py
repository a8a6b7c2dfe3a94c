"""trona: run a function on minions. Its usual path imports little, since start-up is most of its time."""

# ruff: noqa: E402
import gc

gc.set_threshold(200_000)  # its imports and its results leave nothing to collect

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any

from ...common.clock import parse_duration
from ...common.commandline import Parser, command, warn
from ...common.errors import EXIT_OK, EXIT_UNREACHABLE, NoMatchError, UsageError
from ...common.output.printer import Printer, add_output_options
from ...common.output.states import add_state_options
from ...common.returners.options import add_returner_options, returner_choice
from ..client import Client, PublishedJob
from .report import Report, add_report_options

_TARGET_FLAGS = (
    ("-L", "--list", "list", "ids, separated by commas"),
    ("-E", "--pcre", "pcre", "a regular expression on the id"),
    ("-G", "--grain", "grain", "grain:glob, such as os:Debian"),
    ("-P", "--grain-pcre", "grain_pcre", "grain:regular expression"),
    ("-I", "--pillar", "pillar", "key:glob, on the pillar as it was last rendered"),
    ("-J", "--pillar-pcre", "pillar_pcre", "key:regular expression, on the pillar"),
    ("-S", "--ipcidr", "ipcidr", "an IP address or network"),
    ("-N", "--nodegroup", "nodegroup", "a nodegroup from the master's config"),
    ("-C", "--compound", "compound", "such as 'web* and not G@os:Debian'"),
)


def job_parser(prog: str, description: str, usage: str, own_flags: Sequence[str] = ()) -> Parser:
    """The options of a command that publishes a job. It gives `own_flags` another meaning."""
    parser = Parser(prog, description, usage)
    targeting = parser.add_argument_group("target types").add_mutually_exclusive_group()
    for short, long, tgt_type, text in _TARGET_FLAGS:
        flags = [long] if short in own_flags else [short, long]
        targeting.add_argument(*flags, dest="tgt_type", action="store_const", const=tgt_type, help=text)
    add = parser.add_argument
    add("--delimiter", default=":", metavar="CHAR", help="between the parts of a grain target")
    add("--preview-target", action="store_true", help="list the matching minions, and run nothing")
    add("-t", "--timeout", metavar="TIME", help="how long a target has to take the job (5 s)")
    add("--queue", metavar="TIME", help="hold the job this long for offline minions, such as 2h")
    add("--maxrunning", type=int, metavar="N", help="skip a minion that is running N jobs of this function")
    add("--metadata", metavar="VALUE", help="text or a YAML map to keep with the job")
    add("--async", dest="detach", action="store_true", help="print the jid, and do not wait")
    add("--follow", action="store_true", help="print commands' lines as they are written")
    add("-y", "--yes", action="store_true", help="do not ask before changing many hosts at once")
    add("-v", "--verbose", "--show-jid", action="store_true", help="print the jid first")
    add_report_options(parser)
    rollout = parser.add_argument_group("rollouts")
    add = rollout.add_argument
    add(
        "-b", "--batch", "--batch-size", metavar="SIZES", help="this many at a time: 5, 10%%, or steps like 1,10%%,50%%"
    )
    add("--batch-wait", metavar="TIME", help="wait this long after a target ends, before the next takes its place")
    add("--max-fail", metavar="N", help="start no more once more than N, or P%%, have failed")
    add("--failhard", dest="max_fail", action="store_const", const="0", help="start no more once one has failed")
    add("--subset", type=int, metavar="N", help="only N of the targets, chosen at random from those online")
    add_returner_options(parser)
    add_output_options(parser)
    add_state_options(parser)
    parser.set_defaults(tgt_type="glob")
    return parser


@command
def main() -> int:
    parser = job_parser(
        "trona",
        "Run a function on the minions that TARGET matches: by default, a glob on their ids.\n"
        "`trona '*' sys.doc` describes the functions.",
        "trona [options] TARGET FUNCTION [ARG...] [KEY=VALUE...]",
    )
    options = parser.parse(takes_words=True, completed_in=__package__)
    if len(options.words) < (1 if options.preview_target else 2):
        parser.error("give a target and a function, such as: trona '*' test.ping")
    return run_job(options)


def run_job(options: argparse.Namespace, kwarg: dict[str, Any] | None = None) -> int:
    """Publish the job in `options.words`, show its results, and give the exit code."""
    client, printer = Client(options.config_dir), Printer(options)
    if options.preview_target:
        return _preview(client, options, printer)
    job = _publish(client, options, printer, kwarg)
    if options.detach:
        printer.value(f"Executed command with job ID: {job.jid}" if printer.is_for_people else {"jid": job.jid})
        if job.offline:
            warn(f"{'Held for' if options.queue else 'Offline or not enrolled'}: {', '.join(job.offline)}.")
        return EXIT_OK
    if options.verbose:
        warn(f"jid: {job.jid}")
    if options.queue and job.offline:
        warn(f"Job {job.jid} is held for {options.queue} for: {', '.join(job.offline)}. Ctrl-C leaves it queued.")
    return Report(job, options, printer).show()


def _preview(client: Client, options: argparse.Namespace, printer: Printer) -> int:
    from ...common.targeting.matchers import split_ids

    tgt = options.words[0]
    matches = client.preview(tgt, options.tgt_type, options.delimiter)
    printer.value(matches)
    if options.tgt_type == "list" and (strangers := set(split_ids(tgt)) - set(matches)):
        warn(f"Not enrolled: {', '.join(sorted(strangers))}.")
        return EXIT_UNREACHABLE
    if not matches:
        raise NoMatchError(f"No accepted minion matches the {options.tgt_type} target '{tgt}'.")
    return EXIT_OK


def _publish(
    client: Client, options: argparse.Namespace, printer: Printer, kwarg: dict[str, Any] | None
) -> PublishedJob:
    tgt, fun, *words = options.words
    if "." not in fun:
        raise UsageError(f"'{fun}' is not a function, such as test.ping. Quote a target that has spaces or a *.")
    for name in ("maxrunning", "subset"):
        if (count := getattr(options, name)) is not None and count < 1:
            raise UsageError(f"--{name} must be 1 or more.")
    is_attended = not options.yes and os.isatty(0) and os.isatty(2)
    try:
        return client.publish(
            tgt,
            fun,
            words,
            kwarg,
            tgt_type=options.tgt_type,
            timeout=None if options.timeout is None else parse_duration(options.timeout),
            queue=None if options.queue is None else parse_duration(options.queue),
            maxrunning=options.maxrunning,
            metadata=options.metadata and _parse_metadata(options.metadata),
            delimiter=options.delimiter,
            batch=options.batch,
            batch_wait=0 if options.batch_wait in (None, "0", "0s") else parse_duration(options.batch_wait),
            max_fail=options.max_fail,
            subset=options.subset,
            output=options.follow,
            confirm=(lambda hosts: _confirm(fun, hosts)) if is_attended else None,
            words=True,
            follow=not options.detach,
            **returner_choice(options),
        )
    except NoMatchError:
        if printer.form == "json":
            printer.value({})
        raise
    except KeyboardInterrupt:
        warn("Interrupted before the master had answered. If it has the job, `trona-run jobs.list_jobs` shows it.")
        raise


def _parse_metadata(text: str) -> Any:
    from ...common.functions.conversion import Word, untyped

    return untyped(Word(text))


def _confirm(fun: str, hosts: int) -> bool:
    question = f"{fun} can change {hosts} hosts at once. (-b rolls it out in batches.) Run it? [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    try:
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return False
