#!/usr/bin/env bash
# Shows an example at work on a throw-away local control plane: hack/demo.sh mirror
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $# -ne 1 || ! -d examples/$1/demo ]]; then
	echo "usage: hack/demo.sh EXAMPLE, one of:" >&2
	for demo in examples/*/demo; do
		echo "  $(basename "$(dirname "$demo")")" >&2
	done
	exit 2
fi

KUBEBUILDER_ASSETS=$(hack/assets.sh)
export KUBEBUILDER_ASSETS
if [[ $1 == database ]]; then
	hack/assets.sh valkey >/dev/null
	exec go -C examples/database run ./demo # It is a module of its own.
fi
exec go run "./examples/$1/demo"
