"""A job's `exclude` that names nothing."""

from fleet import write_tree


def test_a_misnamed_exclusion_applies_nothing(node):
    write_tree(node.files, {"database.sls": "restart: test.nop"})
    faults = node.apply("include: [database]", "exclude=databse,restart,removed_long_ago")
    assert [fault.rpartition(". ")[2] for fault in faults] == [
        "Did you mean 'database'?",
        "For the id, write exclude='[{id: restart}]'.",
    ]
