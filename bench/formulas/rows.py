"""The list of formulas, and one row of it as a masterless minion."""

import csv
import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from tests.fleet import write_tree

from .. import BenchError
from ..fleets import Timed

LISTED = Path(__file__).with_name("rows.tsv")
MINION = "node1.example.test"


class Row(NamedTuple):
    repo: str
    commit: str
    file_roots: list[str]
    pillar_files: list[str]
    sls: list[str]
    varying_arguments: list[str]

    @property
    def name(self) -> str:
        return self.repo.rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.name} with {', '.join(self.pillar_files) or 'no pillar'}"


def read_rows(path: Path) -> list[Row]:
    try:
        lines = [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
        return [
            Row(cells["repo"], cells["commit"], *(cells[key].replace(",", " ").split() for key in Row._fields[2:]))
            for cells in csv.DictReader(lines, delimiter="\t", restval="")
        ]
    except OSError as error:
        raise BenchError(f"{path}: {error.strerror}.") from None
    except KeyError as column:
        raise BenchError(f"{path} has no column {column}. {LISTED} shows the form.") from None


def require_checkouts(rows: list[Row], checkouts: Path) -> None:
    commands = {
        f"git clone -q https://github.com/{row.repo} {folder} && git -C {folder} checkout -q {row.commit}": None
        for row in rows
        if not (folder := checkouts / row.name).is_dir()
    }
    if commands:
        raise BenchError("\n".join(["Some formulas are not checked out. Run:", *commands]))


def lay_out(row: Row, checkouts: Path, folder: Path) -> None:
    """Write a config, top files and the pillar into an empty folder. The checkout is only read."""
    checkout, names = checkouts.absolute() / row.name, [f"part{number}" for number in range(len(row.pillar_files))]
    config = {
        "id": MINION,
        "file_client": "local",
        "root_dir": str(folder / "root"),
        "file_roots": {"base": [str(folder / "states"), *(str(checkout / root) for root in row.file_roots)]},
        "pillar_roots": {"base": [str(folder / "pillar")]},
    }
    files = {"minion": config, "states/top.sls": {"base": {"*": row.sls}}, "pillar/top.sls": {"base": {"*": names}}}
    write_tree(folder, {name: json.dumps(content, indent=1) for name, content in files.items()})
    for name, pillar_file in zip(names, row.pillar_files, strict=True):
        if not (checkout / pillar_file).is_file():
            raise BenchError(f"{checkout} has no {pillar_file}. Check out the commit {row.commit}.")
        shutil.copyfile(checkout / pillar_file, folder / f"pillar/{name}.sls")


def show_lowstate(program: Path, folder: Path) -> Timed:
    """The whole command, with no network. The answer is its return, or the end of its errors if it gave none."""
    isolated = ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]
    argv = [*isolated, program, "-c", folder, "--local", "--out=json", "state.show_lowstate"]
    began = time.perf_counter()
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=folder)
    seconds = time.perf_counter() - began
    try:
        return Timed(json.loads(done.stdout)["local"], seconds)
    except ValueError:
        return Timed(done.stderr[-2000:], seconds)
