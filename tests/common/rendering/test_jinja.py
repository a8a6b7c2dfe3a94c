import hypothesis
import pytest
from hypothesis import strategies
from trona.common.rendering.renderer import RenderError


def test_a_formula_finds_its_map_and_defaults(site):
    site.pillar = {"app": {"port": 81}}
    site.write(
        {
            "app/defaults.yaml": "port: 80\nos: {{ grains.os }}\nfolder: {{ tpldir }}\n",
            "app/map.jinja": """
                {% import_yaml tpldir ~ "/defaults.yaml" as app %}
                {% do app.update(pillar.app) %}
                """,
        }
    )
    source = """
        {% from tpldir ~ "/map.jinja" import app with context %}
        settings: {{ app }}
        """
    assert site.data(source) == {"settings": {"port": 81, "os": "Debian", "folder": "app"}}


def test_a_file_knows_where_it_is(site):
    names = ["saltenv", "sls", "slspath", "sls_path", "slsdotpath", "slscolonpath", "tplfile", "tpldir", "tpldot"]
    source = "\n".join(f"- '{{{{ {name} }}}}'" for name in names)
    nested = ["base", "a.b.c", "a/b", "a_b", "a.b", "a:b", "a/b/c.sls", "a/b", "a.b"]
    assert site.data(source, "a/b/c.sls", "a.b.c") == nested
    assert site.data(source, "c.sls", "c") == ["base", "c", "", "", "", "", "c.sls", ".", ""]


def test_an_import_with_context_has_the_importers_folder(site):
    site.write({"lib/where.jinja": "{% set here = tpldir %}"})
    source = """
        {% from "lib/where.jinja" import here as own %}
        {% from "lib/where.jinja" import here as shared with context %}
        [{{ own }}, {{ shared }}]
        """
    assert site.data(source) == ["lib", "app"]


def test_relative_imports_start_at_the_importing_file(site):
    site.write({"lib/a.jinja": "{% include './b.jinja' %}", "lib/b.jinja": "lib", "app/b.jinja": "app"})
    assert site.data("[{% include '../lib/a.jinja' %}, {% include './b.jinja' %}]") == ["lib", "app"]


def test_an_import_cannot_leave_the_tree(site):
    (site.root / "outside").write_text("x")
    for name in ("../../outside", site.root / "outside"):
        with pytest.raises(RenderError, match="There is no file"):
            site.data(f"{{% include '{name}' %}}")


def test_a_missing_include_can_be_optional(site):
    site.write({"there": "1"})
    assert site.data("[{% include 'gone' ignore missing %}{% include ['gone', 'there'] %}]") == [1]


def test_changes_to_an_import_last_for_one_file(site):
    site.write({"d.yaml": "seen: []", "map.jinja": "{% import_yaml 'd.yaml' as d %}{% set map = d %}"})
    source = b"""
        {%- from 'map.jinja' import map %}{% do map.seen.append(1) %}
        {%- from 'map.jinja' import map as again %}{{ again }}"""
    renderer = site.new_job()
    assert [renderer.data(name, source) for name in ("a.sls", "b.sls")] == [{"seen": [1]}] * 2


def test_data_tags(site):
    site.write({"a.json": '{"n": {{ 1 + 1 }}}', "a.txt": "plain\n"})
    source = """
        {% import_json "a.json" as a %}{% import_text "a.txt" as b %}
        {% load_yaml as c %}
        n: {{ a.n }}
        {% endload %}
        {% load_json as d %}[true]{% endload %}{% load_text as e %}x{% endload %}
        {% profile as "slow" %}{{ [a, b, c, d, e, "k: v" | load_yaml] }}{% endprofile %}
        """
    assert site.data(source) == [{"n": 2}, "plain", {"n": 2}, [True], "x", {"k": "v"}]


def test_functions_by_item_and_attribute(site):
    source = """
        - {{ salt['grains.get']('os') }}
        - {{ salt.grains.get('nothing', default=3) }}
        - {{ 'test.ping' in salt }}
        - {{ 'test.nothing' in salt or salt['no.thing'] is defined or salt.get('no.thing') is not none }}
        """
    assert site.data(source) == ["Debian", 3, True, False]


