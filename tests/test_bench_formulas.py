"""The comparison behind `bench formulas`."""

import pytest

from bench import BenchError
from bench.formulas.comparing import differences
from bench.formulas.rows import LISTED, read_rows, require_checkouts


def state(name, **arguments):
    return {"__id__": name, "name": name, "state": "test", "fun": "nop", **arguments}


@pytest.mark.parametrize(
    ("salts", "told"),
    [
        ([state("a", x=1), state("b"), state("c")], "only Salt has c"),
        ([state("a", x=True), state("b")], "x is 1 in Trona, and True in Salt"),
        ([state("b"), state("a", x=1)], "Trona runs a"),
        (["Rendering SLS failed"], "Salt says"),
    ],
)
def test_each_kind_of_difference_is_told(salts, told):
    [difference] = differences([state("a", x=1), state("b")], salts)
    assert told in difference


def test_what_has_no_effect_is_passed_over():
    ours, salts = state("a", order=1, require=["b"], at=1), state("a", order=2, require=["b", "b"], at=2)
    assert not list(differences([ours], [salts], ["at"]))


def test_a_missing_checkout_comes_with_its_command(tmp_path):
    with pytest.raises(BenchError, match=r"git clone -q https://github\.com/saltstack-formulas/users-formula"):
        require_checkouts(read_rows(LISTED), tmp_path)
