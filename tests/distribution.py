"""What an install needs, made outside the checkout: a copy of the source, and wheels of its dependencies."""

import configparser
import re
import shutil
import sys
from pathlib import Path

from container import cached, output_of

ROOT = Path(__file__).resolve().parent.parent


def copy_source(folder):
    left_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "bench", "tests")
    return Path(shutil.copytree(ROOT, folder, ignore=left_out))


def dependency_wheels(python_version):
    """A folder for pip's --find-links, with all that it takes to build and run Trona."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    wanted = ["setuptools", *setup["options"]["install_requires"].strip().splitlines()]
    download = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--python-version", python_version]
    return cached("wheels", (python_version, wanted), lambda folder: output_of(*download, "--dest", folder, *wanted))


def documented_commands(heading, page="README.md", language="sh"):
    """The blocks between one of a page's headings and the next."""
    section = (ROOT / page).read_text().split(f"# {heading}\n")[1].split("\n##")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)
