"""What a reactor file gives for an event, whatever the event's text."""

import json
import shlex
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trona.common.config.loading import load
from trona.common.errors import TronaError
from trona.common.targeting.population import OneHost
from trona.common.targeting.target import Target
from trona.common.trees.roots import LocalTrees
from trona.master.config import MasterConfig
from trona.master.reactor.rendering import ReactorFiles

BREAKOUTS = [
    "x\n    - tgt: '*'",
    "x\nevil:\n  local.cmd.run:\n    - tgt: '*'",
    "x'\n      - runas: 'root",
    'x", runas: "root',
    "x, runas: root",
    "{runas: root}",
    "*anchor",
    "!!binary aGk=",
    "a # b",
    "\\n\\",
    "{{ 7 * 7 }}",
    "runas=root",
    "true",
    "0644",
    "",
    "\ue0000\ue001\x85\u2028",
]


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reactor")
    (folder / "master").write_text(f"root_dir: {folder}\nfile_roots: {{base: [{folder}/files]}}\n")
    (folder / "files").mkdir()
    (folder / "files/lib.jinja").write_text("{% macro say(text) %}said {{ text }}{% endmacro %}")
    config = load(MasterConfig, str(folder)).config

    def render(source, tag="a/b", **data):
        (folder / "it.sls").write_text(textwrap.dedent(source).lstrip("\n"))
        files = ReactorFiles(config, LocalTrees(config))
        return [action.request for action in files.actions(str(folder / "it.sls"), {"tag": tag, "data": data})]

    return render


EVERY_POSITION = """
    {% from 'lib.jinja' import say %}
    {% macro pair(name) %}- {{ name }}{% endmacro %}
    {% macro wrap() %}<{{ caller() }}>{% endmacro %}
    {% set block %}{{ data.x }}{% endset %}
    {% load_yaml as loaded %}only: {{ data.x }}{% endload %}
    id_{{ data.x }}:  # {{ data.x }}
      local.test.arg:
        - tgt: web1
        - arg:
          - {{ data.x }}
          {{ pair(data.x) }}
        - kwarg:
            single: '{{ data.x }}'
            double: "{{ data.x }}"
            literal: |-
              {{ data.x }}.
            longer: a {{ data.x }} b
            flow: {key: [{{ data.x }}]}
            upper: {{ data.x | upper }}
            quoted: echo {{ data.x | quote }}
            block_quoted: echo {{ block | quote }}
            filtered: echo {% filter quote %}{{ data.x }}{% endfilter %}
            called: {% call wrap() %}{{ data.x }}{% endcall %}
            recursive: {% for each in [data.x] recursive %}{{ each }}{% endfor %}
            imported: {{ say(data.x) }}
            loaded: {{ loaded | json }}
            map: {{ data }}
            json: {{ data | json | safe }}
            json_text: '{{ data | json }}'
            encoded: {{ data.x | tojson }}
            tilde: {{ '' ~ data.x ~ '' }}
            plus: {{ '' + data.x }}
            joined: {{ ['', data.x] | join('') }}
            separator: {{ ['', ''] | join(data.x) }}
            formatted: {{ '%s' | format(data.x) }}
            method: {{ '{}'.format(data.x) }}
            replaced: {{ 'a' | replace('a', data.x) }}
            fallback: {{ data.get('x', 'a') | default('b') }}
            indented: {{ 'a' | indent(data.x, true) }}
            among_written: {{ ['a', data.x] }}
"""


def check_every_position(render, text):
    [job] = render(EVERY_POSITION, x=text)
    assert (job.tgt, job.fun, job.arg) == ("web1", "test.arg", [text, text])
    assert json.loads(job.kwarg.pop("json_text")) == {"x": text}
    assert job.kwarg == {
        **dict.fromkeys(("single", "double", "recursive", "encoded"), text),
        **dict.fromkeys(("quoted", "block_quoted", "filtered"), f"echo {shlex.quote(text)}"),
        **dict.fromkeys(("tilde", "plus", "joined", "separator", "formatted", "method", "replaced", "fallback"), text),
        "indented": f"{text}a",
        "among_written": ["a", text],
        "map": {"x": text},
        "json": {"x": text},
        "literal": f"{text}.",
        "longer": f"a {text} b",
        "flow": {"key": [text]},
        "upper": text.upper(),
        "called": f"<{text}>",
        "imported": f"said {text}",
        "loaded": {"only": text},
    }


@pytest.mark.parametrize("text", BREAKOUTS)
def test_text_stays_one_value(render, text):
    check_every_position(render, text)


@settings(max_examples=100)
@given(st.text("'\"\n :-{}[],#&*|>\\=ab", max_size=12))
def test_any_text_stays_one_value(render, text):
    check_every_position(render, text)


def test_a_file_name_that_is_not_utf8_passes(render):
    [job] = render("a:\n  local.test.arg: [tgt: m, arg: [{{ data.path }}, {{ data | json }}]]", path="/\udcff")
    assert job.arg == ["/\udcff", {"path": "/\udcff"}]


