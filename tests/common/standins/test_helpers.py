"""The stand-ins for Salt's helpers, as a `py` template sees them."""

import pytest
from trona.common.functions.context import Context
from trona.common.rendering.renderer import RenderError
from trona.common.standins import table

# Salt 3008.4 gives the same, though its `depends` acts only once its loader has seen the function.
ANSWERS = [
    ("utils.path.which('no such program')", None),
    ("utils.path.which_bin(['no such program', 'sh'])[-3:]", "/sh"),
    ("utils.path.join('/a', '/b')", "/a/b"),
    ("utils.platform.is_windows()", False),
    ("utils.stringutils.to_str(b'\\xc3\\xa9')", "é"),
    ("utils.stringutils.to_bytes('é')", b"\xc3\xa9"),
    ("utils.data.decode({b'a': (b'b', 1)})", {"a": ["b", 1]}),
    ("utils.data.decode([b'\\xff'], keep=True)", [b"\xff"]),
    ("utils.data.is_true('True'), salt.utils.data.is_true('yes'), salt.utils.data.is_true('2')", (True, False, True)),
    ("utils.data.traverse_dict_and_list({'a': [{'b': 1}]}, 'a:b')", 1),
    ("utils.data.repack_dictlist(['a', {'b': 1}])", {"a": None, "b": 1}),
    ("utils.data.compare_dicts({'a': 1}, {'a': 2})", {"a": {"old": 1, "new": 2}}),
    ("utils.dictupdate.update({'a': {'b': [1]}}, {'a': {'b': [2]}}, merge_lists=True)", {"a": {"b": [1, 2]}}),
    ("utils.dictupdate.merge({'a': {'b': 1}}, {'a': {'c': 2}})", {"a": {"b": 1, "c": 2}}),
    ("utils.args.clean_kwargs(a=1, __pub_jid=2)", {"a": 1}),
    ("utils.args.split_input('a, b')", ["a", "b"]),
    ("utils.versions.compare('1.10', '>', '1.9')", True),
    ("utils.versions.version_cmp('1.2', '1.2.1')", -1),
    ("utils.versions.LooseVersion('2.0') >= '2.0'", True),
    ("utils.yaml.safe_load('mode: 0644')", {"mode": 644}),
    ("utils.yaml.safe_dump({'a': [1]}, default_flow_style=False)", "a:\n- 1\n"),
    ("utils.validate.net.ipv4_addr('10.0.0.1/24'), salt.utils.validate.net.ipv4_addr('::1')", (True, False)),
    ("utils.decorators.depends('no_such', fallback_function=lambda: 2)(lambda: 1)()", 2),
    ("utils.decorators.depends('os', True)(lambda: 1)()", 1),
    ("utils.decorators.memoize(len)([1])", 1),
]


def evaluate(site, *lines):
    return site.data("#!py\nimport salt.utils\ndef run():\n" + "".join(f"    {line}\n" for line in lines))


@pytest.mark.parametrize(("call", "expected"), ANSWERS)
def test_a_helper_answers_as_salts_does(site, call, expected):
    assert evaluate(site, f"return salt.{call}") == expected


def test_every_member_of_the_table_exists():
    for name in table._MEMBERS:
        module = table.StandIn(name, Context())
        assert all(hasattr(module, member) for member in module.__all__), name


def test_six_is_that_of_python_3(site):
    lines = ["from salt.ext import six", "from salt.ext.six.moves.urllib.parse import quote"]
    assert evaluate(site, *lines, "return next(six.iteritems({1: 2})), quote(' '), six.PY2") == ((1, 2), "%20", False)


def test_an_atomic_write_that_fails_leaves_the_file(site, tmp_path):
    (path := tmp_path / "kept" / "file").parent.mkdir()
    path.write_text("old")
    path.chmod(0o640)
    opening = f"with salt.utils.atomicfile.atomic_open('{path}') as file:"
    with pytest.raises(RenderError, match="ZeroDivisionError"):
        evaluate(site, f"{opening} file.write('new'); 1 / 0")
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])
    evaluate(site, f"{opening} file.write('new')")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("import salt.cloud", r"^app/init.sls:4: Trona has no stand-in for salt.cloud\."),
        ("salt.utils.files.nothing()", r"^app/init.sls:4: Trona has no stand-in for salt.utils.files.nothing\."),
        ("salt.utils.decorators.path.which('no such')(run)()", "needs the program no such"),
        ("salt.client.LocalClient()", "only in a runner"),
    ],
)
def test_what_is_missing_is_named(site, line, said):
    with pytest.raises(RenderError, match=said):
        evaluate(site, line)
