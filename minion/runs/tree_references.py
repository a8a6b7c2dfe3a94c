"""Which files of a tree the others import, or name as templates. The text alone tells, so some of it is a guess."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from ...common.states.outline import COMPUTED, template_sources_in

_IMPORT = re.compile(
    r"\{%[-+]?\s*(from|import\w*|include|extends)\s(.*?)(?:\s(?:import|as|ignore|with|without)\s.*?)?[-+]?%\}",
    re.DOTALL,
)
_LITERAL = re.compile(r"""["']([^"']*)["']""")
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_OWN_FOLDER = re.compile(r"""\{\{-?\s*(?:tpldir|slspath)\s*-?\}\}|\b(?:tpldir|slspath)\s*[~+]\s*(["'])""")


class References:
    def __init__(self, texts: Mapping[str, str], state_files: list[str]) -> None:
        self.imported: set[str] = set()
        self.data: set[str] = set()  # those of them that import_yaml and its kin read
        self.templates: set[str] = set()  # those that a state surely renders with Jinja
        self._texts = texts
        self._by_base_name: dict[str, list[str]] = {}
        for name in texts:
            self._by_base_name.setdefault(posixpath.basename(name), []).append(name)
        code: dict[str, set[str]] = {}
        for name in texts:
            for tag, found in self._imports_in(name):
                self.imported.update(found)
                (self.data if tag.startswith("import_") else code.setdefault(name, set())).update(found)
        self.used_by_states = set(pending := list(state_files))  # their macros may write states
        while pending:
            fresh = code.get(pending.pop(), set()) - self.used_by_states
            self.used_by_states |= fresh
            pending += fresh
        for name in self.used_by_states:
            self.templates.update(self._templates_in(name))

    def _imports_in(self, importer: str) -> Iterator[tuple[str, list[str]]]:
        for tag, written in _IMPORT.findall(_COMMENT.sub("", self._texts[importer])):
            expression = _with_own_folder(written.strip(), importer)
            for path in _LITERAL.findall(expression):
                computed = "" if _LITERAL.fullmatch(expression) else COMPUTED
                yield tag, self._matching(computed + re.sub(r"%s|\{\w*\}", COMPUTED, path), importer)

    def _templates_in(self, name: str) -> Iterator[str]:
        for path, is_folder in template_sources_in(_with_own_folder(self._texts[name], name)):
            if is_folder:
                yield from (file for file in self._texts if file.startswith(f"{posixpath.normpath(path)}/"))
            elif len(found := self._matching(path, name)) == 1:
                yield found[0]

    def _matching(self, path: str, asker: str) -> list[str]:
        """Of a path that is partly computed, the end counts, and first in the asker's own top folder."""
        if COMPUTED not in path:
            start = posixpath.dirname(asker) if path.startswith(("./", "../")) else ""
            name = posixpath.normpath(posixpath.join(start, path.removeprefix("salt://"))).lstrip("/")
            return [name] if name in self._texts else []
        end = "/" + path.rpartition(COMPUTED)[2].lstrip("/")
        found = [name for name in self._by_base_name.get(posixpath.basename(end), ()) if f"/{name}".endswith(end)]
        return [name for name in found if top_folder(name) == top_folder(asker)] or found


def top_folder(name: str) -> str:
    """That of an SLS at the top is the folder of the same name."""
    return name.partition("/")[0].removesuffix(".sls")


def _with_own_folder(text: str, name: str) -> str:
    """Write out `{{ tpldir }}` and `tpldir ~ '...'`."""
    return _OWN_FOLDER.sub(lambda found: (found[1] or "") + (posixpath.dirname(name) or "."), text)
