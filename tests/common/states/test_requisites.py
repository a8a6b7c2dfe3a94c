import itertools

from hypothesis import given
from hypothesis import strategies as st
from trona.common.states.catalog import Catalog
from trona.common.states.model import Origin

TARGETS = {
    "same": "succeed_without_changes",
    "changed": "succeed_with_changes",
    "failed": "fail_without_changes",
    "spoilt": "fail_with_changes",
}
# What Salt 3008.4 does with same, changed, failed and spoilt, and then with each pair of them.
# r: runs, w: runs and reacts, s: is skipped, f: fails without running.
SALT = {
    "require": "rrff rfffff",
    "require_any": "rrff rrrrrf",
    "watch": "rwff wfffff",
    "watch_any": "rwff wrrwwf",
    "onchanges": "srss rssrrs",
    "onchanges_any": "srss rssrrs",
    "onfail": "ssrr srrrrr",
    "onfail_any": "ssrr srrrrr",
    "onfail_all": "ssrr sssssr",
}


def letter(report):
    if report.get("__state_ran__") is False:
        return "s" if report["result"] else "f"
    return "w" if report["changes"] else "r"


def test_each_requisite_decides_as_in_salt_in_a_dry_run_too(node):
    cases = [*itertools.combinations(TARGETS, 1), *itertools.combinations(TARGETS, 2)]
    lines = [f"{name}: test.{fun}" for name, fun in TARGETS.items()]
    lines += [f"{kind}{n}: {{test.nop: [{kind}: {list(case)}]}}" for kind in SALT for n, case in enumerate(cases)]
    for words in ([], ["test=True"]):
        reports = node.apply("\n".join(lines), *words)
        found = {kind: "".join(letter(reports[f"{kind}{n}"]) for n in range(len(cases))) for kind in SALT}
        assert found == {kind: letters.replace(" ", "") for kind, letters in SALT.items()}


def test_prereq_runs_first_and_only_before_a_change(node, tmp_path):
    reports = node.apply(f"""
        outer: {{test.succeed_with_changes: [prereq: [inner]]}}
        change: {{cmd.run: [name: 'true', cwd: {tmp_path}/later, onchanges: [cause]]}}
        inner: {{cmd.run: [name: mkdir {tmp_path}/later, prereq: [change]]}}
        cause: {{test.succeed_with_changes: [order: last]}}
        quiet: {{test.nop: [prereq_in: [idle]]}}
        idle: test.succeed_with_changes
        refusing: {{test.fail_without_changes: [prereq: [held]]}}
        held: test.succeed_with_changes
        needless: {{test.succeed_with_changes: [prereq: [doomed]]}}
        doomed: {{test.fail_without_changes: [comment: the true cause]}}
        """)
    changed = [name for name, report in reports.items() if report["changes"] and report["result"]]
    assert changed == ["cause", "outer", "inner", "change"]
    assert (letter(reports["idle"]), letter(reports["held"])) == ("s", "f")
    assert (letter(reports["needless"]), reports["doomed"]["comment"]) == ("f", "the true cause")


def test_listen_reacts_once_at_the_end_and_use_lends_arguments(node):
    reports = node.apply("""
        ear: {cmd.wait: [name: echo heard, listen: [test: 'cause*']]}
        deaf: {cmd.wait: [name: echo never, listen: [lender]]}
        cause1: test.succeed_with_changes
        cause2: {test.succeed_with_changes: [listen_in: [cmd: echo heard]]}
        lender: {test.nop: [comment: lent, use_in: [given]]}
        taker: {test.nop: [use: [lender]]}
        given: test.nop
        own: {test.nop: [comment: mine, use: [lender]]}
        """)
    assert list(reports)[-2:] == ["own", "listener_ear"]
    assert reports["listener_ear"]["changes"]["stdout"] == "heard"
    assert [reports[name]["comment"] for name in ("taker", "given", "own")] == ["lent", "lent", "mine"]


def test_use_may_lend_arguments_that_only_the_lender_takes(node, tmp_path):
    reports = node.apply(f"""
        {tmp_path}/conf: {{file.managed: [contents: text, mode: 700]}}
        {tmp_path}/conf.d: {{file.directory: [use: [file: {tmp_path}/conf]]}}
        """)
    assert (tmp_path / "conf.d").stat().st_mode & 0o777 == 0o700
    assert "warnings" not in reports[f"{tmp_path}/conf.d"]


def test_a_dry_run_marks_what_hangs_on_a_command(node):
    sls = """
        unsure: {cmd.run: [name: 'true', stateful: true]}
        watching: {test.nop: [watch: [unsure]]}
        following: {test.nop: [onchanges: [unsure]]}
        rescuing: {test.nop: [onfail: [unsure]]}
        sure: {test.nop: [require: [unsure]]}
        """
    assert [name for name, report in node.apply(sls, "test=True").items() if not report.get("uncertain")] == ["sure"]


KINDS = ["require", "require_any", "watch", "watch_any", "onchanges", "onfail", "onfail_all"]
REVERSED = ["require_in", "watch_in", "onchanges_in", "onfail_in"]
PAIRS = st.lists(st.integers(0, 9), min_size=2, max_size=2, unique=True).map(sorted)


@given(
    st.permutations(range(10)),
    st.lists(st.sampled_from([None, None, "first", "last", -3, 1, 7, 50_000]), min_size=10, max_size=10),
    st.lists(st.tuples(PAIRS, st.sampled_from([*KINDS, *REVERSED, "prereq"])), max_size=15),
)
def test_every_order_respects_the_requisites(written, orders, edges):
    arguments = [{} if order is None else {"order": order} for order in orders]
    for (earlier, later), kind in edges:
        holder, named = (later, earlier) if kind in KINDS else (earlier, later)
        arguments[holder].setdefault(kind, []).append(f"s{named}")
    data = {f"s{number}": {"test.nop": [arguments[number]]} for number in written}
    catalog = Catalog(None, lambda loaded: loaded.add_data(data, Origin("it.sls"), "it", "base"))
    if catalog.faults:  # a prereq also waits for what its target needs, which can close a circle
        assert any(kind == "prereq" for _, kind in edges) and all("cycle" in fault for fault in catalog.faults)
        return
    places = {int(state.id[1:]): place for place, state in enumerate(catalog.states)}
    assert len(places) == 10 and all(places[earlier] < places[later] for (earlier, later), _ in edges)
    free = [number for number in written if not any(number in pair for pair, _ in edges)]
    rank = ["first", 1, 7, None, 50_000, -3, "last"]
    ranks = [rank.index(orders[number]) for number in sorted(free, key=places.get)]
    assert ranks == sorted(ranks)
