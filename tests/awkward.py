"""Text files as people and other systems save them, and the contract that an edit keeps on each."""

import codecs
import re

from hypothesis import strategies as st

# Comments in any format that has `#`. Python's splitlines breaks the last two in places where no file format does.
NOISE = [b"", b" \t", b"#\ttabs\t", b"# Jos\xe9 in Latin-1", "# José".encode(), b"# page\x0cbreak", "#\u2028x".encode()]


@st.composite
def awkward_files(draw, lines, *, always=(), noise=NOISE):
    """The bytes of a file with some of `lines`, all of `always` in their order, and noise between them.

    Its lines end with LF, CRLF or either. It may have a BOM, and may lack its last line end.
    """
    bodies = draw(st.lists(st.sampled_from([*map(_encoded, [*lines, *noise])]), max_size=8))
    places = sorted(draw(st.integers(0, len(bodies))) for _ in always)
    for place, line in reversed(list(zip(places, always, strict=True))):
        bodies.insert(place, _encoded(line))
    ends = st.sampled_from(draw(st.sampled_from([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])))
    data = b"".join(body + draw(ends) for body in bodies)
    if draw(st.booleans()):
        data = data.removesuffix(b"\n").removesuffix(b"\r")
    return codecs.BOM_UTF8 * draw(st.booleans()) + data


def _encoded(line):
    return line if isinstance(line, bytes) else line.encode()


def lines_in(data):
    """The lines as text, without a BOM or line ends."""
    return [_body(line) for line in _raw_lines(data)]


def _raw_lines(data):
    return re.findall(rb"[^\n]*\n|[^\n]+", data.removeprefix(codecs.BOM_UTF8))


def _body(line):
    return line.removesuffix(b"\n").removesuffix(b"\r").decode(errors="surrogateescape")


def assert_rest_is_kept(before, after, named):
    """The lines that the pattern `named` does not match are the same, byte for byte and in their order.

    Only the last may gain or lose its line end. A BOM stays first, and no new kind of line end appears.
    """
    old, new = ([line for line in _raw_lines(data) if not re.search(named, _body(line))] for data in (before, after))
    assert old[:-1] == new[:-1]
    assert list(map(_body, old[-1:])) == list(map(_body, new[-1:]))
    if old and old[-1].endswith(b"\n") and new[-1].endswith(b"\n"):
        assert old[-1] == new[-1]
    assert after.startswith(codecs.BOM_UTF8) == before.startswith(codecs.BOM_UTF8)
    assert codecs.BOM_UTF8 not in after[1:]
    assert set(re.findall(rb"\r?\n?", after)) - {b""} <= (set(re.findall(rb"\r?\n", before)) or {b"\n"})


def converged(path, before, plan):
    """Put `before` at `path`, carry out what `plan()` gives in this process, and give the file's new bytes.

    Planning changes nothing and predicts both the changes and the content, and a second plan finds nothing to do.
    """
    path.write_bytes(before)
    planned = plan()
    assert path.read_bytes() == before, "planning changed the file"
    foreseen = planned.provides["path", str(path)].content if planned.action else before
    assert planned.carry_out() == planned.changes
    after = path.read_bytes()
    assert after == foreseen
    assert bool(planned.changes) == (after != before)
    assert not plan().changes
    return after
