#!/usr/bin/env bash
# Prints the folder that holds kube-apiserver, etcd and kubectl, installing them if need be:
#
#   export KUBEBUILDER_ASSETS=$(hack/assets.sh)
#
# KUBEBUILDER_ASSETS wins if it is set. Otherwise Kubernetes comes from conda-forge where
# micromamba is on PATH, else from setup-envtest, which has no kube-controller-manager.
# KUBERNETES_VERSION picks a minor version. The test kit finds either without KUBEBUILDER_ASSETS.
set -euo pipefail

if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
	echo "$KUBEBUILDER_ASSETS"
	exit
fi

version=${KUBERNETES_VERSION:-1.34}
if [[ ! $version =~ ^1\.[0-9]+$ ]]; then
	echo "KUBERNETES_VERSION is \"$version\": want a minor version such as 1.34" >&2
	exit 2
fi

# The test kit looks here too, by Go's os.UserCacheDir.
cache=${XDG_CACHE_HOME:-$HOME/.cache}
[[ $(uname) != Darwin ]] || cache=$HOME/Library/Caches
prefix=$cache/reconciler-gen/kubernetes-$version

if [[ ! -e $prefix/complete ]]; then
	if ! command -v micromamba >/dev/null; then
		exec "$(dirname "$0")/tool.sh" setup-envtest use "$version.x" --print path
	fi
	echo "installing Kubernetes $version in $prefix" >&2
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
		"kubernetes-server=$version" "kubernetes-client=$version" >&2
	# conda-forge's etcd is too old for the API server to stream lists, as it does in real clusters.
	GOWORK=off go -C "$(dirname "$0")/tools" build -o "$prefix/bin/etcd" go.etcd.io/etcd/server/v3
	touch "$prefix/complete"
fi
echo "$prefix/bin"
