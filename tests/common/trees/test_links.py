import os
import tempfile
from pathlib import Path

import pytest
from fleet import write_tree
from trona.common.trees.roots import list_files
from trona.master.config import MasterConfig


@pytest.fixture
def srv():
    """Unlike tmp_path, it can be reached by every user."""
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        write_tree(Path(folder), {"salt/own": "", "pillar/secret": "", "formula/init.sls": "", "formula/sub/a": ""})
        yield Path(folder)
    os.umask(umask)


def served(srv, links, **settings):
    for link, target in links.items():
        (srv / link).symlink_to(srv / target)
    roots = {"file_roots": {"base": ["salt"]}, "pillar_roots": {"base": ["pillar"]}}
    return sorted(list_files(MasterConfig(config_dir=str(srv), root_dir=".", **roots | settings), "base").files)


def test_a_link_is_followed_to_what_everyone_can_read(srv):
    assert served(srv, {"salt/f": "formula"}) == ["f/init.sls", "f/sub/a", "own"]


@pytest.mark.parametrize(("closed", "mode"), [("formula/sub/a", 0o640), ("formula/sub", 0o750), ("formula/sub", 0o754)])
def test_a_link_does_not_lead_to_what_is_private(srv, closed, mode):
    (srv / closed).chmod(mode)
    assert served(srv, {"salt/f": "formula", "salt/direct": "formula/sub/a"}) == ["f/init.sls", "own"]


def test_a_link_within_the_roots_may_lead_to_a_private_file(srv):
    (srv / "salt/own").chmod(0o600)
    assert served(srv, {"salt/alias": "salt/own"}) == ["alias", "own"]


def test_no_link_leads_into_the_pillar_roots(srv):
    links = {"salt/a": "pillar", "salt/b": "pillar/secret", "salt/up": ".", "formula/c": "pillar/secret"}
    assert served(srv, links) == ["own", "up/formula/init.sls", "up/formula/sub/a"]


def test_pillar_roots_inside_the_file_roots_are_not_served(srv):
    write_tree(srv, {"salt/pillar/secret": ""})
    assert served(srv, {"salt/a": "salt/pillar/secret"}, pillar_roots={"base": ["salt/pillar"]}) == ["own"]


def test_a_root_may_be_a_glob_which_never_takes_in_pillar(srv):
    write_tree(srv, {"tree/hosts/web1/key": ""})
    ext_pillar = [{"file_tree": {"root_dir": str(srv / "tree")}}]
    assert served(srv, {}, file_roots={"base": ["*"]}, ext_pillar=ext_pillar) == ["init.sls", "own", "sub/a"]


def test_lost_and_found_is_passed_over(srv):
    (srv / "salt/lost+found").mkdir(mode=0)
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        names = served(srv, {})
    finally:
        os.seteuid(user)
    assert names == ["own"]


def test_loops_broken_links_special_files_and_ignored_names_are_left_out(srv):
    os.mkfifo(srv / "salt/pipe")
    write_tree(srv, {"salt/.git/config": "", "salt/a/b.swp": "", "salt/tmp/c": ""})
    links = {"salt/loop": "salt", "salt/self": "salt/self", "salt/broken": "nothing", "salt/proc": "/proc/self/maps"}
    assert served(srv, links, file_ignore_glob=["*.swp"], file_ignore_regex=["/tmp($|/)"]) == ["own"]