def test_ordinary_salt_files_work(render):
    highstate, command, runner = render(
        """
        {% if data['act'] == 'go' and tag.split('/')[1] == 'b' %}
        {{ [].append(1) or '' }}
        highstate_{{ data['id'] }}:
          local.state.apply:
            - tgt: {{ data['id'] }}
            - ret: local,syslog
            - batch: 25%
            - queue: 1h
            - timeout: {{ data['n'] }}
            - args:
              - mods: app
              - pillar:
                  count: {{ data['n'] + 1 }}
                  event: {{ data | yaml(False) | indent(10) }}
        {% endif %}
        older:
          cmd.cmd.run:
            - tgt: 'G@os:Debian and not {{ data.id }}'
            - expr_form: compound
            - arg:
              - uptime
              - timeout=5
              - cwd=/srv/{{ data.id }}
              - 'env={"N": "{{ data.n }}"}'
        orchestrate:
          runner.state.orchestrate:
            - mods: deploy
            - pillar: {{ {'host': data.id} | json }}
        """,
        id="web1",
        act="go",
        n=3,
    )
    assert highstate.kwarg == {"mods": "app", "pillar": {"count": 4, "event": {"id": "web1", "act": "go", "n": 3}}}
    assert (highstate.tgt, highstate.ret, highstate.queue, highstate.timeout) == ("web1", ["local", "syslog"], 3600, 3)
    assert highstate.batches.sizes == "25%"
    assert (command.fun, command.tgt, command.arg) == ("cmd.run", "G@os:Debian and not web1", ["uptime"])
    assert command.kwarg == {"timeout": 5, "cwd": "/srv/web1", "env": {"N": "3"}}
    assert (runner.fun, runner.kwarg) == ("state.orchestrate", {"mods": "deploy", "pillar": {"host": "web1"}})


def test_json_and_python_files_work(render):
    [job] = render(
        '#!jinja|json\n{"a": {"local.test.arg": [{"tgt": "{{ data.id }}"}, {"arg": [{{ data|json }}]}]}}', id="m"
    )
    assert (job.tgt, job.arg) == ("m", [{"id": "m"}])
    [job] = render("#!py\ndef run():\n    return {'a': {'local.test.ping': [{'tgt': data['id']}]}}", id="m")
    assert job.tgt == "m"


def targeted(render, tgt, tgt_type, value, trust="[]"):
    source = f"a:\n  local.test.ping:\n    - tgt: {tgt}\n    - tgt_type: {tgt_type}\n    - trust: {trust}"
    return render(source, x=value)[0].tgt


@pytest.mark.parametrize(
    ("tgt", "tgt_type", "value"),
    [
        *(("{{ data.x }}", "glob", value) for value in ("*", "web?", "[a-z]", ["a", "b"], None)),
        ("{{ data.x }}*", "glob", ""),
        ("{{ data.x | json }}", "glob", "*"),
        *((tgt, "glob", "*") for tgt in ("{{ 'web' ~ data.x }}", "{{ data.x or '*' }}")),
        ("{{ data.x ~ '*' }}", "glob", ""),
        ("{{ data.x | load_yaml }}", "glob", "'*'"),
        ("{{ ['a', data.x] | join(',') }}", "list", "b"),
        ("{{ data.x }}", "list", "a,b"),
        ("{{ data.x }}", "list", ["a", "b"]),
        ("[{{ data.x }}]", "list", "a b"),
        ("role:{{ data.x }}", "grain", "*"),
        ("{{ data.x }}", "ipcidr", "0.0.0.0/0"),
        *(("{{ data.x }}", "compound", value) for value in ("a or b", "E@.", "*", "(a)")),
        ("{{ data.x }} web1", "compound", "not"),
        ("({{ data.x }} web1)", "compound", "not"),
        ("{{ data.x }}@.", "compound", "E"),
        ("web1", "{{ data.x }}", "pcre"),
    ],
)
def test_a_printed_value_cannot_widen_a_target(render, tgt, tgt_type, value):
    with pytest.raises(TronaError, match="could widen the target"):
        targeted(render, tgt, tgt_type, value)


@pytest.mark.parametrize(("tgt", "tgt_type"), [("{{ data.x }}$", "pcre"), ("E@{{ data.x }}$", "compound")])
def test_in_a_regular_expression_it_matches_itself(render, tgt, tgt_type):
    target = Target(targeted(render, tgt, tgt_type, "a.b"), tgt_type, {})
    assert [name for name in ("a.b", "axb") if target.select(OneHost(name, {}, dict))] == ["a.b"]


