#!/usr/bin/env bash
# Runs golangci-lint on every module, or with the given packages and flags on the root module.
set -euo pipefail
cd "$(dirname "$0")/.."

lint=("$PWD/hack/tool.sh" golangci-lint run --config "$PWD/.golangci.yml")

if (($# > 0)); then
	exec "${lint[@]}" "$@"
fi

status=0
for module in $(hack/modules.sh --code); do
	(cd "$module" && "${lint[@]}" ./...) || status=1
done
exit $status
