#!/bin/sh
# Build dist/trona.run: install.sh, followed by an archive of Python, Trona and its dependencies.
# The arguments are more packages for pip to put in it.
set -eu
umask 022

PYTHON=3.12
GLIBC_MINOR=28
root=$(cd "$(dirname "$0")/.." && pwd)
machine=$(uname -m)

fail() { echo "$*" >&2; exit 1; }
[ "$(uname -s)" = Linux ] || fail "Trona needs Linux, and this is $(uname -s)."
command -v micromamba >/dev/null || fail "A bundle takes its Python from conda-forge. Put micromamba on the PATH."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
release=$work/release
python=$release/bin/python$PYTHON

echo "Fetching Python $PYTHON" >&2
CONDA_OVERRIDE_GLIBC=2.$GLIBC_MINOR micromamba create --quiet --yes --always-copy --prefix "$release" \
    --relocate-prefix /opt/trona/current --override-channels --channel conda-forge "python=$PYTHON" pip

echo "Adding Trona and its dependencies" >&2
# From a copy, since setuptools would add whatever an earlier build has left in the clone's build/.
mkdir "$work/source"
(cd "$root" && cp -R common examples master minion README.md pyproject.toml setup.cfg setup.py "$work/source")
pip() { "$python" -s -m pip --quiet --disable-pip-version-check "$@"; }
pip wheel --no-deps --wheel-dir "$work/wheels" "$work/source"
# Left to itself, pip would choose wheels that need this host's glibc.
platforms="--platform manylinux2014_$machine $(seq -f "--platform manylinux_2_%g_$machine" 17 $GLIBC_MINOR)"
pip download --only-binary :all: $platforms --dest "$work/wheels" "$work"/wheels/trona-*.whl "$@"
pip install --no-index --no-deps --no-compile --no-warn-script-location --root-user-action ignore "$work"/wheels/*.whl
version=$("$release/bin/trona" --version | cut -d ' ' -f 2)

echo "Packing" >&2
cp -R "$root/conf" "$root/systemd" "$release"
(
    cd "$release"
    rm -rf include man share/doc share/info share/man share/terminfo lib/terminfo ./*-conda* bin/*-conda-* \
        lib/*.a lib/libtcl* lib/libtk* lib/tcl* lib/tk* lib/lib?*san.so* lib/libpython*.so* \
        "lib/python$PYTHON/ensurepip" "lib/python$PYTHON/idlelib" "lib/python$PYTHON/tkinter"
)
# The master cannot write there, and would otherwise compile its modules at every start.
"$python" -m compileall -qq -j 0 "$release/lib/python$PYTHON" || true
mkdir -p "$root/dist"
{
    sed "s/@VERSION@/$version/; s/@MACHINE@/$machine/; s/@GLIBC_MINOR@/$GLIBC_MINOR/" "$root/bundle/install.sh"
    tar --create --gzip --mode go-w --directory "$release" .
} > "$work/trona.run"
mv "$work/trona.run" "$root/dist/trona.run"
echo "Built $root/dist/trona.run: Trona $version for $machine hosts with glibc 2.$GLIBC_MINOR or newer."
