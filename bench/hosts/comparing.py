"""Where the host that Trona made differs from the one that Salt made."""

import difflib
import fnmatch
import itertools
import re
from collections.abc import Iterator

from .applying import Facts, History, Run

_COMMENTS = r"(?m)^(#.*)?\n"

# These four tables hold all that is not compared.
_IGNORED = (
    "file /run/*",
    "file /var/cache/*",
    "file /var/log/journal/*",
    "file /var/log/btmp",
    "file */tmp/systemd-private-*",  # random names
    "* systemd-timedated.service",  # these run for a while when they are asked something
    "* systemd-localed.service",
    "* run-*",  # the units that the commands run in
)
_ANY_CONTENT = (  # only the type, mode and owners count
    "file /etc/ssh/ssh_host_*",
    "file /etc/nginx/ssl/*dhparam*",
    "file /etc/ssl/*snakeoil*",
    "file /etc/*-",  # passwd and the like, as they were one command earlier
    "file /usr/lib/locale/locale-archive",  # its locales are facts of their own
    "file /var/log/*",
    "file /mnt/logs/*",
    "file /var/lib/fail2ban/*",  # running databases
    "file /var/lib/postgresql/*",
    "file /var/lib/redis/*",
)
_VARYING_TEXT = {
    # When and from which file it was installed, and the cron formula's `minute: random`.
    "file /var/spool/cron/crontabs/*": r"# \(.* installed on .*|(?<=#DISABLED#)\d+",
    "file */known_hosts": r"\|1\|\S+",  # a salted hash of the host's name
    # Salt's tools move the comments and empty lines of these.
    "file /etc/default/locale": _COMMENTS,
    "file /etc/locale.gen": _COMMENTS,
}
# Where Trona differs on purpose.
_DELIBERATE = (
    "file /etc/postgresql/*.bak",  # Salt's file.comment gives the backup to root, and Trona to the file's owner
    "file /etc/locale.gen.bak",  # Trona leaves none
    "file */known_hosts.old",  # Salt leaves this copy, with the names that it was told to hash
)
_MOST_LINES = 12


def differences(ours: History, theirs: History) -> Iterator[str]:
    if not isinstance(theirs.first.answer, dict):
        yield f"Salt refuses the run: {theirs.first.answer}"
    elif not isinstance(ours.first.answer, dict):
        yield f"Trona refuses the run: {ours.first.answer}"
    else:
        yield from (f"the dry run changed {name}" for name in sorted(_changed(ours.fresh, ours.dry.facts)))
        yield from _different_results(ours.first, theirs.first)
        yield from _different_facts(ours.first.facts, theirs.first.facts)
        yield from (
            f"only Trona's second run changed {name}" for name in sorted(changed_again(ours) - changed_again(theirs))
        )
        for state in _states(ours.second, "failed") - _states(theirs.second, "failed"):
            yield f"only Trona's second run failed at {state}"


def outcomes(run: Run) -> dict[str, str]:
    """By state: `failed`, `changed` or `unchanged`."""
    reports = run.answer if isinstance(run.answer, dict) else {}
    return {
        state: "failed" if report["result"] is False else "changed" if report["changes"] else "unchanged"
        for state, report in reports.items()
    }


def _states(run: Run, wanted: str) -> set[str]:
    return {state for state, outcome in outcomes(run).items() if outcome == wanted}


def changed_again(history: History) -> set[str]:
    """The states and facts that the second run changed."""
    return _states(history.second, "changed") | _changed(history.first.facts, history.second.facts)


def _different_results(ours: Run, theirs: Run) -> Iterator[str]:
    our, their = outcomes(ours), outcomes(theirs)
    for state in their | our:
        if our.get(state) != their.get(state):
            comments = [run.answer[state]["comment"] if state in run.answer else None for run in (theirs, ours)]
            yield f"{state}: {their.get(state)} in Salt, {our.get(state)} in Trona: {comments!r:.600}"


def _different_facts(ours: Facts, theirs: Facts) -> Iterator[str]:
    our, their = _normalised(ours), _normalised(theirs)
    for name in sorted(_changed(ours, theirs)):
        if not name.startswith("start of "):
            sides = [facts.get(name, "as in the image").split("\n") for facts in (their, our)]
            lines = itertools.islice(difflib.unified_diff(*sides, n=0, lineterm=""), 2, 2 + _MOST_LINES)
            yield "\n    ".join([f"{name} (- Salt, + Trona)", *(line[:200] for line in lines)])


def _changed(before: Facts, after: Facts) -> set[str]:
    return {name for name, _ in _normalised(before).items() ^ _normalised(after).items()}


def _normalised(facts: Facts) -> Facts:
    return {
        name: _steady_part(name, fact) for name, fact in facts.items() if not _matches(name, *_IGNORED, *_DELIBERATE)
    }


def _steady_part(name: str, fact: str) -> str:
    if _matches(name, *_ANY_CONTENT):
        return fact.partition("\n")[0]
    varying = next((text for pattern, text in _VARYING_TEXT.items() if _matches(name, pattern)), None)
    return re.sub(varying, "", fact) if varying else fact


def _matches(name: str, *patterns: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
