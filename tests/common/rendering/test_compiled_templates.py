import subprocess
import sys

import jinja2
import pytest
from trona.common.rendering import compiled


@pytest.fixture
def folder(site):
    site.new_job()
    return site.context.config.cache_path / "templates"


def test_a_later_job_compiles_only_what_changed(site, monkeypatch):
    assert site.data("a: {{ 1 }}") == {"a": 1}
    assert site.data("a: {{ 2 }}") == {"a": 2}
    monkeypatch.delattr(jinja2.Environment, "compile")
    assert site.data("a: {{ 1 }}") == {"a": 1}


def test_random_values_are_not_kept_with_the_code(site):
    source = "{% set a = 16 | random_str %}- '{{ a }}'\n- '{{ 16 | random_str }}'"
    assert len({*site.data(source), *site.data(source)}) == 4


@pytest.mark.parametrize("damage", [lambda stored: b"", lambda stored: stored[:-9], lambda stored: bytes(len(stored))])
def test_a_damaged_file_is_compiled_again(site, folder, damage):
    site.data("a: {{ 1 }}")
    [path] = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert site.data("a: {{ 1 }}") == {"a": 1}


def test_rendering_needs_no_cache_folder(site, folder):
    folder.parent.mkdir(parents=True)
    folder.write_text("in the way")
    assert site.data("a: {{ 1 }}") == {"a": 1}


def test_text_from_outside_the_tree_never_reaches_the_disk(site, folder):
    assert site.new_job().text("contents", b"hunter{{ 2 }}") == "hunter2"
    assert not list(folder.glob("*"))


def test_the_folder_is_bounded(site, folder, monkeypatch):
    monkeypatch.setattr(compiled, "COMPILED_TEMPLATE_BYTES", 40_000)
    for number in range(30):
        site.data(f"a: {{{{ {number} }}}}")
    assert 1 < len(list(folder.iterdir())) < 10


def test_plain_yaml_does_not_import_jinja(tmp_path):
    program = f"""
import pathlib, sys
sys.path[:] = {sys.path!r}
from templates import Site
print(Site(pathlib.Path({str(tmp_path)!r})).data("a: 1"), "jinja2" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'a': 1} False\n"
