"""Files as people save them give the same result as clean ones, under any locale."""

import os
import subprocess

import pytest
from fleet import run, write_tree

TOP = "base:\n  'city:Zür*':\n    - match: grain\n    - café\n"
FILES = {
    "web1/minion.d/site.conf": "site:\n  name: Köln\n",
    "web1/grains": "city: Zürich\nnote: |\n  zwei\n  Zeilen\n",
    "web1/grains.d/row": "row: 東\n",
    "pillar/top.sls": TOP,
    "pillar/café.sls": "#!jinja|yaml\nmotd: |\n  Grüße\n  {{ grains.row }}\n",
    "files/top.sls": TOP,
    "files/data.json": '{"unit": "µ"}\n',
    "files/tö.jinja": "{{ pillar.motd }}{{ grains.note }}{{ salt['config.get']('site:name') }}\n",
    "files/café.sls": """\
{% import_json 'data.json' as data %}
{{ opts.config_dir }}/ä.txt:
  file.managed:
    - source: salt://tö.jinja
    - template: jinja
  cmd.run:
    - name: |
        echo {{ data.unit }} >> {{ opts.config_dir }}/ä.txt
""",
}


@pytest.mark.parametrize("locale", ["C.UTF-8", "POSIX", "de_DE.ISO-8859-1"])
def test_crlf_a_byte_order_mark_and_any_letters_under_any_locale(fleet, tmp_path, locale):
    if "8859" in locale:
        if not os.path.exists("/usr/share/i18n/locales/de_DE"):
            pytest.skip("needs the package locales")
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / locale], check=True)
        fleet.env["LOCPATH"] = str(tmp_path)
    fleet.env.update(LC_ALL=locale, PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    fleet.start("web1").trona("-G", "city:Zürich", "state.apply", check=0)
    assert (tmp_path / "web1/ä.txt").read_bytes().decode() == "Grüße\n東\nzwei\nZeilen\nKöln\nµ\n"


@pytest.mark.parametrize("name", ["grains", "minion.d/a.conf", "pillar/it.sls", "files/it.sls", "files/top.sls"])
@pytest.mark.parametrize("text", ["a:\n  b: 1\n\tc: 2\n", "\na:\n\t- b\n"])
def test_a_tab_that_indents_is_named_by_its_line(node, name, text):
    top = "base: {'*': [it]}"
    files = {"files/top.sls": top, "pillar/top.sls": top, "pillar/it.sls": "", "files/it.sls": "{{ pillar }}"}
    write_tree(node.folder, files | {name: ""})
    (node.folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    said = run("trona-call", "-c", node.folder, "--local", "state.apply")
    assert f"{name.rpartition('/')[2]}:3: a tab indents this line" in said.stdout + said.stderr
