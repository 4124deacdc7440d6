#!/usr/bin/env bash
# Measures the tables of docs/performance.md on a throw-away local control plane.
#
#   hack/bench.sh                                    writes them all into that page, and draws its chart
#   hack/bench.sh -bench Idle -record                the same for some
#   hack/bench.sh -bench Idle -cpuprofile cpu.prof   only prints some, with flags for go test
#   hack/bench.sh -short                             on tiny inputs, to see that it runs
set -euo pipefail
cd "$(dirname "$0")/.."

KUBEBUILDER_ASSETS=$(hack/assets.sh)
export KUBEBUILDER_ASSETS

go -C hack/bench test -run '^$' -bench . -benchtime 1x -timeout 1h "${@:--record}" | grep --line-buffered -v '^Benchmark.*ns/op$'
