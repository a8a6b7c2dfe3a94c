"""A value that ends up as text is written as its author typed it, whatever YAML takes it for."""

from fleet import write_tree

TYPED = ["027", "1.10", "0x1F", "12:30", "1e3", "+5", "00"]


def test_an_argument_keeps_its_spelling(node, tmp_path):
    words = [*TYPED, "ON", "yes", "false"]
    reports = node.apply(f"""
        env: {{cmd.run: [name: echo {" ".join(f"$V{n}" for n in range(len(words)))}, env: [{", ".join(f"V{n}: {word}" for n, word in enumerate(words))}]]}}
        {tmp_path}/lines: {{file.managed: [contents: [{", ".join(words)}]]}}
        {tmp_path}/context: {{file.managed: [contents: "{{% raw %}}{{{{ umask }}}} {{{{ v + 1 }}}} {{{{ on is true }}}}{{% endraw %}}", template: jinja, context: {{umask: 027, v: 1.10, "on": yes}}]}}
        """)  # noqa: E501
    assert reports["env"]["changes"]["stdout"].split() == words
    assert (tmp_path / "lines").read_text().split() == words
    assert (tmp_path / "context").read_text() == "027 2.1 True\n"


def test_a_number_keeps_its_spelling_through_the_pillar_and_imports(fleet, tmp_path):
    values = "".join(f"  - {word}\n" for word in TYPED)
    write_tree(fleet.pillar, {"top.sls": "base: {'*': [typed]}", "typed.sls": f"typed:\n{values}by_key: {{1.10: x}}"})
    sls = f"""
        {{% import_yaml 'typed.yaml' as imported %}}
        {tmp_path}/joined: {{file.managed: [contents: "{{{{ pillar.typed | join(' ') }}}} {{{{ pillar.by_key | first }}}}"]}}
        {tmp_path}/import: {{file.managed: [contents: {{{{ imported.typed | yaml }}}}]}}
        {tmp_path}/direct: {{file.managed: [contents_pillar: 'typed:1']}}
        """  # noqa: E501
    write_tree(fleet.files, {"typed.sls": sls, "typed.yaml": f"typed:\n{values}"})
    fleet.start("web1")
    fleet.trona("web1", "state.apply", "typed", check=0)
    assert (tmp_path / "joined").read_text().split() == [*TYPED, "1.10"]
    assert (tmp_path / "import").read_text().split() == TYPED
    assert (tmp_path / "direct").read_text() == "1.10\n"


def test_a_number_is_found_by_its_value_whatever_its_spelling(fleet, tmp_path):
    top = "base: {'G@rack:1 and G@rack:01': [rack]}"
    write_tree(fleet.pillar, {"top.sls": top, "rack.sls": "racks: {01: north}"})
    found = [
        "salt['pillar.get']('racks:1')",
        "salt['pillar.get']('racks:01')",
        "salt['grains.filter_by']({1: 'north'}, grain='rack')",
        "salt['grains.filter_by']({'01': 'north'}, grain='rack')",
        "salt['grains.equals']('rack', 1) and 'north'",
    ]
    sls = f"{tmp_path}/found: {{file.managed: [contents: {{{{ [{', '.join(found)}] }}}}]}}"
    write_tree(fleet.files, {"top.sls": top, "rack.sls": sls})
    write_tree(fleet.add_minion("web1").folder, {"grains": "rack: 01"})
    fleet.start("web1").trona("web1", "state.apply", check=0)
    assert (tmp_path / "found").read_text().split() == ["north"] * len(found)
