# The serializer, the dataset, and the file before and after.
CASES = [
    (
        "yaml",
        "{new: 1}",
        "# why\nz: 0640\nv: 1.10\nat: 12:30\non: yes\nday: 2020-01-01\nnone: ~\n",
        "# why\nz: 0640\nv: 1.10\nat: 12:30\non: yes\nday: 2020-01-01\nnone: ~\nnew: 1\n",
    ),
    (
        "yaml",
        "{v: 1.10, flag: true, same: yes}",
        "v: 1.1 # c\nflag: 1\nsame: on\n",
        "v: 1.10 # c\nflag: true\nsame: on\n",
    ),
    ("yaml", "{on: {pull: 1}}", "on:\n    push: 1\n\n# jobs\nb: 1", "on:\n    push: 1\n    pull: 1\n\n# jobs\nb: 1"),
    ("yaml", "{a: {y: [1]}, b: {c: 1}}", "a: {x: 01}\nb: {}\n", "a: {x: 01, y: [1]}\nb:\n  c: 1\n"),
    ("yaml", "{a: {l: [3], e: 1}}", "a:\n  l:\n  - 1\n  - 2\n  e:\nb: 1\n", "a:\n  l:\n  - 3\n  e: 1\nb: 1\n"),
    ("yaml", "{b: 1}", "---\na: |\n  text\n\n# end\n", "---\na: |\n  text\nb: 1\n\n# end\n"),
    ("yaml", '{a: {b: "one\\ntwo"}}', "a:\n  c: 1\n", "a:\n  c: 1\n  b: 'one\n\n    two'\n"),
    ("yaml", "{a: 1}", "# top\n--- {}\n# end\n", "# top\n---\na: 1\n# end\n"),
    ("yaml", "{a: 1}", "---\n# only a comment", "---\n# only a comment\na: 1\n"),
    ("yaml", "{b: {x: 2}}", "a: &a {x: 01}\nb: # c\n  <<: *a\n", "a: &a {x: 01}\nb: # c\n  <<: *a\n  x: 2\n"),
    ("yaml", "{a: {x: 2}}", "a: &a {x: 01, y: no}\nb: *a\n", "a: {x: 2, y: no}\nb: {x: 01, y: no}\n"),
    ("json", "{80: 1.10, b: 22:22}", '{"z": 1.10, "80": 1.1}', '{"z": 1.10, "80": 1.10, "b": "22:22"}'),
    (
        "json",
        "{a: {b: [1]}}",
        '{\n    "//": "one",\n    "//": "two",\n    "a": {}\n}\n',
        '{\n    "//": "one",\n    "//": "two",\n    "a": {\n        "b": [\n            1\n        ]\n    }\n}\n',
    ),
    ("json", "{a: 1}", "{}\n", '{\n  "a": 1\n}\n'),
    ("json", "{on: yes, 1.10: 2}", "", '{\n  "1.10": 2,\n  "on": true\n}\n'),
    (
        "configparser",
        "{main: {ev: ON, umask: 027, full: 90%}}",
        "# why\n[DEFAULT]\nHome = /h\n[main]\nPath = %(home)s/a\n",
        "# why\n[DEFAULT]\nHome = /h\n[main]\nPath = %(home)s/a\nev = ON\numask = 027\nfull = 90%\n",
    ),
    ("configparser", "{main: {ev: ON, bare: }}", "", "[main]\nev = ON\nbare\n\n\n"),
]


def test_a_merge_writes_only_the_values_that_differ(area):
    area.put({str(index): case[2] for index, case in enumerate(CASES)})
    area.converges(
        "".join(
            f"@/{index}: {{file.serialize: [merge_if_exists: true, serializer: {form}, dataset: {dataset}]}}\n"
            for index, (form, dataset, _, _) in enumerate(CASES)
        )
    )
    assert [(area / str(index)).read_text() for index in range(len(CASES))] == [case[3] for case in CASES]


def test_a_file_that_cannot_be_read_as_a_map_is_named_and_left_alone(area):
    area.put({"list": "- a\n", "false": "false\n", "broken": "a: 1\n b: [\n", "json": '{\n"a": 1,}'})
    before = area.snapshot()
    reports = area.apply("""
{% for name, form in {'list': 'yaml', 'false': 'yaml', 'broken': 'yaml', 'json': 'json'}.items() %}
@/{{ name }}: {file.serialize: [merge_if_exists: true, serializer: {{ form }}, dataset: {a: 2}]}
{% endfor %}
""")
    assert all(report["result"] is False and path in report["comment"] for path, report in reports.items()), reports
    assert area.snapshot() == before
