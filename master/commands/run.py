"""trona-run: call a runner, in this process and as this user."""

from collections.abc import Iterator

from ...common.codec import pack, unpack
from ...common.commandline import Parser, command
from ...common.errors import EXIT_OK, TronaError
from ...common.functions.context import describe_fault
from ...common.output.printer import Printer, add_output_options
from ...common.output.states import add_state_options
from ..client import PublishedJob
from ..context import RunnerContext
from .report import Report, add_report_options


@command
def main() -> int:
    parser = Parser("trona-run", "Call a runner on the master.", "trona-run [options] RUNNER [ARG...] [KEY=VALUE...]")
    parser.add_argument("-d", "--doc", action="store_true", help="describe the runners, or those named")
    add_output_options(parser)
    add_state_options(parser)
    add_report_options(parser)
    options = parser.parse(takes_words=True, completed_in=__package__)
    context, printer = RunnerContext(options.config_dir), Printer(options)
    context.prints_data = not printer.is_for_people
    context.on_progress = printer.progress
    if options.doc:
        printer.value({name: function.manual for name, function in context.functions.matching(options.words).items()})
        return EXIT_OK
    if not options.words:
        parser.error("name a runner, such as manage.status; -d lists them")
    name, *words = options.words
    try:
        value = context.run(name, words, {}, words=True)
        if isinstance(value, PublishedJob):
            return Report(value, options, printer).show()
        if isinstance(value, Iterator) and printer.form == "json":
            printer.form = "jsonl"  # a stream has no end, so it cannot be one document
        show = printer.returns if name == "jobs.lookup_jid" else printer.value
        for item in value if isinstance(value, Iterator) else [value]:
            show(unpack(pack(item)))
    except (TronaError, BrokenPipeError):
        raise
    except Exception as error:  # noqa: BLE001 - the edge of a user's runner
        raise TronaError(describe_fault(error, name)) from None
    return context.exit_code if context.retcode else EXIT_OK
