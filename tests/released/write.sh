#!/usr/bin/env bash
# Usage: write.sh COMMIT FOLDER [WRITERS]. Fills the folder with what the commit's code writes.
# The scripts that drive it are those of the same commit, or of the commit WRITERS.
set -euo pipefail
commit=$1 folder=$(realpath "$2") writers=${3:-$1}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git archive --prefix=source/ "$commit" | tar -x -C "$scratch"
git archive "$writers" tests | tar -x -C "$scratch"
cd "$scratch"
uv venv --quiet venv
for version in 1.7 1.8 1.9; do
    uv pip install --quiet --python venv ./source "scikit-learn==$version.*"
    venv/bin/python -m tests.released.models "$folder/scikit-learn-$version"
done
venv/bin/python -m tests.released.formats "$folder"
