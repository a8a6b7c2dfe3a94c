"""The docs keep up with the source."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DOCS = sorted((ROOT / "docs").glob("*.md"))
ROLES = ("master", "minion")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def named_in_first_cells(page):
    cells = re.findall(r"(?m)^\| (.*?) \|", prose(ROOT / "docs" / page))
    return set(re.findall(r"`([^`]+)`", " ".join(cells)))


def relative_links(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose(page))
    return re.findall(r"\]\((?!\w+:)([^)\s]+)\)", without_code)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def daemon(role, *arguments):
    program = Path(sys.executable).with_name(f"trona-{role}")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("role", ROLES)
def test_every_setting_has_a_row(role):
    settings = json.loads(daemon(role, "--config-schema").stdout)["properties"]
    assert settings.keys() - named_in_first_cells("configuration.md") == set()


@pytest.mark.parametrize("role", [*ROLES, "proxy"])
def test_a_sample_config_is_valid_with_its_settings_uncommented(role, tmp_path):
    sample = (ROOT / "conf" / role).read_text().replace("#master_finger: ''", "")
    (tmp_path / role).write_text(re.sub(r"(?m)^#(?=\w|  )", "", sample) + "root_dir: .\n")
    checked = daemon(role, "-c", tmp_path, "--check-config", *["--proxyid=p"] * (role == "proxy"))
    assert checked.returncode == 0, checked.stderr


def test_every_module_has_a_row():
    modules = {path.stem for path in (ROOT / "minion/modules").glob("[!_]*.py")}
    assert modules - named_in_first_cells("functions.md") == set()


def test_the_reference_is_current():
    is_current = runpy.run_path(ROOT / "docs/make_reference.py")["page"]() == (ROOT / "docs/reference.md").read_text(
        "utf-8"
    )
    assert is_current, "docs/reference.md is out of date. Run: python3 run.py reference"


def test_every_message_has_a_row():
    messages = set(re.findall(r"class (\w+)\(Message\)", (ROOT / "common/messages.py").read_text()))
    assert messages - named_in_first_cells("protocol.md") == set()


def test_the_readme_lists_each_page_once():
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", prose(ROOT / "README.md"))
    assert sorted(listed) == [page.name for page in DOCS]


def test_every_relative_link_resolves():
    pages = [*ROOT.glob("*.md"), *DOCS]
    links = [(page, link) for page in pages for link in relative_links(page)]
    assert [f"{page.name}: {link}" for page, link in links if not resolves(page, link)] == []
