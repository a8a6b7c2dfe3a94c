"""The output forms, with text that is neither tidy nor UTF-8."""

import json
import unicodedata

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from trona.common.output.formats import FORMATS, render

NASTY = b"a\xff\x1b[2J\r\x07\x7f\xc2\x9b\xe2\x80\xae\xc3\xa9\nb"
PRINT_NASTY = "printf '" + "".join(f"\\{byte:03o}" for byte in NASTY) + "'"

texts = st.text() | st.text("\n\r\t\x1b\x7f\x85\u2028\u202e .0189e:-#'\"", max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


def is_safe(text):
    return not [c for c in text if c == "\u202e" or (unicodedata.category(c) in ("Cc", "Cs") and c not in "\n\t")]


@given(values)
@example("wait...")
def test_every_form_is_safe_and_those_for_programs_lose_nothing(value):
    assert all(is_safe(render(value, form)) for form in FORMATS)
    assert json.loads(render(value, "json")) == value
    assert yaml.load(render(value, "yaml"), yaml.CSafeLoader) == value


@pytest.mark.parametrize("form", FORMATS)
def test_a_minions_bytes_never_arrive_raw_and_can_be_recovered(shared, form):
    ran = shared.trona("web1", "cmd.run", PRINT_NASTY, f"--out={form}", check=0)
    assert is_safe(ran.stdout)
    shown = r"a\xff\x1b[2J\x0d\x07\x7f\x9b\u202eé"
    recovered = {
        "nested": lambda: ran.stdout == f"web1:\n    {shown}\n    b\n",
        "txt": lambda: ran.stdout == f"web1: {shown}\nweb1: b\n",
        "json": lambda: ran.json["web1"].encode(errors="surrogateescape") == NASTY,
        "jsonl": lambda: ran.lines["web1"]["return"].encode(errors="surrogateescape") == NASTY,
        "yaml": lambda: yaml.load(ran.stdout, yaml.CSafeLoader) == {"web1": NASTY},
        "quiet": lambda: ran.stdout == "",
    }
    assert recovered[form](), ran.stdout


def test_json_stays_strict_for_values_that_it_has_no_word_for():
    assert json.loads(render({b"k": b"\xff", 1: float("nan")}, "json")) == {"k": "\udcff", "1": "nan"}


def test_nested_has_salts_layout():
    lines = render({"b": [1, [2], {"c": "x\ny"}], "a": None}, "nested").split("\n")
    assert lines == [
        *("a:", "    None", "b:", "    - 1", "    |_", "      - 2", "    |_"),
        *("      ----------", "      c:", "          x", "          y"),
    ]
