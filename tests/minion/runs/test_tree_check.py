"""state.check on a whole tree."""

import pytest
from fleet import run, write_tree

TREE = {
    "web/init.sls": """
        {% if grains.os == 'Plan9' %}
        {{ sls }}-front:
          plumber.rule:
          - name: a
          cmd:
            - run
            - runas_password: {{ pillar.absent }}
        {% else %}
        page:
          file.managed:
            - source: salt://web/files/page.html
            - template: jinja
            - contents: |
                not.a_state:
            {#- a comment
                of two lines #}
            - makedirs: sometimes
        {% endif %}
        {% set ports = salt['plumber.ports']() | frobnicate %}
        {% set v = salt.pillar.get('a', colour=1) %}
        {% if 'maybe.there' in salt %}{{ salt['maybe.there']() }}{% endif %}
        {% load_yaml as data %}
        only:
          some.data:
        {% endload %}
        extend:
          page:
            file.levitate: []
        short: test.nopp
        flow: {module.run: [plumber.flush: []]}
        old:
          module.run:
            - name: plumber.drain
        """,
    "web/files/page.html": "<p>\n{{ ports | select('sorted') | map('shout') }}",
    "web/files/other_tool.yml": "{{ .Values | quote }} {{ a | b64 }}",
    "web/macros.jinja": "{% macro site(id) %}\n{{ id }}:\n  plumber.site:\n    - port: 1\n{% endmacro %}",
    "db.sls": "{% from 'web/macros.jinja' import site %}\na:\n  file.managed:\n    - template: cheetah\nb: own.present",
    "mako.sls": "#!mako|yaml\n",
    "broken.sls": "\n{% trans %}",
    "code.sls": "#!py\ndef run():\n    return __salt__['plumber.states']()",
    "pillar/users.sls": "users:\n  ada.lovelace:\n    - admin",
    "_modules/mine_too.py": """
        import salt.utils.path
        import salt.cloud
        from salt.utils.vmware import connect
        salt.utils.path.which('a').upper(), salt.utils.path.levitate()
        try:
            import salt.utils.older_name
        except ImportError:
            pass
        """,
    "objects.sls": "#!pyobjects\nfrom salt://code.sls import run",
    "_modules/old.py": "print 'hello'",
    "_states/own.py": "def present(name): pass",
    "_modules/elsewhere.py": "def __virtual__(): return False\ndef ping(): pass",
    "fine.sls": "fine: test.nop\n{% if false %}{{ salt['elsewhere.ping']() }}{% endif %}",
}
EXPECTED = [
    ("_modules/mine_too.py:2", "salt.cloud"),
    ("_modules/mine_too.py:3", "salt.utils.vmware"),
    ("_modules/mine_too.py:4", "salt.utils.path.levitate"),
    ("_modules/old.py:1", "not Python 3"),
    ("broken.sls:1", "unknown tag 'trans'"),
    ("code.sls:3", "'plumber.states'"),
    ("db.sls:4", "not 'cheetah'"),
    ("mako.sls:1", "renderer 'mako'"),
    ("web/files/page.html:2", "filter 'shout'"),
    ("web/files/page.html:2", "test 'sorted'"),
    ("web/init.sls:3", "state 'plumber.rule'"),
    ("web/init.sls:7", "'runas_password' is not supported"),
    ("web/init.sls:17", "'makedirs' must be"),
    ("web/init.sls:19", "filter 'frobnicate'"),
    ("web/init.sls:19", "function 'plumber.ports'"),
    ("web/init.sls:20", "no argument 'colour'"),
    ("web/init.sls:28", "'file.levitate'"),
    ("web/init.sls:29", "Did you mean 'test.nop'?"),
    ("web/init.sls:30", "'plumber.flush'"),
    ("web/init.sls:33", "'plumber.drain'"),
    ("web/macros.jinja:3", "'plumber.site'"),
]


@pytest.fixture
def check(node):
    return lambda *words, code: run(
        "trona-call", "-c", node.folder, "--local", "--out=json", "state.check", *words, check=code
    ).json["local"]


def assert_all_found(findings):
    assert [finding.split(": ")[0] for finding in findings] == [place for place, _ in EXPECTED]
    assert [text for (_, text), finding in zip(EXPECTED, findings, strict=True) if text not in finding] == []


