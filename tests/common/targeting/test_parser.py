"""The target parser and matchers, without daemons."""

import contextlib
import time

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from trona.common.codec import pack
from trona.common.errors import UsageError
from trona.common.targeting.population import OneHost
from trona.common.targeting.target import Target, nodegroup_expression
from trona.master.grain_index import GrainIndex

HOSTS = {
    "web1": {"os": "Debian", "roles": ["web", "cache"], "ipv4": ["10.0.0.1"]},
    "web2": {"os": "Rocky", "roles": ["web"], "ipv4": ["10.0.1.1"]},
    "db1": {"os": "Debian", "ipv4": ["10.0.0.2"]},
    "db2": {"os": "Alpine", "roles": [], "ipv6": ["fd00::1"]},
}
NODEGROUPS = {"edge": "web1 or db2", "loop": "N@loop"}
WORDS = {
    "*": set(HOSTS),
    "web*": {"web1", "web2"},
    "db[1,2]": {"db1", "db2"},
    "nobody": set(),
    "L@web1,db1,nobody": {"web1", "db1"},
    "E@(web|db)2": {"web2", "db2"},
    r"E@web\)?1": {"web1"},
    "E@[)d]b": {"db1", "db2"},
    "G@os:deb*": {"web1", "db1"},
    "G;@roles;cache": {"web1"},
    "P@os:(rocky|alpine)": {"web2", "db2"},
    "S@10.0.0.0/24": {"web1", "db1"},
    "S@fd00::1": {"db2"},
    "N@edge": {"web1", "db2"},
}
TYPES = ("glob", "list", "pcre", "grain", "grain_pcre", "ipcidr", "nodegroup", "compound")


class Indexed:
    """A population held as the master holds it."""

    def __init__(self, hosts):
        self.ids, self.index = set(hosts), GrainIndex()
        self.by_grain, self.grain_names = self.index.by_grain, self.index.names
        for minion, grains in hosts.items():
            self.index.set(minion, pack(grains))


def spelt(operand, binding, gap):
    text, own_binding, _ = operand
    return text if own_binding >= binding else f"({gap}{text}{gap})"


def joined(operator, left, right, gap):
    """An expression is its text, how tightly that binds, and the ids that it should match."""
    if operator == "not":
        return f"not {spelt(left, 2, gap)}", 2, set(HOSTS) - left[2]
    binding, ids = (1, left[2] & right[2]) if operator == "and" else (0, left[2] | right[2])
    space = gap if left[1] < binding and right[1] < binding else " "  # an operator may touch two brackets
    return space.join([spelt(left, binding, gap), operator, spelt(right, binding, gap)]), binding, ids


expressions = st.recursive(
    st.sampled_from([(word, 2, ids) for word, ids in WORDS.items()]),
    lambda inner: st.builds(joined, st.sampled_from(["and", "or", "not"]), inner, inner, st.sampled_from(["", " "])),
    max_leaves=12,
)
PIECES = [*"()[]{}*?+|\\:@,/- \0\udcff", *WORDS, "and", "or", "not", "G@", "P@", "E@", "N@loop", "(?", "(?a)", "(?u)"]
junk = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10).map("".join)


@settings(max_examples=300)
@given(expressions)
def test_master_and_minion_both_agree_with_set_algebra(expression):
    text, _, expected = expression
    target = Target(text, "compound", NODEGROUPS)
    assert target.select(Indexed(HOSTS)) == expected
    assert {minion for minion, grains in HOSTS.items() if target.select(OneHost(minion, grains))} == expected


@settings(max_examples=600)
@given(junk, st.sampled_from(TYPES), st.sampled_from([":", ":", "", "("]))
@example("(?a)(?u)x", "pcre", ":")
@example("[[a]]", "pcre", ":")
@example("a{99999999999999999999}", "pcre", ":")
@example("(" * 5000, "pcre", ":")
@example("(" * 5000, "compound", ":")
@example("not " * 5000 + "web1", "compound", ":")
@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")
def test_junk_is_a_target_or_a_usage_error(text, kind, delimiter):
    with contextlib.suppress(UsageError):
        assert Target(text, kind, NODEGROUPS, delimiter).select(Indexed(HOSTS)) <= set(HOSTS)


GRAINS = {
    "os": "Debian",
    "roles": ["web", "Cache", 7],
    "app": {"db": {"host": "pg1"}, "url": "http://x:80/y", 80: "http"},
    "disks": [{"name": "sda"}, {"name": "sdb"}],
    "flag": True,
    "cpu": "Intel(R) Xeon",
}


def matches(text, kind):
    return bool(Target(text, kind, {}).select(OneHost("web1", GRAINS)))


@pytest.mark.parametrize(
    "text",
    [
        *("OS:DEBIAN", "roles:cache", "roles:7", "roles:0:web", "roles:-1:7", "flag:true", "cpu:Intel(R) X*"),
        *("app:db:host:pg?", "app:*:host:pg1", "app:*:*:pg1", "app:db", "app:80:http", "app:url:http://x:80/*"),
        *("disks:name:sdb", "disks:0:name:sda", "disks:*:name:sdb", "disks:*:sdb"),
    ],
)
def test_grain_targets_that_match(text):
    assert matches(text, "grain")


@pytest.mark.parametrize("text", ["os:deb", "os:", "nope:*", "roles:1:web", "app:*:pg1", "disks:1:name:sda", "os:x:*"])
def test_grain_targets_that_do_not_match(text):
    assert not matches(text, "grain")


def test_a_grain_pattern_may_hold_the_delimiter():
    assert matches("os:(?:deb|ubu)", "grain_pcre")
    assert matches(r"app:url:http://x:\d+", "grain_pcre")
    assert matches("app:*:host:pg", "grain_pcre")
    assert matches("app:url:http:", "grain_pcre")
    for blank in ("os:", "app:url:"):
        with pytest.raises(UsageError, match="would match any value"):
            matches(blank, "grain_pcre")
    with pytest.raises(UsageError, match="not a regular expression"):
        matches("os:(?:deb", "grain_pcre")


@pytest.mark.parametrize(
    "text",
    ["a and", "or a", "a b", "(a", "a)", "()", "not", "X@a", "G@os", "L@", "not g@os:a", "not a,b", "not web(1|2)"],
)
def test_a_malformed_compound_is_refused(text):
    with pytest.raises(UsageError):
        Target(text, "compound", {})


def test_a_nodegroup_may_be_a_list_but_not_a_loop():
    assert nodegroup_expression(["web1", "db*"]) == "web1 or db*"
    assert nodegroup_expression(["G@os:a", "and", "db*"]) == "G@os:a and db*"
    with pytest.raises(UsageError, match="loop -> loop"):
        Target("loop", "nodegroup", NODEGROUPS)


def test_many_slow_patterns_share_one_time_limit():
    target, start = Target(" or ".join(["E@(a+)+b"] * 2000), "compound", {}), time.process_time()
    with pytest.raises(UsageError, match="Simplify"):
        target.select(OneHost("a" * 18, {}))
    assert time.process_time() - start < 2


def test_the_index_follows_changes_and_removals():
    fleet, target = Indexed(HOSTS), Target("os:debian", "grain", {})
    assert target.select(fleet) == {"web1", "db1"}
    fleet.index.set("web2", pack({"os": "Debian"}))
    fleet.index.set("web1", pack({}))
    fleet.index.remove("db1")
    assert target.select(fleet) == {"web2"}
