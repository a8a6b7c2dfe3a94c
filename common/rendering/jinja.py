"""Running Jinja in a sandbox, with imports from a file tree."""

import collections
import functools
import json
import marshal
import posixpath
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import jinja2
from jinja2 import runtime, sandbox
from jinja2.environment import TemplateModule
from jinja2.filters import FILTERS as JINJA_FILTERS
from jinja2.utils import missing

from ..data.spelling import Spelling, plain, respell, spellings_in, with_plain_booleans
from ..errors import TronaError, suggestion
from ..functions.context import Context
from ..trees.tree import Tree
from ..yamlfile import Place
from . import filters, formats, syntax, variables
from .blanks import call_noting_blanks
from .compiled import CompiledTemplates
from .source import Origin, RenderError, Text, decode, describe

if TYPE_CHECKING:
    from .placeholders import Placeholders

_HEADER = re.compile(r"(?P<pipeline>#!(?!/).*\n)?#jinja2:\s*(?P<options>\{.*\})[ \t]*(\n|$)")
_OPTIONS = {
    *(f"{kind}_{side}_string" for kind in ("block", "variable", "comment") for side in ("start", "end")),
    *("line_statement_prefix", "line_comment_prefix", "newline_sequence", "keep_trailing_newline"),
    *("trim_blocks", "lstrip_blocks"),
}
_PYTHON_2_METHODS = {"iteritems": "items", "iterkeys": "keys", "itervalues": "values", "has_key": "__contains__"}


class Library:
    """What the renders of one job share: the tree, compiled code and parsed imports."""

    def __init__(self, context: Context, tree: Tree, placeholders: "Placeholders | None" = None) -> None:
        self.tree = tree
        self.placeholders = placeholders
        self.compiled = CompiledTemplates(context.config.cache_path / "templates")
        self.filters = JINJA_FILTERS | filters.FILTERS
        self.filters |= {name: _unrepeatable(context, self.filters[name]) for name in filters.UNREPEATABLE}
        if not context.acts_here:
            self.filters |= {name: functools.partial(_refuse_on_proxy, name) for name in filters.READ_THE_HOST}
        if placeholders:
            self.filters |= placeholders.filters(self.filters)
        self._sources: dict[tuple[str, str], str] = {}
        self._parsed: dict[tuple[str, str], tuple[bytes, list[Spelling]]] = {}

    def render(
        self,
        source: Text,
        names: dict[str, Any],
        options: Mapping[str, Any],
        finalize: Callable[[Any], Any],
        errors: str,
    ) -> Text:
        """`errors` is how the files that it imports are decoded."""
        try:
            text, options = apply_header(source.text, options)
            environment = _Environment(self, names, options, finalize, errors)
            template = environment.load(source.name, text, names)
            pieces = environment.run(template, template.new_context())
        except Exception as error:
            raise _describe(error, source.name, self.tree) from error
        end = "\n" if source.text.endswith("\n") else ""
        return Text(source.name, "".join([text for text, _ in pieces]) + end, pieces, environment.with_blanks)

    def source(self, name: str, errors: str) -> str:
        if (name, errors) not in self._sources:
            self._sources[name, errors] = decode(name, self.tree.read(name) or b"", errors)
        return self._sources[name, errors]

    def parse(self, form: str, source: Text) -> Any:
        """Each caller gets a copy of its own, since templates change what they import."""
        if self.placeholders:
            return self.placeholders.restore(with_plain_booleans(self.placeholders.parse(form, source)))
        key = (form, source.text)
        if key not in self._parsed:
            document = [formats.load(form, source)]
            # This version of the format has no references, so a YAML alias becomes a copy too.
            self._parsed[key] = marshal.dumps(plain(document), 2), list(spellings_in(document))
        packed, spellings = self._parsed[key]
        respell(copy := marshal.loads(packed), spellings)
        return copy[0]


def _refuse_on_proxy(name: str, *args: Any, **kwargs: Any) -> None:
    raise TronaError(f"The filter '{name}' is refused, since it would read the proxy's own host.")


