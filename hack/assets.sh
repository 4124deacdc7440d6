#!/usr/bin/env bash
# Prints the folder that holds kube-apiserver, etcd and kubectl, installing them if need be:
#
#   export KUBEBUILDER_ASSETS=$(hack/assets.sh)
#
# KUBEBUILDER_ASSETS wins if it is set. Otherwise Kubernetes comes from conda-forge where
# micromamba is on PATH, else from setup-envtest, which has no kube-controller-manager.
# KUBERNETES_VERSION picks a minor version. They are kept in the user's cache folder.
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
cache=${XDG_CACHE_HOME:-$HOME/.cache}/reconciler-gen

if ! command -v micromamba >/dev/null; then
	exec "$(dirname "$0")/tool.sh" setup-envtest use "$version.x" --bin-dir "$cache/envtest" --print path
fi

prefix=$cache/kubernetes-$version
if [[ ! -e $prefix/complete ]]; then
	echo "installing Kubernetes $version in $prefix" >&2
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
		"kubernetes-server=$version" "kubernetes-client=$version" >&2
	# conda-forge's etcd is too old for the API server to stream lists, as it does in real clusters.
	GOWORK=off go -C "$(dirname "$0")/tools" build -o "$prefix/bin/etcd" go.etcd.io/etcd/server/v3
	touch "$prefix/complete"
fi
echo "$prefix/bin"
