"""A blank or misspelt argument never makes a state function do more."""

import json

import pytest
from fleet import write_tree


@pytest.mark.parametrize("words", [("state.apply", ""), ("state.sls_id", "", "a"), ("state.top", "salt://")])
def test_a_blank_name_applies_nothing(node, words):
    write_tree(node.files, {"top.sls": "base: {'*': [a]}", "a.sls": "a: test.nop"})
    assert "is empty" in json.loads(node.call(*words))["local"]


def test_a_misnamed_exclusion_applies_nothing(node):
    write_tree(node.files, {"database.sls": "restart: test.nop"})
    faults = node.apply("include: [database]", "exclude=databse,restart,removed_long_ago")
    assert [fault.rpartition(". ")[2] for fault in faults] == [
        "Did you mean 'database'?",
        "For the id, write exclude='[{id: restart}]'.",
    ]
