import pytest
from fleet import run, write_tree
from pillars import compiled
from trona.common.pillar.compiler import PillarError


def top(*names):
    return {"top.sls": f"base: {{'*': [{', '.join(names)}]}}"}


TWO = top("a", "b") | {"a.sls": "m: {x: 1, y: [1, 2]}\nk: a", "b.sls": "m: {y: [2, 3], z: 3}"}
ENVIRONMENTS = top("a") | {"a.sls": "v: base\nb: 1", "../dev/top.sls": "dev: {'*': [a]}", "../dev/a.sls": "v: dev"}
MATCHERS = """
    base:
      'web*': [glob]
      'web1,db1': [match: list, list]
      'w.b\\d': [match: pcre, pcre]
      'role:web': [match: grain, grain]
      'os:Deb.*': [match: grain_pcre, grain_pcre]
      '10.0.0.0/24': [match: ipcidr, ipcidr]
      'webs': [match: nodegroup, nodegroup]
      'G@role:web and not db*': [compound]
      'db*': [other]
"""
MATCHED = ("glob", "list", "pcre", "grain", "grain_pcre", "ipcidr", "nodegroup", "compound")

# Files, settings, and the pillar that Salt 3008.4 makes of them.
AS_IN_SALT = {
    "maps merge": (TWO, {}, {"m": {"x": 1, "y": [2, 3], "z": 3}, "k": "a"}),
    "lists join": (TWO, {"pillar_merge_lists": True}, {"m": {"x": 1, "y": [1, 2, 3], "z": 3}, "k": "a"}),
    "overwrite": (TWO, {"pillar_source_merging_strategy": "overwrite"}, {"m": {"y": [2, 3], "z": 3}, "k": "a"}),
    "aggregate": (
        top("a", "b") | {"a.sls": "#!yamlex\nv: !aggregate 1", "b.sls": "#!yamlex\nv: !aggregate 2"},
        {"pillar_source_merging_strategy": "aggregate"},
        {"v": [1, 2]},
    ),
    "every matcher": (
        {"top.sls": MATCHERS} | {f"{name}.sls": f"{name}: 1" for name in (*MATCHED, "other")},
        {"nodegroups": {"webs": "L@web1,web2"}},
        dict.fromkeys(MATCHED, 1),
    ),
    "order": ({"top.sls": "base: {'*': [order: '2', a], 'w*': [b]}", "a.sls": "v: a", "b.sls": "v: b"}, {}, {"v": "a"}),
    "matched twice": ({"top.sls": "base: {'*': [a, b], 'w*': [a]}", "a.sls": "v: a", "b.sls": "v: b"}, {}, {"v": "b"}),
    "ignore_missing": (top("ignore_missing: true", "gone", "a") | {"a.sls": "v: a"}, {}, {"v": "a"}),
    "globs and init": (
        top("'d.*'", "e") | {"d/b.sls": "v: b", "d/a.sls": "v: a", "e/init.sls": "e: 1"},
        {},
        {"v": "b", "e": 1},
    ),
    "an empty file": (top("a") | {"a.sls": "# nothing"}, {}, {}),
    "the includer wins": (
        top("a") | {"a.sls": "include: [b, c]\nv: a", "b.sls": "v: b\nw: b", "c.sls": "w: c"},
        {},
        {"v": "a", "w": "c"},
    ),
    "included, then matched": (top("a", "b") | {"a.sls": "include: [b]\nv: a", "b.sls": "v: b"}, {}, {"v": "b"}),
    "matched, then included": (
        top("a", "b", "c")
        | {"a.sls": "include: [z]\nv: a", "b.sls": "v: b\nw: b", "c.sls": "include: [a]", "z.sls": "w: z"},
        {},
        {"v": "a", "w": "b"},
    ),
    "a circle": (
        top("a") | {"a.sls": "include: [b]\nv: a", "b.sls": "include: [a]\nv: b\nw: b"},
        {},
        {"v": "a", "w": "b"},
    ),
    "defaults and key": (
        top("a")
        | {
            "a.sls": "include: [b: {defaults: {n: 7}, key: 'x:y'}]",
            "b.sls": "include: [c]\nb: {{ n }}",
            "c.sls": "c: {{ n }}",
        },
        {},
        {"x": {"y": {"b": 7, "c": 7}}},
    ),
    "relative": (top("d") | {"d/init.sls": "include: [.e]", "d/e.sls": "v: {{ sls }}"}, {}, {"v": "d.e"}),
    "a top file's include": (
        {"top.sls": "include: [more]\nbase: {'*': [order: 1, a]}", "more.sls": "base: {'w*': [b]}"}
        | {"a.sls": "v: a", "b.sls": "v: b\nw: b"},
        {},
        {"v": "a", "w": "b"},
    ),
    "base comes first": (ENVIRONMENTS, {}, {"v": "dev", "b": 1}),
    "pillarenv": (ENVIRONMENTS, {"pillarenv": "dev"}, {"v": "dev"}),
    "environments kept apart": (ENVIRONMENTS, {"pillar_source_merging_strategy": "none"}, {"v": "base", "b": 1}),
    "a source comes last": (top("a") | {"a.sls": "v: a"}, {"ext_pillar": [{"cmd_yaml": "echo v: %s"}]}, {"v": "web1"}),
    "ext_pillar_first": (
        {"top.sls": "base: {'I@w:2': [a]}", "a.sls": "v: {{ pillar.w + 1 }}"},
        {"ext_pillar": [{"cmd_yaml": "echo '{v: 1, w: 2}'"}], "ext_pillar_first": True},
        {"v": 3, "w": 2},
    ),
}