def test_all_that_is_unsupported_is_listed_at_once_and_nothing_is_rendered(node, check, tmp_path):
    write_tree(node.files, TREE | {"acts.sls": f"{{% do salt['cmd.run']('touch {tmp_path}/ran') %}}"})
    assert_all_found(check(code=1)["unsupported"])
    assert not (tmp_path / "ran").exists()


def test_a_minion_checks_its_masters_tree(fleet):
    write_tree(fleet.files, TREE | {"top.sls": "base: {'*': [fine]}"})
    checked = fleet.start("web1").trona("--out=json", "web1", "state.check", "tree=True", check=1).json
    assert_all_found(checked["web1"]["unsupported"])


def test_what_this_host_does_not_use_is_a_warning_and_a_fault_is_told_once(node, check):
    files = {"a/init.sls": "a: test.nop", "a/other.sls": "b: plumber.b", "c.sls": "c: plumber.c"}
    write_tree(node.files, files | {"top.sls": "base: {'*': [a]}"})
    assert [warning.split(": ")[0] for warning in check(code=0)["warnings"]] == ["a/other.sls:1", "c.sls:1"]
    assert len(check("a", code=0)["warnings"]) == len(check("c", code=1)) == 1


def test_a_clean_tree_passes_and_an_empty_one_does_not(node, check):
    node.files.mkdir()
    assert "no SLS to check" in check("tree=True", code=1)
    write_tree(node.files, {"a.sls": "a: test.nop"})
    assert check("tree=True", code=0) == {"files": 1, "unsupported": [], "warnings": []}


def test_reactors_orchestrations_and_proxy_modules_are_judged_as_what_they_are(node, check):
    files = {
        "react.sls": """
            a:
              local.state.apply:
                - tgt: {{ data['id'] }}
              cmd.cmd.run:
                - tgt: m
              wheel.key.accept:
                - match: m
              wheel.config.apply:
                - key: k
              caller.test.ping: []
            """,
        "orch.sls": """
            {% set up = salt.saltutil.runner('manage.up') %}
            a:
              salt.state:
                - tgt: m
            b:
              salt.parallel_runners:
                - runners: {}
            """,
        "_proxy/lamp.py": "import salt.cloud",
    }
    write_tree(node.files, files)
    checked = check("tree=True", code=1)
    found = places(checked["unsupported"])
    assert (found, checked["warnings"]) == (["_proxy/lamp.py:1", "orch.sls:6", "react.sls:8", "react.sls:10"], [])


def places(findings):
    return [finding.split(": ")[0] for finding in findings]


def test_an_import_hides_no_states_and_those_of_macros_count(node, check):
    files = {
        "a/init.sls": "{% set port = 1 %}\na: plumber.a",
        "b/init.sls": """
            {% from 'a/init.sls' import port %}
            {% from 'lib/macros.sls' import site %}
            {% import_yaml tpldir ~ '/data.sls' as data %}
            b: plumber.b
            """,
        "b/data.sls": "users:\n  ada.lovelace:\n    - admin: true",
        "c/data.sls": "{% for n in [1] %}\n  c{{ n }}:\n    plumber.c:\n      - port: 1\n{% endfor %}",
        "lib/macros.sls": """
            {% import '_parts/bodies.tmpl' as bodies %}
            {% macro site(id) %}
              {{ id }}-site:
                plumber.site
              {{ id }}-page:
                file.managed:
                  - makedirs: sometimes
            {% endmacro %}
            """,
        "_parts/bodies.tmpl": "{% macro body() %}\n  plumber.body:\n    - port: 1\n{% endmacro %}",
        "d/files/config.jinja": "{% from 'd/files/macros.jinja' import job %}",
        "d/files/macros.jinja": "{% macro job() %}\njobs:\n  node.exporter:\n    - port: 1\n{% endmacro %}",
    }
    write_tree(node.files, files)
    expected = "_parts/bodies.tmpl:2 a/init.sls:2 b/init.sls:4 c/data.sls:3 lib/macros.sls:4 lib/macros.sls:7"
    assert places(check("tree=True", code=1)["unsupported"]) == expected.split()


