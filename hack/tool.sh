#!/usr/bin/env bash
# Runs a tool pinned in hack/tools/go.mod in the current folder: hack/tool.sh golangci-lint version
set -euo pipefail

tool=$(GOWORK=off go -C "$(dirname "$0")/tools" tool -n "${1:?usage: hack/tool.sh TOOL [ARGUMENT...]}")
exec "$tool" "${@:2}"
