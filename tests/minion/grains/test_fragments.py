"""Grains that a state run writes in pieces, checks, joins and publishes, as trees from Python 2's time do."""

import sys

from fleet import write_tree

SLS = """
    {% set home = opts.config_dir %}
    {% for name, fragment in pillar.fragments.iteritems() %}
    {{ home }}/pieces/{{ name }}:
      file.managed:
        - makedirs: true
        - contents: |
            {{ fragment | yaml(False) | indent(8) }}
      cmd.wait:
        - name: PYTHON -c 'import yaml; assert "bad" not in yaml.safe_load(open("{{ name }}"))'
        - cwd: {{ home }}/pieces
        - watch:
          - file: {{ home }}/pieces/{{ name }}
        - watch_in:
          - cmd: join
    {% endfor %}
    join:
      cmd.wait:
        - name: cat {{ home }}/pieces/* > {{ home }}/grains
    publish:
      module.wait:
        - name: mine.update
        - watch:
          - cmd: join
    """.replace("PYTHON", sys.executable)


def test_fragments_reach_the_mine_in_the_run_that_writes_them(fleet):
    def apply(fragments, code):
        write_tree(fleet.pillar, {"top.sls": "base: {'*': [it]}", "it.sls": f"fragments: {fragments}"})
        reports = fleet.trona("--out=json", "web1", "state.apply", "it", check=code).json["web1"]
        published = fleet.client.cmd("web1", "mine.get", ["web1", "grains.items"])["web1"]["web1"]
        return [report["__id__"] for report in reports.values() if report["changes"]], published

    write_tree(fleet.files, {"it.sls": SLS})
    fleet.start("web1", mine_functions={"grains.items": []})
    fragments = {"place": {"rack": {"row": 7}}, "role": {"roles": ["db"]}}
    changed, published = apply(fragments, 0)
    assert changed[-2:] == ["join", "publish"]
    assert (published["rack"], published["roles"]) == ({"row": 7}, ["db"])
    assert fleet.client.cmd("rack:row:7", "test.ping", tgt_type="grain") == {"web1": True}
    assert apply(fragments, 0)[0] == []
    changed, published = apply(fragments | {"role": {"bad": 1}}, 1)
    assert "publish" not in changed and "bad" not in published