def test_pillar_is_fetched_only_for_a_template_that_names_it(site):
    site.write({"lib.jinja": "{% set os = grains.os %}", "secret.jinja": "{% set n = pillar | length %}"})
    site.data("{% from 'lib.jinja' import os with context %}pillar: {{ os }}")
    site.data("#!py\ndef run(): return __grains__")
    assert site.pillar_reads == 0
    assert site.data("{% from 'secret.jinja' import n %}n: {{ n }}") == {"n": 0}
    assert site.pillar_reads == 1


def test_grains_are_read_by_key(site):
    class Recording(dict):
        def __getitem__(self, key):
            read.append(key)
            return super().__getitem__(key)

        def __iter__(self):
            raise AssertionError("every grain was read")

        items = keys = values = copy = __iter__

    read = []
    site.grains = Recording(site.grains)
    assert site.data("[{{ grains.os }}, {{ grains['id'] }}]") == ["Debian", "web1"]
    assert read == ["os", "id"]


def test_python_2_methods_and_loop_controls(site):
    source = "{% for k, v in m.iteritems() %}{% if v > 1 %}{% break %}{% endif %}{{ k }}{% endfor %}"
    assert site.text(source, m={"a": 1, "b": 2, "c": 0}) == "a"


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__.__mro__",
        "salt._context.config",
        "salt['test.ping'].func.__self__",
        "salt['test.ping'].__globals__",
        "grains.__class__",
        "grains['__class__']",
        "'{0.__class__}'.format(grains)",
        "'' | method_call('__reduce_ex__', 2)",
    ],
)
def test_the_sandbox_hides_pythons_internals(site, expression):
    with pytest.raises(RenderError):
        site.text(f"{{{{ {expression} }}}}")


_SCALARS = strategies.none() | strategies.booleans() | strategies.integers() | strategies.floats(allow_nan=False)
_VALUES = strategies.recursive(
    _SCALARS | strategies.text(),
    lambda inner: strategies.lists(inner) | strategies.dictionaries(strategies.text(max_size=20), inner),
    max_leaves=8,
)


def test_a_printed_map_reads_back_the_same(site):
    renderer = site.new_job()

    @hypothesis.given(_VALUES)
    def check(value):
        source = b"printed: {{ m }}\nyaml: {{ m | yaml }}"
        assert renderer.data("a.sls", source, {"m": {"v": value}}) == {"printed": {"v": value}, "yaml": {"v": value}}

    check()


def test_a_file_template_prints_as_python_does(site):
    assert site.text("{{ none }} {{ m }}\n", m={"a": [None, (1,)], "b": "x\ny"}) == (
        """None {'a': [None, (1,)], 'b': "x\\ny"}\n"""
    )


@pytest.mark.parametrize("source", ["a: 1\nb: |\n  é\n  y\n", "{% set n = 1 %}\na: {{ n }}\nb: |\n  é\n  y\n"])
@pytest.mark.parametrize("first_line", ["", "#!jinja|yaml\n"])
def test_crlf_and_a_byte_order_mark_change_nothing(site, source, first_line):
    saved = ("\ufeff" + first_line + source).replace("\n", "\r\n").encode()
    assert site.data(saved) == {"a": 1, "b": "é\ny\n"}


def test_options_come_from_the_config_or_the_first_line(site):
    body = "{% if true %}\nx\n{% endif %}\n"
    assert site.text(body) == "\nx\n\n"
    assert site.text('#jinja2: {"trim_blocks": true}\n\n' + body) == "\nx\n\n"
    site.options["jinja_env"] = {"variable_start_string": "<<", "variable_end_string": ">>"}
    assert site.text("<< 1 + 1 >>") == "2"


def test_a_binary_file_passes_unchanged(site):
    for binary in (b"\x89PNG\r\n\0{{\xff }}", b"\x02\xfe{%\r\n"):
        assert site.text(binary).encode(errors="surrogateescape") == binary
