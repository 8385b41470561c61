#!/usr/bin/env bash
# Usage: write.sh COMMIT FOLDER. Fills the folder with the files that the commit's code writes.
set -euo pipefail
commit=$1 folder=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git archive --prefix=source/ "$commit" | tar -x -C "$scratch"
uv venv --quiet "$scratch/venv"
for version in 1.7 1.8 1.9; do
    uv pip install --quiet --python "$scratch/venv" "$scratch/source" "scikit-learn==$version.*"
    "$scratch/venv/bin/python" -m tests.released.models "$folder/scikit-learn-$version"
done
"$scratch/venv/bin/python" -m tests.released.formats "$folder"
