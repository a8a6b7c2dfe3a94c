import ast
import logging
from pathlib import Path

import pytest
from trona.common.rendering.renderer import RenderError

_RESULTS = [pair.splitlines() for pair in Path(__file__).with_name("salt_results.txt").read_text("utf-8").split("\n\n")]


@pytest.mark.parametrize(("expression", "result"), _RESULTS[1:], ids=lambda line: line[:40])
def test_the_result_is_salts(site, expression, result):
    assert site.text(f"{{{{ {expression} }}}}") == ast.literal_eval(result)


def test_the_yaml_filter_keeps_the_order_of_a_states_context(site):
    assert site.text("{{ m | yaml }}", m={"b": [{"z": 1, "y": 2}], "a": 3}) == "{b: [{z: 1, y: 2}], a: 3}"


def test_merges_in_place_change_the_callers_map_and_others_do_not(site):
    source = """
        {% set m = {'a': {'b': 1}} %}
        {% do salt['defaults.merge'](m, {'a': {'c': 2}}) %}
        {% do salt['slsutil.update'](m, {'a': {'d': 3}}) %}
        {% do salt['grains.filter_by']({'Debian': m}, merge={'e': 4}) %}
        {% do salt['defaults.merge'](m, {'a': {'no': 0}}, in_place=False) %}
        {% do salt['slsutil.merge'](m, {}).a.clear() %}
        {% do salt['defaults.deepcopy'](m).a.clear() %}
        {{ m }}
        """
    assert site.data(source) == {"a": {"b": 1, "c": 2, "d": 3}, "e": 4}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("defaults.merge(none, {})", "in_place=False"),
        ("slsutil.merge({}, [])", "Only maps can be merged, not list"),
        ("slsutil.merge({}, {}, 'recursive')", "Did you mean 'recurse'"),
        ("slsutil.serialize('jason', 1)", "Did you mean 'json'"),
        ("slsutil.deserialize('toml', '=')", "Cannot read this as toml"),
        ("slsutil.findup('', 'nothing')", "There is no nothing"),
        ("slsutil.banner(3)", "more than 3 columns"),
        ("grains.filter_by({'Debian': {}}, merge='x')", "Only maps can be merged, not str"),
        ("hashutil.base64_b64decode('a')", "not Base64"),
        ("hashutil.digest_file('/no/such/file')", "No such file"),
    ],
)
def test_a_bad_argument_is_explained(site, call, message):
    with pytest.raises(RenderError, match=message):
        site.text(f"{{{{ salt.{call} }}}}")


def test_functions_that_look_in_the_tree(site):
    site.write({"app/defaults.yaml": "a: {b: 1}", "app/conf/x/y": "", "map.jinja": ""})
    source = """
        - {{ salt.defaults.get('app:a:b') }}
        - {{ salt.defaults.get('app:nothing', 2) }}
        - {{ salt.slsutil.findup('app/conf/x', ['map.jinja', 'defaults.yaml']) }}
        - {{ salt.slsutil.findup('app/conf/x', 'map.jinja') }}
        - {{ [salt.slsutil.file_exists('app'), salt.slsutil.dir_exists('app')] }}
        """
    assert site.data(source) == [1, 2, "app/defaults.yaml", "map.jinja", [False, True]]


def test_files_are_hashed_and_encoded(site):
    path = str(site.root / "binary")
    source = """
        {% do salt.hashutil.base64_decodefile('/wA=', path) %}
        - {{ salt.hashutil.base64_encodefile(path) }}
        - {{ salt.hashutil.digest_file(path, 'sha256') == path | file_hashsum == '/wA=' | base64_decode | sha256 }}
        """
    assert site.data(source, path=path) == ["/wA=", True]


def test_log_lines_are_masked(site, caplog):
    renderer = site.new_job()
    site.context.secrets.add("hunter2")
    renderer.text("t", b"{% do salt.log.warning({'password': 'hunter2', 'rate': '5%s'}) %}")
    assert caplog.record_tuples[0][1:] == (logging.WARNING, "{'password': '**********', 'rate': '5%s'}")


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("'q w e r t y q'.split() | map('upper') | unique | join", "QWERTY"),
        ("('q', 'w', 'e', 'r') | union(('t', 'w', 'y'))", "{'q', 'w', 'e', 'r', 't', 'y'}"),
        ("(('q', 'w') | unique - ('w',) | unique) | list", "['q']"),
        ("[1.5 | to_num, 2.0 | to_num, '7' | to_num]", "[1.5, 2, 7]"),
        ("['a', 'b'] | to_entries | from_entries", "{0: 'a', 1: 'b'}"),
        ("salt.slsutil.serialize('json', '[1.10]' | load_yaml)", "[1.10]"),
        ("salt.grains.filter_by('{012: twelve}' | load_yaml, 'osmajorrelease')", "twelve"),
        ("'{007: bond}' | load_yaml | traverse('7')", "bond"),
    ],
)
def test_nothing_is_lost_or_shuffled(site, expression, result):
    assert site.text(f"{{{{ {expression} }}}}") == result


@pytest.mark.parametrize(
    ("expression", "message"),
    [("'1,5G' | human_to_bytes", "not a size"), ("['8.8.8.8'] | ipaddr('privat')", "Did you mean 'private'")],
)
def test_a_slip_is_not_taken_for_zero_or_for_no_filter(site, expression, message):
    with pytest.raises(RenderError, match=message):
        site.text(f"{{{{ {expression} }}}}")
