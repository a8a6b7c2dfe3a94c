"""The one renderer for states, pillar and file templates."""

import functools
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ..errors import TronaError, suggestion
from ..functions.context import Context
from ..trees.tree import Tree
from ..yamlfile import KeyPath, Place
from . import formats, printing
from .blanks import note_short_paths
from .source import RenderError, Text, decode, is_template
from .variables import Lazy, of_file, of_job, of_sls

if TYPE_CHECKING:
    from .jinja import Library
    from .placeholders import Placeholders

__all__ = ["RenderError", "Renderer"]

_FORMATS = ("yaml", "yamlex", "json")
_STEPS = ("jinja", "py", "pyobjects", "gpg", *_FORMATS)
_PIPELINE_LINE = re.compile(r"#!(?!/)(.*)")
JINJA_SYNTAX = re.compile(r"\{[{%#]|#jinja2:")
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Renderer:
    """For one job and one environment. Every fault is a RenderError, whose `__cause__` is what a template raised."""

    def __init__(self, context: Context, tree: Tree, placeholders: "Placeholders | None" = None) -> None:
        """With `placeholders`, `data` gives their marks where a template printed something."""
        self._placeholders = placeholders
        self._context = context
        self._tree = tree

    def data(
        self,
        name: str,
        source: bytes,
        variables: Mapping[str, Any] = _NOTHING,
        *,
        sls: str = "",
        places: dict[KeyPath, Place] | None = None,
        default: str | None = None,
        show_text: bool = False,
    ) -> Any:
        """Render through the pipeline on the `#!` line, or else `default`, or else the setting `renderer`.

        An empty document gives {}. `places` is filled, for YAML, with the file and line as written of every key,
        which needs no second render. `show_text` stops before the text is parsed.
        """
        text = decode(name, source)
        names = self._names(name, of_sls(name, sls) | {"context": None, **variables})
        value: Any = Text(name, text)
        for step in steps_of(name, text, default or self._context.options["renderer"]):
            if show_text and step in _FORMATS:
                break
            value = self._apply(step, name, value, names, places)
        return value.text if isinstance(value, Text) else value

    def text(self, name: str, source: bytes, variables: Mapping[str, Any] = _NOTHING, *, engine: str = "jinja") -> str:
        """Render a file template. Encode the result with errors="surrogateescape": bytes that are not UTF-8 stay."""
        if engine not in ("jinja", "py"):
            raise RenderError(name, f"{name}: there is no template engine '{engine}'. Use jinja or py.")
        if engine == "jinja" and not is_template(name, source, self._context.options["jinja_env"]):
            return source.decode(errors="surrogateescape")
        if engine == "jinja":
            text = Text(name, decode(name, source, "surrogateescape"))
            copies = {key: Lazy(functools.partial(formats.unsorted, value)) for key, value in variables.items()}
            return self._jinja(text, self._names(name, copies), "jinja_env", printing.as_text, "surrogateescape").text
        output = self._python(
            Text(name, decode(name, source)), self._names(name, {"context": dict(variables), **variables})
        )
        if not isinstance(output, str | bytes):
            raise RenderError(name, f"{name}: run() must return text, not {type(output).__name__}.")
        return output if isinstance(output, str) else output.decode(errors="surrogateescape")

    def _names(self, name: str, variables: Mapping[str, Any]) -> dict[str, Any]:
        path = Lazy(lambda: str(self._tree.local_path(name)) if self._tree.has(name) else name)
        return {**of_job(self._context, self._tree.saltenv), **of_file(name), "tplpath": path, **variables}

    def _apply(
        self, step: str, name: str, value: Any, names: dict[str, Any], places: dict[KeyPath, Place] | None
    ) -> Any:
        """Text passes from step to step as Text, and data as it is."""
        if step == "gpg":
            return self._decrypt(name, value)
        if isinstance(value, str):
            value = Text(name, value)
        if not isinstance(value, Text):
            raise RenderError(name, f"{name}:1: {step} needs text, but the step before it gives data.")
        if step == "jinja":
            finalize = self._placeholders.mark if self._placeholders else printing.as_yaml
            rendered = self._jinja(value, names, "jinja_sls_env" if names["sls"] else "jinja_env", finalize)
            note_short_paths(self._context, rendered)
            return rendered
        if step == "py":
            return self._python(value, names)
        if step == "pyobjects":
            from . import pyobjects

            self._context.is_repeatable = False
            return pyobjects.render(self._context, self._tree, value, names, places)
        if step == "json" and (line := _PIPELINE_LINE.match(value.text)):
            value.text = value.text[line.end() :]
        if self._placeholders:
            return self._placeholders.parse(step, value) or {}
        return (formats.load(step, value, places) if value.text.strip() else None) or {}

    def _jinja(
        self, source: Text, names: dict[str, Any], setting: str, finalize: Callable[[Any], Any], errors: str = "strict"
    ) -> Text:
        options = self._context.options[setting]
        if not options and not JINJA_SYNTAX.search(source.text):
            return source
        return self._library.render(source, names, options, finalize, errors)

    def _python(self, source: Text, names: dict[str, Any]) -> Any:
        from . import python

        self._context.is_repeatable = False  # it can read anything
        return python.run(self._context, source, names)

    @functools.cached_property
    def _library(self) -> "Library":
        from .jinja import Library

        return Library(self._context, self._tree, self._placeholders)

    def _decrypt(self, name: str, value: Any) -> Any:
        from .gpg import decrypt_all

        try:
            return decrypt_all(self._context, value.text if isinstance(value, Text) else value)
        except TronaError as error:
            raise RenderError(name, f"{name}: {error}") from None


def steps_of(name: str, text: str, default: str) -> list[str]:
    """The file's pipeline: `jinja|yaml`, or its older spelling `yaml_jinja`."""
    pipeline = line[1] if (line := _PIPELINE_LINE.match(text)) else default
    steps = [step.strip() for step in pipeline.split("|")]
    if len(steps) == 1 and steps[0].endswith("_jinja"):
        steps = steps[0].split("_")[::-1]
    for step in steps:
        if step not in _STEPS:
            hint = suggestion(step, _STEPS) or f" There are {', '.join(_STEPS)}."
            raise RenderError(name, f"{name}:1: there is no renderer '{step}'.{hint}")
    return steps


def renderer_for(context: Context, tree: Tree) -> Renderer:
    """The job's one renderer for an environment, so that each template is compiled once."""
    if tree not in context.renderers:
        context.renderers[tree] = Renderer(context, tree)
    return context.renderers[tree]
