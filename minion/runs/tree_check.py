"""All that a whole tree uses and Trona lacks. Nothing is rendered, so no pillar is needed and every branch is seen."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from jinja2 import TemplateSyntaxError

from ...common.errors import TronaError, UsageError, suggestion
from ...common.functions.function import Function
from ...common.rendering import uses
from ...common.rendering.pyobjects import as_python
from ...common.rendering.renderer import JINJA_SYNTAX, steps_of
from ...common.rendering.source import RenderError, decode
from ...common.standins.table import StandIn
from ...common.states.binding import with_arguments
from ...common.states.model import State
from ...common.states.outline import states_in, states_in_macros
from ...common.trees.top import unknown_matches
from ...common.trees.tree import Tree
from ..context import MinionContext
from ..transfers.extensions import KINDS
from .state_runs import state_functions
from .tree_references import References, top_folder

_LARGEST_TEMPLATE = 2**20
_JINJA_SUFFIXES = (".jinja", ".jinja2", ".j2")
_SOURCE_SUFFIXES = (".sls", *_JINJA_SUFFIXES)
_NOT_STATES = re.compile(r"(^|/)(top\.sls$|pillar[^/]*(/|$)|pillars/)|^_")
_ON_THE_MASTER = ("salt", "local", "runner", "wheel", "caller")  # orchestration and reactors
_STEPS = ("state", "function", "runner", "wheel", "wait_for_event")
_STEP = re.compile(r"^\s+salt\.\w+:", re.MULTILINE)
_LACKING_ACTION = re.compile(r" +(caller\.\w+\.\w+|wheel\.(?!key\.(?:accept|reject|delete)\b)\w+\.\w+)(:|\s*$)")
_SALTS_NAMES = re.compile(r"\{[{%][^}]*\b(salt|grains|pillar)\s*[.\[]")
_HIDDEN = re.compile(r"^\.|/\.[^/]*(/|\.(sls|py)$)")  # but not a file to deploy, such as files/.bashrc
_DOCUMENT = re.compile(r"\.(md|rst|adoc)$")


class TreeCheck:
    def __init__(self, context: MinionContext, tree: Tree, within: Iterable[str] = ()) -> None:
        """`within` limits the findings to the top folders that match these globs."""
        self.faults: list[str] = []
        self.warnings: list[str] = []
        self.files = 0
        self._context = context
        self._states = state_functions(context)
        self._salt = StandIn("salt", context)
        self._texts = self._read(tree, list(within))
        self._references = References(self._texts, [name for name in self._texts if _is_state_file(name)])
        self._templating = "\n".join(text for text in self._texts.values() if "template: jinja" in text)
        for name, text in self._texts.items():
            self._check_file(name, text)
        self.faults, self.warnings = _in_order(self.faults), _in_order(self.warnings)

    def beyond(self, known: list[str]) -> list[str]:
        """The faults at other places than these."""
        places = {fault.partition(": ")[0] for fault in known}
        return [fault for fault in self.faults if fault.partition(": ")[0] not in places]

    def _read(self, tree: Tree, within: list[str]) -> dict[str, str]:
        def is_wanted(name: str) -> bool:
            return not _HIDDEN.search(name) and any(fnmatchcase(top_folder(name), glob) for glob in within or "*")

        for name in filter(is_wanted, tree.unserved):
            findings = self.faults if name.endswith(("/", *_SOURCE_SUFFIXES)) else self.warnings
            findings.append(f"{name}:1: it is not served, and so not checked, since {tree.unserved[name]}.")
        names = list(filter(is_wanted, tree.under("")))
        names = [name for name in names if name.endswith(_SOURCE_SUFFIXES) or tree.size(name) <= _LARGEST_TEMPLATE]
        tree.prefetch(names)
        texts = {}
        for name in names:
            try:
                texts[name] = decode(name, tree.read(name) or b"")
            except RenderError as fault:
                self.faults += [str(fault)] * name.endswith(_SOURCE_SUFFIXES)
        return texts

    def _check_file(self, name: str, text: str) -> None:
        references = self._references
        is_jinja = name.endswith(_JINJA_SUFFIXES) or name in references.templates or name in references.used_by_states
        if name.startswith("_") and name.endswith(".py") and "/" in name:
            self._check_module(name, text)
        elif _is_state_file(name) or posixpath.basename(name) == "top.sls":
            self._check_sls(name, text)
        elif is_jinja or (JINJA_SYNTAX.search(text) and self._seems_a_template(name, text)):
            self._check_jinja(name, text, "jinja_env", is_certain=is_jinja)
            if name in references.used_by_states:  # an SLS may include it
                self._check_states(state for state in states_in(name, text) if state.args)
        else:
            return
        if name in references.used_by_states:
            self._check_states(states_in_macros(name, text))
        self.files += 1

    def _seems_a_template(self, name: str, text: str) -> bool:
        """Other tools' templates have the same brackets, and are served as they are."""
        base = re.escape(posixpath.basename(name))
        if name in self._references.imported or re.search(rf"""[/'"]{base}(['"\s]|$)""", self._templating):
            return True
        return bool(_SALTS_NAMES.search(text)) and not (_DOCUMENT.search(name) or _NOT_STATES.search(name))

    def _check_sls(self, name: str, text: str) -> None:
        try:
            steps = steps_of(name, text, self._context.options["renderer"])
        except RenderError as fault:
            self.faults.append(str(fault))
            return
        if posixpath.basename(name) == "top.sls":
            self.faults += unknown_matches(name, text)
        if "jinja" in steps:
            self._check_jinja(name, text, "jinja_sls_env", is_certain=True)
        if steps[0].startswith("py"):
            self._check_python(name, as_python(text) if steps[0] == "pyobjects" else text)
        elif name in self._references.data:  # it may hold only data, whose keys have dots too
            known = self._states.module_names()
            self._check_states(state for state in states_in(name, text) if state.args and state.module in known)
        elif _is_state_file(name):
            self._check_states(states_in(name, text))
            for line, action in enumerate(map(_LACKING_ACTION.match, text.split("\n")), 1):
                if action:
                    self.faults.append(f"{name}:{line}: the reactor action '{action[1]}' is not available.")

    def _check_jinja(self, name: str, text: str, options: str, *, is_certain: bool) -> None:
        try:
            found = uses.uses_in(text, self._context.options[options])
        except (TemplateSyntaxError, TronaError, RecursionError) as error:
            problem = f"{name}:{getattr(error, 'lineno', 1)}: {str(getattr(error, 'message', error)).rstrip('.')}."
            (self.faults if is_certain else self.warnings).append(problem)
            return
        known = {"filter": uses.FILTERS, "test": uses.TESTS, "global": set()}
        for line, kind, used, keywords in found:
            if kind == "function":
                if used == "saltutil.runner" and _STEP.search(text):  # only an orchestration has it
                    continue
                self._check_call(f"{name}:{line}", used, keywords)
            elif used not in known[kind]:
                self.faults.append(f"{name}:{line}: there is no Jinja {kind} '{used}'.{suggestion(used, known[kind])}")

    def _check_states(self, states: Iterable[State]) -> None:
        for state in states:
            if state.module == "salt" and state.fun and state.fun not in _STEPS:
                self.faults.append(f"{state.origin}: the step '{state.function}' is not available.")
            if state.module in _ON_THE_MASTER or not state.fun:
                continue
            if function := self._find(str(state.origin), state.function, is_state=True):
                bound = with_arguments(state, function, self._states)
                self.faults += bound.faults
                self.warnings += bound.warnings
            if state.module == "module":
                for key in [key for key in state.args if "." in key] or ["name"]:
                    if isinstance(name := key if "." in key else state.args.get(key), str):
                        self._check_call(str(state.origins[key]), name)

    def _check_module(self, name: str, text: str) -> None:
        folder = top_folder(name)
        if folder[1:] in (*KINDS, "proxy"):
            self._check_python(name, text)
        else:
            self.warnings.append(f"{name}:1: minions load nothing from {folder}.")

    def _check_python(self, name: str, text: str) -> None:
        try:
            code = ast.parse(text)
        except (SyntaxError, ValueError) as error:
            self.faults.append(f"{name}:{getattr(error, 'lineno', 1)}: this is not Python 3: {error.args[0]}.")
            return
        tries = (node for node in ast.walk(code) if isinstance(node, ast.Try) and node.handlers)
        tried = {step.lineno for node in tries for step in node.body if isinstance(step, ast.Import | ast.ImportFrom)}
        for line, used in _names_from_salt(code):
            if lacking := _first_lacking(self._salt, used):
                findings = self.warnings if line in tried else self.faults
                findings.append(f"{name}:{line}: Trona has no stand-in for {lacking}.")
        for node in ast.walk(code):
            match node:
                case ast.Subscript(value=ast.Name(id="__salt__"), slice=ast.Constant(value=str(called))):
                    if not re.search(rf"""{re.escape(called)}["'] (not )?in __salt__""", text):
                        self._check_call(f"{name}:{node.lineno}", called)

    def _check_call(self, place: str, name: str, keywords: Iterable[str] = ()) -> None:
        function = self._find(place, name, is_state=False)
        if function and not function.signature.more_named:
            unknown = (key for key in keywords if key not in function.signature.named)
            self.faults += (f"{place}: {name} has no argument '{key}'." for key in unknown)

    def _find(self, place: str, name: str, *, is_state: bool) -> Function | None:
        kind, functions = ("state", self._states) if is_state else ("function", self._context.functions)
        if name.partition(".")[0] not in functions.module_names():
            self.faults.append(f"{place}: the {kind} '{name}' is not available.")
            return None
        try:
            return functions.get(name)
        except UsageError as fault:
            self.faults.append(f"{place}: the {kind} {fault}")
        except TronaError:
            pass  # a user's module that does not load here may on another host, and its own file is checked
        return None


