#!/bin/sh
# Install Trona, with its own Python, in a new folder under /opt/trona/releases, and point the commands at it.
# No file of an earlier release changes, so running daemons and jobs keep the code that they started with.
set -eu
umask 022

VERSION=@VERSION@
MACHINE=@MACHINE@
GLIBC_MINOR=@GLIBC_MINOR@

fail() { echo "$*" >&2; exit 1; }
libc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || libc="no glibc"
minor=$(echo "$libc" | sed -n 's/^glibc 2\.\([0-9]*\).*/\1/p')
[ "$(uname -sm)" = "Linux $MACHINE" ] && [ "${minor:-0}" -ge "$GLIBC_MINOR" ] ||
    fail "This bundle needs Linux $MACHINE with glibc 2.$GLIBC_MINOR or newer, and this is $(uname -sm) with $libc."
[ -f "$0" ] && [ $# = 0 ] || fail "Usage: sh trona.run"
[ "$(id -u)" = 0 ] || fail "Installing in /opt/trona needs root."

mkdir -p /opt/trona/releases /opt/trona/bin /usr/local/bin /etc/trona
home=$(readlink -f /opt/trona)
exec 9< "$home/releases"
flock 9 # or one installer would clear away what another is unpacking
release=$(mktemp -d "$home/releases/$VERSION-XXXXXX")
trap 'rm -rf "$release"' EXIT
trap 'exit 1' HUP INT TERM

archive_line=$(grep -anm 1 '^# The archive follows' "$0" | cut -d : -f 1)
tail -n +$((archive_line + 1)) "$0" | tar --extract --gzip --no-same-owner --directory "$release" ||
    fail "Nothing is installed: $0 is damaged, or the disk that holds $home is full."
chmod 755 "$release"
sed -i "1s|.*|#!$release/bin/python3|" "$release"/bin/trona*

# The host's certificate authorities and time zones are kept up to date, and the bundle's are not.
for authorities in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem; do
    [ ! -f $authorities ] || ln -sf $authorities "$release/ssl/cert.pem"
done
if [ -d /usr/share/zoneinfo ]; then
    rm -rf "$release/share/zoneinfo"
    ln -s /usr/share/zoneinfo "$release/share/zoneinfo"
fi

# A minion that cannot start again is out of every job's reach.
"$release/bin/trona-minion" --config-schema >/dev/null || fail "Nothing is installed: Trona does not run on this host."
for role in master minion; do
    if systemctl --quiet is-active trona-$role 2>/dev/null; then
        as_owner=$(systemctl show --value --property User trona-$role)
        runuser --user "${as_owner:-root}" -- "$release/bin/trona-$role" --check-config >/dev/null ||
            fail "Nothing is installed: Trona $VERSION refuses this host's $role config."
    fi
done

previous=$(readlink -f "$home/current")
sync --file-system "$release"
trap - EXIT
ln -sfn "$release" "$home/next"
mv -T "$home/next" "$home/current"
for path in "$release"/bin/trona*; do
    ln -sf "../current/bin/${path##*/}" "$home/bin/"
    ln -sf "/opt/trona/bin/${path##*/}" /usr/local/bin/
done

in_use=$(readlink /proc/[0-9]*/exe 2>/dev/null || true)
for old in "$home"/releases/*; do
    case "$release/ $previous/ $in_use" in *"$old/"*) ;; *) rm -rf "$old" ;; esac
done
echo "Installed Trona $VERSION in $release."
exit
# The archive follows.
