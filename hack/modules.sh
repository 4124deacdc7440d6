#!/usr/bin/env bash
# Prints the folder of each Go module, relative to the repository. With --code, only those that hold Go files.
set -euo pipefail
cd "$(dirname "$0")/.."

for mod in go.mod examples/*/go.mod hack/*/go.mod; do
	dir=$(dirname "$mod")
	if [[ ${1:-} != --code || -n $(find "$dir" -name '*.go' -print -quit) ]]; then
		echo "$dir"
	fi
done
