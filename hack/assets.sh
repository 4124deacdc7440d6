#!/usr/bin/env bash
# Prints the folder that holds kube-apiserver, etcd and kubectl, installing them if need be:
#
#   export KUBEBUILDER_ASSETS=$(hack/assets.sh)
#
# KUBEBUILDER_ASSETS wins if it is set. Otherwise Kubernetes comes from conda-forge where
# micromamba is on PATH, else from setup-envtest, which has no kube-controller-manager.
# KUBERNETES_VERSION picks a minor version. The test kit finds either without KUBEBUILDER_ASSETS.
#
# "hack/assets.sh valkey" does the same for valkey-server, which only examples/database runs.
set -euo pipefail

# The tests look here too, by Go's os.UserCacheDir.
cache=${XDG_CACHE_HOME:-$HOME/.cache}
[[ $(uname) != Darwin ]] || cache=$HOME/Library/Caches

# install PREFIX PACKAGE...
install() {
	echo "installing ${*:2} in $1" >&2
	rm -rf "$1"
	micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2
}

if [[ $* == valkey ]]; then
	prefix=$cache/reconciler-gen/valkey
	if [[ -e $prefix/complete ]]; then
		echo "$prefix/bin"
	elif command -v micromamba >/dev/null; then
		install "$prefix" valkey-server=9.1
		touch "$prefix/complete"
		echo "$prefix/bin"
	elif server=$(command -v valkey-server); then
		dirname "$server"
	else
		echo "hack/assets.sh: install micromamba, or put valkey-server on PATH" >&2
		exit 2
	fi
	exit
elif (($# > 0)); then
	echo "usage: hack/assets.sh [valkey]" >&2
	exit 2
fi

if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
	echo "$KUBEBUILDER_ASSETS"
	exit
fi

version=${KUBERNETES_VERSION:-1.34}
if [[ ! $version =~ ^1\.[0-9]+$ ]]; then
	echo "KUBERNETES_VERSION is \"$version\": want a minor version such as 1.34" >&2
	exit 2
fi

prefix=$cache/reconciler-gen/kubernetes-$version

if [[ ! -e $prefix/complete ]]; then
	if ! command -v micromamba >/dev/null; then
		exec "$(dirname "$0")/tool.sh" setup-envtest use "$version.x" --print path
	fi
	install "$prefix" "kubernetes-server=$version" "kubernetes-client=$version"
	# conda-forge's etcd is too old for the API server to stream lists, as it does in real clusters.
	GOWORK=off go -C "$(dirname "$0")/tools" build -o "$prefix/bin/etcd" go.etcd.io/etcd/server/v3
	touch "$prefix/complete"
fi
echo "$prefix/bin"
