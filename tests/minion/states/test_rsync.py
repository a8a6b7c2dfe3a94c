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


def test_every_difference_is_seen(area):
    program("rsync", "rsync")
    area.put({"from/a\u2028b": "1"})
    sls = "@/to: {rsync.synchronized: [source: @/from/, prepare: True, additional_opts: [-vvq, --quiet]]}"
    area.apply(sls)
    (area / "from/a\u2028b").chmod(0o600)
    [report] = area.converges(sls).values()
    assert report["changes"] == {"copied": "a\u2028b", "deleted": "N/A"}
    assert area.apply("@/from/new: file.touch\n" + sls, "test=True")[str(area / "to")]["uncertain"]


def test_a_blank_or_missing_source_deletes_nothing(area):
    program("rsync", "rsync")
    area.put({"to/new/a": ""})
    sls = "{}: {{rsync.synchronized: [name: @/to, delete: True, source: '{}']}}\n".format
    faults = area.apply(sls("a", "") + sls("b", "salt://x/"), "test=True")
    assert "is blank" in faults[0] and "file.recurse" in faults[1]
    assert "root folder" in area.apply(sls("root", "//"), "test=True")["root"]["comment"]
    reports = area.apply(sls("inside", "@/to/new/") + sls("gone", "@/gone/"))
    assert [report["result"] for report in reports.values()] == [False, False]
    assert area.names("to") == ["new", "new/a"]
