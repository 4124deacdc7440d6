#!/usr/bin/env bash
# Prints the folder that holds helm: the one on PATH, or else conda-forge's, which it installs if need be.
set -euo pipefail

if found=$(command -v helm); then
	dirname "$found"
	exit
fi
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/reconciler-gen/helm
if [[ ! -x $prefix/bin/helm ]]; then
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge kubernetes-helm >&2
fi
echo "$prefix/bin"
