"""A peer's bytes become a typed message or a ProtocolError, at a bounded cost."""

import contextlib
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trona.common import limits, messages, yamlfile
from trona.common.codec import pack, pack_for_daemon, unpack_bounded
from trona.common.errors import ProtocolError, TronaError
from trona.common.jobs.model import Job, Result
from trona.common.jobs.outcomes import whole_result
from trona.common.records import decode, encode, from_plain, to_plain

JOB = Job(jid="2" * 20, fun="test.arg", arg=["x" * 600, {1: [2.5, None]}], kwarg={"a": b"\xff"}, maxrunning=2)
RESULT = Result(jid=JOB.jid, outcome="ok", value=pack([1]), retcode=0, started=1.0, job=JOB)
SAMPLES = [
    messages.Run(job=JOB, expires=1.0),
    messages.Deliver(result=RESULT),
    messages.Hello(grains=pack({}), version="1", ledger="a"),
    messages.Standing(state="pending", reason="why"),
    messages.SendEvent(tag="a/b", data=b"\xc0", token="t"),
    messages.BeaconEvent(name="a", tag="b", data=b"\x80", token="t"),
    messages.Claim(id="web1"),
]
texts = st.text() | st.binary().map(lambda data: data.decode(errors="surrogateescape"))
scalars = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False) | st.binary() | texts
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(texts | st.integers(0, 99), inner), max_leaves=15
)


@given(values)
def test_a_value_crosses_unchanged(value):
    for message in (value, [value, "long enough to be counted" * 30]):
        assert unpack_bounded(pack(message)) == message


@settings(max_examples=500)
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 800), st.integers(0, 3), st.binary(max_size=5))))
def test_damaged_bytes_are_a_message_or_a_protocol_error(sample, edits):
    data = bytearray(encode(sample))
    for place, length, replacement in edits:
        start = place % (len(data) + 1)
        data[start : start + length] = replacement
    with contextlib.suppress(ProtocolError):
        message = from_plain(unpack_bounded(data), type(sample))
        assert isinstance(decode(encode(message), type(sample)), type(sample))


@given(st.sampled_from([*SAMPLES, JOB, RESULT]), st.integers(0, 30), values)
def test_any_value_in_any_field_is_a_message_or_a_protocol_error(sample, place, value):
    fields = sample.__struct_fields__
    with contextlib.suppress(ProtocolError):
        message = from_plain(to_plain(sample) | {fields[place % len(fields)]: value}, type(sample))
        assert isinstance(decode(encode(message), type(sample)), type(sample))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: type(sample).__name__)
def test_a_newer_releases_fields_are_ignored(sample):
    assert decode(pack(to_plain(sample) | {"new": [1]}), type(sample)) == sample


def list_header(size):
    return b"\xdd" + size.to_bytes(4)


BOMBS = {
    "empty promises": list_header(60_000) * 1000 + bytes(55_000),
    "lists that never end": (list_header(100_001) + b"\x90" * 100_000) * 20,
    "many empty lists": list_header(2_000_000) + b"\x90" * 2_000_000,
    "depth": b"\x91" * 60_000 + b"\x90",
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_before_it_is_built(name):
    tracemalloc.start()
    try:
        with pytest.raises(ProtocolError):
            unpack_bounded(BOMBS[name])
        assert tracemalloc.get_traced_memory()[1] < 5 * limits.MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("value", [list_header(10**7) * 1000 + bytes(10**7), b"\x91" * 500 + b"\x90", b"\xc1"], ids=len)
def test_an_unreadable_return_value_is_a_failed_result(value):
    result = whole_result(to_plain(JOB), "web1", {"outcome": "ok", "value": value})
    assert result["outcome"] == "failed"
    assert "cannot be read" in result["return"]


def test_the_item_limit_is_exact():
    assert pack_for_daemon([0] * (limits.VALUE_ITEMS - 1), limits.MIB, "It")
    with pytest.raises(TronaError, match="It has more than 100,000 items"):
        pack_for_daemon([0] * limits.VALUE_ITEMS, limits.MIB, "It")


def test_yaml_aliases_and_nesting_are_bounded():
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
    with pytest.raises(TronaError, match=r"grains:7: aliases expand to more than 1,000,000 values"):
        yamlfile.load(laughs, "grains")
    with pytest.raises(TronaError, match="nested more than 100 levels"):
        yamlfile.load("[" * 101 + "]" * 101, "grains")