@pytest.mark.parametrize("case", AS_IN_SALT)
def test_the_pillar_is_salts(tmp_path, case):
    files, settings, expected = AS_IN_SALT[case]
    assert compiled(tmp_path, files, **settings) == expected


def test_a_file_that_a_glob_matches_again_is_merged_once(tmp_path):
    assert compiled(tmp_path, top("a", "b", "'a*'") | {"a.sls": "v: a", "b.sls": "v: b"}) == {"v": "b"}


def test_one_file_is_included_under_several_keys(tmp_path):
    includes = "include: [b: {defaults: {n: 1}, key: x}, b: {defaults: {n: 2}, key: y}]"
    assert compiled(tmp_path, top("a") | {"a.sls": includes, "b.sls": "n: {{ n }}"}) == {"x": {"n": 1}, "y": {"n": 2}}


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        (top("ngnix") | {"nginx.sls": ""}, "ngnix.sls", "Did you mean 'nginx'"),
        (top("a") | {"a.sls": "include: [b]"}, "b.sls", "no pillar SLS 'b'"),
        (top("a") | {"a.sls": "include: b"}, "a.sls", "include must be a list"),
        (top("a") | {"a.sls": "include: [b: {defaults: 1}]"}, "a.sls", "must be a map"),
        (top("a") | {"a.sls": "- 1"}, "a.sls", "gives a list"),
        (
            top("a") | {"a.sls": "include: [b]", "b.sls": "\n\nx: 1\nv: {{ nope }}"},
            "b.sls",
            "b.sls:2: 'nope' is undefined",
        ),
        ({"top.sls": "- base"}, "top.sls", "expected environments"),
        ({"top.sls": "prod: {'*': [a]}"}, "top.sls", "no environment 'prod'"),
        ({"top.sls": "base: {'db* and': [a]}"}, "top.sls", "the target 'db* and'"),
    ],
)
def test_a_fault_names_its_file(tmp_path, files, source, message):
    with pytest.raises(PillarError) as raised:
        compiled(tmp_path, files)
    assert raised.value.source == source
    assert message in str(raised.value)


def test_a_minion_without_a_master_compiles_its_own(tmp_path):
    write_tree(tmp_path, top("a") | {"a.sls": "tier: gold", "minion": f"root_dir: {tmp_path}"})
    options = ("-c", tmp_path, "--local", "--pillar-root", tmp_path, "--out=json")
    assert run("trona-call", *options, "pillar.filter_by", "{'g*': 1, default: 2}", "tier").json == {"local": 1}
