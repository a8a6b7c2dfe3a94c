import importlib.util
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from fleet import write_tree


def wheel(folder, name, version):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        about = f"{name}-{version}.dist-info"
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{about}/RECORD", f"{name}.py,,\n{about}/METADATA,,\n{about}/WHEEL,,\n{about}/RECORD,,\n")


def python_that_lends_its_pip(folder):
    """Its environments link to this one's pip. Installing and compiling one of their own would take seconds."""
    folder.mkdir()
    (folder / "python").write_text(f"""#!/bin/sh -e
for env; do :; done
{os.path.realpath(sys.executable)} "$@" --without-pip
ln -s {importlib.util.find_spec("pip").submodule_search_locations[0]} "$env"/lib/python*/site-packages
printf '#!/bin/sh\\nexec %s/bin/python -m pip "$@"\\n' "$env" > "$env/bin/pip"
chmod +x "$env/bin/pip"
""")
    (folder / "python").chmod(0o755)
    return folder / "python"


@pytest.fixture(autouse=True)
def no_index(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")


def test_an_environment_gets_and_loses_packages(area, downloads):
    for name, version in (("first", "1.0"), ("first", "2.0"), ("second_one", "1.0"), ("third", "1.0")):
        wheel(downloads.folder, name, version)
    write_tree(area.node.files, {"app/needs.txt": "-r more.txt\n", "app/more.txt": "first==1.0  # pinned\n"})
    python = python_that_lends_its_pip(area.path.parent / "tools")
    created = area.apply(f"""
it:
  virtualenv.managed: [name: @/env, python: {python}, venv_bin: venv, requirements: salt://app/needs.txt,
                       env_vars: {{PIP_FIND_LINKS: {downloads.folder}}}]
""")["it"]
    assert created["changes"]["packages"] == {"new": ["first==1.0"], "old": ""}, created
    sls = f"""
env: {{virtualenv.managed: [name: @/env]}}
both: {{pip.installed: [pkgs: ['first >= 1.5, < 3', Second-One], bin_env: @/env, find_links: '{downloads.url}/']}}
"""
    reports = area.node.converges(sls.replace("@/", f"{area.path}/"), lambda: sorted(area.path.rglob("*.dist-info")))
    assert reports["both"]["changes"] == {"first==2.0": "Installed", "Second-One==1.0": "Installed"}
    reports = area.apply(f"""
url: {{pip.installed: [name: '{downloads.url}/third-1.0-py3-none-any.whl', bin_env: @/env/bin/pip]}}
first: {{pip.removed: [bin_env: @/env]}}
again: {{pip.removed: [name: first, bin_env: @/env]}}
""")
    assert [report["changes"] for report in reports.values()] == [{"third==1.0": "Installed"}, {"first": "Removed"}, {}]
    assert "sesame" not in str(reports)
    assert area.node.evaluate(f"pip.list('th', bin_env='{area / 'env'}')") == [{"third": "1.0"}]


def test_the_login_of_a_git_requirement_stays_out_of_arguments(area, downloads, monkeypatch):
    backend = "import shutil\ndef build_wheel(folder, *more, **named):\n    return shutil.copy(WHEEL, folder) and WHEEL"
    source = {
        "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'maker'\nbackend-path = ['.']",
        "maker.py": f"WHEEL = 'fourth-1.0-py3-none-any.whl'\n{backend}",
    }
    write_tree(downloads.folder, source)
    wheel(downloads.folder, "fourth", "1.0")
    script = (
        "git init -q; git add .; git -c user.name=T -c user.email=t@example.org commit -qm a; git update-server-info"
    )
    subprocess.run(["sh", "-ec", script], cwd=downloads.folder, check=True)
    area.put({"bin/git": f'#!/bin/sh\necho "$@" >> {area / "arguments"}\nexec {shutil.which("git")} "$@"\n'})
    (area / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{area / 'bin'}:{os.environ['PATH']}")
    report = area.apply(f"""
it: {{pip.installed: [name: 'git+{downloads.url}/.git', target: @/site, no_cache_dir: true,
                     extra_args: [--no-build-isolation]]}}
""")["it"]
    assert report["changes"] == {"fourth==1.0": "Installed"}, report
    assert "clone" in (arguments := (area / "arguments").read_text()) and "sesame" not in arguments


def test_a_package_is_never_an_option(area):
    names = ("--index-url=x", "a --pre", "a\\n--pre")
    faults = area.apply("\n".join(f'p{n}: {{pip.installed: [name: "{name}"]}}' for n, name in enumerate(names)))
    assert isinstance(faults, list) and len(faults) == len(names)
