"""What every command shares: usage errors, exit codes, and faults shown without a traceback."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from . import VERSION
from .errors import EXIT_INTERRUPTED, TronaError, UsageError, suggestion
from .local.address import config_dir_from
from .output.text import printable

_EXIT_BROKEN_PIPE = 141


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, usage: str | None = None) -> None:
        super().__init__(prog, usage, description, formatter_class=_help_formatter, allow_abbrev=False)
        self.add_argument("--version", action="version", version=f"{prog} {VERSION}")
        self.add_argument("-c", "--config-dir", metavar="DIR", help="default: $TRONA_CONFIG_DIR, else /etc/trona")
        self.add_argument("--completion", choices=("bash", "zsh"), help="print the shell's completion script")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")

    def parse(self, *, takes_words: bool = False, completed_in: str | None = None) -> argparse.Namespace:
        """Options may stand among the words, up to a `--`. The words are in the result's `words`.

        `completed_in` is a package whose module `completing` offers the shell more than options.
        """
        arguments = sys.argv[1:]
        if arguments[:1] == ["--complete"] and len(arguments) in (3, 4):
            from importlib import import_module

            from .completion import complete

            sources = import_module(".completing", completed_in).SOURCES[self.prog] if completed_in else {}
            sys.exit(complete(self, sources, *arguments[1:]))
        end = arguments.index("--") if "--" in arguments else len(arguments)
        options, words = self.parse_known_args(arguments[:end])
        if options.completion:
            from .completion import SCRIPTS

            print(SCRIPTS[options.completion])
            self.exit()
        for word in words:
            if word.startswith("-") and word.lstrip("-")[:1].isalpha() and " " not in word.partition("=")[0]:
                name = word.partition("=")[0]
                self.error(f"unknown option {name}.{suggestion(name, self._option_string_actions)}")
        options.words = words + arguments[end + 1 :]
        if options.words and not takes_words:
            self.error(f"unexpected argument '{options.words[0]}'")
        if options.config_dir == "":
            self.error("-c is blank, and would pass for the usual config folder")
        options.config_dir = config_dir_from(options.config_dir)
        return options


def _help_formatter(prog: str) -> argparse.HelpFormatter:
    # A fixed width spares every command the import of shutil.
    return argparse.RawDescriptionHelpFormatter(prog, max_help_position=32, width=100)


def command(body: Callable[[], int]) -> Callable[[], int]:
    """Make an entry point of a function that returns an exit code."""

    def main() -> int:
        # The names and commands in a tree are UTF-8 under any locale.
        if sys.getfilesystemencoding() != "utf-8" and "-Xutf8" not in sys.orig_argv:
            os.execv(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]])
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            exit_code = body()
            sys.stdout.flush()
        except TronaError as error:
            warn(str(error))
            return error.exit_code
        except KeyboardInterrupt:
            return EXIT_INTERRUPTED
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _EXIT_BROKEN_PIPE
        except OSError as error:
            warn(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
            return TronaError.exit_code
        finally:
            gc.freeze()  # or the interpreter's exit would spend milliseconds collecting
        return exit_code

    return main


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)
