import yaml


def test_grain_states_converge_and_see_each_other_in_a_dry_run(node):
    path = node.folder / "grains"
    path.write_text("# ours\nroles: [old, web]\ngone: 1\n")
    sls = """
        site:rack: {grains.present: [value: 7]}
        site:row: {grains.present: [value: b]}
        add: {grains.list_present: [name: roles, value: [web, cache]]}
        drop: {grains.list_absent: [name: roles, value: old]}
        gone: {grains.absent: [destructive: true]}
        there: {grains.exists: [name: 'site:rack']}
        """
    node.converges(sls, path.read_text)
    assert yaml.safe_load(path.read_text()) == {"roles": ["web", "cache"], "site": {"rack": 7, "row": "b"}}
    assert path.read_text().startswith("# ours\n")
