"""Small functions that trees call while they render."""


def test_each_gives_what_a_template_expects(node, tmp_path, monkeypatch):
    monkeypatch.setenv("TONE", "low")
    (conf := tmp_path / "conf").write_text("a\n#Port 22\n")
    expected = {
        "environ.get('TONE')": "low",
        "environ.get('NO_TONE', 3)": 3,
        "environ.has_value('TONE', 'high')": False,
        "random.get_str(3, 'x')": "xxx",
        "random.get_str(40, punctuation=False).isalnum()": True,
        f"file.contains_regex('{conf}', '^Port')": False,
        f"file.contains_regex('{conf}', '^Port', '#')": True,
        f"file.contains_regex('{conf}.no', '')": False,
        f"file.access('{conf}', 'r')": True,
        f"file.access('{conf}', 'x')": False,
        f"file.makedirs('{tmp_path}/a/b/file')": True,
        "match.list('web1,node1')": True,
        "match.list(['node'])": False,
        "pillar.fetch('nothing', 1)": 1,
    }
    assert dict(zip(expected, node.evaluate(*expected), strict=True)) == expected
    assert list((tmp_path / "a/b").iterdir()) == []
