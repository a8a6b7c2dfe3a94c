"""A blank argument never makes a state function do more."""

import json

import pytest
from fleet import write_tree


@pytest.mark.parametrize("words", [("state.apply", ""), ("state.sls_id", "", "a"), ("state.top", "salt://")])
def test_a_blank_name_applies_nothing(node, words):
    write_tree(node.files, {"top.sls": "base: {'*': [a]}", "a.sls": "a: test.nop"})
    assert "is empty" in json.loads(node.call(*words))["local"]
