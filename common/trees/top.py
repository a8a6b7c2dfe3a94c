"""Top files, of states and of pillar: which SLS each minion gets."""

import re
from collections.abc import Iterable, Iterator, Mapping
from glob import has_magic
from typing import Any, NamedTuple

from ..errors import TronaError, UsageError, closest, suggestion
from ..targeting.population import Population
from ..targeting.target import TARGET_TYPES, Target
from .tree import Tree

TOP_FILE = "top.sls"
_OPTIONS = ("match", "order", "ignore_missing")
_OTHER_WORDS_FOR_MATCH = re.compile("match|type|expr_form|target|tgt")
_WRITTEN_MATCH = re.compile(r"""\s*- +match: +['"]?(\w+)['"]?\s*(#|$)""")
_MATCH_AS_TEXT = re.compile(r"match[\s:=]+(\w+)")


class Assignment(NamedTuple):
    saltenv: str
    sls: str  # may be a glob
    ignore_missing: bool


class Stanza:
    """One target of a top file, with its options and what it is given."""

    def __init__(self, file: str, saltenv: str, tgt: str, body: Any) -> None:
        self.saltenv = saltenv
        self._file = file
        self._tgt = tgt
        self._options: dict[str, Any] = {}
        self._members: list[tuple[str, str] | Stanza] = []  # an environment and an SLS, or a `subfilter`
        if not isinstance(body or [], list | str):
            raise self._fault("expected a list of SLS names")
        for member in [body] if isinstance(body, str) else body or []:
            if isinstance(member, dict):
                for key, value in member.items():
                    self._add_pair(as_name(key), value)
            else:
                self._add_sls(saltenv, member)
        try:
            self.order = float(self._options.get("order", 0))
        except (TypeError, ValueError):
            raise self._fault("order must be a number") from None

    def assignments(self, host: Population, nodegroups: Mapping[str, str]) -> list[Assignment]:
        """What it gives this host. A `subfilter` is checked even if the target does not match."""
        found, ignore_missing = list[Assignment](), bool(self._options.get("ignore_missing"))
        for member in self._members:
            if isinstance(member, Stanza):
                found += member.assignments(host, nodegroups)
            else:
                found.append(Assignment(*member, ignore_missing))
        return found if self._matches(host, nodegroups) else []

    def lacks_match(self, grains: Mapping[str, Any]) -> bool:
        """Whether the target is written as a grain's, such as `role:web`, and is taken for a host's name."""
        name, colon, _ = self._tgt.partition(":")
        return bool(colon) and "match" not in self._options and name in grains

    def describe(self, problem: str) -> str:
        return f"{self._file}: the target '{self._tgt}': {problem}."

    def _add_pair(self, key: str, value: Any) -> None:
        """Any key that is not an option names an environment. A slip there would leave the target matching nothing."""
        if key in _OPTIONS:
            self._options[key] = value
        elif key == "subfilter" and isinstance(value, dict):
            self._members += (Stanza(self._file, self.saltenv, as_name(tgt), body) for tgt, body in value.items())
        elif meant := closest(key, _OPTIONS):
            raise self._fault(f"there is no option '{key}'. Write '{meant}'")
        elif _OTHER_WORDS_FOR_MATCH.search(key) and (kind := closest(str(value), TARGET_TYPES)):
            raise self._fault(f"there is no option '{key}'. Write `- match: {kind}`")
        else:
            self._add_sls(key, value)

    def _add_sls(self, saltenv: str, name: Any) -> None:
        if isinstance(name, list | dict):
            raise self._fault("each entry of its list names one SLS")
        if slip := _MATCH_AS_TEXT.fullmatch(str(name)):
            raise self._fault(f"'{name}' is not an SLS. Write `- match: {slip[1]}`, with a space after the colon")
        self._members.append((saltenv, as_name(name)))

    def _matches(self, host: Population, nodegroups: Mapping[str, str]) -> bool:
        kind, tgt = as_name(self._options.get("match", "compound")), self._tgt.strip()
        # An empty list of hosts is no host. An empty pattern would be every host in Salt, so Target refuses it.
        if (kind in ("compound", "glob", "list") and not tgt) or (kind, tgt) == ("compound", "L@"):
            return False
        try:
            return bool(Target(self._tgt, kind, nodegroups).select(host))
        except UsageError as fault:
            raise self._fault(str(fault).rstrip(".")) from None

    def _fault(self, problem: str) -> TronaError:
        return TronaError(self.describe(problem))


def environments_in(top: Any, file: str = TOP_FILE) -> dict[str, dict[str, Any]]:
    """A rendered top file's targets, by environment."""
    if not isinstance(top or {}, dict):
        raise TronaError(f"{file}: expected environments, such as `base:`, each with its targets.")
    found = {as_name(saltenv): targets or {} for saltenv, targets in (top or {}).items() if saltenv != "include"}
    for saltenv, targets in found.items():
        if not isinstance(targets, dict):
            raise TronaError(f"{file}: '{saltenv}' must hold targets, such as `'*':`, each with a list of SLS.")
    return {saltenv: {as_name(tgt): body for tgt, body in targets.items()} for saltenv, targets in found.items()}


def stanzas_in(top: Mapping[str, Mapping[str, Any]], file: str = TOP_FILE) -> list[Stanza]:
    return [Stanza(file, saltenv, tgt, body) for saltenv, targets in top.items() for tgt, body in targets.items()]


def assignments(stanzas: Iterable[Stanza], host: Population, nodegroups: Mapping[str, str]) -> list[Assignment]:
    """What the stanzas give one host: as in Salt, one environment after another. Each is checked, matching or not."""
    by_saltenv: dict[str, list[Assignment]] = {}
    for stanza in stanzas:
        for assignment in stanza.assignments(host, nodegroups):
            by_saltenv.setdefault(stanza.saltenv, [])
            by_saltenv.setdefault(assignment.saltenv, []).append(assignment)
    return [assignment for found in by_saltenv.values() for assignment in found]


def unknown_matches(file: str, text: str) -> Iterator[str]:
    """Give a fault for each `match` that is written out and is no target type, in a top file that is not rendered."""
    for number, line in enumerate(text.split("\n"), 1):
        if (written := _WRITTEN_MATCH.match(line)) and written[1] not in (*TARGET_TYPES, "pillar_exact"):
            yield f"{file}:{number}: '{written[1]}' is not a target type.{suggestion(written[1], TARGET_TYPES)}"


def as_name(written: Any) -> str:
    """The text of a target or of an SLS's name. One that was left blank is empty, and not `None`."""
    return "" if written is None else str(written)


def sls_matching(tree: Tree, pattern: str) -> list[str]:
    if has_magic(pattern):
        return tree.sls_glob(pattern)
    return [pattern] if tree.sls_file(pattern) else []


def absolute_sls(name: str, including_file: str) -> str:
    """`.a` is beside the including file, and each further dot goes up one folder."""
    relative = name.lstrip(".")
    if not (dots := len(name) - len(relative)):
        return name
    folders = including_file.split("/")[:-1]
    if dots - 1 > len(folders):
        raise TronaError(f"{including_file}: the include '{name}' leads above the top of the tree.")
    return ".".join([*folders[: len(folders) - dots + 1], *([relative] if relative else [])])
