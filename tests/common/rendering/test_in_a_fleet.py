from fleet import write_tree

PILLAR = {
    "top.sls": "base: {'*': [app]}",
    "map.jinja": "{% set app = salt.grains.filter_by({'default': {'port': 80}}, merge={'host': grains.id}) %}",
    "app.sls": """
        #!jinja|yamlex
        {% from 'map.jinja' import app %}
        app: !aggregate {{ app }}
        app: !aggregate {nonce: '{{ 16 | random_str }}'}
        """,
}
FILES = {
    "good.sls": "{{ pillar.app.host }}: [{{ pillar.app.port }}, {{ opts['__cli'] }}, '{{ pillar.app.nonce }}']",
    "bad.sls": "{% for n in (1, 2) %}\nkey: {{ n }}\n{% endfor %}",
    "tagged.sls": "#!yamlex\na: !aggregate {b: !aggregate 1}",
}


def test_pillar_and_files_render_through_the_daemons(fleet):
    write_tree(fleet.pillar, PILLAR)
    write_tree(fleet.files, FILES)
    fleet.start("web1")

    first, second = (fleet.client.cmd("web1", "slsutil.renderer", ["salt://good.sls"])["web1"] for _ in range(2))
    assert first["web1"][:2] == [80, "salt-minion"]
    assert first != second  # a random value is not cached

    failed = fleet.trona("web1", "slsutil.renderer", "salt://bad.sls", check=1)
    assert "bad.sls:2: the key 'key' appears twice." in failed.stdout
    assert "key: 2" in fleet.trona("web1", "slsutil.renderer", "salt://bad.sls", "show_text=True", check=0).stdout

    called = fleet.minions["web1"].call("--out=yaml", "slsutil.renderer", "salt://tagged.sls", check=0)
    assert called.stdout.split() == ["local:", "a:", "b:", "-", "1"]
