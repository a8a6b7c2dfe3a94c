"""Top files, of states and of pillar: which SLS each minion gets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..errors import TronaError, UsageError, suggestion
from ..targeting.population import Population
from ..targeting.target import Target
from .tree import Tree

TOP_FILE = "top.sls"
_OPTIONS = ("match", "order", "ignore_missing")


class Assignment(NamedTuple):
    saltenv: str
    sls: str  # may be a glob
    ignore_missing: bool


def assignments(top: Any, host: Population, nodegroups: Mapping[str, str]) -> list[Assignment]:
    """What a rendered top file gives to one host, in order. Every target is checked, matching or not."""
    found: list[Assignment] = []
    for saltenv, targets in environments_in(top).items():
        stanzas = [_Stanza(str(saltenv), str(tgt), body) for tgt, body in targets.items()]
        for stanza in sorted(stanzas, key=lambda stanza: stanza.order):
            found += stanza.assignments if stanza.matches(host, nodegroups) else []
    return found


def environments_in(top: Any) -> dict[Any, dict[Any, Any]]:
    """A rendered top file's targets, by environment."""
    if not isinstance(top or {}, dict):
        raise TronaError(f"{TOP_FILE}: expected environments, such as `base:`, each with its targets.")
    found = {saltenv: targets or {} for saltenv, targets in (top or {}).items() if saltenv != "include"}
    for saltenv, targets in found.items():
        if not isinstance(targets, dict):
            raise TronaError(f"{TOP_FILE}: '{saltenv}' must hold targets, such as `'*':`, each with a list of SLS.")
    return found


def sls_matching(tree: Tree, pattern: str) -> list[str]:
    if set(pattern) & set("*?["):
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


class _Stanza:
    def __init__(self, saltenv: str, tgt: str, body: Any) -> None:
        self._tgt = tgt
        if not isinstance(body or [], list | str):
            raise self._fault("expected a list of SLS names")
        self._options: dict[str, Any] = {}
        names = []
        for member in [body] if isinstance(body, str) else body or []:
            for key, value in member.items() if isinstance(member, dict) else [(None, member)]:
                if key in _OPTIONS:
                    self._options[key] = value
                elif hint := key and suggestion(str(key), _OPTIONS):
                    raise self._fault(f"there is no option '{key}'.{hint.removesuffix('?')}")
                else:
                    names.append((str(key or saltenv), str(value)))
        try:
            self.order = float(self._options.get("order", 0))
        except (TypeError, ValueError):
            raise self._fault("order must be a number") from None
        self.assignments = [Assignment(*name, bool(self._options.get("ignore_missing"))) for name in names]

    def matches(self, host: Population, nodegroups: Mapping[str, str]) -> bool:
        try:
            return bool(Target(self._tgt, str(self._options.get("match", "compound")), nodegroups).select(host))
        except UsageError as fault:
            raise self._fault(str(fault).rstrip(".")) from None

    def _fault(self, problem: str) -> TronaError:
        return TronaError(f"{TOP_FILE}: the target '{self._tgt}': {problem}.")
