"""A blank value never makes a file state remove or copy more."""

import pytest
from fleet import write_tree


def test_blank_sources_and_patterns_are_refused_before_the_run(area):
    write_tree(area.node.files, {"site/a": ""})
    area.put({"www/uploads/a": ""})
    states = {
        "file.recurse: [source: 'salt://', clean: true]": "names no folder",
        "file.recurse: [source: 'salt:///?saltenv=base']": "names no folder",
        "file.recurse: [source: [salt://none, 'salt://']]": "names no folder",
        "file.recurse: [source: salt://site, include_pat: '', clean: true]": "include_pat is blank",
        "file.recurse: [source: salt://site, include_pat: E@]": "include_pat is blank",
        "file.recurse: [source: salt://site, exclude_pat: null, clean: true]": "exclude_pat is blank",
        "file.directory: [exclude_pat: [logs, ''], clean: true]": "exclude_pat is blank",
        "file.symlink: [target: elsewhere, backupname: '', force: true]": "backupname is blank",
        "file.symlink: [target: '', force: true]": "must be a path",
        "file.copy: [source: '', force: true]": "not an absolute path",
    }
    sls = "".join(f"s{n}: {{{text.replace('[', '[name: @/www, ', 1)}}}\n" for n, text in enumerate(states))
    faults = area.apply(sls + "@/www: {file.absent: [name: '']}\n@/new/: file.managed")
    expected = [*states.values(), "not an absolute path", "ends in a slash"]
    assert [fault for fault, words in zip(faults, expected, strict=True) if words not in fault] == []
    assert area.names() == ["www", "www/uploads", "www/uploads/a"]


def test_a_path_whose_end_a_template_left_blank_is_not_taken_for_its_folder(area):
    write_tree(area.node.files, {"sites/one/a": "", "a.zip": ""})
    area.put({"releases/1/a": "", "releases/2/a": "", "file": "", "meant/a": ""})
    before = area.names("releases")
    reports = area.apply("""
{% set blank = pillar.get('release', '') %}
@/releases/{{ blank }}:
  file.absent
twice:
  file.absent:
    - name: "@/releases/{{ blank }}/{{ blank }}"
cleaned: {file.directory: [name: @/releases/{{ blank }}, clean: true]}
modes: {file.directory: [name: @/releases/{{ blank }}, mode: 700, recurse: [mode]]}
onto: {file.recurse: [name: @/releases/{{ blank }}, source: salt://sites/one, clean: true]}
from: {file.recurse: [name: @/releases, source: salt://sites/{{ blank }}]}
moved: {file.rename: [name: @/old, source: @/releases/{{ blank }}]}
copied: {file.copy: [name: @/releases/{{ blank }}, source: @/meant/, force: true]}
linked: {file.symlink: [name: @/current, target: @/releases/{{ blank }}]}
extracted: {archive.extracted: [name: @/releases/{{ blank }}, source: salt://a.zip, clean_parent: true]}
harmless: {file.directory: [name: @/releases/{{ blank }}]}
meant: {file.absent: [name: @/meant/]}
""")
    assert [name for name, report in reports.items() if "left part" not in report["comment"]] == [
        "harmless",
        "meant",
    ]
    assert area.names("releases") == before and not (area / "meant").exists()


def test_a_blank_is_seen_in_a_macro_and_in_an_expression(area):
    area.put({f"{name}/kept": "" for name in ("tilde", "plus", "block", "macro", "imported", "meant")})
    write_tree(area.node.files, {"map.jinja": f"{{% set imported = '{area / 'imported'}/' ~ pillar.get('a', '') %}}"})
    area.apply("""
{% from 'map.jinja' import imported %}
{% set tilde, plus = '@/tilde/' ~ '', '@/plus' + '/' + '' %}
{% set block %}@/block/{{ '' }}{% endset %}
{% macro remove(release) %}
@/macro/{{ release }}: file.absent
{% endmacro %}
{{ remove('') }}
others: {file.absent: [names: {{ [tilde, plus, block, imported, '@/meant/' ~ '' ~ 'kept'] }}]}
""")
    assert [name for name in area.names() if "/" in name] == [
        f"{name}/kept" for name in ("block", "imported", "macro", "plus", "tilde")
    ]


@pytest.mark.parametrize(
    "expression",
    [
        "'@/releases/%s' % old",
        "'%s/%s' % ('@/releases', old)",
        "'@/releases/%(old)s' % {'old': old}",
        "'@/releases/%s' | format(old)",
        "'@/releases/{}'.format(old)",
        "'@/releases/{old}'.format(old=old)",
        "['@/releases', old] | join('/')",
        "['@/releases', old] | map('trim') | join('/')",
        "'/'.join(['@/releases', old])",
    ],
)
def test_a_blank_is_seen_in_a_formatted_or_joined_path(area, expression):
    area.put({"releases/1/app": "", "releases/2/app": ""})
    sls = "{%% set old = %r %%}\nold: {file.absent: [name: {{ %s }}]}"
    assert "left part" in area.apply(sls % ("", expression))["old"]["comment"]
    assert area.apply(sls % ("1", expression))["old"]["result"] is True
    assert area.names("releases") == ["2", "2/app"]


def test_force_does_not_replace_a_folder_that_is_named_with_a_slash(area):
    area.put({"conf.d/other": "", "new": ""})
    reports = area.apply("""
copy: {file.copy: [name: @/conf.d/, source: @/new, force: true]}
rename: {file.rename: [name: @/conf.d/, source: @/new, force: true]}
link: {file.symlink: [name: @/conf.d/, target: @/new, force: true]}
""")
    assert ["drop the last slash" in report["comment"] for report in reports.values()] == [True] * 3
    assert area.names() == ["conf.d", "conf.d/other", "new"]


def test_the_systems_folders_are_never_removed(area):
    faults = area.apply("/etc/: file.absent\n/var/lib: {file.directory: [clean: true]}", "test=True")
    assert ["a folder of the system" in fault for fault in faults] == [True] * 2


def test_a_blank_does_not_turn_an_applications_folder_into_the_hosts(area):
    sls = """
removed: {file.absent: [name: {{ '' }}/var/tmp]}
home: {file.directory: [name: /home/{{ '' }}, mode: 701]}
prefixed: {file.absent: [name: {{ '' }}@/none]}
"""
    assert ["left part" in report["comment"] for report in area.apply(sls, "test=True").values()] == [True, True, False]


def test_the_whole_environment_is_copied_only_on_request(area):
    area.apply("@/all: {file.recurse: [source: salt://.]}")
    assert area.names("all") == ["it.sls"]
