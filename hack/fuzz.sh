#!/usr/bin/env bash
# Fuzzes each of our parsers, for a minute or the given time: hack/fuzz.sh 10s
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
while IFS=: read -r file target; do
	go test "./$(dirname "$file")" -run '^$' -fuzz "^${target#func }\$" -fuzztime "${1:-1m}" || status=1
done < <(git grep --untracked -Eo '^func Fuzz[A-Za-z]+' -- '*_test.go')
exit $status
