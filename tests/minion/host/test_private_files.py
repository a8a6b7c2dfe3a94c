import os
import pwd

import pytest
from trona.common.errors import TronaError
from trona.minion.host.accounts.private_files import private_edit_plan


@pytest.mark.parametrize("folder_exists", [True, False])
def test_a_link_that_appears_after_the_plan_does_not_redirect_the_write(tmp_path, site, folder_exists):
    home, elsewhere = tmp_path / "home", tmp_path / "elsewhere"
    (home / "folder" if folder_exists else home).mkdir(parents=True)
    elsewhere.mkdir()
    user = pwd.struct_passwd(("someone", "x", os.geteuid(), os.getegid(), "", str(home), ""))
    site.new_job()
    plan = private_edit_plan(site.context, user, f"{home}/folder/file", lambda text: ("new", {"changed": True}))
    if folder_exists:
        (home / "folder").rmdir()
    (home / "folder").symlink_to(elsewhere)
    with pytest.raises(TronaError, match="folder/file"):
        plan.carry_out()
    assert not list(elsewhere.iterdir())
