#!/usr/bin/env bash
# Puts a release's binary for this machine into FOLDER. Usage: fetch.sh RELEASE_URL FOLDER
# If there is none that runs here, it says so and succeeds. If its checksum is wrong, it fails.
set -euo pipefail
release=$1
folder=$2

case $(uname -s) in
Linux) system=unknown-linux-gnu ;;
Darwin) system=apple-darwin ;;
*) system=pc-windows-msvc ;;
esac
archive=skilljig-$(uname -m | sed s/arm64/aarch64/)-$system.tar.gz

mkdir -p "$folder"
folder=$(cd "$folder" && pwd)
download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
cd "$download"
for file in "$archive" SHA256SUMS; do
    if ! curl --fail --silent --location --retry 3 --output "$file" "$release/$file"; then
        echo "$release/$file cannot be fetched, so skilljig is built from its source"
        exit 0
    fi
done
actual=$({ sha256sum "$archive" 2>/dev/null || shasum -a 256 "$archive"; } | cut -d ' ' -f 1)
if ! grep --quiet --fixed-strings --line-regexp "$actual  $archive" SHA256SUMS; then
    echo "$archive does not have the checksum that $release/SHA256SUMS gives" >&2
    exit 1
fi
tar -xzf "$archive" -C "$folder"
if ! "$folder/skilljig" --version; then
    echo "that binary does not run on this machine, so skilljig is built from its source"
    rm -f "$folder/skilljig" "$folder/skilljig.exe"
fi
