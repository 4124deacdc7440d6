#!/usr/bin/env bash
# Prints the tables of docs/performance.md, measured on a throw-away local control plane.
#
#   hack/bench.sh                                    all of them
#   hack/bench.sh -bench Idle -cpuprofile cpu.prof   some, with flags for go test
#   hack/bench.sh -short                             on tiny inputs, to see that it runs
set -euo pipefail
cd "$(dirname "$0")/.."

KUBEBUILDER_ASSETS=$(hack/assets.sh)
export KUBEBUILDER_ASSETS

go -C hack/bench test -run '^$' -bench . -benchtime 1x -timeout 1h "$@" | grep --line-buffered -v '^Benchmark.*ns/op$'
