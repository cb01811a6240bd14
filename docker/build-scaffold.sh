#!/bin/sh
# Commits a scaffold and builds it, as the agent's user, in the workspace.
# Usage: build-scaffold.sh SHELL_COMMAND...
set -eu

git init --quiet
git add --all
# A fixed date gives the same commit on every machine.
GIT_AUTHOR_DATE=2020-09-13T12:00Z GIT_COMMITTER_DATE=2020-09-13T12:00Z \
    git commit --quiet --allow-empty --message "Initial commit"
git repack -a -d --quiet
for command; do
    echo "running $command"
    bash -o pipefail -ec "$command"
done
