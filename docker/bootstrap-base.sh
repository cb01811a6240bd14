#!/bin/sh
# Writes a minimal Debian or Ubuntu root file system to the tar file $1, from the host's own
# package mirror. skilljig runs it when the default base image can be neither found nor pulled.
set -eu

archive=$1

fail() {
    echo "$1" >&2
    exit 1
}

[ "$(id -u)" -eq 0 ] || fail "bootstrapping a base image needs root"
command -v apt-get >/dev/null || fail "bootstrapping a base image needs a Debian or Ubuntu host"

# shellcheck source=/dev/null
. /etc/os-release
suite=${VERSION_CODENAME:?/etc/os-release names no release}

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
mkdir -p "$work/lists/partial"
cd "$work"

# Private package lists and an unpacked debootstrap leave the host as it was.
private_apt() {
    apt-get -o "Dir::State::lists=$work/lists" -o Dir::Cache::pkgcache= \
        -o Dir::Cache::srcpkgcache= -o APT::Sandbox::User=root "$@"
}
echo "reading the package lists of $suite"
# One unreachable third-party source must not stop us; a missing mirror shows below.
private_apt -qq update 2>/dev/null || true
# shellcheck disable=SC2016 # $(REPO_URI) is apt's own syntax
mirror=$(private_apt indextargets --format '$(REPO_URI)' \
    "Created-By: Packages" "Codename: $suite" "Component: main" "Origin: ${NAME%% *}" | head -n 1)
[ -n "$mirror" ] || fail "none of the host's apt sources serves $suite"
private_apt -qq download debootstrap
dpkg-deb -x debootstrap_*.deb tool

components=main
[ "$ID" != ubuntu ] || components=main,universe
DEBOOTSTRAP_DIR="$work/tool/usr/share/debootstrap" tool/usr/sbin/debootstrap \
    --variant=minbase --components="$components" "$suite" root "$mirror"

rm -rf root/var/cache/apt/archives/*.deb root/var/lib/apt/lists/* root/usr/share/doc/* \
    root/usr/share/man/* root/usr/share/locale/*
# Without this, dpkg syncs after every file, which slows each image build several times over.
echo force-unsafe-io >root/etc/dpkg/dpkg.cfg.d/unsafe-io
tar -C root -cf "$archive" .
