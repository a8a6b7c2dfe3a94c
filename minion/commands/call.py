"""trona-call: run a function on this host. It needs no daemon."""

# ruff: noqa: E402
import gc

gc.set_threshold(200_000)  # most of a short command is its imports, which leave nothing to collect

import argparse
import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any, get_args

import msgspec

from ...common.commandline import Parser, command, warn
from ...common.config.loading import load
from ...common.config.model import LogLevel
from ...common.disk import make_private_folder
from ...common.errors import EXIT_FAILED, EXIT_OK, ConfigError, UsageError
from ...common.jobs.foreground import run_in_foreground
from ...common.jobs.jid import jid_of, next_tick
from ...common.jobs.model import Job, Result
from ...common.jobs.outcomes import whole_result
from ...common.jobs.processes import user_name
from ...common.jobs.spool import Spool
from ...common.local.caller import Caller, DaemonAwayError
from ...common.output.printer import Printer, add_output_options
from ...common.output.states import add_state_options
from ...common.records import to_plain
from ...common.returners.options import add_returner_options, returner_choice
from ...common.service.logs import start_logging
from ..config import MinionConfig
from ..context import MinionContext
from ..grains import assembly, custom


def _parser() -> Parser:
    parser = Parser(
        "trona-call", "Run a function on this host.", "trona-call [options] FUNCTION [ARG...] [KEY=VALUE...]"
    )
    parser.add_argument("--local", action="store_true", help="use no master, and keep no record of the job")
    parser.add_argument("--retcode-passthrough", action="store_true", help="exit with the function's own retcode")
    parser.add_argument("-m", "--module-dirs", action="append", default=[], metavar="DIR", help="more of your modules")
    parser.add_argument(
        "-l",
        "--log-level",
        default="warning",
        choices=get_args(LogLevel),
        metavar="LEVEL",
        help="debug, info, warning or error",
    )
    parser.add_argument("--id", help="with --local, the minion's id")
    parser.add_argument("--proxyid", metavar="ID", help="run it as this proxy, whose daemon must be running")
    parser.add_argument("--file-root", metavar="DIR", help="with --local, the base environment's files")
    parser.add_argument("--pillar-root", metavar="DIR", help="with --local, the base environment's pillar")
    add_returner_options(parser)
    add_output_options(parser)
    add_state_options(parser)
    return parser


@command
def main() -> int:
    parser = _parser()
    options = parser.parse(takes_words=True, completed_in=__package__)
    if not options.words:
        parser.error("name a function, such as: trona-call --local test.ping")
    if "" in (options.id, options.file_root, options.pillar_root, *options.module_dirs):
        parser.error("--id, --file-root, --pillar-root and -m cannot be blank")
    if options.id and not options.local:
        parser.error("--id needs --local")
    if options.proxyid is not None and options.local:
        parser.error("--proxyid cannot go with --local")
    start_logging(options.log_level)
    config, make_context = _minion_or_proxy(options)
    spool = None if config.master is None and config.file_client == "local" else _open_spool(config)
    module_dirs = [*map(os.path.abspath, options.module_dirs), *config.module_dirs]
    config = msgspec.structs.replace(config, id=options.id or assembly.minion_id(config), module_dirs=module_dirs)
    job = msgspec.structs.replace(_job(config, options.words), **returner_choice(options))
    context = make_context(config, job)
    printer = Printer(options)
    context.on_progress = lambda lines: printer.progress("local", lines)
    result = run_in_foreground(job, context, config.proc_path)
    if config.returners_for(job):
        result = msgspec.structs.replace(
            result, returner_errors=_run_returners(job, result, context, is_local=not spool)
        )
    if spool:
        _report(result, spool, context)
    shown_id = config.id if printer.form == "jsonl" else "local"
    shown = to_plain(result) | ({"value": result.revealed} if result.revealed else {})
    printer.results([whole_result(to_plain(job.masked()), shown_id or "", shown)])
    exit_code = _exit_code(result, options)
    if not config.returners_for(job):  # then no user's code has run in this process, and none has files to close
        sys.stdout.flush()
        os._exit(exit_code)  # taking the interpreter apart is a twentieth of a short command
    return exit_code


def _minion_or_proxy(options: argparse.Namespace) -> tuple[MinionConfig, Callable[[MinionConfig, Job], MinionContext]]:
    if options.proxyid is None:
        config = _with_options(load(MinionConfig, options.config_dir).config, options)
        return config, lambda config, job: MinionContext(config, job, lambda: _read_grains(config))
    from ..proxy.config import ProxyConfig
    from ..proxy.context import ProxyContext

    config = load(ProxyConfig, options.config_dir, instance=options.proxyid).config
    Caller(config.role, config.config_dir, config.instance).call("grains")  # a mistyped id gets no state folder
    return config, ProxyContext


def _exit_code(result: Result, options: argparse.Namespace) -> int:
    if result.outcome == "ok":
        return EXIT_OK
    return ((result.retcode or 0) % 256 or EXIT_FAILED) if options.retcode_passthrough else EXIT_FAILED


def _with_options(config: MinionConfig, options: argparse.Namespace) -> MinionConfig:
    changes: dict[str, Any] = {"file_client": "local", "master": None} if options.local else {}
    for key, folder in (("file_roots", options.file_root), ("pillar_roots", options.pillar_root)):
        if folder and not options.local and config.file_client != "local":
            raise UsageError("--file-root and --pillar-root need --local. Without it, the master's trees are used.")
        if folder:
            changes[key] = {"base": [os.path.abspath(folder)]}
    if options.local and _lacks_the_default_cache(config):
        changes["cachedir"] = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "trona")
    return msgspec.structs.replace(config, **changes)


def _lacks_the_default_cache(config: MinionConfig) -> bool:
    """An ordinary user who tries a tree needs a place for its modules, and should need no config for that."""
    is_default = config.root_dir == "/" and not config.cachedir
    return is_default and os.geteuid() != 0 and not os.access(config.cache_path, os.W_OK)


def _job(config: MinionConfig, words: list[str]) -> Job:
    return Job(
        jid=jid_of(next_tick(0, local=True)),
        fun=words[0][:255],
        arg=words[1:],
        words=True,
        tgt=config.id or "",
        user=user_name(os.geteuid()),
        sudo_user=os.environ.get("SUDO_USER"),
        local=True,
    )


def _run_returners(job: Job, result: Result, context: MinionContext, *, is_local: bool) -> dict[str, str]:
    from ...common.returners.delivery import retry_backlog, return_result

    faults = return_result(job, result, context)
    if is_local:  # the host may have no daemon to give them what they missed
        with contextlib.suppress(OSError):
            retry_backlog(context, [name for name in context.config.returners_for(job) if name not in faults])
    return faults


def _read_grains(config: MinionConfig) -> dict[str, Any]:
    core, from_modules = MinionContext(config, None, dict).compute_grains()
    return assembly.assemble(config, core | from_modules, custom.read_custom(config))


def _open_spool(config: MinionConfig) -> Spool:
    if not config.master:
        raise ConfigError(f"{config.config_dir}/minion: no master is set. Set one, or use --local.")
    make_private_folder(config.state_path)
    spool = Spool(config.state_path)
    spool.prepare()
    return spool


def _report(result: Result, spool: Spool, context: MinionContext) -> None:
    """The daemon takes the result to the master, now or at its next start."""
    try:
        spool.put(result)
        context.daemon.call("spooled", {"jid": result.jid})
    except DaemonAwayError:
        pass
    except OSError as error:
        warn(f"The result is not kept for the master's history: {error.strerror}.")