@pytest.mark.parametrize(
    ("tgt", "tgt_type", "expected"),
    [
        ("{% set t = 'web*' %}{{ t }}", "glob", "web*"),
        ("{{ '*' | yaml_dquote }}", "glob", "*"),
        ("{{ {'db': 'db[12]'}[data.x] }}", "glob", "db[12]"),
        ("{{ data.get('absent', 'web*') }}", "glob", "web*"),
        ("{{ data.x ~ '-*' }}", "glob", "db-*"),
        ("{{ ['a', 'b'] }}", "list", ["a", "b"]),
        ("{{ ['a', 'b'] | json }}", "list", ["a", "b"]),
        ("{{ ['a*', 'b*'] | join(' or ') }}", "{{ 'compound' }}", "a* or b*"),
        ("{{ 'G@role:' ~ data.x ~ ' and web*' }}", "compound", "G@role:db and web*"),
    ],
)
def test_the_authors_own_text_needs_no_trust(render, tgt, tgt_type, expected):
    assert targeted(render, tgt, tgt_type, "db") == expected


def test_written_text_serves_as_a_function_and_as_its_arguments(render):
    [job] = render(
        """
        {% set fun = 'test.arg' %}
        a:
          local.{{ fun }}:
            - tgt: m
            - arg:
              - {{ salt['cmd.run']('echo $A', env={'A': 'b'}, python_shell=True) }}
              - {{ salt['slsutil.merge']({'a': 'b'}, {'c': 1}, strategy='recurse') | yaml }}
              - {{ salt['config.get']('absent', 'c') | regex_replace('c', 'd') }}
        """
    )
    assert (job.fun, job.arg) == ("test.arg", ["b", {"a": "b", "c": 1}, "d"])


def test_trust_lets_the_event_choose(render):
    assert targeted(render, "{{ data.x }}", "glob", "web*", trust="tgt") == "web*"
    assert targeted(render, "{{ data.x }}", "list", ["a", "b"], trust="tgt") == ["a", "b"]
    source = "a:\n  local.service.{{ data.f }}:\n    - tgt: m\n    - kwarg: {{ data.k }}\n    - trust: [fun, args]"
    [job] = render(source, f="stop", k={"name": "x"})
    assert (job.fun, job.kwarg) == ("service.stop", {"name": "x"})


@pytest.mark.parametrize(
    ("source", "value", "fault"),
    [
        ("{{ data.x | json }}", {"a": {"local.test.ping": [{"tgt": "*"}]}}, "cannot print those"),
        ("a: {{ data.x }}", {"local.test.ping": [{"tgt": "*"}]}, "cannot print an action"),
        ("a:\n  local.test.ping:\n    - {{ data.x }}", {"tgt": "*"}, "cannot print an action's options"),
        ("a:\n  local.test.ping:\n    - {{ data.x }}: '*'", "tgt", "name cannot be printed"),
        ("a:\n  local.{{ data.x }}:\n    - tgt: m", "cmd.run", "the function is printed"),
        ("a:\n  local.cmd.run: [tgt: m, kwarg: {{ data.x | json }}]", {"runas": "root"}, "choose the arguments"),
        ("a:\n  local.cmd.run: [tgt: m, arg: {{ data.x }}]", ["a", "b"], "choose the arguments"),
        ("a:\n  local.cmd.run: [tgt: m, args: [{{ data.x }}: root]]", "runas", "name is printed"),
        ("a:\n  local.cmd.run: [tgt: m, batch: {{ data.x }}]", None, "`batch` is blank"),
        ("a:\n  local.cmd.run: [tgt: m, subset: {{ data.x }}]", "", "`subset` is blank"),
        ("a:\n  local.cmd.run: [tgt: m, batch: 1, max_fail: {{ data.x }}]", None, "`max_fail` is blank"),
        ("a:\n  local.cmd.run: [tgt: m, max_fail: 0]", 0, "`max_fail` needs a `batch`"),
        ("a:\n  local.cmd.run: [tgt: m, trust: {{ data.x }}]", "tgt", "written out"),
        ("a:\n  local.a.b: [tgt: m, args: {p: {k: 1, {{ data.x }}: 2} }]", "k", "the same as another key"),
        ("a:\n  wheel.key.accept: [match: {{ data.x }}]", "*", "could widen"),
        ("a:\n  runner.key.delete: [arg: [{{ data.x }}]]", "*", "could widen"),
        ("a:\n  local.test.ping: [tgt: m, tgt_typ: glob]", 0, "Did you mean 'tgt_type'"),
        ("a:\n  local.test.ping: []", 0, "`tgt` is missing"),
        ("a:\n  local.test.ping: [tgt: m, timeout: soon]", 0, "timeout"),
        ("a:\n  caller.test.ping: []", 0, "Write local.test.ping, with a `tgt`"),
        ("a:\n  remote.test.ping: []", 0, "is not local.MODULE.FUNCTION"),
        ("a:\n  wheel.config.apply: []", 0, "There are key.accept"),
        ("\n\na: {{ data.y }}", 0, "it.sls:1: .*no attribute 'y'"),
    ],
)
def test_refusals(render, source, value, fault):
    with pytest.raises(TronaError, match=fault):
        render(source, x=value)
