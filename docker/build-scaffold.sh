#!/bin/sh
# Runs a scaffold's commands, as the agent's user, in the workspace.
# Usage: build-scaffold.sh SHELL_COMMAND...
# If COMMIT names a folder, its files first become the workspace's one commit. So do those of the
# folder TRACKED, even if git would ignore them.
set -eu

if [ -n "${COMMIT-}" ]; then
    git init --quiet
    repository=$PWD/.git
    git -C "$COMMIT" --git-dir "$repository" --work-tree . add --all
    [ -z "${TRACKED-}" ] ||
        git -C "$TRACKED" --git-dir "$repository" --work-tree . add --force --ignore-removal -- ':/'
    # A Dockerfile may have left another text in one of those.
    git add --update
    # A fixed date gives the same commit on every machine.
    GIT_AUTHOR_DATE=2020-09-13T12:00Z GIT_COMMITTER_DATE=2020-09-13T12:00Z \
        git commit --quiet --allow-empty --message "Initial commit"
    git repack -a -d --quiet
fi
unset COMMIT TRACKED
for command; do
    echo "running $command"
    bash -o pipefail -ec "$command"
done