def test_a_template_that_does_not_parse_fails_the_tree_whatever_its_name(node, check):
    sls = """
        a:
          file.managed:
            - source: salt://{{ tpldir }}/files/.bashrc
            - template: jinja
        b:
          file.recurse:
            - template: jinja
            - source:
              - salt://app/conf.d
        c:
          file.managed:
            {% if grains.os == 'Plan9' %}
            - source: salt://app/files/raw.sh
            {% else %}
            - template: jinja
            {% endif %}
        """
    broken = dict.fromkeys(["app/files/.bashrc", "app/conf.d/x/y.conf", "app/files/raw.sh"], "echo ${#a[@]}")
    write_tree(node.files, {"app/init.sls": sls} | broken)
    checked = check("tree=True", code=1)
    assert places(checked["unsupported"]) == ["app/conf.d/x/y.conf:1", "app/files/.bashrc:1"]
    assert places(checked["warnings"]) == ["app/files/raw.sh:1"]


def test_every_states_templates_are_rendered_with_its_own_variables(node, check, tmp_path):
    given = "template: jinja, context: {port: 1}, defaults: {host: a}"
    sls = f"""
        {tmp_path}/a: {{file.managed: [source: 'salt://t/one', user: nobody-yet, {given}]}}
        {tmp_path}/b: {{file.recurse: [source: 'salt://t', exclude_pat: '*.raw', user: nobody-yet, {given}]}}
        {tmp_path}/c: {{file.append: [source: 'salt://t/one', {given}]}}
        {tmp_path}/d: {{file.prepend: [source: 'salt://t/one', {given}]}}
        {tmp_path}/e: {{file.blockreplace: [source: 'salt://t/one', {given}]}}
        f: {{cmd.script: [source: 'salt://t/one', {given}]}}
        salt://t/one: {{cmd.wait_script: [{given}]}}
        h: {{debconf.set_file: [source: 'salt://t/one', {given}]}}
        {tmp_path}/i: {{file.managed: [contents: "{{{{ '{{{{ port }}}} {{{{ pillar.word }}}}' }}}}", {given}]}}
        {tmp_path}/j: {{file.managed: [source: /made/by/an/earlier/state, {given}]}}
        {tmp_path}/k: {{file.managed: [source: 'salt://t/two.raw', onlyif: false, {given}]}}
        """
    write_tree(node.files, {"it.sls": sls, "t/one": "\n{{ host }}:{{ port }}\n{{ pillar.word }}", "t/two.raw": "{{"})
    assert check("it", "pillar={word: w}", code=0)["states"] == 11
    faults = check("it", code=1)
    assert places(faults) == [f"it.sls:{line}" for line in range(1, 10)]
    assert all("t/one:2: 'dict object' has no attribute 'word'" in fault for fault in faults[:-1]), faults
    assert [path.name for path in tmp_path.iterdir()] == ["node"]


def test_a_template_that_may_need_an_earlier_state_is_a_warning(node, check):
    templates = {
        "a": "{{ salt['file.read']('/made/by/an/earlier/state') }}",
        "b": "{{ salt['cmd.run']('true') }}{{ misspelt }}",
        "c": "{{ salt['grains.get']('role').split(',')[1] }}",
        "e": "{{ grains.role }}",
        "f": "{% if %}",
    }
    states = {name: f"/{name}: {{file.managed: [source: 'salt://{name}', template: jinja]}}" for name in templates}
    states["d"] = "role: {grains.present: [value: web]}"
    write_tree(node.files, templates | {"it.sls": "\n".join(states[name] for name in "abcdef")})
    assert places(check("it", code=1)) == ["it.sls:2", "it.sls:3", "it.sls:6"]
    warnings = check("it", "exclude=[id: /b, id: /c, id: /f]", code=0)["warnings"]
    assert places(warnings) == ["it.sls:1", "it.sls:5"]


def test_an_sls_that_is_not_served_does_not_pass(node, check):
    write_tree(node.files, {"a.sls": "a: test.nop"})
    (node.files / "b.sls").symlink_to("/proc/version")
    [finding] = check("tree=True", code=1)["unsupported"]
    assert finding.startswith("b.sls:1: it is not served")
