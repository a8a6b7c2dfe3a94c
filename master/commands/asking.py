"""A question for the operator, before a change."""

import sys

from ...common.errors import UsageError


def agreed(*, by_default: bool) -> bool:
    print("Proceed? [n/Y] " if by_default else "Proceed? [N/y] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise UsageError("\nThere is no answer on standard input, and nothing was changed. Use -y in a script.")
    return answer.strip().lower() in ("y", "yes", *([""] if by_default else []))
