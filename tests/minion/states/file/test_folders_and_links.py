import os

import pytest
from fleet import write_tree
from trona.common.errors import TronaError
from trona.common.functions.context import Context
from trona.minion.host.files.paths import removable
from trona.minion.host.files.permissions import Permissions
from trona.minion.host.files.steps import Steps


def test_folders_and_links_are_made_replaced_and_removed(area):
    area.put({"file": "", "moved": "mine", "tree/deep/x": "", "outside/x": "", "again/old/x": "old\n"})
    (area / "tree/link").symlink_to(area / "outside")
    (area / "wrong").symlink_to("elsewhere")
    (area / "gone").symlink_to("outside")
    reports = area.converges("""
new: {file.directory: [name: @/a/b/, makedirs: true, mode: 750]}
inside: {file.managed: [name: @/a/b/c, contents: c]}
@/file: {file.directory: [force: true]}
@/moved: {file.symlink: [target: a, backupname: moved.old]}
@/wrong: {file.symlink: [target: a/b]}
@/x/link: {file.symlink: [target: ../a, makedirs: true]}
tree: {file.absent: [name: @/tree]}
@/gone/: file.absent
@/a/b/c: file.exists
@/tree/deep: file.missing
@/stamped: {file.touch: [atime: 5, mtime: 7, unless: test -e @/stamped]}
""")
    assert reports["new"]["changes"] == {f"{area / 'a/b'}": {"directory": "new"}}
    assert reports["tree"]["changes"] == {"removed": f"{area / 'tree'}"}
    assert (area.mode("a"), area.mode("a/b"), (area / "file").is_dir()) == (0o750, 0o750, True)
    assert (os.readlink(area / "wrong"), (area / "moved.old").read_text()) == ("a/b", "mine")
    assert (area / "outside/x").exists() and not os.path.lexists(area / "gone")
    assert (area / "stamped").stat().st_mtime == 7
    dry = area.apply(
        """
@/again: file.absent
new: {file.managed: [name: @/again/new, makedirs: true]}
old: {file.missing: [name: @/again/old/x]}
""",
        "test=True",
    )
    assert dry["old"]["result"] is True


def test_recurse_and_clean_stay_inside_the_folder(area):
    area.put(dict.fromkeys(["d/junk/x", "d/logs/a.log", "d/logs/b", "d/sub/mine", "m/a/b/c", "outside/x"], ""))
    for folder in ("d", "m"):
        (area / folder / "link").symlink_to(area / "outside")
    before = area.mode("outside"), area.mode("outside/x"), area.mode("m/a/b/c")
    area.converges("""
@/d/sub/mine: {file.managed: [require_in: [file: @/d]]}
@/d/new: {file.managed: [require_in: [file: @/d]]}
@/d: {file.directory: [clean: true, exclude_pat: '*.log', recurse: [mode], dir_mode: 700, file_mode: 600]}
@/m: {file.directory: [recurse: [mode], dir_mode: 700, file_mode: 600, max_depth: 2]}
""")
    assert area.names("d") == ["logs", "logs/a.log", "new", "sub", "sub/mine"]
    assert [area.mode(name) for name in ("d", "d/sub", "d/new", "m/a/b")] == [0o700, 0o700, 0o600, 0o700]
    assert (area.mode("outside"), area.mode("outside/x"), area.mode("m/a/b/c")) == before


def test_a_folder_that_turns_into_a_link_after_planning_is_not_entered(area):
    area.put({"tree/sub/x": "", "outside/x": ""})
    steps, path = Steps(Context()), str(area / "tree/sub/x")
    steps.confine_to(str(area / "tree"))
    steps.adjust(path, steps.look(path), Permissions(mode=0o777))
    (area / "tree/sub").rename(area / "aside")
    (area / "tree/sub").symlink_to(area / "outside")
    with pytest.raises(TronaError, match="leads out of"):
        steps.run()
    assert area.mode("outside/x") != 0o777


@pytest.mark.parametrize("spelling", ["/", "//", "/.", "/usr/..", "/usr/../."])
def test_the_root_folder_is_not_removable(spelling):
    with pytest.raises(TronaError, match="root folder"):
        removable(spelling)


def test_files_take_the_folders_mode_unless_they_have_their_own(area):
    names = ("plain", "setgid", "own", "ignored")
    area.put({f"{name}/sub/file": "" for name in names})
    for name in names:
        (area / name / "sub/file").chmod(0o666)
    area.converges("""
@/plain: {file.directory: [mode: 750, recurse: [mode]]}
@/setgid: {file.directory: [dir_mode: 2770, recurse: [mode]]}
@/own: {file.directory: [mode: 750, file_mode: 640, recurse: [mode]]}
@/ignored: {file.directory: [mode: 750, recurse: [mode, ignore_files]]}
""")
    assert [area.mode(f"{name}/sub/file") for name in names] == [0o750, 0o770, 0o640, 0o666]
    assert area.mode("setgid/sub") == 0o2770


def test_clean_spares_what_a_skipped_recurse_copied_and_what_a_pattern_must_mean(area):
    write_tree(area.node.files, {"site/sub/a": ""})
    area.put(dict.fromkeys(["www/sub/a", "www/sub/junk", "www/one/x", "www/two/x", "www/three/x"], ""))
    area.apply("""
site: {file.recurse: [name: @/www, source: salt://site, unless: 'true']}
@/www: {file.directory: [clean: true, exclude_pat: [one/, ./two, @/www/three], require: [file: site]]}
""")
    assert area.names("www") == ["one", "one/x", "sub", "sub/a", "three", "three/x", "two", "two/x"]
