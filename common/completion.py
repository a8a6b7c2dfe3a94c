"""Shell completion. The shell runs `COMMAND --complete WORDS`, and the command's own parser says what may come next."""

import argparse
import contextlib
import os
import re
import shlex
import signal
from collections.abc import Callable, Iterable, Iterator

from .errors import TronaError
from .functions.registry import Registry

Source = Callable[[argparse.Namespace, str], Iterable[str]]  # from the options so far, and the word being typed

_COMMANDS = "trona trona-call trona-cp trona-demo trona-key trona-master trona-minion trona-proxy trona-run"
_WANTS_FILES = 3  # an exit code
_PATIENCE_SECONDS = 3

# Neither script lets the shell expand what a command prints: a minion chooses its own id.
SCRIPTS = {
    "bash": f"""\
_trona() {{
    local found
    COMPREPLY=()
    found=$("${{1/#\\~/$HOME}}" --complete bash "${{COMP_LINE:0:COMP_POINT}}" "$2" 2>/dev/null)
    [[ $? != {_WANTS_FILES} ]] || compopt -o default
    [[ -z $found ]] || mapfile -t COMPREPLY <<<"$found"
    [[ $found != *[.=] ]] || compopt -o nospace
}}
complete -F _trona {_COMMANDS}""",
    "zsh": f"""\
_trona() {{
    local -a found
    found=(${{(f)"$($words[1] --complete zsh "${{(j: :)words[1,CURRENT]}}" 2>/dev/null)"}})
    (( $? != {_WANTS_FILES} )) || _files
    compadd -S '' -- ${{(M)found:#*[.=]}}
    compadd -- ${{found:#*[.=]}}
}}
compdef _trona {_COMMANDS}""",
}


class WantsFilesError(Exception):
    """Leaves the word to the shell's own completion of file names."""


def complete(
    parser: argparse.ArgumentParser, sources: dict[str, Source], shell: str, line: str, typed: str = ""
) -> int:
    """`sources` are by an option's `dest`, or `words`. `typed` is the end of the line that bash will replace."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))  # a master that hangs must not hang the shell
    signal.alarm(_PATIENCE_SECONDS)
    (*before, word), quote = _split(line)
    try:
        found = sorted({found for found in _candidates(parser, sources, before[1:], word) if found.startswith(word)})
    except WantsFilesError:
        return _WANTS_FILES
    except (TronaError, OSError):
        return 0
    kept = len(word) - len(_split(quote + typed)[0][-1])
    for candidate in filter(str.isprintable, found):
        print(_quoted(candidate[kept:], quote) if shell == "bash" else candidate)
    return 0


def _split(line: str) -> tuple[list[str], str]:
    """The words, of which the last may be empty, and the quote that is still open."""
    for quote in ("", "'", '"'):
        with contextlib.suppress(ValueError):
            *before, last = shlex.split(f"{line}\0{quote}")
            return [*before, last.removesuffix("\0")], quote
    return [""], ""


def _quoted(text: str, quote: str) -> str:
    if quote:
        return re.sub(r"""['"$`\\!]""", lambda special: f"{quote}\\{special[0]}{quote}", text)
    return re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", text)


def _candidates(
    parser: argparse.ArgumentParser, sources: dict[str, Source], before: list[str], word: str
) -> Iterable[str]:
    from .local.address import config_dir_from

    actions = parser._option_string_actions
    flag, equals, value = word.partition("=")
    prefix, action = "", None
    if word.startswith("-") and not equals:
        return actions
    if word.startswith("-") and flag in actions:
        prefix, action, word = flag + equals, actions[flag], value
    elif before and before[-1] in actions and actions[before[-1]].nargs is None:
        action = actions[before.pop()]
    printing = ("-h", "--help", "--version")
    options, words = parser.parse_known_args([word for word in before if word not in printing])
    options.words = [word for word in words if not word.startswith("-")]
    options.config_dir = config_dir_from(options.config_dir and os.path.expanduser(options.config_dir))
    if source := sources.get(action.dest if action else "words"):
        return (prefix + found for found in source(options, word))
    if action and action.metavar in ("DIR", "FILE", "PATH"):
        raise WantsFilesError
    return [f"{prefix}{choice}" for choice in (action and action.choices) or ()]


def in_list(names: Iterable[str], word: str) -> Iterator[str]:
    """For a word that may be several names with commas between."""
    head = word[: word.rfind(",") + 1]
    return (head + name for name in names)


def calls(functions: Registry, words: list[str], word: str) -> Iterable[str]:
    """A module, then one of its functions, then the function's arguments. At most one module is loaded."""
    if word.startswith(("/", "./", "~")):
        raise WantsFilesError
    if words:
        return [f"{name}=" for name in functions.get(words[0]).signature.named]
    module = word.partition(".")[0]
    return functions.module(module) if "." in word else [f"{name}." for name in functions.module_names()]
