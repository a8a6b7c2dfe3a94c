import importlib.util
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from fleet import write_tree


def wheel(folder, name, version, files=(), requires=""):
    about = f"{name}-{version}.dist-info"
    members = dict.fromkeys([f"{name}.py", *files], f"# {version}") | {
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + (requires and f"Requires-Dist: {requires}\n"),
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    members[f"{about}/RECORD"] = "".join(f"{member},,\n" for member in [*members, f"{about}/RECORD"])
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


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
    write_tree(area.node.files, {"app/any.txt": "--no-index\n-r ../app/names.txt\n", "app/names.txt": "first\n"})
    reports = area.apply(f"""
url: {{pip.installed: [name: '{downloads.url}/third-1.0-py3-none-any.whl', bin_env: @/env/bin/pip]}}
first: {{pip.removed: [bin_env: @/env, requirements: salt://app/any.txt]}}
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


def test_a_target_gets_the_new_version_and_keeps_its_other_packages(area, downloads):
    wheel(downloads.folder, "app", "1.9", ["space/app.py", "dropped/old.py"])
    wheel(downloads.folder, "app", "1.10", ["space/app.py"], requires="lib")
    wheel(downloads.folder, "lib", "1.0", ["space/lib.py"])
    wheel(downloads.folder, "lib", "2.0", ["space/lib.py"])
    sls = f"it: {{pip.installed: [pkgs: [%s], target: @/site, find_links: {downloads.folder}]}}"
    area.apply(sls % "app==1.9, lib==1.0")
    # pip's own way with a target leaves this beside the old code.
    area.put({"site/app-1.10.dist-info/METADATA": "Name: app\nVersion: 1.10\n"})
    assert area.converges(sls % "app==1.10")["it"]["changes"] == {"app==1.10": "Installed"}
    code = {name: (area / "site" / name).read_text() for name in area.names("site") if name.endswith(".py")}
    assert code == {"app.py": "# 1.10", "space/app.py": "# 1.10", "lib.py": "# 1.0", "space/lib.py": "# 1.0"}
    assert [name for name in area.names("site") if name.endswith(("-info", "dropped")) or "bin/" in name] == [
        *("app-1.10.dist-info", "bin/app", "bin/lib", "lib-1.0.dist-info")
    ]


def test_an_index_that_cannot_be_read_is_not_up_to_date(area, downloads, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    sls = "{}: {{pip.installed: [name: packaging, upgrade: True, no_cache_dir: True, index_url: '{}']}}\n".format
    reports = area.apply(sls("lacks", downloads.url) + sls("refuses", downloads.url.replace("sesame", "wrong")))
    assert reports["lacks"]["result"] is True
    assert reports["refuses"]["result"] is False and "401" in reports["refuses"]["comment"]
    assert "wrong" not in str(reports)


def test_a_blank_names_no_package_and_no_python(area):
    reports = area.apply("tools: {pip.installed: [pkgs: ]}\npytest: {pip.removed: [requirements: ]}", "test=True")
    assert [report["result"] for report in reports.values()] == [True, True]
    faults = area.apply("a: {pip.removed: [bin_env: ]}\nb: {pip.installed: [target: '']}", "test=True")
    assert ["is blank" in fault for fault in faults] == [True, True]


def test_an_environment_that_is_not_as_asked_is_mended_or_fails(area):
    area.put({f"{name}/bin/activate": "" for name in ("conda", "broken", "env")})
    area.put({"conda/bin/python": "", "env/pyvenv.cfg": "include-system-site-packages = false\n"})
    area.put({"python2.7": "#!/bin/sh\necho 2.7"})
    (area / "python2.7").chmod(0o755)
    (area / "broken/bin/python").symlink_to("/gone/python")
    (area / "env/bin/python").symlink_to(os.path.realpath(sys.executable))
    reports = area.apply("""
conda: {virtualenv.managed: [name: @/conda, clear: True]}
broken: {virtualenv.managed: [name: @/broken]}
other: {virtualenv.managed: [name: @/env, python: @/python2.7]}
open: {virtualenv.managed: [name: @/env, system_site_packages: True]}
""")
    assert [report["result"] for report in reports.values()] == [False, False, False, True]
    assert "and not 2.7" in reports["other"]["comment"]
    assert area.names("conda/bin") == ["activate", "python"]
    assert (area / "env/pyvenv.cfg").read_text() == "include-system-site-packages = true\n"
