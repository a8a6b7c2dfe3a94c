"""A fault names the file and line as written, and the imports that led there."""

import pytest
from trona.common.rendering.renderer import RenderError


def fault(site, source):
    with pytest.raises(RenderError) as raised:
        site.data(source)
    return raised.value


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b: {{ nothing }}", "'nothing' is undefined."),
        ("b: {{ [{'k': nothing}] }}", "'nothing' is undefined."),
        ("b: {{ {'k': nothing} | yaml }}", "'nothing' is undefined."),
        ("b: {{ grains.nothing }}", "has no attribute 'nothing'"),
        ("b: {{ 1 + }}", "unexpected 'end of print statement'"),
        ("b: {{ 1 | yamel }}", "Did you mean 'yaml'?"),
        ("b: {{ 1 / 0 }}", "ZeroDivisionError"),
        ("b: {{ raise('Set a port.') }}", "Set a port."),
        ("b: {{ salt['test.pong']() }}", "Did you mean 'test.ping'?"),
        ("b: {{ salt.test.echo() }}", "the argument 'text' is missing"),
        ("b: {{ '[' | load_yaml }}", "load_yaml"),
        ("{% include 'app/init.sl' %}", "Did you mean 'app/init.sls'?"),
        ("{% break %}", "outside loop"),
        ("k1: {{ 1 }}", "the key 'k1' appears twice"),
        ("b: c: d", "mapping values are not allowed"),
        ("\tb: 1", "a tab indents this line"),
    ],
)
def test_the_line_is_the_one_in_the_source(site, line, message):
    error = fault(site, "{# a\ncomment #}\n{%- for n in range(9) %}\nk{{ n }}: []\n{%- endfor %}\n" + line + "\n")
    assert str(error).startswith("app/init.sls:6: ")
    assert message in str(error)


def test_a_fault_in_an_import_gives_the_chain(site):
    site.write({"map.jinja": "\n\n\n{% import 'lib.jinja' as lib %}", "lib.jinja": "{##}\n{{ nothing }}"})
    error = fault(site, "a: 1\n{% from 'map.jinja' import lib %}")
    assert error.file == "lib.jinja"
    assert str(error) == "lib.jinja:2: 'nothing' is undefined.\n  from map.jinja:3\n  from app/init.sls:2"


@pytest.mark.parametrize("content", ["{% if true %}\na: 1\n{% endif %}\na: 2", "#\n#\n#\n{% if %}", b"#\n#\n#\n\xff"])
def test_a_fault_in_imported_yaml_names_that_file(site, content):
    site.write({"d.yaml": content})
    error = fault(site, "{% import_yaml 'd.yaml' as d %}")
    assert error.file == "d.yaml"
    assert str(error).startswith("d.yaml:4: ")
    assert str(error).endswith("\n  from app/init.sls:1")


def test_bad_yaml_from_an_include_names_the_include(site):
    site.write({"part.sls": "b: 1\na: 2\n"})
    assert str(fault(site, "a: 1\n\n\n{% include 'part.sls' %}")) == "part.sls:2: the key 'a' appears twice."


def test_files_that_import_each_other_give_a_short_message(site):
    site.write({"a.jinja": "{% import 'b.jinja' as b %}", "b.jinja": "{% import 'a.jinja' as a %}"})
    message = str(fault(site, "{% import 'a.jinja' as a %}"))
    assert "without end" in message
    assert len(message.splitlines()) == 3


def test_places_are_those_of_the_source(site):
    site.write({"part.sls": "#\nincluded: 1\n"})
    source = """
        #jinja2: {"lstrip_blocks": true}
        {% macro two() -%}
        m1: 1
        m2: 2
        {%- endmacro %}
        {% for n in (1, 2) -%}
        k{{ n }}:
          inner: x
        {% endfor -%}
        {{ two() }}
        {% include 'part.sls' %}
        last: 1
        """
    places = {}
    site.data(source, places=places)
    lines = {":".join(path): place.line for path, place in places.items()}
    assert lines == {"k1": 7, "k1:inner": 8, "k2": 7, "k2:inner": 8, "m1": 10, "m2": 10, "included": 2, "last": 12}
    assert places["included",].file == "part.sls"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("#!py\ndef run():\n    return {}['k']", "app/init.sls:3: KeyError: 'k'"),
        ("#!py\n\ndef run(:", "app/init.sls:3: invalid syntax."),
        ("#!py\nraise SystemExit(3)", "app/init.sls:2: SystemExit: 3"),
        ("#!py\n", "app/init.sls:1: a py template must define run()."),
        ("#!jinja|json\n{% if 1 %}\n{\n{% endif %}\n'a'}", "app/init.sls:5: this is not JSON"),
        ("#!mako|yaml\n", "app/init.sls:1: there is no renderer 'mako'."),
        ("#!yaml|jinja\na: 1", "app/init.sls:1: jinja needs text"),
        ("#jinja2: {nonsense}\n", "app/init.sls:1: The options after #jinja2: are not JSON"),
    ],
)
def test_faults_of_other_renderers(site, source, message):
    assert str(fault(site, source)).startswith(message)
