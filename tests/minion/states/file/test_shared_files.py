"""Edits to a file that other jobs edit too, that has other names, or that a program holds open."""

import json
import multiprocessing
import resource

import pytest
from trona.common.errors import TronaError
from trona.minion.host.writing import edit_plan
from trona.minion.modules import file as functions
from trona.minion.states import file, ini


def test_edits_at_once_lose_nothing(site):
    site.new_job()
    text, data, context = str(site.root / "text"), str(site.root / "data"), site.context
    file.append(context, text, ["first = 0"]).carry_out()
    edits = [
        lambda n: functions.append(context, text, f"k{n} = 1"),
        lambda n: functions.prepend(context, text, f"k{n} = 1"),
        lambda n: file.append(context, text, [f"k{n} = 1"]).carry_out(),
        lambda n: file.keyvalue(context, text, f"k{n}", "1", separator=" = ", prepend_if_not_found=True).carry_out(),
        lambda n: ini.options_present(context, text, {f"k{n}": "1"}).carry_out(),
    ]
    forking = multiprocessing.get_context("fork")
    start = forking.Barrier(20)

    def job(n):
        start.wait()
        edits[n % len(edits)](n)
        file.serialize(context, data, {f"k{n}": 1}, serializer="json", merge_if_exists=True).carry_out()

    jobs = [forking.Process(target=job, args=[n]) for n in range(20)]
    for process in jobs:
        process.start()
    for process in jobs:
        process.join()
    assert [process.exitcode for process in jobs] == [0] * 20
    assert sorted((site.root / "text").read_text().splitlines()) == sorted(
        ["first = 0", *(f"k{n} = 1" for n in range(20))]
    )
    assert json.loads((site.root / "data").read_text()) == {f"k{n}": 1 for n in range(20)}


def test_other_names_and_open_writers_stay_with_the_file(area):
    area.put({"log": "one\n", "linked": "a=1\n", "data": "a: 1\n"})
    (area / "other name").hardlink_to(area / "linked")
    (area / "other data").hardlink_to(area / "data")
    with (area / "log").open("a") as writer:
        area.apply("""
append: {file.append: [name: @/log, text: two]}
prepend: {file.prepend: [name: @/log, text: zero]}
@/linked: {file.keyvalue: [key: a, value: 22]}
@/data: {file.serialize: [dataset: {a: 2}, merge_if_exists: true]}
""")
        writer.write("three\n")
    assert (area / "log").read_text() == "zero\none\ntwo\nthree\n"
    assert ((area / "other name").read_text(), (area / "other data").read_text()) == ("a=22\n", "a: 2\n")


def test_what_another_program_writes_during_an_edit_is_kept(site):
    site.new_job()
    (path := site.root / "f").write_text("a\n")
    theirs = []

    def edit(text):
        if theirs:
            path.write_text(text + theirs.pop())
        return f"top\n{text}"

    plan = edit_plan(site.context, str(path), edit)
    path.write_text("a\nb\n")
    theirs.append("c\n")
    plan.carry_out()
    assert path.read_text() == "top\na\nb\nc\n"
    theirs += ["d\n"] * 10
    with pytest.raises(TronaError, match="keeps changing"):
        plan.carry_out()
    assert path.read_text().count("top") == 1


@pytest.mark.parametrize("state", [file.append, file.prepend])
def test_an_edit_in_place_that_does_not_fit_is_taken_back(site, state):
    site.new_job()
    (path := site.root / "f").write_text("old\n")
    (site.root / "other name").hardlink_to(path)

    def job():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        with pytest.raises(TronaError, match="Cannot write"):
            state(site.context, str(path), ["more than there is room for"]).carry_out()

    (process := multiprocessing.get_context("fork").Process(target=job)).start()
    process.join()
    assert (process.exitcode, path.read_text()) == (0, "old\n")
