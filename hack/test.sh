#!/usr/bin/env bash
# Runs the tests with the race detector, on a control plane that it installs if need be.
#
#   hack/test.sh                                    every module
#   hack/test.sh -count=1 -v                        the same, with flags for go test
#   hack/test.sh ./runtime/reconcile -run Status    only the packages that start with ./
set -euo pipefail
cd "$(dirname "$0")/.."

KUBEBUILDER_ASSETS=$(hack/assets.sh)
export KUBEBUILDER_ASSETS

# Most tests wait for a server rather than for a core.
go_test=(go test -race -timeout=30m -parallel=8)

for argument; do
	if [[ $argument == ./* ]]; then
		exec "${go_test[@]}" "$@"
	fi
done

status=0
for module in $(hack/modules.sh --code); do
	(cd "$module" && "${go_test[@]}" ./... "$@") || status=1
done
exit $status