def _unrepeatable(context: Context, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def noted(*args: Any, **kwargs: Any) -> Any:
        context.is_repeatable = False
        return function(*args, **kwargs)

    return noted


def apply_header(text: str, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A first line such as `#jinja2: {"trim_blocks": true}` sets options, and is not output."""
    chosen = dict(options)
    if header := _HEADER.match(text):
        try:
            chosen |= json.loads(header["options"])
        except ValueError as error:
            raise TronaError(f"The options after #jinja2: are not JSON: {error}.") from None
    chosen = {key.lower(): value for key, value in chosen.items() if key.lower() in _OPTIONS}
    if header:  # a comment in its place keeps the numbers of the other lines
        comment = f"{chosen.get('comment_start_string', '{#')}\n{chosen.get('comment_end_string', '#}')}"
        guard = f"{chosen.get('variable_start_string', '{{')}''{chosen.get('variable_end_string', '}}')}"
        rest = text[header.end() :]
        text = f"{header['pipeline'] or ''}{comment}{guard * rest.startswith(chr(10))}{rest}"
    return text, chosen


class _Context(runtime.Context):
    def resolve_or_missing(self, key: str) -> Any:
        return variables.resolved(self.vars[key] if key in self.vars else self.parent.get(key, missing))


class _Module(TemplateModule):
    _output: Text
    _join: Callable[[list[str]], str]

    def __str__(self) -> str:
        return self._join([self._output.text])


class _Template(jinja2.Template):
    environment: "_Environment"

    def make_module(
        self, vars: dict[str, Any] | None = None, shared: bool = False, locals: Mapping[str, Any] | None = None
    ) -> TemplateModule:
        context = self.new_context(vars, shared, locals)
        pieces = self.environment.run(self, context)
        texts = [text for text, _ in pieces]
        module = _Module(self, context, texts)
        module._output = Text(str(self.name), "".join(texts), pieces)
        module._join = self.environment.concat
        return module


class _Environment(sandbox.SandboxedEnvironment):
    """Lasts for one render, so an import without context runs once in it and never leaks into the next."""

    code_generator_class: type[syntax.Generator] = syntax.Generator
    context_class = _Context
    template_class = _Template
    intercepted_binops = frozenset("+%")

    def __init__(
        self,
        library: Library,
        names: dict[str, Any],
        options: dict[str, Any],
        finalize: Callable[[Any], Any],
        errors: str,
    ) -> None:
        super().__init__(
            undefined=jinja2.StrictUndefined,
            extensions=syntax.EXTENSIONS,
            finalize=finalize,
            optimized=False,  # the optimiser runs filters while compiling, random ones too
            cache_size=0,
            **options,
        )
        self.globals.update(GLOBALS)
        self.filters.update(library.filters, load_yaml=self._load_yaml, load_json=self._load_json, load_text=str)
        self.tests.update(filters.TESTS)
        if library.placeholders:
            self.concat = library.placeholders.capture  # type: ignore[method-assign, assignment]
            self.joined = library.placeholders.joined  # type: ignore[method-assign]
            self.code_generator_class = syntax.MarkingGenerator
        self.with_blanks: set[tuple[str, ...]] = set()  # the parts of each text that was joined with an empty one
        if not library.placeholders:
            self.filters["format"] = functools.partial(call_noting_blanks, self.with_blanks, self.filters["format"])
            self.filters["join"] = self._join
        self.origin: Origin = ("", 1, False)
        self._library = library
        self._names = names
        self._errors = errors
        self._options = f"{options!r} {self.code_generator_class.__name__} {sorted(self.intercepted_binops)}"
        self._imports: dict[str, jinja2.Template] = {}

    def load(self, name: str, text: str, names: dict[str, Any]) -> jinja2.Template:
        # Text from outside the tree may come from pillar, which must not reach the disk.
        keep = self._library.tree.has(name) and not self._library.tree.holds_secrets
        code = self._library.compiled.get((name, self._options, text), lambda: self.compile(text, name), keep=keep)
        return self.template_class.from_code(self, code, self.globals | names)

    def run(self, template: jinja2.Template, context: runtime.Context) -> list[tuple[str, Origin]]:
        return [(text, self.origin) for text in template.root_render_func(context)]

    def concat(self, parts: Iterable[str]) -> str:
        """The output of a macro or a block."""
        if not all(parts := tuple(parts)):
            self.with_blanks.add(parts)
        return "".join(parts)

    def joined(self, members: Iterable[Any]) -> str:
        """The result of `~`."""
        return self.concat(map(str, members))

    def call_binop(self, context: runtime.Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            return call_noting_blanks(self.with_blanks, left.__mod__, right) if isinstance(left, str) else left % right
        if isinstance(left, str) and isinstance(right, str) and not (left and right):
            self.with_blanks.add((left, right))
        return left + right

    @jinja2.pass_eval_context
    def _join(self, eval_context: Any, members: Any, *args: Any, **kwargs: Any) -> Any:
        """A blank separator is no missing value, so only the members are looked at."""
        join = self._library.filters["join"]
        return call_noting_blanks(self.with_blanks, lambda each: join(eval_context, each, *args, **kwargs), members)

    def join_path(self, template: str, parent: str) -> str:
        """`./x` and `../x` start at the importing file, or else at the file being rendered."""
        if not template.startswith(("./", "../")):
            return posixpath.normpath(template.removeprefix("salt://")).lstrip("/")
        starts = (posixpath.dirname(parent), self._names["tpldir"])
        names = [posixpath.normpath(posixpath.join(start, template)) for start in starts]
        return next(filter(self._library.tree.has, names), names[0])

    def _load_template(self, name: str, globals: object) -> jinja2.Template:
        if name not in self._imports:
            if not self._library.tree.has(name):
                raise jinja2.TemplateNotFound(name)
            text = self._library.source(name, self._errors)
            self._imports[name] = self.load(name, text, self._names | variables.of_file(name))
        return self._imports[name]

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is variables.Functions:
            return self._function(obj, attribute)
        if attribute in _PYTHON_2_METHODS and isinstance(obj, dict):
            return getattr(obj, _PYTHON_2_METHODS[attribute])
        if type(obj) is str and attribute in ("format", "join"):
            return functools.partial(call_noting_blanks, self.with_blanks, super().getattr(obj, attribute))
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is variables.Functions:
            return self._function(obj, str(argument))
        return super().getitem(obj, argument)

    def _function(self, functions: variables.Functions, name: str) -> Any:
        try:
            return functions.__getattr__(name)
        except AttributeError as error:
            return self.undefined(hint=str(error))

    def _load_yaml(self, value: Any) -> Any:
        return self._load_data("yaml", value)

    def _load_json(self, value: Any) -> Any:
        return self._load_data("json", value)

    def _load_data(self, form: str, value: Any) -> Any:
        if isinstance(value, _Module):
            return self._library.parse(form, value._output)
        try:
            text = getattr(value, "marked", None) if isinstance(value, str) else None  # of a captured block
            return self._library.parse(form, Text(f"the text for load_{form}", text or str(value)))
        except RenderError as error:
            raise TronaError(f"in {error}") from None


def _raise(message: object) -> NoReturn:
    raise TronaError(str(message))


@jinja2.pass_context
def _show_full_context(context: runtime.Context) -> dict[str, Any]:
    values = {name: context[name] for name in context.get_all()}
    return {name: value for name, value in values.items() if isinstance(value, str | int | float | list | dict | None)}


GLOBALS: dict[str, Any] = {"raise": _raise, "odict": collections.OrderedDict, "show_full_context": _show_full_context}


def _describe(error: Exception, name: str, tree: Tree) -> RenderError:
    trail = [
        Place(template.name, template.get_corresponding_lineno(line))
        for frame, line in traceback.walk_tb(error.__traceback__)
        if (template := frame.f_globals.get("__jinja_template__")) and frame.f_code.co_filename == "<template>"
    ]
    if isinstance(error, jinja2.TemplateSyntaxError):
        trail.append(Place(error.name or name, error.lineno))
    if type(error) is jinja2.TemplateNotFound:
        error = tree.no_such_file(str(error.name))
    elif isinstance(error, jinja2.TemplateError):
        message = str(error.message).rstrip(".") + "." * (not str(error.message).endswith("?"))
        if unknown := re.fullmatch(r"No filter named '(.*)'( found)?\.", message):
            message += suggestion(unknown[1], [*JINJA_FILTERS, *filters.FILTERS])
        error = TronaError(message)
    elif isinstance(error, RecursionError):
        error = TronaError("imports, macros or data refer to themselves without end.")
    return describe(error, trail, name)
