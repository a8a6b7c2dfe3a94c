from servers import program


def test_a_folder_follows_its_source(area):
    program("rsync", "rsync")
    area.put({"from/a": "1", "from/sub/b c": "2", "from/skip.tmp": ""})
    sls = "@/deep/to: {rsync.synchronized: [source: @/from/, delete: True, exclude: '*.tmp', prepare: %s]}"
    [report] = area.apply(sls % False).values()
    assert "prepare: True" in report["comment"]
    area.converges(sls % True)
    assert area.names("deep/to") == ["a", "sub", "sub/b c"]
    area.put({"from/a": "longer", "deep/to/stray": ""})
    [report] = area.converges(sls % True).values()
    assert (report["changes"]["copied"].split()[-1], report["changes"]["deleted"]) == ("a", "stray")
