#!/bin/sh
# Make a base image with no registry: debootstrap from this machine's own Debian or Ubuntu mirror.
# Usage: local-base.sh [TAG]. SUITE and MIRROR override what is taken from this machine.
set -eu
tag=${1:-torchbisect/local-base}
packages=${PACKAGES:-python3,python3-dev,g++,openssl,ca-certificates}

PATH=$PATH:/usr/sbin:/sbin
command -v debootstrap >/dev/null || { echo "Install debootstrap first." >&2; exit 2; }
docker info >/dev/null || { echo "No Docker engine answers." >&2; exit 2; }
as_root=
[ "$(id -u)" = 0 ] || as_root="sudo --preserve-env=http_proxy,https_proxy"

suite=${SUITE:-$(. /etc/os-release && echo "$VERSION_CODENAME")}
# Where apt has no lists, this is empty, and debootstrap takes its default.
# shellcheck disable=SC2016
mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' "Release: $suite" 'Component: main' |
    grep -E '/(debian|ubuntu|ubuntu-ports)/?$' | head -n 1)}

root=$(mktemp -d)
trap '$as_root rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
$as_root debootstrap --variant=minbase --include="$packages" "$suite" "$root" ${mirror:+"$mirror"}
# A closed network's mirrors often have a certificate authority of their own.
if ls /usr/local/share/ca-certificates/*.crt >/dev/null 2>&1; then
    $as_root cp /usr/local/share/ca-certificates/*.crt "$root/usr/local/share/ca-certificates/"
    $as_root chroot "$root" update-ca-certificates
fi
$as_root sh -c 'cd "$1" && rm -rf var/cache/apt/archives/*.deb var/lib/apt/lists/* usr/share/doc/*' - "$root"
$as_root tar -C "$root" -cf "$root.tar" --one-file-system .
trap '$as_root rm -rf --one-file-system "$root" "$root.tar"' EXIT
docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "$root.tar" "$tag"
echo "Made $tag. To use it: export TORCHBISECT_BASE_IMAGE=$tag"