def _is_state_file(name: str) -> bool:
    return name.endswith(".sls") and not _NOT_STATES.search(name)


def _names_from_salt(code: ast.Module) -> Iterator[tuple[int, str]]:
    """What the code imports from `salt`, and what it reaches with dots after `import salt...`."""
    nodes = list(ast.walk(code))
    plain = [(node.lineno, alias.name) for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    found = plain + [
        (node.lineno, f"{node.module}.{alias.name}".removesuffix(".*"))
        for node in nodes
        if isinstance(node, ast.ImportFrom) and not node.level
        for alias in node.names
    ]
    if any(name.partition(".")[0] == "salt" for _, name in plain):
        dotted = ((node.lineno, ast.unparse(node)) for node in nodes if isinstance(node, ast.Attribute))
        found += [(line, name) for line, name in dotted if re.fullmatch(r"[\w.]+", name)]
    return ((line, name) for line, name in found if name.startswith("salt."))


def _first_lacking(module: object, name: str) -> str | None:
    for step in name.split(".")[1:]:
        if not isinstance(module, StandIn):
            break
        if not hasattr(module, step):
            return f"{module.__name__}.{step}"
        module = getattr(module, step)
    return None


def _in_order(findings: list[str]) -> list[str]:
    def place(finding: str) -> tuple[str, int]:
        found = re.match(r"(.*?):(\d+): ", finding)
        return (found[1], int(found[2])) if found else (finding, 0)

    return sorted(dict.fromkeys(findings), key=place)
