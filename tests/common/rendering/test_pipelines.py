import copy

import pytest
from keyrings import encrypted
from trona.common.data.merging import STRATEGIES, merge_with
from trona.common.rendering.renderer import RenderError


@pytest.mark.parametrize(
    ("source", "data"),
    [
        ("", {}),
        ("{# nothing #}\n", {}),
        ("#!/usr/bin/env x\na: {{ 1 }}", {"a": 1}),
        ("#!yaml\na: '{{ 1 }}'", {"a": "{{ 1 }}"}),
        ("#! jinja | yaml\na: {{ 1 }}", {"a": 1}),
        ("#!yaml_jinja\na: {{ 1 }}", {"a": 1}),
        ('#!jinja|json\n{"a": {{ 1 }}}', {"a": 1}),
        ("#!json\n", {}),
        ("#!py\ndef run(): return {__sls__: __salt__['grains.get']('os')}", {"app": "Debian"}),
        ("#!py|yaml\ndef run(): return 'a: ' + __env__", {"a": "base"}),
    ],
)
def test_the_first_line_chooses_the_pipeline(site, source, data):
    assert site.data(source) == data


def test_the_default_pipeline_is_a_setting(site):
    site.options["renderer"] = "yaml"
    assert site.data("a: '{{'") == {"a": "{{"}


def test_a_py_file_template_gets_its_context(site):
    assert site.text("def run(): return f'{port} {context}'", "py", port=80) == "80 {'port': 80}"


def test_yamlex_joins_what_is_tagged(site):
    source = """
        #!yamlex
        list: !aggregate 1
        list: !aggregate [2, 1]
        map: !aggregate {x: 1}
        map: !aggregate {y: 2}
        reset: !aggregate 1
        !reset reset: !aggregate 2
        plain: {x: 1}
        plain: {y: 2}
        !aggregate by_key: 1
        !aggregate by_key: 2
        """
    data = site.data(source)
    assert data == {"list": [1, 2], "map": {"x": 1, "y": 2}, "reset": [2], "plain": {"y": 2}, "by_key": [1, 2]}
    later = site.data("#!yamlex\nlist: !aggregate 3\nmap: {z: 3}")
    assert merge_with(data, later, "aggregate") == data | {"list": [1, 2, 3], "map": {"z": 3}}
    assert merge_with(data, later, renderer="jinja|yamlex")["list"] == [1, 2, 3]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_merging_changes_neither_input(site, strategy):
    inputs = [site.data(f"#!yamlex\nm: !aggregate {{l: !aggregate [{n}], k{n}: 1}}") for n in (1, 2)]
    before = copy.deepcopy(inputs)
    merge_with(*inputs, strategy, merge_lists=True)
    assert inputs == before


def test_the_rendered_text_can_be_shown(site):
    site.write({"a/b.sls": "#!jinja|yaml\n{{ sls }}: {{ n }}\n"}, saltenv="dev")
    site.new_job()
    url = "salt://a/b.sls?saltenv=dev"
    assert site.context.call("slsutil.renderer", url, n=1) == {"a.b": 1}
    assert site.context.call("slsutil.renderer", url, n="[", show_text=True) == "#!jinja|yaml\na.b: [\n"
    assert site.context.call("slsutil.renderer", str(site.root / "dev/a/b.sls"), sls="x", n=2) == {"x": 2}


@pytest.mark.parametrize(
    ("source", "is_repeatable"),
    [("{{ [1 | yaml] }}", True), ("{{ [1] | random }}", False), ("#!py\ndef run(): return {}", False)],
)
def test_a_render_that_may_differ_next_time_says_so(site, source, is_repeatable):
    site.data(source)
    assert site.context.is_repeatable == is_repeatable


def test_gpg_decrypts_values_and_notes_them_as_secrets(site, keyring):
    site.options["gpg_keydir"] = keyring
    message = encrypted(keyring, b"hunter2\n")
    values = {
        "a": [message],
        "b": "pass=" + message.replace("\n", "\\n")[:-2],
        "c": encrypted(keyring, b"\xff\0"),
        "d": 1,
    }
    data = site.data("#!jinja|yaml|gpg\n{{ values }}", values=values)
    assert data == {"a": ["hunter2"], "b": "pass=hunter2", "c": b"\xff\0", "d": 1}
    assert site.context.secrets.mask("is hunter2") == "is **********"


def test_a_value_that_gpg_cannot_decrypt_is_a_fault(site, keyring):
    source = "#!jinja|yaml|gpg\ndb: {{ values }}"
    lines = encrypted(keyring, b"hunter2").splitlines()
    damaged = {"password": "\n".join(lines[:2] + lines[3:])}
    with pytest.raises(RenderError, match="there is no keyring folder"):
        site.data(source, values=damaged)
    site.options["gpg_keydir"] = keyring
    with pytest.raises(RenderError, match=r"app/init\.sls: cannot decrypt 'db:password': gpg: "):
        site.data(source, values=damaged)
