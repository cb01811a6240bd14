#!/bin/sh
# Runs a scaffold's commands, as the agent's user, in the workspace.
# Usage: build-scaffold.sh FOLDER_TO_COMMIT SHELL_COMMAND...
# The folder's files become the workspace's first commit. With an empty name, there is none yet.
set -eu

if [ -n "$1" ]; then
    git init --quiet
    git -C "$1" --git-dir "$PWD/.git" --work-tree . add --all
    # A fixed date gives the same commit on every machine.
    GIT_AUTHOR_DATE=2020-09-13T12:00Z GIT_COMMITTER_DATE=2020-09-13T12:00Z \
        git commit --quiet --allow-empty --message "Initial commit"
    git repack -a -d --quiet
fi
shift
for command; do
    echo "running $command"
    bash -o pipefail -ec "$command"
done
