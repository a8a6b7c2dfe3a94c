"""Each product in a virtual environment of its own, under the user's cache folder."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from trona.common import SALT_VERSION
from trona.common.codec import pack

from . import BenchError

CHECKOUT = Path(__file__).resolve().parent.parent
SALT_RELEASE = ".".join(map(str, SALT_VERSION))
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trona-bench"


def install_trona() -> Path:
    """A normal install of the checkout as it stands, since an editable one starts more slowly."""
    environment = _CACHE / f"trona-{zlib.crc32(bytes(CHECKOUT)):08x}"
    with tempfile.TemporaryDirectory() as folder:
        # Built from a copy, since setuptools would take deleted modules from an old build/ folder.
        leftovers = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
        source = shutil.copytree(CHECKOUT, Path(folder, "trona"), ignore=leftovers)
        stamp, digest = environment / "source.sha256", _digest(source)
        if not stamp.exists() or stamp.read_text() != digest:
            stamp.unlink(missing_ok=True)  # an install that is cut short matches no source
            _install(environment, f"{source}[postgres]")
            stamp.write_text(digest)
    return environment


def install_salt(existing: Path | None) -> Path:
    environment = existing.absolute() if existing else _CACHE / f"salt-{SALT_RELEASE}"
    if not existing and not _has_salt(environment):
        _install(environment, f"salt=={SALT_RELEASE}")
    if not _has_salt(environment):
        raise BenchError(f"{environment} has no working Salt {SALT_RELEASE}. Name a virtual environment that has.")
    return environment


def _digest(folder: Path) -> str:
    files = [(str(path.relative_to(folder)), path.read_bytes()) for path in sorted(folder.rglob("*")) if path.is_file()]
    return hashlib.sha256(pack(files)).hexdigest()


def _has_salt(environment: Path) -> bool:
    program = environment / "bin/salt"
    return program.exists() and SALT_RELEASE in _run(program, "--version").stdout.split()


def _install(environment: Path, requirement: str) -> None:
    print(f"Installing into {environment}", file=sys.stderr)
    steps = [[environment / "bin/python", "-m", "pip", "install", "--disable-pip-version-check", requirement]]
    if not (environment / "bin/pip").exists():
        steps.insert(0, [sys.executable, "-m", "venv", environment])
    for step in steps:
        if (done := _run(*step)).returncode:
            raise BenchError(f"Nothing could be installed into {environment}:\n{done.stdout}{done.stderr}")


def _run(*argv: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
