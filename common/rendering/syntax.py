"""Salt's tags, and what Trona adds to a template's code. Editing this file retires the compiled templates."""

from jinja2 import compiler, ext, nodes
from jinja2.parser import Parser

_FORMS = ("yaml", "json", "text")


class DataTags(ext.Extension):
    """`import_yaml FILE as NAME`, `load_yaml as NAME ... endload`, their twins for JSON and text, and `profile`."""

    tags = {"profile", *(f"{verb}_{form}" for verb in ("import", "load") for form in _FORMS)}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        tag = parser.stream.current
        verb, _, form = tag.value.partition("_")
        if verb == "import":
            imported = parser.parse_import()
            value = _filtered(nodes.Name(imported.target, "load"), f"load_{form}")
            return [imported, nodes.Assign(nodes.Name(imported.target, "store"), value).set_lineno(tag.lineno)]
        next(parser.stream)
        parser.stream.expect("name:as")
        if verb == "profile":
            parser.parse_expression()
            return parser.parse_statements(("name:endprofile",), drop_needle=True)
        target = parser.parse_assign_target()
        body = parser.parse_statements(("name:endload",), drop_needle=True)
        return [nodes.AssignBlock(target, _filtered(None, f"load_{form}"), body).set_lineno(tag.lineno)]


def _filtered(value: nodes.Expr | None, name: str) -> nodes.Filter:
    return nodes.Filter(value, name, [], [], None, None)


class Generator(compiler.CodeGenerator):
    """Before each piece of output, the code notes its origin, so that a later fault can name the line as written."""

    def visit_Template(self, node: nodes.Template, frame: compiler.Frame | None = None) -> None:
        self._check_loop_controls(node, in_loop=False)
        super().visit_Template(node, frame)

    def _check_loop_controls(self, node: nodes.Node, *, in_loop: bool) -> None:
        """Jinja leaves this to Python, whose message has a line of the generated code."""
        if isinstance(node, nodes.Break | nodes.Continue) and not in_loop:
            self.fail(f"'{type(node).__name__.lower()}' outside loop", node.lineno)
        in_loop = isinstance(node, nodes.For) or (in_loop and not isinstance(node, nodes.Macro | nodes.CallBlock))
        for child in node.iter_child_nodes():
            if isinstance(child, nodes.Stmt):
                self._check_loop_controls(child, in_loop=in_loop)

    def visit_Output(self, node: nodes.Output, frame: compiler.Frame) -> None:
        for child in node.nodes:
            self._note_origin(child, frame)
            super().visit_Output(nodes.Output([child], lineno=child.lineno), frame)

    def visit_Concat(self, node: nodes.Concat, frame: compiler.Frame) -> None:
        if frame.eval_ctx.volatile or frame.eval_ctx.autoescape:
            super().visit_Concat(node, frame)
        else:
            self.write("environment.joined(")
            self.visit(nodes.List(node.nodes), frame)
            self.write(")")

    def visit_FilterBlock(self, node: nodes.FilterBlock, frame: compiler.Frame) -> None:
        self._note_origin(node, frame)
        super().visit_FilterBlock(node, frame)

    def visit_CallBlock(self, node: nodes.CallBlock, frame: compiler.Frame) -> None:
        self._note_origin(node, frame)
        super().visit_CallBlock(node, frame)

    def start_write(self, frame: compiler.Frame, node: nodes.Node | None = None) -> None:
        """The value of a filter block, a call block or a recursive loop is printed as that of a `{{ }}` is."""
        super().start_write(frame, node)
        self.write("environment.finalize(" if node else "(")

    def end_write(self, frame: compiler.Frame) -> None:
        self.write(")")
        super().end_write(frame)

    def _note_origin(self, node: nodes.Node, frame: compiler.Frame) -> None:
        if frame.buffer is None:
            self.writeline(f"environment.origin = {(self.name, node.lineno, isinstance(node, nodes.TemplateData))!r}")

    def _output_child_to_const(self, node: nodes.Expr, frame: compiler.Frame, finalize: object) -> str:
        # Jinja would run `{{ 16 | random_str }}` while compiling, and the result would be kept with the code.
        if not isinstance(node, nodes.TemplateData):
            raise nodes.Impossible
        return str(node.data)


class MarkingGenerator(Generator):
    """For a template with placeholders, which must tell its own text from its data's."""

    def visit_Const(self, node: nodes.Const, frame: compiler.Frame) -> None:
        if isinstance(node.value, str):
            self.write(f"environment.concat([{node.value!r}])")
        else:
            super().visit_Const(node, frame)


EXTENSIONS = (ext.ExprStmtExtension, ext.LoopControlExtension, DataTags)
