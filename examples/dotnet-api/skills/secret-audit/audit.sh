#!/bin/sh
# Fails if a file that git would commit holds something that looks like a secret.
set -eu

pattern='sk-[A-Za-z0-9-]{8,}|AKIA[0-9A-Z]{16}|BEGIN [A-Z ]*PRIVATE KEY'
status=0
git grep --untracked --files-with-matches -I -E "$pattern" || status=$?

case $status in
0)
    echo "audit: the files above hold a secret"
    exit 1
    ;;
1) echo "audit: clean" ;;
*) exit "$status" ;;
esac
