from fleet import wait_until, write_tree


def test_a_minion_gets_files_pillar_and_mine_as_they_stand(fleet):
    write_tree(fleet.files, {"motd": "one"})
    write_tree(
        fleet.pillar,
        {
            "top.sls": "base: {'*': [common], 'G@role:db': [db]}",
            "common.sls": "port: {{ grains.id | length }}\nmine_functions: {test.echo: [hi]}",
            "db.sls": "db: {password: hunter22}",
        },
    )
    fleet.start("web1", grains={"role": "web"}).start("db1", grains={"role": "db"})
    cmd = fleet.client.cmd

    assert cmd("web1", "cp.get_file_str", ["salt://motd"]) == {"web1": "one"}
    write_tree(fleet.files, {"motd": "two"})
    assert cmd("web1", "cp.get_file_str", ["salt://motd"]) == {"web1": "two"}

    assert cmd("*", "pillar.get", ["db:password"], {"unmask": True}) == {"web1": "", "db1": "hunter22"}
    assert cmd("port:3", "pillar.get", ["port"], tgt_type="pillar") == {"db1": "**********"}
    assert not [path for path in fleet.master.state.glob("store*") if b"hunter22" in path.read_bytes()]
    wait_until(lambda: cmd("web1", "mine.get", ["*", "test.echo"]) == {"web1": {"web1": "hi", "db1": "hi"}})

    fleet.master.reload(auto_accept=False)
    fleet.minions["web1"].reload(grains={"role": "db"})
    assert "--approve-grains web1" in cmd("web1", "pillar.items")["web1"]
    assert fleet.key("--out=json").json["minions_grains_pending"] == {"web1": "role"}
    fleet.key("--approve-grains", "web*", check=0)
    assert cmd("web1", "pillar.ls") == {"web1": ["port", "mine_functions", "db"]}
